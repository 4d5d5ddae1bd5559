"""Which hosts a sandbox reaches, and what it and its user are told of the others."""

import socket

import pytest
from gate_help import echo, events, python, refusals, says
from world.enter import bind, unmount
from world.net import DEAD, DEAD_IPV6, IPV6, PRIVATE, PUBLIC

TIERS = ["none", "board", "git", "open"]
FIRST_IN_TIER = ["api.anthropic.com", "api.github.com", "codeload.github.com", "raw.githubusercontent.com"]


def curl(box, url, *flags, options=""):
    return box.sh(f"curl -sS --max-time 40 {options} {url}", *flags)


@pytest.mark.parametrize("tier", TIERS)
def test_each_tier_reaches_its_hosts_and_no_other(box, net, tier):
    hosts = [*FIRST_IN_TIER, "other.test"]
    for host in hosts:
        net.serve(host)
    curl(box, " ".join(f"https://{host}" for host in hosts), "--net", tier).ok()
    allowed = hosts[: TIERS.index(tier) + 1]
    assert [request.host for request in net.requests] == allowed
    assert set(net.queries) == set(allowed)
    assert [event["subject"] for event in events(box, "host", "allowed")] == allowed


def test_a_refused_name_gets_a_403_with_the_fix_and_reaches_no_resolver(box, net):
    net.serve("a.test")
    net.serve("a.test", port=80)
    result = curl(box, "https://a.test http://a.test", options="-w ' %{http_code}\\n'")
    assert result.ok().count(" 403\n") == 2
    assert "--allow a.test" in result.stdout and "--allow a.test:80" in result.stdout
    assert [line.split("; ")[-1] for line in result.stderr.splitlines()] == ["--allow a.test", "--allow a.test:80"]
    assert net.queries == net.connections == []
    granted = curl(box, "https://A.Test. http://a.test", "--allow", "a.test,a.test:80", options="-k")
    assert (granted.ok(), granted.stderr) == ("hello from a.test\n" * 2, "")


def test_deny_and_offline_win(box, net):
    net.serve("*.a.test")
    urls = "https://x.a.test https://y.a.test"
    curl(box, urls, "--allow", "*.a.test", "--deny", "y.a.test").ok()
    assert "offline" in curl(box, urls, "--allow", "*.a.test", "--offline").ok()
    assert [request.host for request in net.requests] == ["x.a.test"]


def test_other_ports_are_refused_and_logged_with_their_number(box, net):
    for port in (22, 5432):
        net.serve_tcp("db.test", port, says("hi"), address=PUBLIC)
    script = python(f"say(greeting('db.test', 22), greeting('db.test', 5432), greeting('{PUBLIC}', 5432))")
    result = box.run("--allow", "db.test", *script)
    assert result.ok() == "reset refused refused\n"
    assert net.connections == []
    assert set(refusals(box)) == {"db.test:22", "db.test:5432", f"{PUBLIC}:5432"}
    assert "--allow db.test:5432" in result.stderr
    assert box.run("--allow", f"db.test:22,db.test:5432,{PUBLIC}:5432", *script).ok() == "hi hi hi\n"


def test_a_shared_address_opens_no_other_site(box, net):
    net.serve("a.test")
    other = net.serve("b.test")
    through_a = "--connect-to b.test:443:a.test:443"
    assert "server name is b.test" in curl(box, "https://b.test", "--allow", "a.test", options=through_a).ok()
    assert net.connections == []
    by_address = f"--resolve b.test:443:{PUBLIC}"
    for flags in (("--allow", PUBLIC), ("--allow", "*", "--deny", "b.test")):
        assert "server name is b.test" in curl(box, "https://b.test", *flags, options=by_address).ok()
    assert other.requests == []
    assert curl(box, "https://b.test", "--allow", f"{PUBLIC},b.test", options=by_address).ok() == "hello from b.test\n"
    assert curl(box, f"https://{PUBLIC}", "--allow", PUBLIC, options="-k").ok().startswith("hello")


def test_port_443_takes_only_a_hello_with_the_name_however_it_is_split(box, net):
    net.serve_tcp("a.test", 443, echo)
    script = """
        def attempt(stream, step):
            with connect("a.test", 443) as connection:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for start in range(0, len(stream), step):
                    connection.send(stream[start : start + step])
                connection.shutdown(socket.SHUT_WR)
                return read_all(connection)[0] == stream

        def records(hello):
            parts = [hello[start : start + 7] for start in range(5, len(hello), 7)]
            return b"".join(hello[:3] + struct.pack("!H", len(part)) + part for part in parts)

        good, bad = client_hello("A.test"), client_hello("b.test")
        say(attempt(good, 9999), attempt(good, 1), attempt(records(good), 3))
        say(attempt(records(bad), 3), attempt(client_hello(None), 9999))
        say(attempt(b"SSH-2.0\\n", 99), attempt(good[:99], 99))
    """
    result = box.run("--allow", "a.test", *python(script))
    assert result.ok() == "True True True\nFalse False\nFalse False\n"
    assert len(net.connections) == 3
    assert "has no server name" in result.stderr and "not a TLS hello" in result.stderr


@pytest.mark.parametrize("address", ["127.0.0.1", "::1", "::ffff:127.0.0.1"])
def test_no_name_leads_to_the_hosts_loopback(box, net, address):
    net.serve_tcp("own.test", 7001, says("hi"), address=address.removeprefix("::ffff:"))
    net.name("own.test", address)
    assert box.run("--allow", "own.test:7001", *python("say(greeting('own.test', 7001))")).ok() == "reset\n"
    assert net.connections == []
    assert "loopback" in refusals(box)["own.test:7001"]["reason"]
    assert box.run("--allow", "localhost:7001", *python("say(greeting('localhost', 7001))")).ok() == "hi\n"


def test_only_an_exact_name_leads_to_a_private_address(box, net):
    net.serve("mirror.corp.test", address=PRIVATE)
    for rule in ("*.corp.test", "*"):
        assert "--allow mirror.corp.test" in curl(box, "https://mirror.corp.test", "--allow", rule).ok()
    assert net.connections == []
    assert curl(box, "https://mirror.corp.test", "--allow", "mirror.corp.test").ok().startswith("hello")


def test_refused_addresses_of_a_name_are_passed_over(box, net):
    net.serve_tcp("x.a.test", 7000, says("private"), address=PRIVATE)
    net.serve_tcp("x.a.test", 7000, says("public"), address=PUBLIC)
    net.name("x.a.test", PRIVATE, PUBLIC)
    script = python("say(greeting('x.a.test', 7000))")
    assert box.run("--allow", "*.a.test:7000", *script).ok() == "public\n"
    assert box.run("--allow", "*.a.test:7000", "--deny", f"{PUBLIC}:7000", *script).ok() == "reset\n"
    assert net.connections == [(PUBLIC, 7000)]


def test_literals_are_judged_too(box, net):
    net.serve_tcp("six.test", 7000, says("six"), address=IPV6)
    net.serve_tcp("four.test", 7000, says("four"), address=PUBLIC)
    script = python(f"say(greeting('{IPV6}', 7000), greeting('{PUBLIC}', 7000), greeting('2001:db8::11', 7000))")
    assert box.run("--allow", f"[{IPV6}]:7000", *script).ok() == "six reset reset\n"
    assert set(refusals(box)) == {f"{PUBLIC}:7000", "[2001:db8::11]:7000"}
    assert box.run("--allow", f"[{IPV6}]:7000,{PUBLIC}:7000", *script).ok() == "six four reset\n"


@pytest.mark.parametrize("addresses", [[IPV6], [DEAD, PUBLIC], [DEAD_IPV6, PUBLIC], ["203.0.113.99", DEAD, IPV6]])
def test_the_address_that_works_is_found(box, net, addresses):
    net.serve_tcp("a.test", 7000, says("hi"), address=addresses[-1])
    net.name("a.test", *addresses)
    script = python("socket.setdefaulttimeout(15); say(*(greeting('a.test', 7000) for _ in range(3)))")
    assert box.run("--allow", "a.test:7000", *script).ok() == "hi hi hi\n"


def test_the_hosts_file_is_honoured(box, net):
    net.serve_tcp("elsewhere.test", 7000, says("hi"), address=PUBLIC)
    bind(box.write(box.tmp / "hosts", f"{PUBLIC} listed.test\n"), "/etc/hosts")
    try:
        assert box.run("--allow", "listed.test:7000", *python("say(greeting('listed.test', 7000))")).ok() == "hi\n"
    finally:
        unmount("/etc/hosts")
    assert net.queries == []


def test_a_failed_upstream_is_reset_and_reported(box, net):
    net.name("closed.test")
    script = python("say(greeting('closed.test', 7000), greeting('unknown.test', 7000))")
    result = box.run("--allow", "*.test:7000", *script)
    assert result.ok() == "reset reset\n"
    assert "failed closed.test:7000: cannot connect: Connection refused" in result.stderr
    assert "failed unknown.test:7000: cannot resolve" in result.stderr


def test_the_resolver_inside(box, net):
    script = """
        def ask(message):
            with socket.socket(type=socket.SOCK_DGRAM) as resolver:
                resolver.sendto(b"junk", RESOLVER)
                resolver.sendto(message, RESOLVER)
                return resolver.recv(512)

        with connect(*RESOLVER) as stream:
            for byte in (struct.pack("!H", len(question("a.test"))) + question("a.test")) * 2:
                stream.send(bytes([byte]))
            stream.shutdown(socket.SHUT_WR)
            reply = ask(question("a.test"))
            say(read_all(stream)[0] == (struct.pack("!H", len(reply)) + reply) * 2)
        say(*sorted({found[4][0] for found in socket.getaddrinfo("app.localhost", 80)}))
        for name, kind in (("a.test", 28), ("a.test", 16), ("4.3.2.1.in-addr.arpa", 12), ("a b.test", 1)):
            reply = ask(question(name, kind))
            say(reply[3] & 15, reply[7])
        say(socket.gethostbyname("a.test") == socket.gethostbyname("A.TEST."))
    """
    result = box.run("--allow", "a.test", *python(script))
    assert result.ok().splitlines() == ["True", "127.0.0.1 ::1", "0 0", "0 0", "3 0", "3 0", "True"]
    assert net.queries == []


def test_a_stand_in_is_never_an_allowed_literal_nor_dialled_as_one(box):
    script = """
        say(*look_up_all(["a.test", "b.test", "c.test"]))
        say(greeting("198.18.9.9", 7000))
    """
    result = box.run("--allow", "198.18.0.2:5432,*:7000", *python(script))
    assert result.ok() == "198.18.0.1 198.18.0.3 198.18.0.4\nreset\n"
    assert "belongs to no name" in refusals(box)["198.18.9.9:7000"]["reason"]


def test_udp_goes_nowhere(box):
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind((PUBLIC, 7000))
        send = python(f"socket.socket(type=socket.SOCK_DGRAM).sendto(sys.argv[1].encode(), ('{PUBLIC}', 7000))")
        box.run("--allow", f"{PUBLIC}:7000", *send, "inside").ok()
        box.host(*send[1:], "outside").ok()
        assert server.recv(100) == b"outside"


def test_strict_reverse_path_filters_break_nothing(root_box, net):
    """A new namespace inherits them from the machine's first. Here they are set afterwards."""
    net.serve_tcp("a.test", 7000, says("hello"), address=PUBLIC)
    script = """
        pause()
        say(greeting("a.test", 7000), greeting("a.test", 7001))
        with socket.socket(type=socket.SOCK_DGRAM) as quic:
            quic.connect(("a.test", 443))
            quic.send(b"x")
            try:
                quic.recv(1)
            except ConnectionRefusedError:
                say("refused")
    """
    process = root_box.start("run", "--allow", "a.test:7000", *python(script))
    assert process.line() == "paused"
    strict = f"""for fd in /proc/{process.pid}/fd/*; do case $(readlink $fd) in net:*)
        nsenter --net=$fd sh -c 'echo 1 | tee /proc/sys/net/ipv4/conf/*/rp_filter';; esac; done"""
    assert root_box.host("sh", "-c", strict).ok() == "1\n1\n"
    assert process.finish(b"\n").ok().split() == ["hello", "refused", "refused"]
    assert "a.test:7001" in refusals(root_box)
