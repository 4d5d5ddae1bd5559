"""Small inputs beside large ones."""

import functools
import shlex
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from commands import LAUNCH, library_times, variables
from report import Row
from rig import BROKERED, KEY, PLAIN_PORT, TUNNELLED, Command, Rig, keyed, sandbox
from work import make_tree
from world.box import AMBIT

Case = tuple[Command, dict[str, Any]]
Sizes = tuple[int, ...]


def growth(rig: Rig, work: str, sizes: Sizes, cases: list[Case], goal: float = 0) -> Iterator[Row]:
    turns = {
        str(n): functools.partial(rig.times, command, 20 if goal else 4, **options)
        for n, (command, options) in enumerate(cases)
    }
    return grown(work, "ms", sizes, rig.medians(31 if goal else 5, turns).values(), goal)


def grown(work: str, unit: str, sizes: Sizes, costs: Iterable[float], goal: float = 0) -> Iterator[Row]:
    """The last size beside each of the others."""
    *smaller, (most, large) = zip(sizes, costs, strict=True)
    for size, small in smaller:
        yield Row(f"{work}: {most:,} / {size:,}", unit, large, f"with {size:,}", small, "at most", goal or most / size)


def timed(rig: Rig, sizes: Sizes, turn: Callable[[int], list[float]]) -> Iterable[float]:
    return rig.medians(5, {str(n): functools.partial(turn, size) for n, size in enumerate(sizes)}).values()


def rules(rig: Rig) -> Iterator[Row]:
    def role(count: int) -> Path:
        hosts = "".join(f"  - '{'*.' * (n % 4 == 3)}host{n}.team{n % 97}.test'\n" for n in range(count))
        return rig.box.write(rig.box.tmp / f"rules{count}.yaml", f"allow:\n{hosts}")

    commands = {
        "run": lambda file: [*sandbox("--role", file), "/bin/true"],
        "explain": lambda file: [AMBIT, "explain", "--role", file],
        "why": lambda file: [AMBIT, "why", "--role", file, "--host", "host0.team0.test"],
        "check": lambda file: [AMBIT, "check", file],
    }
    sizes: Sizes = (1, 1_000, 10_000)
    for name, command in commands.items():
        yield from growth(rig, f"`{name}`, host rules", sizes, [(command(role(size)), {}) for size in sizes])

    def while_running(count: int) -> list[float]:
        process = rig.box.spawn(*sandbox("--role", role(count)), "sh", "-c", "echo; exec cat")
        process.line()
        ms = rig.medians(3, {"": functools.partial(rig.times, [AMBIT, "allow", "new.test"], 4)})[""]
        process.finish().ok()
        flags = ["--role", role(count), "--allow", f"site.test:{PLAIN_PORT}", "--listen", "127.0.0.1:3130"]
        proxy = rig.daemon("127.0.0.1", 3130, AMBIT, "proxy", *flags)
        rate = rig.compare({"": rig.connections("127.0.0.1", 3130, f"site.test:{PLAIN_PORT}")}, float, 3)[""]
        proxy.terminate()
        proxy.finish()
        return [ms, 1000 / rate]

    sizes = (1, 9_990)  # with room for the hosts that are added
    for name, *costs in zip(("`allow`", "A connection to `proxy`"), *map(while_running, sizes), strict=True):
        yield from grown(f"{name}, host rules", "ms", sizes, costs)


def environment(rig: Rig) -> Iterator[Row]:
    sizes = (10, 500, 5_000)
    for name, command in (("run", LAUNCH), ("env", [AMBIT, "env", "--", "true"])):
        yield from growth(
            rig, f"`{name}`, variables", sizes, [(command, {"env": variables(rig, size)}) for size in sizes]
        )
    yield from grown("`ambit_build`, variables", "µs", sizes, (library_times(rig, size)[0] for size in sizes))


def connections(rig: Rig) -> Iterator[Row]:
    sizes = (1, rig.size(100), rig.size(1_000))
    hosts = (
        ("Tunnelled", TUNNELLED, "https://site.test/small"),
        ("Brokered", BROKERED, "https://api.test/keyed/small"),
    )
    for name, prefix, url in hosts:
        clients = [[*prefix, *keyed(*rig.requests(url, size, max(1, size * 3 // 100)))] for size in sizes]
        rates = [rig.request_rate(rig.output(*client)) for client in clients]
        waits = [1000 * size / rate for size, rate in zip(sizes, rates, strict=True)]
        yield from grown(f"{name} request, connections", "ms", sizes, waits)


def sandboxes(rig: Rig) -> Iterator[Row]:
    def together(count: int) -> list[float]:
        started = time.monotonic()
        running = [rig.box.spawn(*LAUNCH[:-1], "sh", "-c", "echo; exec cat") for _ in range(count)]
        for process in running:
            process.line()
        for process in running:
            process.stdin.close()
        for process in running:
            process.finish().ok()
        return [(time.monotonic() - started) * 1000]

    sizes = (1, rig.size(20), rig.size(200))
    yield from grown("Start all, then end all, sandboxes", "ms", sizes, timed(rig, sizes, together))


def filled_states(
    rig: Rig, kind: str, sizes: Sizes, add: Callable[[int], Command], given: str = ""
) -> list[dict[str, Any]]:
    """For each size, the options that select a state in which `add` has run that often."""
    states = [{"env": {"XDG_STATE_HOME": str(rig.box.root / f"{kind}{n}")}} for n in range(len(sizes))]
    for size, state in zip(sizes, states, strict=True):
        for number in range(size):
            rig.output(*add(number), input=given, **state)
    return states


def secrets(rig: Rig) -> Iterator[Row]:
    sizes = (1, rig.size(50), rig.size(500))
    stores = filled_states(
        rig, "store", sizes, lambda n: [AMBIT, "secret", "set", f"KEY{n}", "--host", "api.test"], KEY
    )
    commands = {"run --secret": [*sandbox("--secret", "KEY0"), "/bin/true"], "secret list": [AMBIT, "secret", "list"]}
    for name, command in commands.items():
        yield from growth(rig, f"`{name}`, stored secrets", sizes, [(command, store) for store in stores])
    again = ["sh", "-c", f'printf %s {KEY} | "$0" secret set EXTRA && "$0" secret rm EXTRA', AMBIT]
    yield from growth(rig, "`secret set` and `rm`, stored secrets", sizes, [(again, store) for store in stores])
    yield from growth(rig, "`doctor`, stored secrets", sizes, [([AMBIT, "doctor"], store) for store in stores])


def migration(rig: Rig) -> Iterator[Row]:
    def migrate(count: int) -> list[float]:
        state = tempfile.mkdtemp(dir=rig.box.tmp)
        file = rig.box.write(Path(state, ".env"), "".join(f"KEY{n}_TOKEN={KEY}-{n}\n" for n in range(count)))
        command = [AMBIT, "secret", "migrate", file, "--host", "api.test"]
        return rig.times(command, 1, prepare="true", env={"XDG_STATE_HOME": f"{state}/state"})

    sizes = (1, rig.size(50), rig.size(500))
    yield from grown("`secret migrate`, secrets", "ms", sizes, timed(rig, sizes, migrate))


def homes(rig: Rig) -> Iterator[Row]:
    sizes = (1, rig.size(20), rig.size(200))
    stores = filled_states(rig, "homes", sizes, lambda n: [*sandbox("--home", f"home{n}"), "true"])
    yield from growth(rig, "`home list`, homes", sizes, [([AMBIT, "home", "list"], store) for store in stores])
    prepare = shlex.join(map(str, [*sandbox("--home", "extra"), "true"]))
    removals: list[Case] = [([AMBIT, "home", "rm", "extra"], {"prepare": prepare, **store}) for store in stores]
    yield from growth(rig, "`home rm`, homes", sizes, removals)


def scale(rig: Rig) -> Iterator[Row]:
    """Small and large inputs.

    Each row gives the cost of the large input beside that of a smaller one. The goal is the ratio of their sizes, but
    for the files of the work tree, with which a launch must not grow at all (1.1x allows for noise). Beside the
    smallest input a fixed cost would hide faster growth, so most rows also stand beside a tenth. There, quadratic
    growth would give 100x, and work with no fixed cost stands at 10x. A request's time is the mean over one run of wrk,
    of 30 ms for each connection, TLS handshakes included. The secrets are in the file store.

    Two rows cross a threshold outside ambit between a tenth and the whole. With 5,000 variables, glibc gives the freed
    memory back after each `ambit_build`, and the next call faults it in again; with that turned off the ratio is under
    10x. With 1,000 busy connections a request waits longer than TCP delays an acknowledgement, so the kernel sends
    separate ones, which take a seventh of the broker's time.
    """
    assert rig.nginx
    sizes = (1, rig.size(20_000))
    trees: list[Case] = [(LAUNCH, {"cwd": make_tree(rig, size)}) for size in sizes]
    yield from growth(rig, "`run`, files in the work tree", sizes, trees, 1.1)
    for part in (rules, environment, connections, sandboxes, secrets, migration, homes):
        yield from part(rig)
