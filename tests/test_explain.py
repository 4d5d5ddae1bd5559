"""`ambit explain` and `ambit why`, and that `why` agrees with what a sandbox really gets."""

import itertools
import json
import random
import shlex

import pytest
from world.enter import CHECKOUT

TOKEN = "ghp_" + "a1B2" * 9
SEEDS = range(3)
TRY = "curl -sf -o /dev/null --path-as-is"


def why(box, *args, **options):
    result = box.ambit("why", *args, **options)
    assert result.returncode in (0, 1), result.stderr
    assert result.stdout.startswith("refused " if result.returncode else "allowed ")
    return result


def verdicts(box, flags, question, subjects):
    return {subject: why(box, *flags, question, subject).returncode == 0 for subject in subjects}


def attempts(box, flags, commands):
    script = "".join(f"({command}) >/dev/null 2>&1 && echo yes || echo no\n" for command in commands.values())
    found = dict(zip(commands, (word == "yes" for word in box.sh(script, *flags).ok().split()), strict=True))
    assert set(found.values()) == {True, False}
    return found


def test_the_card_fits_a_screen(box):
    box.git("init", "-q")
    box.git("remote", "add", "origin", "https://github.com/acme/app")
    box.env |= {"GH_TOKEN": TOKEN, "PATH": "/usr/bin:/bin"}
    lines = box.ambit("explain", "--role", "reviewer").ok().splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 84
    assert any(line.split() == ["repos", "acme/app", "the", "work", "tree's", "remotes"] for line in lines)


def test_long_lists_are_cut_short_in_the_text_alone(box):
    box.write("r.yaml", "allow:\n" + "".join(f"- h{number}.test\n" for number in range(10_000)))
    text = box.ambit("explain", "--role", "r.yaml").ok()
    assert text.count("\n") <= 24
    assert "r.yaml:2-10001" in text
    hosts = json.loads(box.ambit("explain", "--role", "r.yaml", "--json").ok())["hosts"]
    assert hosts[9_999] == {"grant": "allow", "subject": "h9999.test", "origin": "r.yaml:10001"}


def test_every_key_shows_on_the_card(box):
    for name in ("~/notes/a", "~/out/a", "private/a"):
        box.write(name)
    box.write("r.yaml", (CHECKOUT / "tests/roles/every-key.yaml").read_text())
    box.env |= {"GH_TOKEN": TOKEN, "DB_PASSWORD": "made-up-value"}
    text = box.ambit("explain", "--role", "r.yaml", "--json").ok()
    rows = {tuple(row.values()) for part in json.loads(text).values() if isinstance(part, list) for row in part}
    assert rows >= {
        ("set", "timeout=1800s", "r.yaml:27"),
        ("write", str(box.work), "r.yaml:19"),
        ("read", str(box.home / "notes"), "r.yaml:21"),
        ("hidden", str(box.work / "private"), "r.yaml:23"),
        ("allow", "index.crates.io", "r.yaml:3"),
        ("deny", "ads.example.test", "r.yaml:4"),
        ("publish", "80 at 127.0.0.1:8080", "r.yaml:6"),
        ("github", "merge", "r.yaml:10"),
        ("branches", "task/*", "r.yaml:9"),
        ("secret", "SERVICE_TOKEN for GET,POST api.example.test/v1 in X-Service-Key", "r.yaml:12"),
        ("note", "SERVICE_TOKEN is not found, so a run would stop", "r.yaml:12"),
        ("pass", "MODE", "r.yaml:17"),
        ("pass", "GH_TOKEN (placeholder)", "set by ambit"),
        ("reveal", "DB_PASSWORD", "r.yaml:18"),
    }
    assert TOKEN not in text
    assert "made-up-value" not in text


def test_the_card_lists_no_host_that_is_refused(box):
    def allowed(*flags):
        hosts = json.loads(box.ambit("explain", "--json", "--allow", "a.test,*.b.test", *flags).ok())["hosts"]
        return {row["subject"] for row in hosts if row["grant"] == "allow"}

    assert allowed() - allowed("--deny", "*.test") == {"a.test", "*.b.test"}
    assert allowed("--deny", "c.b.test") == allowed()
    assert not allowed("--offline")


def test_an_empty_npm_bundle_is_named(box):
    assert "@npm is empty" in box.ambit("explain", "--net", "git", env={"PATH": str(box.tmp)}).ok()
    assert (
        "@npm is empty" not in box.ambit("explain", "--net", "git", env={"npm_config_registry": "https://n.test"}).ok()
    )


def test_the_card_inside_names_no_withheld_secret(box):
    box.env["ACME_API_TOKEN"] = TOKEN
    inside = box.sh("cat /run/ambit/* 2>/dev/null; true", "--allow", "a.test").ok()
    assert "a.test" in inside
    assert "ACME_API_TOKEN" not in inside + box.ambit("explain", "--json").ok()


def test_text_from_a_role_cannot_drive_the_terminal(box):
    box.write("a\x1b[2Jb")
    flags = ("--hide", "a\x1b[2Jb")
    for text in (box.ambit("explain", *flags).ok(), why(box, *flags, "--path", flags[1]).stdout):
        assert "a\\x1b[2Jb" in text
        assert "\x1b" not in text


@pytest.mark.parametrize("args", [["explain"], ["why", "--host", "a.test"]])
def test_colour_only_on_a_terminal(box, args):
    for env, coloured in (({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)):
        terminal = box.terminal("ambit", *args, env=env)
        terminal.wait()
        assert terminal.raw
        assert (b"\x1b" in terminal.raw) == coloured
    assert "\x1b" not in box.ambit(*args, env={"TERM": "xterm"}).stdout


def test_why_opens_no_connection(box, net):
    net.serve("a.test")
    assert "(--allow)" in why(box, "--allow", "a.test", "--url", "GET https://a.test/").stdout
    assert (net.queries, net.connections) == ([], [])
    assert "link-local" in why(box, "--allow", "*", "--host", "169.254.169.254").stdout


@pytest.mark.parametrize(
    "args",
    [[], ["--host", "a", "--var", "B"], ["--host", "*.a"], ["--url", "ftp://a/"], ["--url", "a"], ["--var", "A=b"]],
)
def test_a_bad_question_is_no_verdict(box, args):
    result = box.ambit("why", *args)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (125, "", 1)


def test_each_fix_works(box):
    box.write("~/my notes/a")
    box.env["COLOUR"] = "blue"
    for question in (
        ["--host", "a.test:81"],
        ["--host", "2001:db8::1"],
        ["--path", "~/my notes/a"],
        ["--var", "COLOUR"],
        ["--var", "UNSET"],
    ):
        fix = why(box, *question).stdout.split("fix: ")[1]
        why(box, *shlex.split(fix), *question).ok()
    why(box, "--path", "/dev/null").ok()
    assert "never shown" in why(box, "--path", box.state).stdout


@pytest.mark.parametrize("seed", SEEDS)
def test_why_agrees_with_the_gate(box, net, seed):
    pick = random.Random(seed)
    names = ["a.test", "b.a.test", "c.b.a.test", "ba.test", "github.com", "api.anthropic.com"]
    hosts = [f"{name}:{port}" for name in names for port in (443, 8443)]
    for name, port in itertools.product(names, (443, 8443)):
        net.serve(name, port=port)
    rules = [*hosts, "*.a.test", "*.a.test:8443", "*.b.a.test", "*.test:8443", "*:8443"]
    flags = ["--net", pick.choice(["none", "board"]), "--allow", ",".join(pick.sample(rules, 6))]
    flags += ["--deny", ",".join(pick.sample(rules, 2))]
    assert verdicts(box, flags, "--host", hosts) == attempts(box, flags, {h: f"{TRY} https://{h}/" for h in hosts})


@pytest.mark.parametrize("seed", SEEDS)
def test_why_agrees_with_the_broker(box, net, seed):
    pick = random.Random(seed)
    for name in ("a.test", "api.github.com"):
        net.serve(name)
    box.env |= {"KEY": "made-up-value-of-a-key", "GH_TOKEN": TOKEN}
    methods = ["GET", "POST", "PUT", "DELETE", "TRACE"]
    grants = [{"name": f"KEY@a.test{path}", "methods": pick.sample(methods, 2)} for path in ("/v1", "/v2/x")]
    role = {"net": "board", "creds": pick.choice(["board", "git-write"]), "repos": "acme/app", "secrets": grants}
    box.write("r.yaml", json.dumps(role))
    paths = ["/", "/v1", "/v1/y?z", "/v10", "/v1/../v3", "/v1/%2e%2e/v3", "/v2", "/v2/%78/y", "/v2%2Fx"]
    routes = ["/user", "/repos/acme/app/issues", "/repos/other/app/issues", "/repos/acme/app/pulls/1/merge"]
    urls = [(f"https://a.test{path}", "KEY") for path in paths]
    urls += [(f"https://api.github.com{route}", "GH_TOKEN") for route in routes]
    bodies = {"POST": "-d {}", "PUT": "-d {}"}
    commands = {
        f"{method} {url}": f"{TRY} -X {method} {bodies.get(method, '')} -H \"Authorization: Bearer ${name}\" '{url}'"
        for method, (url, name) in pick.sample(list(itertools.product(methods, urls)), 30)
    }
    flags = ["--role", "r.yaml"]
    assert verdicts(box, flags, "--url", commands) == attempts(box, flags, commands)


@pytest.mark.parametrize("seed", SEEDS)
def test_why_agrees_with_the_mounts(box, seed):
    pick = random.Random(seed)
    folders = [top / sub for top in (box.work, box.home, box.tmp) for sub in ("a", "a/b", "a/b/c", "ab")]
    files = [str(box.write(folder / "file", "the host's")) for folder in folders]
    (box.work / "link").symlink_to(box.home / "a/b")
    files.append("link/file")
    flags = ["--fs-work", pick.choice(["ro", "rw"])]
    for flag, folder in zip(["--read", "--write", "--hide"] * 2, pick.sample(folders, 6), strict=True):
        flags += [flag, folder]
    answers = {file: why(box, *flags, "--path", file) for file in files}
    said = {(file, "read"): answer.returncode == 0 for file, answer in answers.items()}
    said |= {(file, "write"): "why: writable" in answer.stdout for file, answer in answers.items()}
    commands = {(file, how): f"grep host {file}" + (f" && : >>{file}" if how == "write" else "") for file, how in said}
    assert said == attempts(box, flags, commands)


@pytest.mark.parametrize("seed", SEEDS)
def test_why_agrees_with_the_environment(box, seed):
    pick = random.Random(seed)
    plain, secret = ["COLOUR", "SHAPE", "SIZE"], ["ONE_TOKEN", "TWO_TOKEN", "THREE_TOKEN"]
    values = {name: f"made-up-{name.lower()}-value" for name in plain + secret} | {"TZ": "UTC", "LC_NAME": TOKEN}
    box.env |= values
    revealed, brokered = pick.sample(secret, 2)
    flags = ["--env", pick.choice(plain), "--reveal", revealed, "--secret", f"{brokered}@a.test"]
    commands = {name: f'test "$(printf %s "${name}" | rev)" = {value[::-1]}' for name, value in values.items()}
    assert verdicts(box, flags, "--var", values) == attempts(box, flags, commands)
