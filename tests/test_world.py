"""The test world keeps its own promises."""

import os
import socket
import subprocess

import pytest
from world.box import Box
from world.ca import Authority
from world.enter import AS_ROOT, USER, mount, unmount
from world.net import DEAD, DEAD_IPV6, IPV6, PRIVATE, PUBLIC


def test_no_route_leads_out(box):
    assert {name for _, name in socket.if_nameindex()} >= {"lo", "hole"}
    for version in ("-4", "-6"):
        routes = box.host("ip", version, "route", "show", "table", "all").ok().splitlines()
        assert all(" dev lo " in route or " dev hole" in route for route in routes)
        assert not any(route.startswith("default") for route in routes)


def test_commands_run_as_the_chosen_user(box):
    assert box.host("whoami").ok() == f"{USER}\n"
    assert ("CapEff:\t0000000000000000" in box.host("cat", "/proc/self/status").ok()) != AS_ROOT
    assert sorted(line.split("=")[0] for line in box.host("env").ok().split() if "GCOV_" not in line) == sorted(box.env)


def test_root_box(root_box):
    assert root_box.host("sh", "-c", "id -u; stat -c %u .").ok() == "0\n0\n"


@pytest.mark.parametrize("address", [PUBLIC, PRIVATE, IPV6])
def test_https_with_the_system_store(box, net, address):
    net.serve("first.test", address=address)
    site = net.serve("second.test", address=address)
    assert box.host("curl", "-sS", "https://second.test/a?b=c").ok() == "hello from second.test\n"
    assert [(r.path, r.query, r.server_name) for r in site.requests] == [("/a", {"b": "c"}, "second.test")]
    assert set(net.queries) == {"second.test"}


def test_bad_certificates_and_unknown_names(box, net):
    net.serve("stranger.test", tls=Authority(box.tmp / "other").issue("stranger.test"))
    net.serve("old.test", tls=net.ca.issue("old.test", expired=True))
    statuses = [box.host("curl", f"https://{name}.test").returncode for name in ("stranger", "old", "unknown")]
    assert statuses == [60, 60, 6]


def test_bodies_stream_both_ways(box, net):
    net.serve("echo.test", lambda request: request.stream(list(request.chunks)), port=80)
    data = os.urandom(3 << 20)
    assert box.host("curl", "-sST-", "http://echo.test/", input=data).output == data


@pytest.mark.parametrize("address", [DEAD, DEAD_IPV6])
def test_dead_addresses_hang(address):
    with pytest.raises(TimeoutError):
        socket.create_connection((address, 443), timeout=0.1)


def test_raw_server_and_running_process(box, net):
    net.serve_tcp("raw.test", 22, lambda connection: connection.sendall(b"first\n"))
    process = box.spawn("bash", "-c", "cat </dev/tcp/raw.test/22; cat")
    assert process.line() == "first"
    assert process.finish(b"second").ok() == "second"


def test_terminal(box):
    terminal = box.terminal("sh", "-c", "stty size </dev/tty; read word; echo got $word; exit 3")
    terminal.expect("40 120")
    terminal.send("this\n")
    terminal.expect("got this")
    assert terminal.wait() == 3


def test_a_test_can_mount(box):
    mount("small", box.tmp, "tmpfs", options="size=4k")
    assert "No space" in box.host("dd", "if=/dev/zero", f"of={box.tmp}/x", "count=99").stderr
    unmount(box.tmp)


@pytest.mark.parametrize("options", [{}, {"stderr": subprocess.PIPE}])
def test_a_sanitizer_report_fails_the_test(options):
    with pytest.raises(AssertionError, match="a sanitizer reported"), Box() as box:
        box.spawn("sh", "-c", "echo '==1==ERROR: AddressSanitizer: x' >&2", **options).finish()
