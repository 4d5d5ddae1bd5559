"""What of the caller's environment gets into a sandbox."""

import json
import os

import made_up
import pytest

TOKEN = made_up.fill("ghp_{A:36}")
CREDENTIALS = made_up.named() | {
    name: made_up.fill(template)
    for name, template in {
        "GH_TOKEN": "gho_{A:36}",
        "GITHUB_TOKEN": "ghs_{A:36}",
        "ANTHROPIC_API_KEY": "sk-ant-api03-{B:93}AA",
        "OPENAI_API_KEY": "sk-proj-{B:120}",
        "DATABASE_URL": "postgres://app:{A:16}@db.test/app",
        "HTTPS_PROXY": "http://user:{A:16}@proxy.test:3128",
        "GIT_CONFIG_VALUE_0": "AUTHORIZATION: basic {6:60}",
        "FUTURE_PROVIDER_XYZ": "{A:30}",
    }.items()
}
EVERYTHING_VISIBLE = """
env
cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline /proc/[0-9]*/task/*/environ
for fd in 3 4 5 6 7 8 9; do cat /dev/fd/$fd; done
ls -l /proc/[0-9]*/fd
grep -r '' /run/ambit "$HOME" /tmp
true
"""


def inside(box, *flags, env=None):
    entries = box.run(*flags, "--", "env", "-0", env=env).ok().split("\0")
    return dict(entry.split("=", 1) for entry in entries if entry)


def events(box, name):
    return [event for event in box.audit() if name in json.dumps(event)]


def test_no_credential_is_found_inside_by_name_or_value(box):
    result = box.sh(EVERYTHING_VISIBLE, env=CREDENTIALS)
    seen = result.ok()
    assert f"HOME={box.home}\0" in seen
    assert [name for name, value in CREDENTIALS.items() if name in seen or value in seen] == []
    told = result.stderr + json.dumps(box.audit())
    assert "PGPASSWORD" in told and [name for name, value in CREDENTIALS.items() if value in told] == []
    control = box.sh(EVERYTHING_VISIBLE, "--reveal", "PGPASSWORD", env=CREDENTIALS).ok()
    assert CREDENTIALS["PGPASSWORD"] in control


def test_a_value_that_a_later_flag_replaces_is_not_in_any_command_line(box):
    assert "first-value" not in box.sh(EVERYTHING_VISIBLE, "--env", "A=first-value", "--env", "A=second").ok()


def test_no_descriptor_is_inherited(box):
    box.write("~/token", TOKEN)
    script = 'exec 7< ~/token; exec "$@" sh -c "cat <&7"'
    assert box.host("sh", "-c", script, "sh", "env").ok() == TOKEN
    result = box.host("sh", "-c", script, "sh", "ambit", "run", "--")
    assert result.stdout == "" and "Bad file descriptor" in result.stderr


def test_the_reviewed_list_passes(box):
    env = {"TZ": "Asia/Tokyo", "TERM": "dumb", "PYTHONPATH": "/x", "https_proxy": "http://p.test", "DISPLAY": ":0"}
    seen = inside(box, env=env)
    assert "/usr/bin" in seen["PATH"].split(":")
    assert {name: seen[name] for name in env if name in seen} == {
        "TZ": "Asia/Tokyo",
        "TERM": "dumb",
        "PYTHONPATH": "/x",
    }
    assert [name for name in seen if "proxy" in name.lower()] == []


def test_env_passes_and_sets(box):
    role = box.write("~/role.yaml", "env: [MAX_TOKENS, MODE=role, ABSENT]\n")
    odd = os.fsdecode(b"a\xff\n=b")
    seen = inside(box, "--role", role, "--env", "MODE=flag", "--env", "ODD", env={"MAX_TOKENS": "4096", "ODD": odd})
    assert (seen["MAX_TOKENS"], seen["MODE"], seen["ODD"]) == ("4096", "flag", odd) and "ABSENT" not in seen


@pytest.mark.parametrize(
    "env",
    [{"EDITOR": f"vi {TOKEN}"}, {"EDITOR": "vi s3cr3t-value", "SOME_PASSWORD": "s3cr3t-value"}],
    ids=["shape", "copy"],
)
def test_a_listed_variable_with_a_secret_is_withheld_with_a_finding(box, env):
    assert inside(box, env=env | {"EDITOR": "vi"})["EDITOR"] == "vi"
    result = box.sh('echo "${EDITOR-unset}"', env=env)
    assert result.ok() == "unset\n" and "EDITOR" in result.stderr and events(box, "EDITOR")


def test_a_brokered_value_is_a_secret_whatever_it_looks_like(box):
    env = {"PLAIN": "no-known-shape", "EDITOR": "vi no-known-shape"}
    assert "EDITOR" in inside(box, env=env)
    seen = inside(box, "--secret", "PLAIN@api.test", env=env)
    assert seen["PLAIN"] == "ambit_placeholder_PLAIN_not_a_secret" and "EDITOR" not in seen


def test_a_stored_value_is_caught_under_another_name(box):
    box.ambit("secret", "set", "PLAIN", "--host", "api.test", input="no-known-shape").ok()
    assert "EDITOR" in inside(box, env={"EDITOR": "vi no-known-shape"})
    assert "EDITOR" not in inside(box, "--secret", "PLAIN", env={"EDITOR": "vi no-known-shape"})


@pytest.mark.parametrize("name", ["GITHUB_PAT", "SHAPED", "COPIED"])
def test_asking_for_a_secret_stops_the_launch(box, name):
    env = {"GITHUB_PAT": "s3cr3t-value", "SHAPED": TOKEN, "COPIED": "Bearer s3cr3t-value"}
    role = box.write("~/role.yaml", f"net: none\nenv: [{name}]\n")
    result = box.run("--role", role, "touch", "ran", env=env)
    assert result.returncode == 125 and not (box.work / "ran").exists()
    assert all(part in result.stderr for part in ("role.yaml:2", name, "`secrets`", "`reveal`"))
    assert result.stderr.count("\n") == 1 and env[name] not in result.stderr
    assert inside(box, "--reveal", name, env=env)[name] == env[name]


def test_setting_a_secret_stops_the_launch(box):
    assert inside(box, "--env", "X=plain")["X"] == "plain"
    result = box.run("--env", f"X={TOKEN}", "true")
    assert result.returncode == 125 and "X holds a GitHub token" in result.stderr and TOKEN not in result.stderr


def test_reveal_reads_the_store_and_is_logged(box):
    missing = box.run("--reveal", "KEPT", "true")
    assert missing.returncode == 125 and "ambit secret set KEPT" in missing.stderr
    box.ambit("secret", "set", "KEPT", input=TOKEN).ok()
    assert inside(box, "--reveal", "KEPT", "--quiet")["KEPT"] == TOKEN
    assert "reveal" in json.dumps(events(box, "KEPT")) and not events(box, TOKEN)
    assert "KEPT" in box.ambit("explain", "--reveal", "KEPT").ok()


def test_gits_variables_are_never_inherited(box):
    env = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "a.b", "GIT_CONFIG_VALUE_0": "c"}
    assert box.host("git", "config", "a.b", env=env).ok() == "c\n"
    assert box.run("git", "config", "a.b", env=env).returncode == 1
    asked = box.run("--env", "GIT_CONFIG_VALUE_0", "true", env=env)
    assert asked.returncode == 125 and "never inherited" in asked.stderr


def test_five_thousand_variables(box):
    env = {f"N{number}_TOKEN": f"shared-start-{number}." for number in range(5000)}
    seen = inside(box, env=env | {"EDITOR": "vi shared-start-4999.", "PAGER": "less shared-start-5000."})
    assert "PAGER" in seen and "EDITOR" not in seen
    assert [event["count"] for event in events(box, "N0_TOKEN")] == [5000]
