"""Where a run's credentials come from, and what stands for them inside."""

import pytest

pytest_plugins = ["world.github"]

BOARD = ("--net", "board", "--creds", "board")
CALL = 'curl -sS -H "Authorization: Bearer ${}" https://{}'
SOURCES = ["GH_TOKEN", "GITHUB_TOKEN", "stored GH_TOKEN", "stored GITHUB_TOKEN", "gh"]


def token_of(source):
    return "ghp_" + source.replace(" ", "").replace("_", "").ljust(36, "7")


def give(box, source):
    if source == "gh":
        box.write("~/.config/gh/hosts.yml", f"github.com:\n  user: tester\n  oauth_token: {token_of(source)}\n")
    elif source.startswith("stored"):
        box.ambit("secret", "set", source.split()[1], input=token_of(source)).ok()
    else:
        box.env[source] = token_of(source)


@pytest.mark.parametrize("first", SOURCES)
def test_githubs_token_comes_from_the_first_source_that_has_one(box, net, first):
    site = net.serve("api.github.com")
    for source in SOURCES[SOURCES.index(first) :]:
        give(box, source)
    inside = box.sh("env; " + CALL.format("GH_TOKEN", "api.github.com/user"), *BOARD).ok()
    assert [request.headers["Authorization"] for request in site.requests] == [f"Bearer {token_of(first)}"]
    assert "GH_TOKEN=ghp_ambit_placeholder_" in inside and "7777" not in inside


def test_without_a_token_the_launch_stops(box):
    result = box.sh("echo started", *BOARD)
    assert (result.returncode, result.stdout) == (125, "")
    assert "needs a GitHub token" in result.stderr and "gh auth login" in result.stderr
    assert box.sh("true", *BOARD, env={"GH_TOKEN": token_of("any")}).returncode == 0


@pytest.mark.parametrize("host, status", [("api.github.com", 0), ("enterprise.test", 125)])
def test_a_token_stored_for_another_host_is_not_githubs(box, host, status):
    box.ambit("secret", "set", "GH_TOKEN", "--host", host, input=token_of("stored")).ok()
    assert box.sh("true", *BOARD).returncode == status


def test_a_gh_that_a_sandbox_could_have_written_is_not_run(box):
    for folder in (box.work, box.tmp):
        box.write(folder / "bin/gh", f"#!/bin/sh\necho {token_of('planted')}\n", 0o755)
    for folder, status in ((box.work, 125), (box.tmp, 0)):
        assert box.sh("true", *BOARD, env={"PATH": f"{folder}/bin:{box.env['PATH']}"}).returncode == status


def test_tier_none_has_no_token_and_no_helper(box):
    box.env |= {"GH_TOKEN": token_of("a"), "GITHUB_TOKEN": token_of("b")}
    inside = box.sh("env; git config --list", "--net", "board").ok()
    assert "_TOKEN" not in inside and "credential.https://github.com" not in inside
    assert "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1\n" in inside


def test_ghs_telemetry_is_off(box):
    assert box.sh("echo $GH_TELEMETRY", *BOARD, env={"GH_TOKEN": token_of("a")}).ok() == "0\n"


@pytest.mark.parametrize(
    "prefix",
    [
        *("https://github.com/", "https://me@github.com/", "git@github.com:", "git@github.com:/", "github.com:"),
        *("git@ssh.github.com:", "ssh://git@github.com/", "ssh://github.com/", "git+ssh://git@github.com/"),
    ],
)
def test_git_gets_the_placeholder_for_any_form_of_remote(box, github, prefix):
    github.create_repo("acme/app")
    assert "refs/heads/main" in box.run(*BOARD, "git", "ls-remote", f"{prefix}acme/app.git").ok()
    assert box.run("--net", "board", "git", "ls-remote", f"{prefix}acme/app.git").returncode == 128


@pytest.mark.parametrize(
    "flags, variable, pushed",
    [
        ((), None, ["app"]),
        ((), "acme/other", ["app", "other"]),
        ((), "https://github.com/acme/other.git", ["app", "other"]),
        ((), "*", ["app"]),
        ((), "acme/*", ["app"]),
        ((), "enterprise.test/acme/other", ["app"]),
        (("--repo", "acme/third"), "acme/other", ["third"]),
    ],
)
def test_repos_default_to_the_remotes_and_gh_repo(box, github, flags, variable, pushed):
    for name in ("app", "other", "third"):
        github.create_repo(f"acme/{name}", empty=True)
    box.git("init", "-q")
    box.git("commit", "--allow-empty", "-m", "first")
    box.git("remote", "add", "origin", "git@github.com:acme/app.git")
    script = "for r in app other third; do git push -q https://github.com/acme/$r main && echo $r; done; true"
    result = box.sh(script, "--net", "git", "--creds", "git-write", *flags, env={"GH_REPO": variable})
    assert result.ok().split() == pushed


def test_githubs_token_cannot_also_be_a_plain_secret_there(box, github):
    result = box.sh("true", *BOARD, "--secret", "GH_TOKEN@api.github.com")
    assert result.returncode == 125 and "already held to creds" in result.stderr
    box.sh("true", *BOARD, "--secret", "GH_TOKEN@uploads.github.com").ok()


def test_a_secrets_command_runs_once_for_all_its_hosts(box, net):
    sites = [net.serve("a.test"), net.serve("b.test")]
    box.ambit("secret", "set", "KEY", "--host", "a.test", "--command", f"echo >>{box.tmp}/runs; echo made-up-key").ok()
    box.sh(";".join(CALL.format("KEY", site.name) for site in sites), "--secret", "KEY", "--secret", "KEY@b.test").ok()
    assert [site.requests[0].headers["Authorization"] for site in sites] == ["Bearer made-up-key"] * 2
    assert (box.tmp / "runs").read_text() == "\n"


@pytest.mark.parametrize(
    "grant, value, cause",
    [
        ("KEY", "made-up-key", "no host is known"),
        ("KEY@a.test", None, "there is no secret KEY"),
        ("KEY@a.test", "made-up-key\r\nX-More: 1", "cannot travel in a header"),
        ("KEY@a.test", "made-up-key\r", "cannot travel in a header"),
        ("KEY@a.test", " made-up-key", "cannot travel in a header"),
    ],
)
def test_a_secret_that_cannot_be_used_stops_the_launch(box, grant, value, cause):
    result = box.sh("echo started", "--secret", grant, env={"KEY": value})
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (125, "", 1)
    assert cause in result.stderr and "made-up-key" not in result.stderr
