"""What a launch, an idle sandbox and the small commands cost."""

import contextlib
import functools
import os
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from custody import User
from report import Row
from rig import BROKERED, KEY, MIB, Command, Rig, family, keyed, sandbox, total
from world.box import AMBIT

IDLE_S = 3
ONE_CORE = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
LAUNCH = [*sandbox("--net", "git"), "/bin/true"]


def start(rig: Rig) -> Iterator[Row]:
    """Starting.

    Start to exit of `/bin/true` in a git clone, with ambit's caches filled. bubblewrap has `--unshare-all` with /usr,
    /etc, /proc, /dev, /tmp and the work folder, and no network, system-call filter or log.

    These are wall times. ambit has more to build (a second network namespace, a link, more mounts, two filters and a
    log) and spreads it over two cores, so its time depends on how free the second one is. With launches back to back,
    which the goals are for, the kernel is also taking the last run's network down. A known agent's launch also runs
    the helper that looks over its settings.
    """
    role = rig.box.write(rig.box.tmp / "role.md", "---\nname: worker\nnet: git\n---\nYou work.\n")
    inspections = {
        "explain": [AMBIT, "explain", "--net", "git"],
        "why": [AMBIT, "why", "--net", "git", "--host", "github.com"],
        "check": [AMBIT, "check", role],
    }
    launches = {
        "git": LAUNCH,
        "bwrap": [*rig.bubblewrap, "/bin/true"],
        "creds": [*sandbox("--net", "git", "--creds", "git-write"), "/bin/true"],
        "agent": [*sandbox("--net", "git", "--agent", "claude"), "/bin/true"],
        "bare": ["/bin/true"],
    }
    ms = rig.race(launches | inspections, runs=30, rounds=61)
    yield Row("Start with `--net git`", "ms", ms["git"], "bubblewrap", ms["bwrap"], "at most", 1)
    yield Row("Start with `--creds git-write`", "ms", ms["creds"], "bubblewrap", ms["bwrap"], "at most", 1.25)
    yield Row("Start with `--agent claude`", "ms", ms["agent"], "bubblewrap", ms["bwrap"])
    paused = rig.race({name: launches[name] for name in ("git", "bwrap")}, runs=10, rounds=15, prepare="sleep 0.05")
    yield Row("Start with `--net git`, 50 ms after the last", "ms", paused["git"], "bubblewrap", paused["bwrap"])
    pinned = rig.race({name: launches[name] for name in ("git", "bwrap")}, runs=30, rounds=15, inside=ONE_CORE)
    yield Row("Start with `--net git`, both held to one core", "ms", pinned["git"], "bubblewrap", pinned["bwrap"])
    yield Row("Start with `--net git`", "ms", ms["git"], "no sandbox", ms["bare"])
    for name in inspections:
        yield Row(f"`ambit {name}`", "ms", ms[name], "a launch", ms["git"], "at most", 1)


@contextlib.contextmanager
def footprint(rig: Rig, prefix: Command, command: Command) -> Iterator[list[Path]]:
    """The /proc folders of a sandbox's own processes, once `command` has run in it."""
    process = rig.box.spawn(*prefix, "sh", "-c", '"$@" >/dev/null && echo ready && exec cat', "sh", *command)
    assert process.line(300) == "ready"
    time.sleep(0.3)
    yield [each for each in family(process.pid) if (each / "comm").read_text() != "cat\n"]
    process.finish().ok()


def idle(rig: Rig) -> Iterator[Row]:
    """An idle sandbox.

    The proportional set size of all of ambit's processes, without the command's, and their context switches in 3 s.
    The kernel's memory for namespaces and mounts is not counted. As on a machine in use, other programs (nginx and
    Python) share libc and OpenSSL, and so bear part of their size.
    """
    assert rig.nginx
    states = (
        ("before any request", LAUNCH[:-1], ["true"], 2),
        ("after a brokered request", BROKERED, keyed("curl", "-sSf", "https://api.test/keyed/small"), 8),
    )
    for state, prefix, command, goal in states:
        rig.output(*prefix, "true")
        with footprint(rig, prefix, command) as processes:
            pss = total((each / "smaps_rollup" for each in processes), "\nPss") / 1024
            threads = [file for each in processes for file in each.glob("task/*/status")]
            before = total(iter(threads), "ctxt_switches")
            time.sleep(IDLE_S)
            woken = total(iter(threads), "ctxt_switches") - before
        yield Row(f"Memory {state}", "MiB PSS", pss, bound="at most", goal=goal)
        yield Row(f"Wake-ups {state}", "count", woken, bound="at most", goal=0)


def variables(rig: Rig, count: int) -> dict[str, str]:
    """Enough to make `count` with the box's own: paths, hashes, switches, and one secret in twenty."""
    forms = [("TOOL_{}_HOME", "/opt/tools/release-{}/lib"), ("BUILD_{}_SHA", "{:040x}"), ("APP_{}_LEVEL", "{}")]
    forms = [*(forms * 7)[:19], ("SERVICE_{}_TOKEN", "made-up-secret-{:020}")]
    numbered = ((n, *forms[n % len(forms)]) for n in range(count - len(rig.box.env)))
    return {name.format(n): value.format(n) for n, name, value in numbered}


def library_times(rig: Rig, count: int) -> list[float]:
    """The median microseconds of a build, a spawn and a check."""
    lines = rig.output(rig.program("library"), env=variables(rig, count)).splitlines()
    return [statistics.median(column) for column in zip(*(map(float, line.split()) for line in lines), strict=True)]


def env(rig: Rig) -> Iterator[Row]:
    """The environment filter.

    The library builds and frees an environment from 200 variables, in turn with a `posix_spawn` of `/bin/true` and the
    wait for it. The two commands start with 50 variables.
    """
    built, spawned, _ = library_times(rig, 200)
    yield Row("`ambit_build`", "µs", built, "`posix_spawn`", spawned, "under", 0.05)
    contenders = {"ambit": [AMBIT, "env", "--", "true"], "env": ["env", "-i", "true"]}
    ms = rig.race(contenders, runs=100, env=variables(rig, 50))
    yield Row("`ambit env -- true`", "ms", ms["ambit"], "`env -i true`", ms["env"], "at most", 1.5)


def secret(rig: Rig) -> Iterator[Row]:
    """A secret from the keychain.

    What a launch takes more when its secret is in gnome-keyring than when it is in the environment.
    """
    with User() as user:
        user.start_keyring()
        stored = user.ambit("secret", "set", "KEPT", "--host", "api.test", stdin=KEY)
        assert "keychain" in stored.stdout + stored.stderr
        user.host("secret-tool", "store", "--label=peer", "name", "peer", input=KEY).ok()
        contenders = {
            "kept": [*sandbox("--secret", "KEPT"), "/bin/true"],
            "plain": [*BROKERED, "/bin/true"],
            "tool": ["secret-tool", "lookup", "name", "peer"],
        }
        ms = rig.race(contenders, runs=20, rounds=5, env=user.env)
    yield Row("Added to a launch", "ms", ms["kept"] - ms["plain"], "`secret-tool lookup`", ms["tool"], "at most", 1.5)


def log(rig: Rig) -> Iterator[Row]:
    """Reading a log.

    The events of a real run, repeated up to the greatest size that a log can reach, and beside it the run's own log of
    a few lines.
    """
    assert rig.nginx
    small, tenth, large = (rig.box.tmp / f"{name}.jsonl" for name in ("small", "tenth", "large"))
    requests = keyed("curl", "-sS", "https://api.test/keyed/small/[1-20]", "https://refused[1-5].test")
    rig.output(*BROKERED[:-1], "--audit", small, "--", *requests)
    first, *middle, last = small.read_bytes().splitlines(keepends=True)
    for file, size in ((tenth, MIB), (large, 10 * MIB)):
        file.write_bytes(first + b"".join(middle) * (rig.size(size) // len(b"".join(middle))) + last)
    readers = {"ambit": [AMBIT, "log", large], "jq": ["jq", "-c", ".", large], "tenth": [AMBIT, "log", tenth]}
    ms = rig.race(readers, runs=2, rounds=5)
    yield Row("`ambit log`", "ms", ms["ambit"], "`jq -c .`", ms["jq"], "under", 1)
    yield Row("`ambit log`, MiB: 10 / 1", "ms", ms["ambit"], "with 1", ms["tenth"], "at most", 10)

    def peak(file: Path) -> list[float]:
        return [int(rig.box.host("/usr/bin/time", "-f%M", AMBIT, "log", file).stderr) / 1024]

    mib = rig.medians(3, {file.stem: functools.partial(peak, file) for file in (small, large)})
    yield Row("Its peak memory", "MiB", mib["large"], "the small log", mib["small"], "at most", 1.25)
