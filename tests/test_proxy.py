"""`ambit proxy`."""

import signal
import socket
import stat
from pathlib import Path

import pytest
from gate_help import congestion_control, echo, says
from inside_net import client_hello, read_all
from world.box import wait_for
from world.net import PRIVATE, PUBLIC

ADDRESS = ("127.0.0.1", 3128)


def start(box, *flags, listen="127.0.0.1:3128", **options):
    proxy = box.start("proxy", "--listen", listen, *flags, **options)
    wait_for(lambda: "listening on" in proxy.errors() or proxy.poll() is not None)
    assert proxy.poll() is None, proxy.errors()
    return proxy


def send(data, address=ADDRESS, **options):
    client = socket.create_connection(address, timeout=50, **options)
    client.sendall(data)
    return client


def head(target):
    return f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n".encode()


def status(data):
    with send(data) as client:
        return client.recv(12).decode()[9:]


@pytest.mark.parametrize(
    ("flags", "ambient", "tier"),
    [([], None, "none"), ([], " BoArD", "board"), ([], "wide", "none"), (["--net", "none"], "board", "none")],
)
def test_the_tier_is_chosen_and_logged(box, net, flags, ambient, tier):
    net.serve("api.github.com")
    proxy = start(box, *flags, env={"CB_NET": ambient})
    assert f"network tier {tier};" in proxy.errors()
    assert status(head("api.github.com:443")) == ("200" if tier == "board" else "403")
    assert f"{'allowed' if tier == 'board' else 'refused'} api.github.com" in proxy.errors()


@pytest.mark.parametrize("address", ["127.0.0.1", PRIVATE])
def test_only_the_loopback_departs_from_the_hosts_congestion_control(box, net, address):
    net.serve_tcp("a.test", 7000, echo)
    proxy = start(box, "--allow", "a.test:7000", "--clients", address, listen=f"{address}:3128")
    usual = Path("/proc/sys/net/ipv4/tcp_congestion_control").read_text().strip()
    with send(head("a.test:7000"), (address, 3128), source_address=(address, 0)) as client:
        assert client.recv(12).endswith(b" 200")
        assert congestion_control(proxy, 3128) == [usual if address == PRIVATE else "reno"]


def test_each_status(box, net):
    net.serve("a.test")
    net.serve("in.corp.test", address=PRIVATE)
    net.name("closed.test")
    proxy = start(box, "--allow", "a.test,closed.test,*.corp.test")
    send(b"").close()
    refusal, ending = read_all(send(head("b.test:443") + b"early"))
    assert refusal.startswith(b"HTTP/1.1 403 ") and refusal.endswith(b"; --allow b.test\n") and ending == "end"
    assert [status(head(f"{name}:443")) for name in ("in.corp.test", "closed.test", "a.test")] == ["403", "502", "200"]
    for bad in (b"GET http://a.test/ HTTP/1.1\r\n\r\n", head("a.test"), head("a.test:0"), b"\0\n\n", b"x" * 20000):
        assert status(bad) == "400"
    assert proxy.errors().count("refused a request: this proxy serves only") == 5
    assert "b.test" not in net.queries and (PRIVATE, 443) not in net.connections


def test_bytes_sent_ahead_are_kept_and_the_server_name_is_checked(box, net):
    seen = []
    net.serve_tcp("a.test", 443, lambda connection: seen.append(read_all(connection)[0]))
    proxy = start(box, "--allow", "a.test")
    good = client_hello("a.test")
    for count, hello in enumerate((client_hello("b.test"), good), 1):
        client = send(head("a.test:443") + hello)
        client.shutdown(socket.SHUT_WR)
        read_all(client)
        wait_for(lambda count=count: len(seen) == count)
    assert seen == [b"", good]
    assert "refused a.test: the TLS server name is b.test" in proxy.errors()


def test_a_slow_head_times_out_and_delays_nobody(box, net):
    net.serve("a.test")
    start(box, "--allow", "a.test")
    slow = send(b"CONNECT a.te")
    assert status(head("a.test:443")) == "200"
    assert read_all(slow)[0] == b""


def test_only_a_stale_socket_is_replaced(box):
    path = box.tmp / "proxy.sock"
    path.write_text("precious")
    assert "not a socket" in box.ambit("proxy", "--listen", f"unix:{path}").stderr
    assert path.read_text() == "precious"
    path.unlink()
    first = start(box, listen=f"unix:{path}")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert "in use" in box.ambit("proxy", "--listen", f"unix:{path}", timeout=20).stderr
    first.kill()
    first.wait()
    second = start(box, listen=f"unix:{path}")
    second.terminate()
    assert second.wait() == 0 and not path.exists()


def test_sigterm_drains_and_a_second_one_resets(box, net):
    net.serve_tcp("a.test", 7000, echo)
    for impatient in (False, True):
        proxy = start(box, "--allow", "a.test:7000", "--audit", "log.jsonl")
        client = send(head("a.test:7000"))
        assert b" 200 " in client.recv(99)
        proxy.terminate()
        wait_for(lambda: socket.socket().connect_ex(ADDRESS) != 0)
        client.send(b"still")
        assert client.recv(9) == b"still"
        proxy.send_signal(signal.SIGINT) if impatient else client.shutdown(socket.SHUT_WR)
        assert read_all(client) == (b"", "reset" if impatient else "end")
        assert proxy.wait(20) == 0
        assert [event["event"] for event in box.audit()] == ["start", "host", "traffic", "exit"]


def test_only_listed_clients_may_use_another_address(box, net):
    net.serve_tcp("a.test", 7000, says("hi"))
    proxy = start(box, "--allow", "a.test:7000", "--clients", "2001:db8::/32, 10.77.0.8/30", listen=f"{PUBLIC}:3128")
    with pytest.raises(ConnectionError):
        send(head("a.test:7000"), (PUBLIC, 3128), source_address=("10.77.0.12", 0)).recv(99)
    assert "refused 10.77.0.12" in proxy.errors() and net.connections == []
    assert read_all(send(head("a.test:7000"), (PUBLIC, 3128), source_address=("10.77.0.11", 0)))[0].endswith(b"hi")


@pytest.mark.parametrize(
    ("args", "told"),
    [
        ("", "--listen"),
        (f"--listen {PUBLIC}:3128", "--clients"),
        ("--listen 0.0.0.0:3128", "--clients"),
        ("--listen 3128", "not an address"),
        ("--listen unix:" + "x" * 200, "107 bytes"),
        ("--listen unix:/missing/x", "No such file"),
        ("--listen unix:x --clients 10.0.0.0/8", "does not apply"),
        ("--listen 127.0.0.1:3128 --clients 10.0.0.0/33", "not an address range"),
        ("--listen 127.0.0.1:3128 --creds board", "cannot enforce"),
        ("--listen 127.0.0.1:3128 git", "takes no"),
    ],
)
def test_bad_arguments(box, args, told):
    result = box.ambit("proxy", *args.split(), timeout=20)
    assert result.returncode == 125 and told in result.stderr


@pytest.mark.parametrize("listen", ["127.0.0.1", "0.0.0.0", "[::]"])
def test_it_is_never_its_own_upstream(box, net, listen):
    net.serve("a.test")
    env = {"https_proxy": "http://localhost:3128"}
    flags = ("--allow", "a.test", "--clients", "127.0.0.1,::1")
    result = box.ambit("proxy", "--listen", f"{listen}:3128", *flags, env=env, timeout=20)
    assert result.returncode == 125 and "names this proxy itself" in result.stderr
    start(box, *flags, listen=f"{listen}:3128")
    start(box, *flags, listen=f"{listen}:3129", env=env)
    with send(head("a.test:443"), ("127.0.0.1", 3129)) as client:
        assert client.recv(12) == b"HTTP/1.1 200"


def test_as_the_only_way_out_of_a_bubblewrap_jail(box, net):
    net.serve("a.test")
    other = net.serve("b.test")
    path = box.tmp / "proxy.sock"
    start(box, "--allow", "a.test", listen=f"unix:{path}")
    script = f"""
        socat tcp-listen:3128,bind=127.0.0.1,fork unix:{path} &
        curl -sS --retry 40 --retry-delay 1 --retry-connrefused -x 127.0.0.1:3128 https://a.test
        curl -s -w '%{{http_connect}}\\n' -x 127.0.0.1:3128 https://b.test
        curl -s --resolve b.test:443:{PUBLIC} https://b.test; echo $?
    """
    jail = ("bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/", "--dev", "/dev")
    assert box.host(*jail, "sh", "-c", script).ok() == "hello from a.test\n403\n7\n"
    assert other.requests == []
