"""`ambit env`, the detector's corpus, and libambit as its users see it."""

import json
import re
import signal

import made_up
import pytest
from world.enter import BUILD, CHECKOUT

TOKEN = made_up.fill("ghp_{A:36}")
LINES = (CHECKOUT / "tests/fixtures/env/ordinary.txt").read_text().splitlines()
ORDINARY = dict(line.split("=", 1) for line in LINES if not line.startswith("#"))


def verdicts(box, *flags, env):
    listing = json.loads(box.ambit("env", "--json", *flags, env=env).ok())
    assert listing["version"] == 1
    return {variable["name"]: variable for variable in listing["variables"]}


def test_no_ordinary_variable_is_refused(box):
    assert len(ORDINARY) >= 300
    env = ORDINARY | made_up.shaped() | made_up.named()
    listed = verdicts(box, *(f"--env={name}" for name in ORDINARY), env=env)
    assert [name for name in ORDINARY if not listed[name]["passed"]] == []


@pytest.mark.parametrize("seed", range(5))
def test_no_secret_is_missed(box, seed):
    secrets = made_up.shaped(seed) | made_up.named(seed)
    assert len(secrets) >= 100
    listed = verdicts(box, env=secrets)
    assert [name for name in secrets if not listed[name]["secret"]] == []


def test_the_corpus_has_every_listed_shape():
    prefixes = re.findall(r'^SHAPE\("(.*?)"', (CHECKOUT / "data/env/shapes.def").read_text(), re.M)
    text = "\n".join(made_up.shaped().values())
    assert prefixes and [prefix for prefix in prefixes if prefix not in text] == []


def test_the_listing_has_names_and_reasons_but_no_value(box):
    env = {"GITHUB_TOKEN": TOKEN, "DISPLAY": "unlisted-value", "ODD\x1b[31m\udcff": "1"}
    table = box.ambit("env", "--env", "MODE=asked-value", env=env).ok()
    rows = [re.split(r"  +", line) for line in table.splitlines()]
    assert ["PATH", "passed", "on the reviewed list"] in rows
    assert ["MODE", "passed", "asked for by --env"] in rows
    assert ["GITHUB_TOKEN", "withheld", "a GitHub token"] in rows
    assert ["DISPLAY", "withheld", "not on the reviewed list"] in rows
    assert r"ODD\x1b[31m\xff" in table
    assert "ODD\x1b[31m\ufffd" in verdicts(box, env=env)
    for text in (table, box.ambit("env", "--json", env=env).ok()):
        assert TOKEN not in text and "-value" not in text


@pytest.mark.parametrize("scheme", ["http://", ""])
@pytest.mark.parametrize("login", ["me:hunter2", "me:my hunter2", "me:12/hunter2", "corp/me:hunter2", "hunter2:"])
def test_a_proxy_passes_unless_it_has_a_password(box, scheme, login):
    for url in (f"{scheme}proxy.test:3128", f"{scheme}me@proxy.test:3128"):
        plain = box.ambit("env", "printenv", "HTTPS_PROXY", env={"HTTPS_PROXY": url})
        assert (plain.ok(), plain.stderr) == (url + "\n", "")
    withheld = box.ambit("env", "printenv", env={"HTTPS_PROXY": f"{scheme}{login}@proxy.test:3128"})
    assert "PROXY" not in withheld.ok()
    assert "withheld HTTPS_PROXY" in withheld.stderr and "hunter2" not in withheld.stderr


def test_a_secret_passes_only_by_reveal(box):
    refused = box.ambit("env", "--env", "X", "touch", "ran", env={"X": TOKEN})
    assert refused.returncode == 125 and "--reveal X" in refused.stderr and TOKEN not in refused.stderr
    assert not (box.work / "ran").exists()
    revealed = box.ambit("env", "--reveal", "X", "printenv", "X", env={"X": TOKEN})
    assert (revealed.ok(), revealed.stderr) == (TOKEN + "\n", "ambit: revealed X\n")


def test_reveal_takes_the_stored_value_for_a_placeholder(box):
    env = {"X": "ambit_placeholder_X_not_a_secret"}
    assert box.ambit("env", "--reveal", "X", "printenv", "X", env=env).ok() == env["X"] + "\n"
    box.ambit("secret", "set", "X", input=TOKEN).ok()
    assert box.ambit("env", "--reveal", "X", "printenv", "X", env=env).ok() == TOKEN + "\n"


def test_the_command_replaces_ambit(box):
    process = box.start("env", "--", "sh", "-c", 'echo $$; printf "[%s]" "$@"; cat', "sh", "--json", "a b", "")
    assert int(process.line()) == process.pid
    assert process.finish(b"\xff\0").output == b"[--json][a b][]\xff\0"
    assert box.ambit("env", "sh", "-c", "exit 7").returncode == 7
    assert box.ambit("env", "sh", "-c", "kill $$").returncode == -signal.SIGTERM
    assert box.ambit("env", "no-such-command").returncode == 127
    assert box.ambit("env", box.write("plain")).returncode == 126
    assert box.ambit("env", "--json", "true").returncode == 125
    assert box.ambit("env", "--net", "git", "true").returncode == 125


def test_it_needs_no_namespaces_and_writes_nothing(box):
    box.host("strace", "-fo", "calls", "ambit", "env", "true", env={"ASAN_OPTIONS": "detect_leaks=0"}).ok()
    calls = (box.work / "calls").read_text()
    assert calls.count("execve(") >= 2 and not re.search(r"unshare\(|clone3?\(|fork\(", calls)
    assert list(box.home.iterdir()) == []


@pytest.mark.parametrize(
    ("language", "command", "setting"),
    [("js", ["node", "-e"], "HOST=127.0.0.1"), ("python", ["python3", "-c"], "PYTHONUTF8=1")],
)
def test_the_manuals_examples(box, language, command, setting):
    code = re.search(f"```{language}\n(.*?)```", (CHECKOUT / "docs/environment.md").read_text(), re.S)[1]
    seen = box.host(*command, code, env={"GITHUB_TOKEN": TOKEN}).ok()
    assert setting in seen.splitlines() and "PATH=" in seen and TOKEN not in seen


@pytest.mark.parametrize(
    ("kind", "extra"),
    [("helper", []), ("python", ["PYTHONUTF8=1"]), ("server", ["HOST=127.0.0.1"]), ("device", ["DEVICE_SIMULATE=1"])],
)
def test_the_librarys_example(box, kind, extra):
    env = {"GITHUB_TOKEN": TOKEN, "HOST": "0.0.0.0", "DEVICE_SIMULATE": "1"}
    result = box.host(BUILD / "src/env/example_launcher", kind, "printenv", env=env)
    assert sorted(result.ok().splitlines()) == sorted([f"{name}={value}" for name, value in box.env.items()] + extra)
    assert result.stderr == "withheld GITHUB_TOKEN: a GitHub token\n"


def test_the_library_exports_three_functions_and_uses_only_memory_and_strings(box):
    def symbols(*args):
        names = set(box.host("nm", "--just-symbols", *args).ok().split())
        return {name for name in names if not name.startswith(("_", "lprof"))}  # those are the compiler's

    shared, static = BUILD / "src/env/libambit.so", BUILD / "src/env/libambit.a"
    assert symbols("-D", "--defined-only", shared) == {"ambit_build", "ambit_check", "ambit_free"}
    assert [name for name in symbols("-g", "--defined-only", static) if not name.startswith("ambit_")] == []
    used = symbols("-u", static) - symbols("--defined-only", static)
    assert "malloc" in used and [name for name in used if not re.match("mem|str|bcmp|[mc]alloc|free", name)] == []
