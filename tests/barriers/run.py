#!/usr/bin/python3
"""Test each barrier by its absence: take it out of a scratch copy, and see that its test then fails.

Usage: run.py [AREA...] [--only TEXT]   try the barriers listed in tests/barriers/AREA.py (default: all)
       run.py --write                   write the table of promises and tests into the threat model
"""

import argparse
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
THREAT_MODEL = ROOT / "docs/threat-model.md"
TABLE_HEAD = "| Promise | Test that fails without it |\n|---|---|\n"
TESTS_FAILED = 1  # the status of pytest and of `meson test` when tests ran and some failed


class Barrier(NamedTuple):
    promise: str
    file: str
    old: str
    new: str
    test: str


def areas() -> list[str]:
    return sorted(path.stem for path in HERE.glob("*.py") if path.stem != "run")


def load(area: str) -> list[Barrier]:
    return [Barrier(*row) for row in runpy.run_path(str(HERE / f"{area}.py"))["BARRIERS"]]


def table() -> str:
    tests: dict[str, list[str]] = {}
    for area in areas():
        for barrier in load(area):
            tests.setdefault(barrier.promise, []).append(f"`{barrier.test.removeprefix('tests/')}`")
    rows = [f"| {promise} | {', '.join(dict.fromkeys(names))} |\n" for promise, names in tests.items()]
    return TABLE_HEAD + "".join(rows)


def call(tree: Path, *command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, cwd=tree, capture_output=True, text=True, errors="replace", timeout=1800, check=False
    )


def build(tree: Path, test: str) -> subprocess.CompletedProcess[str]:
    helpers = [f"libexec/ambit/ambit-{name}" for name in ("broker", "keychain", "seed")]
    return call(tree, "ninja", "-C", "build", *(["bin/ambit", *helpers] if "::" in test else [f"tests/{test}"]))


def run_test(tree: Path, test: str) -> int:
    if "::" in test:
        return call(tree, sys.executable, "-m", "pytest", "-x", "-q", test).returncode
    return call(tree, "meson", "test", "-C", "build", "--no-rebuild", test).returncode


def try_without(tree: Path, barrier: Barrier) -> str:
    """Return what is wrong, or "" if the test notices that the barrier has gone."""
    path = tree / barrier.file
    whole = path.read_text()
    if whole.count(barrier.old) != 1:
        return f"its text is not in {barrier.file} exactly once"
    path.write_text(whole.replace(barrier.old, barrier.new))
    try:
        built = build(tree, barrier.test)
        if built.returncode != 0:
            return f"it does not build:\n{built.stdout[-1000:]}"
        return "" if run_test(tree, barrier.test) == TESTS_FAILED else f"{barrier.test} does not fail"
    finally:
        path.write_text(whole)


def try_all(tree: Path, barriers: list[Barrier]) -> int:
    shutil.copytree(ROOT, tree, symlinks=True, ignore=shutil.ignore_patterns(".git", "build", "build-*", "__pycache__"))
    for command in (
        ["meson", "setup", "build", "-Dtests=true", "-Ddebug=false", "-Doptimization=1", "-Db_lto=false"],
        ["ninja", "-C", "build"],
    ):
        call(tree, *command).check_returncode()
    # The control: with every barrier in place, each test passes.
    broken = {test for test in dict.fromkeys(barrier.test for barrier in barriers) if run_test(tree, test) != 0}
    failed = 0
    for barrier in barriers:
        problem = f"{barrier.test} fails anyway" if barrier.test in broken else try_without(tree, barrier)
        print(f"FAIL  {barrier.promise}: {problem}" if problem else f"ok    {barrier.promise}", flush=True)
        failed += bool(problem)
    print(f"{len(barriers) - failed} passed, {failed} failed")
    return 1 if failed or not barriers else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("area", nargs="*")
    parser.add_argument("--only", default="", help="only the promises that hold this text")
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    if options.write:
        THREAT_MODEL.write_text(THREAT_MODEL.read_text().partition(TABLE_HEAD)[0] + table())
        return 0
    barriers = [
        barrier for area in options.area or areas() for barrier in load(area) if options.only in barrier.promise
    ]
    with tempfile.TemporaryDirectory(prefix="ambit-barriers-") as scratch:
        return try_all(Path(scratch) / "tree", barriers)


if __name__ == "__main__":
    sys.exit(main())
