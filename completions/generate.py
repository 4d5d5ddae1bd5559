#!/usr/bin/env python3
"""Print a shell's completions, from its template and the texts of --help.

Usage: generate.py bash|zsh|fish
"""

import re
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
DATA = HERE.parent / "data"
FLAG = re.compile(r"^  --([a-z-]+)(?: (\S.*?))?\s\s+([A-Za-z].*)$", re.MULTILINE)
KEY = re.compile(r'^KEY\(\w+, "\w+", "([a-z-]+)", (\w+), "(.*?)", \w+, "(.*)"\)$', re.MULTILINE)
ROLE_FLAGS = [("role", "ROLE", "The role, by name or file"), ("manifest", "DIR", "Where to look for roles first")]


def stems(folder: str) -> list[str]:
    return sorted(path.stem for path in (DATA / folder).iterdir())


def flags_of(text: str) -> list[tuple[str, str, str]]:
    table = KEY.findall((HERE.parent / "src/policy/keys.def").read_text())
    policy = ROLE_FLAGS + [(flag, "" if form == "FORM_SWITCH" else value, about) for flag, form, value, about in table]
    groups = {
        "@policy": policy,
        "@hosts": [row for row in policy if row[0] in ("role", "manifest", "net", "allow", "deny", "offline")],
        "@env": [row for row in policy if row[0] in ("env", "reveal")],
    }
    shared = [row for line in text.splitlines() for row in groups.get(line, [])]
    return [*FLAG.findall(text), *shared, ("help", "", "Show the help")]


def offer(flag: str, value: str) -> str:
    """What a flag's value completes to: a kind in capitals, words, or - if it takes none."""
    if flag in ("allow", "deny"):
        return " ".join(f"@{name}" for name in stems("bundles"))
    if flag in ("env", "reveal", "secret", "var"):
        return "VARIABLE"
    if re.fullmatch(r"[a-z|-]+", value):
        return value.replace("|", " ")
    return {"": "-", "PATH": "FILE", "FILE": "FILE", "DIR": "DIR", "ROLE": "ROLE"}.get(value, "TEXT")


def rows() -> list[str]:
    """Lines of CONTEXT:WORD:OFFER:DESCRIPTION, where the context is a command, or ambit itself."""
    commands = re.findall(r"^  ([a-z]+)  +(.*)$", (DATA / "help/ambit.txt").read_text(), re.MULTILINE)
    found = [("ambit", "--help", "-", "Show the help"), ("ambit", "--version", "-", "Show the version")]
    for name, about in commands:
        text = (DATA / f"help/{name}.txt").read_text()
        found.append(("ambit", name, "-", about))
        found += [(name, word, "-", "") for word in re.findall(rf"^(?:Usage:| {{6}}) ambit {name} (\w+)", text, re.M)]
        found += [(name, f"--{flag}", offer(flag, value), about) for flag, value, about in flags_of(text)]
    return [":".join(row).replace("'", "") for row in found]


def main(shell: str) -> None:
    template = (HERE / f"{shell}.in").read_text()
    table = "\n".join(f"'{row}'" + (" \\" if shell == "fish" else "") for row in rows())
    print(template.replace("@TABLE@", table).replace("@ROLES@", " ".join(stems("roles"))), end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
