#!/usr/bin/python3
"""Measures ambit beside its peers in the closed test world. A whole run rewrites docs/benchmarks.md."""

import argparse
import contextlib
import inspect
import os
import re
import resource
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

import commands
import network
import report
import scale
import work
from report import BROKEN, Row, Section
from rig import CODEX, SRT, Rig
from world.box import AMBIT, Box
from world.dns import Resolver
from world.enter import CHECKOUT, bind, enter
from world.net import Net

# Each yields rows, and notes as text. Its docstring gives the title and the method.
SECTIONS: list[Callable[[Rig], Iterator[Row | str]]] = [
    commands.start,
    commands.idle,
    network.tunnel,
    network.broker,
    network.level,
    network.proxy,
    work.git,
    work.tools,
    commands.env,
    commands.secret,
    commands.log,
    network.peers,
    scale.scale,
]
PAGE = CHECKOUT / "docs/benchmarks.md"


def versions(rig: Rig) -> str:
    peers = rig.peers("tunnel")
    asked = {
        "ambit": [AMBIT, "--version"],
        "bubblewrap": ["bwrap", "--version"],
        "HAProxy": ["haproxy", "-v"],
        "squid": ["squid", "-v"],
        "nginx": ["nginx", "-v"],
        "curl": ["curl", "-V"],
        "git": ["git", "--version"],
        "Codex": [peers[CODEX][0], "--version"],
        SRT: [*peers[SRT][:-1], "--version"],
    }
    told = {name: rig.box.host("env", *command) for name, command in asked.items()}
    found = {name: re.search(r"\d+(\.\d+)+", each.stdout + each.stderr) for name, each in told.items()}
    return ", ".join(f"{name} {version[0]}" for name, version in found.items() if version)


def measure(rig: Rig, function: Callable[[Rig], Iterator[Row | str]]) -> Section:
    title, _, method = inspect.cleandoc(function.__doc__ or "").partition("\n\n")
    section, started = Section(title.rstrip("."), method, [], []), time.monotonic()
    try:
        for item in function(rig):
            section.rows.append(item) if isinstance(item, Row) else section.notes.append(item)
            print(item.line() if isinstance(item, Row) else item, flush=True)
    except AssertionError:
        traceback.print_exc()
        section.notes.append(BROKEN)
    print(f"{function.__name__}: {time.monotonic() - started:.0f} s\n", file=sys.stderr)
    return section


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [function.__name__ for function in SECTIONS]
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"only print these: {', '.join(names)}")
    parser.add_argument("--quick", action="store_true", help="small inputs and one round: its figures mean nothing")
    parser.add_argument("--output", type=Path, metavar="DIR", help="write the page and the chart here, under /var/tmp")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(names):
        parser.error(f"no section {', '.join(unknown)}; choose from {', '.join(names)}")
    folder = options.output or (None if options.quick or options.sections else PAGE.parent)
    owner = folder.stat() if folder else None

    sections = []
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    # The world's own folders are in memory, and users' are not.
    with Net(enter(), Resolver()) as net, tempfile.TemporaryDirectory(dir="/var/tmp") as disk:
        bind(disk, Path.home())
        with Box(Path.home()) as box:
            rig = Rig(box, net, quick=options.quick)
            for function in SECTIONS:
                if function.__name__ in (options.sections or names):
                    sections.append(measure(rig, function))
            if folder and owner:
                report.write(PAGE, folder, sections, versions(rig))
                for name in (PAGE.name, "benchmarks.svg"):
                    with contextlib.suppress(OSError):
                        os.chown(folder / name, owner.st_uid, owner.st_gid)
    print(report.tally(sections))
    return 1 if any(BROKEN in section.notes for section in sections) else 0


if __name__ == "__main__":
    sys.exit(main())
