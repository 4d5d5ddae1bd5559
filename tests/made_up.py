"""Made-up secrets, labelled by a model. They are put together at run time, so that no scanner finds one here."""

import base64
import random
import re
import string

ALPHABETS = {
    "A": string.ascii_letters + string.digits,
    "B": string.ascii_letters + string.digits + "_-",
    "6": string.ascii_letters + string.digits + "+/",
    "L": string.ascii_letters,
    "U": string.ascii_uppercase + "234567",
    "H": "0123456789abcdef",
    "D": string.digits,
}

# {A:36} stands for 36 characters of alphabet A, {J} for a JSON Web Token, and {} for nothing.
SHAPES = """
ghp_{A:36}
gho_{A:36}
ghu_{A:36}
ghr_{A:76}
ghs_{A:36}
ghs_{D:7}_{J}
github_pat_{A:22}_{A:59}
glpat-{B:20}
glpat-{B:50}.01{H:7}
gldt-{B:20}
glrt-{B:20}
sk-ant-api03-{B:93}AA
sk-ant-admin01-{B:93}AA
sk-ant-oat01-{B:95}
sk-ant-ort01-{B:95}
sk-ant-next01-{B:95}
sk-proj-{B:58}T3Blb{}kFJ{B:58}
sk-svcacct-{B:74}T3Blb{}kFJ{B:74}
sk-admin-{B:58}T3Blb{}kFJ{B:58}
sk-{A:20}T3Blb{}kFJ{A:20}
sk-or-v1-{H:64}
AKIA{U:16}
ASIA{U:16}
ABIA{U:16}
ACCA{U:16}
ABSK{6:130}==
AIza{B:35}
ya29.{B:160}
1//{B:100}
GOCSPX-{B:28}
xoxb-{D:12}-{D:13}-{A:24}
xoxp-{D:12}-{D:12}-{D:13}-{H:32}
xoxe-1-{A:146}
xapp-1-{U:11}-{D:13}-{H:64}
https://hooks.slack.com/services/T{U:10}/B{U:10}/{A:24}
sk_live_{A:24}
sk_test_{A:10}
sk_prod_{A:99}
rk_live_{A:99}
rk_test_{A:24}
rk_prod_{A:24}
npm_{A:36}
pypi-AgEIcHlw{}aS5vcmc{B:150}
hf_{L:34}
api_org_{L:34}
rubygems_{H:48}
dop_v1_{H:64}
SG.{B:22}.{B:43}
hvs.{B:95}
AGE-SECRET-{}KEY-1{U:58}
{J}
-----BEGIN PRIVATE {}KEY-----{N}{6:64}{N}-----END PRIVATE KEY-----
-----BEGIN RSA PRIVATE {}KEY-----{N}{6:64}{N}-----END RSA PRIVATE KEY-----
-----BEGIN OPENSSH PRIVATE {}KEY-----{N}{6:70}{N}-----END OPENSSH PRIVATE KEY-----
-----BEGIN PGP PRIVATE {}KEY BLOCK-----{N}{N}{6:64}{N}-----END PGP PRIVATE KEY BLOCK-----
{"type":"service_account","k":"-----BEGIN PRIVATE {}KEY-----\\n{6:64}\\n-----END PRIVATE KEY-----\\n"}
postgres://app:{A:16}@db.example.test:5432/app
redis://:{H:32}@cache.example.test
mongodb+srv://app:{A:8}%40{A:8}@cluster.example.test/?retryWrites=true
https://gitlab-ci-token:{B:26}@gitlab.example.test/acme/app.git
jdbc:postgresql://db.example.test/app?user=app&password={A:16}
Server=db.example.test;User Id=app;Password={A:16};
""".strip().splitlines()

# These have no shape: only the name gives them away.
NAMED = """
AWS_SECRET_ACCESS_KEY={6:40}
AWS_SESSION_TOKEN={6:300}
AZURE_CLIENT_SECRET={B:40}
ARM_ACCESS_KEY={6:86}==
GITHUB_PAT={H:40}
AZURE_DEVOPS_EXT_PAT={A:52}
CI_JOB_TOKEN={B:26}
SYSTEM_ACCESSTOKEN={A:60}
ACTIONS_RUNTIME_TOKEN={B:80}
BUILDKITE_AGENT_ACCESS_TOKEN={A:50}
DEPLOY_CREDS=deploy:{A:14}
DEPLOY_CREDS_PSW={A:14}
PGPASSWORD={A:12}
MYSQL_PWD={A:12}
DB_PASS={A:12}
SSHPASS={A:12}
SMTP_PASSWD={A:12}
GPG_PASSPHRASE={L:6} {L:7} {L:5}
SECRET_KEY_BASE={H:128}
RAILS_MASTER_KEY={H:32}
DJANGO_SECRET_KEY={B:50}
JWT_SECRET={H:64}
SESSION_COOKIE={B:48}
SENTRY_DSN=https://{H:32}@ingest.example.test/42
SENTRY_AUTH_TOKEN={H:64}
DD_API_KEY={H:32}
MISTRAL_API_KEY={A:32}
MAILGUN_APIKEY={H:32}
TWILIO_AUTH_TOKEN={H:32}
CLOUDFLARE_API_TOKEN={B:40}
NEW_RELIC_LICENSE_KEY={H:40}
VAULT_SECRET_ID={H:8}-{H:4}-{H:4}-{H:4}-{H:12}
CARGO_REGISTRY_TOKEN=cio{A:32}
npm_config__authToken={H:8}-{H:4}-{H:4}-{H:4}-{H:12}
COMPOSER_AUTH={"bearer":{"example.test":"{A:30}"}}
DOCKER_AUTH_CONFIG={"auths":{"example.test":{"auth":"{6:40}"}}}
TF_VAR_db_password={A:20}
TF_TOKEN_app_terraform_io={A:14}.atlasv1.{A:60}
ORG_GRADLE_PROJECT_signingKey={6:200}
WALLET_PRIVATE_KEY=0x{H:64}
""".strip().splitlines()


def fill(template, seed=0):
    chance = random.Random(f"{seed} {template}")

    def piece(match):
        if match[1] == "J":
            parts = (b'{"alg":"HS256"}', b'{"sub":"%d"}' % chance.getrandbits(32), chance.randbytes(32))
            return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)
        if match[2]:
            return "".join(chance.choices(ALPHABETS[match[1]], k=int(match[2])))
        return "\n" if match[1] == "N" else ""

    return re.sub(r"\{(\w?)(?::(\d+))?\}", piece, template)


def shaped(seed=0):
    """Secrets under names that say nothing."""
    return {f"SHAPE_{number}": fill(template, seed) for number, template in enumerate(SHAPES)}


def named(seed=0):
    return dict(fill(template, seed).split("=", 1) for template in NAMED)
