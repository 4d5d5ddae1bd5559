"""Ordinary tools, inside and outside."""

import base64
import hashlib
import io
import json
import os
import tarfile
from collections.abc import Iterator
from pathlib import Path

from report import Row
from rig import Command, Rig, sandbox
from world.enter import CHECKOUT

URL = "https://github.com/acme/large.git"
HELPER = '!f() { echo username=x-access-token; echo "password=$GH_TOKEN"; }; f'


def git(rig: Rig) -> Iterator[Row]:
    """git under `git-write`.

    A private repository of 200 MB of random files, with `git http-backend` and fcgiwrap behind nginx. The time inside
    includes the launch.
    """
    assert rig.nginx
    box = rig.box
    folder, upstream = box.root / "large", rig.folder / "acme/large.git"
    box.git("init", "-q", "--bare", upstream)
    box.git("init", "-q", folder)
    for number in range(rig.size(200)):
        box.write(folder / f"file{number}", os.urandom(1_000_000))
    for command in ("add .", "commit -qm Begin", "repack -adq --window=0"):
        box.git("-c", "core.compression=0", *command.split(), cwd=folder)
    box.git("config", "--global", "credential.https://github.com.helper", HELPER)
    inside = sandbox("--net", "git", "--creds", "git-write", "--repo", "acme/large")
    steps = (
        ("push", ["-q", URL, "main"], f"sh -c 'rm -f {upstream}/refs/heads/* {upstream}/objects/pack/*'"),
        ("clone", ["-q", URL, "copy"], "rm -rf copy"),
    )
    for name, arguments, prepare in steps:
        command = ["git", name, *arguments]
        contenders = {"ambit": [*inside, *command], "outside": command}
        ms = rig.race(contenders, runs=1, rounds=21, prepare=prepare, cwd=folder)
        yield Row(f"`git {name}` of 200 MB", "ms", ms["ambit"], "outside", ms["outside"], "at most", 1.15)
    rig.output("rm", "-rf", folder, upstream)


def make_tree(rig: Rig, count: int) -> Path:
    """A clean work tree of `count` files."""
    folder = rig.box.root / f"tree{count}"
    if not folder.exists():
        for number in range(count):
            rig.box.write(folder / f"part{number // 50}/file{number}.c", "int number;\n")
            os.utime(folder / f"part{number // 50}/file{number}.c", (1e9, 1e9))  # or git would read each again
        for command in ("init -q", "add .", "commit -qm Begin"):
            rig.box.git(*command.split(), cwd=folder)
    return folder


def make_package(rig: Rig, name: str) -> dict[str, str]:
    """Serves a package of 20 files, and returns its entry in a lock file."""
    files = {f"lib/part{n}.js": f"exports.n = {n};\n" * 100 for n in range(19)}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for path, text in (files | {"package.json": json.dumps({"name": name, "version": "1.0.0"})}).items():
            entry = tarfile.TarInfo(f"package/{path}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    rig.box.write(rig.folder / f"{name}.tgz", packed.getvalue())
    digest = base64.b64encode(hashlib.sha512(packed.getvalue()).digest()).decode()
    return {"version": "1.0.0", "resolved": f"https://npm.test/{name}.tgz", "integrity": f"sha512-{digest}"}


def make_node_project(rig: Rig) -> Path:
    folder, names = rig.box.root / "node", [f"package{number}" for number in range(rig.size(100))]
    project = {"name": "app", "dependencies": dict.fromkeys(names, "1.0.0")}
    packages = {"": project} | {f"node_modules/{name}": make_package(rig, name) for name in names}
    rig.box.write(folder / "package.json", json.dumps(project))
    rig.box.write(folder / "package-lock.json", json.dumps({"name": "app", "lockfileVersion": 3, "packages": packages}))
    return folder


def tools(rig: Rig) -> Iterator[Row]:
    """Ordinary tools.

    Timed from inside a running sandbox at tier `git`. `git status` has 20,000 files. The C build compiles ambit's own
    `src/base` with `-O2`. `npm ci` fetches 100 packages of 20 files from nginx, with an empty cache.
    """

    def row(work: str, command: Command, runs: int, **options: object) -> Row:
        turns = {
            "ambit": lambda: rig.times(command, runs, inside=sandbox("--net", "git"), **options),
            "outside": lambda: rig.times(command, runs, **options),
        }
        ms = rig.medians(15, turns)
        return Row(work, "ms", ms["ambit"], "outside", ms["outside"], "at most", 1.05)

    assert rig.nginx
    yield row("`git status`", ["git", "status"], 10, cwd=make_tree(rig, rig.size(20_000)))
    folder = rig.box.root / "c"
    for source in CHECKOUT.glob("src/base/*.[ch]"):
        rig.box.write(folder / "base" / source.name, source.read_bytes())
    sources = [f"base/{name}.c" for name in ("buf", "caller", "error", "file", "mem", "table", "wire")]
    yield row(
        "A C build", ["cc", "-O2", "-D_GNU_SOURCE", "-I.", "-fPIC", "-shared", *sources], 1, cwd=folder, prepare="true"
    )
    install = ["env", f"NODE_EXTRA_CA_CERTS={rig.net.ca.file.name}", "npm", "ci", "--no-audit", "--cache=cache"]
    folder = make_node_project(rig)
    rig.box.write(folder / rig.net.ca.file.name, rig.net.ca.file.read_bytes())
    yield row("`npm ci`", install, 1, cwd=folder, prepare="rm -rf node_modules cache")
