"""What a preset grants and seeds, seen from a shell that stands in for the agent."""

import json
import os
import shutil

import pytest
from world.box import BUILD

KEY = "sk-ant-api03-" + "k7" * 46 + "kAA"
STATUS = "curl -s -o /dev/null -w '%{http_code} ' -H \"x-api-key: $ANTHROPIC_API_KEY\""
CLAUDE, CODEX = ("--agent", "claude"), ("--agent", "codex")


@pytest.fixture(autouse=True)
def keys(box):
    box.env |= {"ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": "made-up-openai-key"}


def test_the_command_names_the_agent(box):
    box.write("claude", '#!/bin/sh\necho "[$ANTHROPIC_API_KEY][$OPENAI_API_KEY]"\n', 0o755)
    assert box.run("./claude").ok() == "[sk-ant-api03-ambit_placeholder_ANTHROPIC_API_KEY_not_a_secret][]\n"
    assert box.run("--agent", "none", "./claude").ok() == "[][]\n"
    assert box.run("sh", "claude").ok() == "[][]\n"


def test_the_key_goes_only_with_model_requests(box, net):
    site = net.serve("api.anthropic.com")
    calls = ["-d x {}/v1/messages", "{}/v1/models", "-d x {}/v1/files", "-d x {}/api/claude_code/settings"]
    script = ";".join(f"{STATUS} {call.format('https://api.anthropic.com')}" for call in calls)
    assert box.sh(script, *CLAUDE).ok() == "200 200 403 403 "
    assert [(r.path, r.headers["x-api-key"]) for r in site.requests] == [("/v1/messages", KEY), ("/v1/models", KEY)]


def test_the_roles_own_grant_replaces_the_presets(box, net):
    net.serve("api.anthropic.com")
    script = f"{STATUS} -d x https://api.anthropic.com/v1/files"
    assert box.sh(script, *CLAUDE, "--secret", "ANTHROPIC_API_KEY@api.anthropic.com").ok() == "200 "
    assert box.sh(script, *CLAUDE, "--reveal", "ANTHROPIC_API_KEY").ok() == "200 "


def test_a_base_url_takes_the_key_from_the_provider(box, net):
    provider, gateway = net.serve("api.anthropic.com"), net.serve("gateway.test")
    script = f"{STATUS} -d x $ANTHROPIC_BASE_URL/v1/messages; {STATUS} -d x https://api.anthropic.com/v1/messages"
    box.sh(script, *CLAUDE, "--env", "ANTHROPIC_BASE_URL=https://gateway.test/a").ok()
    assert [(r.path, r.headers["x-api-key"]) for r in gateway.requests] == [("/a/v1/messages", KEY)]
    assert KEY not in str([r.headers.items() for r in provider.requests])


@pytest.mark.parametrize(
    "url, cause",
    [
        ("http://gateway.test", "not https"),
        ("gateway.test", "not a base URL"),
        ("https://me:hunter22@gateway.test", "not a base URL"),
        (f"https://gateway.test/{KEY}", "not a base URL"),
    ],
)
def test_a_bad_base_url_stops_the_launch(box, url, cause):
    result = box.sh("echo started", *CLAUDE, env={"ANTHROPIC_BASE_URL": url})
    assert (result.returncode, result.stdout) == (125, "")
    assert cause in result.stderr and "hunter22" not in result.stderr and KEY not in result.stderr


def test_a_plain_base_url_needs_no_key(box, net):
    net.serve("models.test", port=80)
    env = {"ANTHROPIC_BASE_URL": "http://models.test/", "ANTHROPIC_API_KEY": None}
    assert box.sh("curl -sS $ANTHROPIC_BASE_URL", *CLAUDE, env=env).ok() == "hello from models.test\n"


@pytest.mark.parametrize("host, granted", [("api.anthropic.com", True), ("elsewhere.test", False)])
def test_a_stored_key_goes_only_to_its_own_host(box, host, granted):
    del box.env["ANTHROPIC_API_KEY"]
    box.ambit("secret", "set", "ANTHROPIC_API_KEY", "--host", host, input=KEY).ok()
    result = box.sh("echo $ANTHROPIC_API_KEY", *CLAUDE)
    assert ("placeholder" in result.ok(), "is stored for" in result.stderr) == (granted, not granted)


@pytest.mark.parametrize("on_terminal, key, status", [(True, None, 200), (True, KEY, 403), (False, None, 403)])
def test_sign_in_hosts_need_a_terminal_and_no_key(box, net, on_terminal, key, status):
    net.serve("platform.claude.com")
    args = ("run", *CLAUDE, "curl", "-so/dev/null", "-w", "status %{http_code}", "https://platform.claude.com")
    if on_terminal:
        terminal = box.terminal("ambit", *args, env={"ANTHROPIC_API_KEY": key})
        terminal.wait()
        shown = terminal.text
    else:
        result = box.ambit(*args, env={"ANTHROPIC_API_KEY": key})
        shown = result.stdout + result.stderr
    assert f"status {status}" in shown
    # Without a key the agent cannot do without the host, so its refusal is news.
    assert ("--allow platform.claude.com" in shown) == (not key and not on_terminal)


def test_codex_is_nested_unless_the_role_says_otherwise(box):
    assert box.run(*CODEX, "unshare", "--user", "true").returncode == 0
    assert box.run(*CODEX, "--profile", "executor", "unshare", "--user", "true").returncode == 1


def test_instructions_come_in_read_only_and_logins_stay_out(box):
    for name in (".claude/CLAUDE.md", ".claude/commands/go.md", "shared/linked/SKILL.md"):
        box.write(f"~/{name}", "public\n")
    for name in (".claude/.credentials.json", ".claude/history.jsonl", ".claude.json", ".ssh/id", ".codex/AGENTS.md"):
        box.write(f"~/{name}", "private\n")
    (box.home / ".claude/skills").mkdir()
    (box.home / ".claude/skills/linked").symlink_to("../../shared/linked")
    (box.home / ".claude/skills/stray").symlink_to("../../.ssh")
    script = "cd ~/.claude; for f in CLAUDE.md commands/go.md skills/linked/SKILL.md; do echo x >$f; cat $f; done"
    assert box.sh(f"{script}; ! grep -R private ~", *CLAUDE).ok() == "public\n" * 3


@pytest.mark.parametrize("start, newline", [("", "\n"), ("\ufeff", "\r\n")])
def test_seeds_keep_what_the_agent_saved(box, start, newline):
    toml = f'{start}openai_base_url = "https://old.test" # set by ambit{newline}model = "x"{newline}'
    box.sh("mkdir ~/.codex; cat >~/.codex/config.toml", input=toml).ok()
    assert box.sh("cat ~/.codex/config.toml", *CODEX).ok() == f'model = "x"{newline}'

    saved = {"hasCompletedOnboarding": False, "customApiKeyResponses": {"approved": ["other"]}, "theme": "é"}
    box.sh("cat >~/.claude.json", input=start + json.dumps(saved, indent=1).replace("\n", newline)).ok()
    saved["customApiKeyResponses"]["approved"].append("API_KEY_not_a_secret")
    for _ in range(2):
        assert json.loads(box.sh("cat ~/.claude.json", *CLAUDE).ok()) == saved


@pytest.mark.parametrize("script", [None, "exit 3"])
def test_a_broken_seed_helper_is_named_and_stops_nothing(box, script):
    prefix = box.tmp / "prefix"
    for name in ("bin/ambit", "libexec/ambit/ambit-broker"):
        shutil.copy(BUILD / name, box.write(prefix / name))
    if script:
        box.write(prefix / "libexec/ambit/ambit-seed", f"#!/bin/sh\n{script}\n", 0o755)
    result = box.host(prefix / "bin/ambit", "run", *CLAUDE, "ls", "-A", box.home)
    assert ".claude.json" not in result.ok() and "ambit-seed" in result.stderr
    assert ".claude.json" in box.run(*CLAUDE, "ls", "-A", box.home).ok()


@pytest.mark.parametrize("content", ["{ // a comment\n}", "[1]", "[" * 100000])
def test_a_file_that_is_no_json_object_is_left_alone(box, content):
    box.sh("cat >~/.claude.json", input=content).ok()
    result = box.sh("cat ~/.claude.json", *CLAUDE)
    assert result.ok() == content and "left as it is" in result.stderr


@pytest.mark.parametrize(
    "plant",
    [
        "ln -s {0} ~/.codex",
        "mkdir ~/.codex; ln -s {0}/auth.json {0}/config.toml ~/.codex/",
        "mkdir ~/.codex; mkfifo ~/.codex/auth.json ~/.codex/config.toml",
    ],
)
def test_seeding_follows_no_link(box, plant):
    box.write(box.tmp / "auth.json", '{"outside": 1}')
    box.write(box.tmp / "config.toml", "outside = 1")
    box.sh(plant.format(box.tmp)).ok()
    result = box.sh("grep -rs -D skip outside ~/.codex/; true", *CODEX, env={"OPENAI_BASE_URL": "https://a.test"})
    assert result.ok() == "" and "left as it is" in result.stderr
    assert (box.tmp / "auth.json").read_text() == '{"outside": 1}'
    assert (box.tmp / "config.toml").read_text() == "outside = 1"


def test_a_temporary_home_seeds_nothing_into_the_hosts_folder(box):
    (box.home / ".codex").mkdir()
    box.sh("true", *CODEX, "--home", "temp", "--write", "~/.codex").ok()
    assert os.listdir(box.home / ".codex") == []
    assert "placeholder" in box.sh("cat ~/.codex/auth.json", *CODEX, "--home", "temp").ok()


def test_codex_files_follow_the_key_and_the_base_url(box):
    show = "cat ~/.codex/*; true"
    first = box.sh(show, *CODEX, env={"OPENAI_BASE_URL": "https://a.test/v1"}).ok()
    assert 'openai_base_url = "https://a.test/v1"' in first and "placeholder" in first
    second = box.sh(show, *CODEX, env={"OPENAI_API_KEY": None}).ok()
    assert "base_url" not in second and "placeholder" not in second and "[features]" in second

    login = '{"auth_mode": "chatgpt", "OPENAI_API_KEY": null}'
    box.sh("cat >~/.codex/auth.json", input=login).ok()
    for key in (None, "made-up-openai-key"):
        assert box.sh("cat ~/.codex/auth.json", *CODEX, env={"OPENAI_API_KEY": key}).ok() == login


def test_codex_login_follows_the_keys_name_and_keeps_a_sign_in(box):
    def login(**env):
        return json.loads(box.sh("cat ~/.codex/auth.json", *CODEX, env=env).ok())

    assert "_OPENAI_API_KEY_" in login()["OPENAI_API_KEY"]
    assert "_CODEX_API_KEY_" in login(CODEX_API_KEY="made-up-codex-key")["OPENAI_API_KEY"]

    signed_in = {"auth_mode": "chatgpt", "tokens": {"refresh_token": "made-up"}}
    box.sh("cat >~/.codex/auth.json", input=json.dumps(signed_in)).ok()
    assert login()["tokens"] == signed_in["tokens"]
    assert login(OPENAI_API_KEY=None) == signed_in


def test_a_revealed_key_gets_the_set_up_and_is_not_saved(box):
    saved = json.loads(box.sh("cat ~/.claude.json", *CLAUDE, "--reveal", "ANTHROPIC_API_KEY").ok())
    assert saved == {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": []}}
    assert box.sh("ls ~/.codex", *CODEX, "--reveal", "OPENAI_API_KEY").ok() == "config.toml\n"


def test_a_link_that_a_sandbox_planted_among_the_instructions_shows_nothing(box):
    box.write("~/.ssh/id", "private\n")
    (box.home / ".claude").mkdir()
    (box.home / ".claude/CLAUDE.md").symlink_to(box.write("rules.md", "public\n"))
    assert box.sh("cat ~/.claude/CLAUDE.md && ln -sf ~/.ssh/id rules.md", *CLAUDE).ok() == "public\n"
    assert box.sh("cat ~/.claude/CLAUDE.md ~/.ssh/id; true", *CLAUDE).ok() == ""
