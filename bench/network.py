"""Traffic through the gate, the broker and `ambit proxy`."""

import itertools
import os
from collections.abc import Iterator

from commands import footprint
from report import CONGESTION_CONTROL, Row
from rig import BROKERED, MIB, PLAIN_PORT, SQUID_PORT, TUNNELLED, Command, Rig, cpu_seconds, keyed, total
from world.box import AMBIT, Process
from world.net import Request

SITE, API, HAPROXY = "https://site.test", "https://api.test/keyed", "https://broker.test/keyed"
SPLICED = "https://tunnel.test"
PROXY_PORT = 3129


def tunnel(rig: Rig) -> Iterator[Row]:
    """Tunnelled hosts.

    curl downloads 1 GiB of random bytes from nginx over TLS 1.3. A new connection carries one HTTP exchange: a plain
    one, so that no handshake hides the relay's cost, or one over TLS, whose server name ambit checks. HAProxy has one
    thread, in TCP mode with splice.

    The download's ratio depends on the host's congestion control. BBR's pacing slows a direct download too. With Reno,
    as under "With the peers tuned", curl and nginx nearly fill two cores, and neither relay reaches the goal.
    """
    assert rig.haproxy
    large = rig.download(f"{SITE}/large")
    contenders = {"ambit": [*TUNNELLED, *large], "direct": large, "HAProxy": rig.download(f"{SPLICED}/large")}
    rate = rig.compare(contenders, rig.download_rate, 21)
    yield Row("Tunnelled download", "MiB/s", rate["ambit"], "direct", rate["direct"], "at least", 0.95)
    yield Row("Tunnelled download", "MiB/s", rate["ambit"], "HAProxy", rate["HAProxy"])
    ours, theirs = (rig.connections(host, PLAIN_PORT) for host in ("site.test", "tunnel.test"))
    rate = rig.compare({"ambit": [*TUNNELLED, *ours], "HAProxy": theirs}, float)
    yield Row(
        "New tunnelled connections, 8 at a time", "a second", rate["ambit"], "HAProxy", rate["HAProxy"], "at least", 0.9
    )
    ours, theirs = ([*rig.requests(f"{base}/small", 8), "-H", "Connection: close"] for base in (SITE, SPLICED))
    rate = rig.compare({"ambit": [*TUNNELLED, *ours], "HAProxy": theirs}, rig.request_rate)
    yield Row(
        "New tunnelled connections, with TLS", "a second", rate["ambit"], "HAProxy", rate["HAProxy"], "at least", 0.9
    )


def peak_memory(rig: Rig, *client: str) -> float:
    """MiB, while 2 GiB pass."""
    block, count = os.urandom(MIB), rig.size(2048)

    def serve(request: Request) -> None:
        if request.method == "PUT":
            request.reply(status=200 if sum(map(len, request.chunks)) == count * MIB else 400)
        else:
            request.stream(itertools.repeat(block, count))

    rig.net.serve("stream.test", serve)
    with (rig.box.work / "upload").open("wb") as file:
        file.truncate(count * MIB)
    command = keyed("curl", "-sSfo", "/dev/null", *client, "https://stream.test/")
    grant = [*BROKERED[:-1], "--secret", "KEY@stream.test", "--"]
    with footprint(rig, grant, command) as processes:
        return total((each / "status" for each in processes), "VmHWM") / 1024


def broker(rig: Rig) -> Iterator[Row]:
    """Brokered hosts.

    nginx answers only a request that has the real key. HAProxy has one thread, ends TLS, sets the header and verifies
    nginx's certificate; it masks nothing, and has its default buffers of 16 KiB. Both use AES-128-GCM. Requests come
    from wrk, and the download is 1 GiB of random bytes. The first request is curl's whole run inside a new sandbox, so
    it includes the broker's start. Peak memory, from one run, is the sum of each ambit process's highest resident size,
    with shared libraries counted every time.
    """
    assert rig.haproxy
    for count, label in ((1, "1 connection"), (8, "8 connections")):
        ours, theirs = (keyed(*rig.requests(f"{base}/small", count)) for base in (API, HAPROXY))
        rate = rig.compare({"ambit": [*BROKERED, *ours], "HAProxy": theirs}, rig.request_rate, 41)
        yield Row(f"Brokered requests, {label}", "a second", rate["ambit"], "HAProxy", rate["HAProxy"], "at least", 1)
    ours, theirs = (keyed(*rig.download(f"{base}/large")) for base in (API, HAPROXY))
    rate = rig.compare({"ambit": [*BROKERED, *ours], "HAProxy": theirs}, rig.download_rate)
    yield Row("Brokered download, masking on", "MiB/s", rate["ambit"], "HAProxy", rate["HAProxy"], "at least", 1)
    first = keyed("curl", "-sSf", f"{API}/small")
    once = {"ambit": lambda: rig.times(first, 1, inside=BROKERED, prepare="true")}
    ms = rig.medians(21, once | {"outside": lambda: rig.times(first, 1, prepare="true")})
    yield Row("First brokered request", "ms", ms["ambit"], "curl outside", ms["outside"], "at most", 2)
    yield Row("Peak memory, 2 GiB download", "MiB", peak_memory(rig), bound="under", goal=32)
    yield Row("Peak memory, 2 GiB upload", "MiB", peak_memory(rig, "-T", "upload"), bound="under", goal=32)


def level(rig: Rig) -> Iterator[Row]:
    """With the peers tuned.

    ambit uses Reno on its own link, whatever the host's congestion control, and reads up to 128 KiB at a time. For
    these rows every connection uses Reno, and HAProxy has buffers of 128 KiB and pipes of 1 MiB. They have no goal.
    """
    rig.start_haproxy("tuned.test", "tune.bufsize 131072", "tune.pipesize 1048576")
    usual = CONGESTION_CONTROL.read_text()
    CONGESTION_CONTROL.write_text("reno")  # of the closed world alone
    try:
        large, spliced = (rig.download(f"{base}/large") for base in (SITE, "https://tunnel.tuned.test"))
        rate = rig.compare({"ambit": [*TUNNELLED, *large], "direct": large, "HAProxy": spliced}, rig.download_rate, 15)
        for peer in ("direct", "HAProxy"):
            yield Row("Tunnelled download", "MiB/s", rate["ambit"], peer, rate[peer])
        bases = (API, "https://broker.tuned.test/keyed")
        ours, theirs = (keyed(*rig.requests(f"{base}/small", 8)) for base in bases)
        rate = rig.compare({"ambit": [*BROKERED, *ours], "HAProxy": theirs}, rig.request_rate, 21)
        yield Row("Brokered requests, 8 connections", "a second", rate["ambit"], "HAProxy", rate["HAProxy"])
        ours, theirs = (keyed(*rig.download(f"{base}/large")) for base in bases)
        rate = rig.compare({"ambit": [*BROKERED, *ours], "HAProxy": theirs}, rig.download_rate, 9)
        yield Row("Brokered download, masking on", "MiB/s", rate["ambit"], "HAProxy", rate["HAProxy"])
    finally:
        CONGESTION_CONTROL.write_text(usual)


def proxy(rig: Rig) -> Iterator[Row]:
    """`ambit proxy`.

    Both proxies check a list of hosts and log to a file. Each connection is a CONNECT and one plain HTTP exchange. CPU
    is the proxy's own user and system time while curl downloads 1 GiB through it.
    """
    assert rig.nginx
    flags = [*TUNNELLED[2:-1], "--listen", f"127.0.0.1:{PROXY_PORT}"]
    ours, squid = rig.daemon("127.0.0.1", PROXY_PORT, AMBIT, "proxy", *flags), rig.squid
    ports = {"ambit": PROXY_PORT, "squid": SQUID_PORT}
    clients = {name: rig.connections("127.0.0.1", port, f"site.test:{PLAIN_PORT}") for name, port in ports.items()}
    rate = rig.compare(clients, float, 21)
    yield Row("New proxied connections, 8 at a time", "a second", rate["ambit"], "squid", rate["squid"], "at least", 2)

    def cost(process: Process, port: int) -> list[float]:
        before = cpu_seconds(process)
        rig.download_rate(rig.output(*rig.download(f"{SITE}/large"), "--proxy", f"127.0.0.1:{port}"))
        return [cpu_seconds(process) - before]

    cpu = rig.medians(15, {"ambit": lambda: cost(ours, PROXY_PORT), "squid": lambda: cost(squid, SQUID_PORT)})
    yield Row("The proxy's CPU for a download", "s", cpu["ambit"], "squid", cpu["squid"], "at most", 0.5)


def peer_rows(rig: Rig, name: str, tunnelled: Command, brokered: Command) -> Iterator[Row]:
    def beside(ours: Command, theirs: Command, command: Command) -> dict[str, Command]:
        return {"ambit": [*ours, *command], name: [*theirs, *command]}

    ms = rig.race(beside(TUNNELLED, tunnelled, ["/bin/true"]), runs=3, rounds=2)
    yield Row("Start to exit", "ms", ms["ambit"], name, ms[name])
    pss = []
    for prefix in (TUNNELLED, tunnelled):
        with footprint(rig, prefix, ["true"]) as processes:
            pss.append(total((each / "smaps_rollup" for each in processes), "\nPss") / 1024)
    yield Row("Idle memory", "MiB PSS", pss[0], name, pss[1])
    rate = rig.compare(beside(TUNNELLED, tunnelled, rig.download(f"{SITE}/large")), rig.download_rate, 2)
    yield Row("Tunnelled download", "MiB/s", rate["ambit"], name, rate[name])
    many = keyed("curl", "-sSf", "--http1.1", "-w", " %{time_total}\n", f"{API}/small?[1-{rig.size(500)}]")
    rate = rig.compare(beside(BROKERED, brokered, many), mean_rate, 2)
    yield Row("Brokered requests, curl on 1 connection", "a second", rate["ambit"], name, rate[name])
    rate = rig.compare(beside(BROKERED, brokered, keyed(*rig.download(f"{API}/large"))), rig.download_rate, 2)
    yield Row("Brokered download", "MiB/s", rate["ambit"], name, rate[name])


def mean_rate(printed: str) -> float:
    times = [float(line.removeprefix("ok ")) for line in printed.splitlines()]
    return len(times) / sum(times)


def peers(rig: Rig) -> Iterator[Row | str]:
    """Other agent sandboxes.

    Each has its network filter on, with the same hosts allowed, and for the brokered rows it adds the same key. These
    rows have no goal.
    """
    assert rig.nginx
    brokered = rig.peers("broker")
    for name, tunnelled in rig.peers("tunnel").items():
        if rig.box.host("env", *tunnelled, "true").returncode == 0:
            yield from peer_rows(rig, name, tunnelled, brokered[name])
        else:
            yield f"{name} does not start on this machine."
