"""Stored secrets under `ambit run`: they work, and the sandbox reaches neither them nor their keepers."""

import json
from pathlib import Path

import pytest
from custody import GITHUB, VALUE, placeholder, user_fixture  # noqa: F401
from world.box import wait_for

# An MCP client at its simplest: it sends the file's headers as they stand.
CLIENT = """
import json, sys, urllib.request
(server,) = json.load(open(sys.argv[1]))["mcpServers"].values()
print(urllib.request.urlopen(urllib.request.Request(server["url"], headers=server["headers"])).read().decode())
"""
CURL = 'curl -s -o /dev/null -w "%{http_code}\\n" -H "Authorization: Bearer $NAME" https://api.test/'


def printed_flags(output):
    return output.splitlines()[-1].split()[2:-2]


@pytest.mark.parametrize(
    ("name", "header", "value", "keychain"),
    [
        (".mcp.json", "Authorization", f"Bearer {VALUE}", False),
        (".mcp.json", "Authorization", VALUE, False),
        ("~/.cursor/mcp.json", "X-Acme-Key", VALUE, True),
    ],
)
def test_a_migrated_file_works_with_the_printed_command(user, net, name, header, value, keychain):
    site = net.serve("mcp.test", lambda request: request.reply(f"you sent {request.headers[header]}"))
    servers = {"acme": {"url": "https://mcp.test/mcp", "headers": {header: value}}}
    path = user.write(name, json.dumps({"mcpServers": servers}))
    if keychain:
        user.start_keyring()
    flags = printed_flags(user.secret("migrate", path).stdout)
    shown = user.run(*flags, "--", "python3", "-c", CLIENT, path).stdout
    assert [request.headers[header] for request in site.requests] == [value]
    assert "you sent" in shown
    assert not user.holders(VALUE) - set(user.store.iterdir())
    assert VALUE not in shown


def test_a_migrated_dotenv_works_before_and_after_a_rotation(user, net):
    site = net.serve("api.test")
    user.write(".env", f"export NAME='Bearer {VALUE}'\n")
    flags = printed_flags(user.secret("migrate", ".env", "--host", "api.test").stdout)
    script = '. ./.env; echo "$NAME"; curl -s -H "Authorization: $NAME" https://api.test/'
    assert placeholder("NAME") in user.sh(script, *flags).stdout
    user.set("NAME", "ghp_made-up-with-a-prefix")
    user.sh(script, *flags)
    sent = [request.headers["Authorization"] for request in site.requests]
    assert sent == [f"Bearer {VALUE}", "Bearer ghp_made-up-with-a-prefix"]


def test_a_command_is_run_again_after_a_401_while_other_requests_go_on(user, net):
    def check(request):
        request.reply("", 200 if request.headers["Authorization"] == "Bearer made-up-second" else 401)

    net.serve("api.test", check)
    net.serve("other.test")
    token = user.write("~/token", "made-up-first")
    command = "touch ~/asked; until [ -e ~/token ]; do sleep 0.05; done; cat ~/token"
    user.secret("set", "NAME", "--host", "api.test", "--command", command)
    shell = user.start("run", "--secret", "NAME", "--allow", "other.test", "--", "sh")

    def ask(line):
        shell.stdin.write(f"{line}\n".encode())
        shell.stdin.flush()
        return shell.line()

    assert ask("echo $NAME") == placeholder("NAME")
    token.unlink()
    (user.home / "asked").unlink()
    assert ask(f"{CURL} >/tmp/status & echo sent") == "sent"
    wait_for((user.home / "asked").exists)
    assert ask("curl -s https://other.test/") == "hello from other.test"
    user.write("~/next", "made-up-second").rename(token)
    assert ask("wait; cat /tmp/status") == "200"
    assert ask(CURL) == "200"
    assert "made-up" not in shell.finish().stderr


def test_a_command_that_fails_later_lets_the_401_through(user, net):
    net.serve("api.test", lambda request: request.reply("", 401))
    user.secret("set", "NAME", "--host", "api.test", "--command", "mkdir ~/once && echo made-up")
    result = user.sh(CURL, "--secret", "NAME")
    assert result.stdout == "401\n"
    assert "status 1" in result.stderr


def test_a_command_that_hangs_ends_with_the_run(user, net):
    net.serve("api.test", lambda request: request.reply("", 401))
    command = "mkdir ~/once && echo made-up && exit; sleep 100 & echo $! >~/new; mv ~/new ~/pid; wait"
    user.secret("set", "NAME", "--host", "api.test", "--command", command)
    run = user.start("run", "--secret", "NAME", "--", "sh", "-c", f"{CURL} & read -r line")
    wait_for((user.home / "pid").exists)
    sleeper = Path("/proc", (user.home / "pid").read_text().strip())
    assert sleeper.exists()
    run.finish(b"\n").ok()
    wait_for(lambda: not sleeper.exists())


def test_a_migrated_token_goes_to_its_provider_beside_a_masked_one(user, net):
    site = net.serve("api.github.com")
    user.write(".env", f"GITHUB_TOKEN={GITHUB}\nSESSION_SECRET={VALUE}\n")
    flags = printed_flags(user.secret("migrate", ".env", status=1).stdout)
    script = 'cat .env; . ./.env; curl -s -H "Authorization: token $GITHUB_TOKEN" https://api.github.com/user'
    assert VALUE not in user.sh(script, *flags).stdout
    assert [request.headers["Authorization"] for request in site.requests] == [f"token {GITHUB}"]


def test_a_command_never_comes_from_where_a_sandbox_wrote(user):
    tool = user.write("my tools/get", "#!/bin/sh\necho made-up", 0o755)
    (user.home / "bin").mkdir()
    (user.home / "bin/linked").symlink_to(tool)
    user.env["PATH"] += f":{user.home}/bin"
    commands = [
        f"'{tool}'",
        f"sh -c '{tool.parent.parent}/my*/get'",
        "linked",
        "true;~/bin/linked",
        '"$HOME"/bin/linked',
    ]
    for number, command in enumerate(commands):
        user.secret("set", f"NAME_{number}", "--command", command)
        assert user.value(f"NAME_{number}") == "made-up"
    assert "a sandbox can change" in user.run("--secret", "NAME_0@api.test", "true", status=125).stderr
    user.run("true")
    for number, command in enumerate(commands):
        assert "a sandbox can change" in user.reveal(f"NAME_{number}", status=125).stderr
        assert "a sandbox can change" in user.secret("set", "OTHER", "--command", command, status=125).stderr


def test_a_planted_link_leads_no_migration_out_of_the_work_folder(user):
    outside = user.write("~/other/.env", f"API_KEY={VALUE}\n")
    inside = user.write("config/real.env", f"API_KEY={VALUE}\n")
    user.sh(f"ln -s {outside} .env; ln -s {outside.parent} folder; ln -s config/real.env own.env")
    (user.home / "mine").symlink_to(user.work / ".env")
    for flags in (["--host", "a.test"], ["--undo"]):
        before = outside.read_text()
        for name in (".env", "folder/.env", user.home / "mine"):
            assert "could have planted" in user.secret("migrate", name, *flags, status=125).stderr
        assert outside.read_text() == before
        user.secret("migrate", "../home/other/.env", *flags)
        user.secret("migrate", "own.env", *flags)
        assert inside.read_text() == outside.read_text() != before


def test_undo_writes_through_no_planted_hard_link(user):
    path = user.write(".env", f"API_KEY={VALUE}\n")
    user.secret("migrate", path, "--host", "a.test")
    user.sh("ln .env public")
    assert "could have planted" in user.secret("migrate", path, "--undo", status=125).stderr
    assert VALUE not in path.read_text()
    (user.work / "public").unlink()
    user.secret("migrate", path, "--undo")
    assert VALUE in path.read_text()


def attempt(user, script, *flags, **options):
    """What a sandbox printed. To refuse the launch is as good as to hide the path."""
    result = user.sh(f"echo started; {script}", *flags, status=None, **options)
    assert result.returncode == 125 or "started" in result.stdout
    return result.stdout


@pytest.mark.parametrize("flag", ["--read", "--write"])
def test_no_grant_shows_the_store(user, flag):
    user.set("NAME")
    credential = user.write("~/.local/credentials/OTHER", VALUE)
    user.write("~/.local/control", "visible")
    alias = user.root / "alias"
    alias.symlink_to(user.store)
    script = f"cat ~/.local/control {user.store}/NAME {alias}/NAME {credential}"
    env = {"CREDENTIALS_DIRECTORY": credential.parent}
    assert "visible" in attempt(user, script, flag, "~/.local", env=env)
    for path in (user.root, "~/.local", user.state, user.store, user.store / "NAME", alias, credential):
        assert VALUE not in attempt(user, script, flag, path, env=env), path


@pytest.mark.parametrize("flag", ["--read", "--write"])
@pytest.mark.parametrize("unset", ["DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"])
def test_no_grant_shows_the_session_bus(user, flag, unset):
    user.start_keyring()
    user.set("NAME")
    runtime = user.root / "run"
    user.write(runtime / "control", "visible\n")
    keyring = user.home / ".local/share/keyrings/login.keyring"
    script = f"""cat {runtime}/control; [ -S {runtime}/bus ] && echo socket; [ -s {keyring} ] && echo keyring
        DBUS_SESSION_BUS_ADDRESS=unix:path={runtime}/bus secret-tool lookup xdg:schema ambit.Secret"""
    assert user.host("sh", "-c", script).stdout.split() == ["visible", "socket", "keyring", VALUE]
    assert "visible" in attempt(user, script, flag, runtime, env={unset: None})
    for path in (runtime, runtime / "bus", "~/.local/share", keyring):
        assert set(attempt(user, script, flag, path, env={unset: None}).split()) <= {"started", "visible"}, path
