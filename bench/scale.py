"""Small inputs beside large ones."""

import contextlib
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
from world.box import AMBIT, Word

Case = tuple[Command, dict[str, Any]]
Sizes = tuple[int, ...]
PLAIN, PROXY = f"site.test:{PLAIN_PORT}", ("127.0.0.1", 3130)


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


@contextlib.contextmanager
def proxy(rig: Rig, *flags: Word) -> Iterator[None]:
    process = rig.daemon(*PROXY, AMBIT, "proxy", *flags, "--listen", "{}:{}".format(*PROXY))
    yield
    process.terminate()
    process.finish()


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
        flags: Command = ["--role", role(count), "--allow", PLAIN]
        with proxy(rig, *flags):
            clients = {"run": [*sandbox(*flags), *rig.connections("site.test", PLAIN_PORT)]}
            rates = rig.compare(clients | {"proxy": rig.connections(*PROXY, PLAIN)}, float, 3)
        return [ms, *(1000 / rate for rate in rates.values())]

    sizes = (1, 9_990)  # with room for the hosts that are added
    names = ("`allow`", "A connection from `run`", "A connection to `proxy`")
    for name, *costs in zip(names, *map(while_running, sizes), strict=True):
        yield from grown(f"{name}, host rules", "ms", sizes, costs)


def environment(rig: Rig) -> Iterator[Row]:
    sizes = (10, 500, 5_000)
    commands = {
        "run": LAUNCH,
        "env": [AMBIT, "env", "--", "true"],
        "explain": [AMBIT, "explain"],
        "why": [AMBIT, "why", "--var", "PATH"],
    }
    for name, command in commands.items():
        yield from growth(
            rig, f"`{name}`, variables", sizes, [(command, {"env": variables(rig, size)}) for size in sizes]
        )

    def call(column: int, size: int) -> list[float]:
        return [library_times(rig, size)[column]]

    for name, column in (("ambit_build", 0), ("ambit_check", 2)):
        yield from grown(f"`{name}`, variables", "µs", sizes, timed(rig, sizes, functools.partial(call, column)))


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

    def wait(size: int) -> list[float]:
        return [1000 * size / float(rig.output(*rig.connections(*PROXY, PLAIN, clients=size)))]

    with proxy(rig, "--allow", PLAIN):
        yield from grown("A connection to `proxy`, at a time", "ms", sizes, timed(rig, sizes, wait))


def sandboxes(rig: Rig) -> Iterator[Row]:
    @contextlib.contextmanager
    def running(count: int) -> Iterator[None]:
        """The first is in the usual work folder, and the others in another."""
        folders = [rig.box.work, *[rig.box.tmp / "origin"] * (count - 1)]
        processes = [rig.box.spawn(*LAUNCH[:-1], "sh", "-c", "echo; exec cat", cwd=folder) for folder in folders]
        for process in processes:
            process.line()
        yield
        for process in processes:
            process.stdin.close()
        for process in processes:
            process.finish().ok()

    def together(count: int) -> list[float]:
        started = time.monotonic()
        with running(count):
            pass
        return [(time.monotonic() - started) * 1000]

    def among(count: int) -> Iterable[float]:
        with running(count):
            return rig.race(commands, runs=10, rounds=5).values()

    sizes: Sizes = (1, rig.size(20), rig.size(200))
    yield from grown("Start all, then end all, sandboxes", "ms", sizes, timed(rig, sizes, together))
    commands = {"allow": [AMBIT, "allow", "new.test"], "log": [AMBIT, "log"], "run": LAUNCH}
    sizes = (1, rig.size(200))
    for name, *costs in zip(commands, *map(among, sizes), strict=True):
        yield from grown(f"`{name}`, running sandboxes", "ms", sizes, costs)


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
    of 30 ms for each connection, TLS handshakes included. For those rows, and those with something left running, the
    sizes come one after the other. The secrets are in the file store.

    Some rows cross a threshold outside ambit between a tenth and the whole. With 5,000 variables, glibc gives the freed
    memory back after each library call, and the next one faults it in again; with that turned off the ratio is under
    10x. With 1,000 busy connections a request waits longer than TCP delays an acknowledgement, so the kernel sends
    separate ones, which take a seventh of the broker's time.
    """
    assert rig.nginx
    sizes = (1, rig.size(20_000))
    trees: list[Case] = [(LAUNCH, {"cwd": make_tree(rig, size)}) for size in sizes]
    yield from growth(rig, "`run`, files in the work tree", sizes, trees, 1.1)
    for part in (rules, environment, connections, sandboxes, secrets, migration, homes):
        yield from part(rig)
