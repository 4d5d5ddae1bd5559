"""--help, the manual pages, the docs and the completions cover every command, flag and key."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest
from world.enter import CHECKOUT

CLI = CHECKOUT / "src/cli"
COMMANDS = re.findall(r'\{ "(\w+)", command_', (CLI / "main.c").read_text())
KEYS = re.findall(
    r'^KEY\(\w+, "(\w+)", (?:"(.*?)"|NULL), \w+, "(.*?)"', (CHECKOUT / "src/policy/keys.def").read_text(), re.M
)
PAGES = [CHECKOUT / "man/ambit.1", CHECKOUT / "man/ambit-role.5"]


def own_flags(command):
    sources = "".join(path.read_text() for pattern in (f"{command}.c", f"{command}_*.c") for path in CLI.glob(pattern))
    return {f"--{name}" for name in re.findall(r'\{ (?:\.name = )?"([a-z-]+)", \.(?:set|values?) =', sources)}


def helped_flags(box, command):
    return set(re.findall(r"^  (--[a-z-]+)", box.ambit(command, "--help").ok(), re.M))


def rendered(page):
    text = subprocess.run(["mandoc", "-Tascii", "-Owidth=500", page], capture_output=True, text=True, check=True).stdout
    return re.sub(".\b", "", text)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_and_manual_cover_the_command(box, command):
    text = box.ambit(command, "--help").ok()
    assert text == box.ambit("help", command).ok()
    assert text.startswith(f"Usage: ambit {command}")
    assert f"Examples:\n  ambit {command}" in text
    assert max(map(len, text.splitlines())) <= 80
    assert f"\n  {command} " in box.ambit("--help").ok()
    flags = helped_flags(box, command)
    assert own_flags(command) <= flags <= own_flags(command) | {"--role", "--manifest"} | {f"--{k[1]}" for k in KEYS}
    manual = rendered(PAGES[0])
    assert f"\n     {command}" in manual
    assert flags <= set(re.findall(r"--[a-z-]+", manual))


@pytest.mark.parametrize("command", COMMANDS)
def test_the_examples_have_real_flags(box, command):
    for example in box.ambit(command, "--help").ok().split("Examples:\n")[1].splitlines():
        words = shlex.split(example.split(" -- ")[0].split(" > ")[0])
        # Flags are read from the left, so a wrong one would be refused before this.
        assert box.ambit(*words[1:], "--help").ok().startswith("Usage:")


def test_every_key_is_documented(box):
    manual, docs = rendered(PAGES[1]), (CHECKOUT / "docs/roles.md").read_text()
    assert {f"--{flag}" for _, flag, _ in KEYS if flag} <= helped_flags(box, "run")
    for name, flag, value in KEYS:
        entry = re.search(rf"^     {name}:.*", manual, re.M)[0]
        row = re.search(rf"^\| `{name}` \|.*", docs, re.M)[0]
        assert not flag or f"`--{flag}`" in row
        assert not re.fullmatch("[a-z|-]+", value) or all(word in entry for word in value.split("|"))
    for bundle in (CHECKOUT / "data/bundles").iterdir():
        assert f"@{bundle.stem}" in manual
        assert f"@{bundle.stem}" in docs
    for tier in (CHECKOUT / "data/tiers").iterdir():
        assert re.search(r"allow: \[(.*)\]", tier.read_text())[1].replace('"', "") in manual


def test_the_pages_are_clean():
    linted = subprocess.run(["mandoc", "-Tlint", "-Wwarning", *PAGES], capture_output=True, text=True, check=False)
    assert (linted.returncode, linted.stdout) == (0, "")


def install(box, shell, name):
    script = box.host(sys.executable, CHECKOUT / "completions/generate.py", shell).ok()
    box.write("~/.config/ambit/roles/mine.md")
    box.write("some-file")
    box.env["SOME_VARIABLE"] = "1"
    return box.write(box.tmp / name, script)


LINES = {
    "ambit expl": "ambit explain",
    "ambit run --fs-w": "ambit run --fs-work",
    "ambit run --net bo": "ambit run --net board",
    "ambit run --offline --creds=git": "ambit run --offline --creds=git-write",
    "ambit run --role rev": "ambit run --role reviewer",
    "ambit why --role min": "ambit why --role mine",
    "ambit run --read some": "ambit run --read some-file",
    "ambit run --allow @cra": "ambit run --allow @crates",
    "ambit env --env SOME_V": "ambit env --env SOME_VARIABLE",
    "ambit run --net git -- whoam": "ambit run --net git -- whoami",
    "ambit run -- cat --fs-w": "ambit run -- cat --fs-w",
    "ambit secret mig": "ambit secret migrate",
    "ambit secret migrate --dry": "ambit secret migrate --dry-run",
    "ambit check some": "ambit check some-file",
}


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_completion_with_the_tab_key(box, shell):
    script = install(box, shell, "_ambit")
    terminal = box.terminal(*(["bash", "--norc"] if shell == "bash" else ["zsh", "-f"]))
    load = f". {script}" if shell == "bash" else f"fpath+=({box.tmp}); autoload compinit; compinit -uD; bindkey -e"
    terminal.send(f"{load}; echo rea''dy\n")
    terminal.expect("ready")
    for typed, want in LINES.items():
        terminal.send(f"{typed}\t\x01printf '\\74%s\\76\\n' '\x05'\n")
        assert terminal.expect(r"<(ambit[^\r\n]*)>")[1].rstrip(" =") == want


def test_completion_in_fish(box):
    def offered(line):
        output = box.host(shutil.which("fish"), "-c", f"source {script}; complete -C {shlex.quote(line)}").ok()
        return {row.split("\t")[0] for row in output.splitlines()}

    script = install(box, "fish", "ambit.fish")
    for typed, want in LINES.items():
        assert (want.split()[-1] in offered(typed)) == (typed != want), typed
    assert offered("ambit ") == set(COMMANDS)
    for command in COMMANDS:
        assert offered(f"ambit {command} --") == helped_flags(box, command) | {"--help"}
