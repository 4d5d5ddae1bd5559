"""Published ports, the host's localhost, and real servers and proxies."""

import base64
import socket
from pathlib import Path

import pytest
from gate_help import await_port, echo, events, python, says
from world.box import wait_for
from world.ca import Authority
from world.enter import AS_ROOT, USER
from world.net import PRIVATE, PUBLIC

# PostgreSQL refuses to run as root, and squid would change to a user that cannot read the box.
UNPRIVILEGED = ["unshare", "--map-user=1000", "--map-group=1000"] if AS_ROOT else []
PASSWORD = "made-up p@ss:word"
PROXY_URL = "http://ann:made-up%20p%40ss:word@proxy.test:3128/"


@pytest.mark.parametrize("inside", ["127.0.0.1", "::1", "0.0.0.0"])
def test_a_published_port_is_served_on_the_hosts_loopback_alone(box, inside):
    script = f"""
        family = socket.AF_INET6 if ":" in "{inside}" else socket.AF_INET
        server = socket.create_server(("{inside}", 3000), family=family)
        say("ready")
        connection = server.accept()[0]
        while data := connection.recv(99):
            connection.sendall(data.upper())
    """
    run = box.start("run", "--publish", "8300:3000", *python(script))
    assert run.line() == "ready"
    for address in ((PUBLIC, 8300), ("127.0.0.1", 3000)):
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(address)
    with socket.create_connection(("127.0.0.1", 8300), timeout=50) as client:
        for word in (b"upgrade", b"frame"):
            client.sendall(word)
            assert client.recv(99) == word.upper()
    run.finish().ok()
    assert [(e["subject"], e["sent"]) for e in events(box, "traffic")] == [("localhost:3000", 12)]


def test_a_port_that_cannot_be_published_stops_the_launch(box):
    with socket.create_server(("127.0.0.1", 8301)):
        taken = box.sh("echo started", "--publish", "8301")
    looped = box.sh("echo started", "--publish", "8301", "--allow", "localhost:8301")
    assert (taken.returncode, taken.stdout, looped.returncode, looped.stdout) == (125, "", 125, "")
    assert "--publish HOSTPORT:8301" in taken.stderr and "port 8301" in looped.stderr
    assert box.sh("echo started", "--publish", "8301").ok() == "started\n"


def test_a_server_inside_may_use_a_port_that_is_allowed_outside(box, net):
    net.serve_tcp("a.test", 5432, says("outside"))
    script = """
        both = {"family": socket.AF_INET6, "dualstack_ipv6": True}
        servers = [socket.create_server(("", port), **both) for port in (443, 5432)]
        connect("127.0.0.1", 5432), connect("::1", 443)
        say(greeting("a.test", 5432), *(server.accept()[1][0] for server in servers))
    """
    assert box.run("--allow", "a.test:5432", *python(script)).ok() == "outside ::1 ::ffff:127.0.0.1\n"


def test_the_resolvers_port_can_be_allowed(box, net):
    net.serve_tcp("a.test", 53, says("outside"))
    script = """
        stub = connect(open("/etc/resolv.conf").read().split()[1], 53)
        query = bytes.fromhex("000701000001000000000000") + bytes([1, 97, 4]) + b"test" + bytes([0, 0, 1, 0, 1])
        stub.sendall(len(query).to_bytes(2, "big") + query)
        say(greeting("a.test", 53), stub.recv(99)[3])
    """
    assert box.run("--allow", "a.test:53", *python(script)).ok() == "outside 7\n"


def test_localhost_reaches_that_one_port_of_real_postgresql(box, net):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    data = box.tmp / "data"
    box.host(*UNPRIVILEGED, programs / "initdb", "-N", "-A", "trust", "-U", "ann", "--no-locale", data).ok()
    box.spawn(*UNPRIVILEGED, programs / "postgres", "-D", data, "-k", "", "-h", "127.0.0.1", "-F")
    box.host("sh", "-c", "for i in $(seq 500); do pg_isready -qh 127.0.0.1 && break; sleep 0.1; done").ok()
    net.serve_tcp("neighbour.test", 5433, echo, address="127.0.0.1")
    query = "for host in localhost 127.0.0.1 ::1; do psql -h $host -U ann -Atc 'select 6 * 7' postgres; done"
    assert box.sh(query).stdout == ""
    assert box.sh(query, "--allow", "localhost:5432").ok() == "42\n" * 3
    assert box.run("--allow", "localhost:5432", *python("say(greeting('localhost', 5433))")).ok() == "refused\n"


def test_real_sshd_which_speaks_first(box, net):
    address = net.name("shell.test")
    for key in (box.tmp / "host", box.work / "key"):
        box.host("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key).ok()
    settings = [f"ListenAddress={address}", f"AuthorizedKeysFile={box.work}/key.pub", "StrictModes=no", "PidFile=none"]
    if AS_ROOT:
        Path("/run/sshd").mkdir(exist_ok=True)
    box.spawn("/usr/sbin/sshd", "-De", "-f", "/dev/null", "-h", box.tmp / "host", *(f"-o{each}" for each in settings))
    await_port(address, 22)
    login = f"ssh -i key -o StrictHostKeyChecking=no -o BatchMode=yes {USER}@shell.test echo logged in"
    refused = box.sh(login)
    assert refused.returncode == 255 and "--allow shell.test:22" in refused.stderr
    assert box.sh(login, "--allow", "shell.test:22").ok() == "logged in\n"


@pytest.fixture
def squid(box, net):
    """Starts squid, which wants a password, and returns a function that reads its log."""
    address = net.name("proxy.test", "10.77.0.31")
    hashed = box.host("openssl", "passwd", "-apr1", "-stdin", input=PASSWORD).ok()
    log = box.tmp / "access.log"
    settings = f"""
        http_port {address}:3128
        auth_param basic program /usr/lib/squid/basic_ncsa_auth {box.write(box.tmp / "users", "ann:" + hashed)}
        acl known proxy_auth REQUIRED
        acl barred dstdomain barred.test
        http_access allow known !barred
        access_log stdio:{log}
        cache_log /dev/null
        pid_filename none
        cache deny all
        cache_mem 0
        pinger_enable off
        max_filedescriptors 256
        visible_hostname proxy.test
    """
    box.spawn(
        *UNPRIVILEGED, "squid", "-N", "-n", box.root.name.replace("_", ""), "-f", box.write(box.tmp / "conf", settings)
    )
    await_port(address, 3128)
    return log


def test_behind_real_squid_with_a_password_and_a_company_ca(box, net, squid):
    company = Authority(box.tmp / "company")
    sites = {name: net.serve(name, tls=company.issue(name)) for name in ("tunnel.test", "api.test", "in.corp.test")}
    env = {
        "HTTPS_PROXY": PROXY_URL,
        "NO_PROXY": "localhost, .corp.test",
        "SSL_CERT_FILE": company.file,
        "API_KEY": "made-up-key-0123456789",
    }
    script = """
        curl -sS https://tunnel.test https://in.corp.test https://other.test
        curl -sS -H "Authorization: Bearer $API_KEY" https://api.test
        env; cat /proc/*/environ /run/ambit/*.* 2>/dev/null; true
    """
    result = box.sh(script, "--allow", "tunnel.test,in.corp.test", "--secret", "API_KEY@api.test", env=env)
    assert all(f"hello from {name}" in result.ok() for name in sites), result.stderr
    assert sites["api.test"].requests[0].headers["Authorization"] == "Bearer made-up-key-0123456789"
    wait_for(lambda: squid.read_text().count("TCP_TUNNEL/200") >= 2)
    assert {line.split()[6] for line in squid.read_text().splitlines() if "CONNECT" in line} == {
        "tunnel.test:443",
        "api.test:443",
    }
    told = result.stdout + result.stderr + str(box.audit())
    assert "p%40ss" not in told and PASSWORD not in told
    assert base64.b64encode(f"ann:{PASSWORD}".encode()).decode() not in told


@pytest.mark.parametrize(
    ("url", "host", "told"),
    [
        ("http://ann:wrong-password@proxy.test:3128", "a.test", "407; check the user and password"),
        (PROXY_URL, "barred.test", "the proxy answered 403"),
        ("socks5://ann:wrong-password@proxy.test:3128", "a.test", "not the URL of an HTTP proxy"),
    ],
)
def test_a_proxy_that_fails_is_reported_and_never_bypassed(box, net, squid, url, host, told):
    net.serve(host)
    result = box.sh(f"curl -sS https://{host}", "--allow", host, env={"https_proxy": url})
    assert result.returncode != 0 and told in result.stderr and "wrong-password" not in result.stderr
    assert net.connections == []
    box.sh(f"curl -sS https://{host}", "--allow", host, env={"https_proxy": url, "no_proxy": "*"}).ok()


def test_a_server_that_speaks_first_loses_nothing_behind_a_proxy(box, net):
    heads = []

    def proxy(connection):
        heads.append(connection.recv(999))
        connection.sendall(b"HTTP/1.1 200 OK\r\nVia: x\r\n\r\nbanner")

    net.serve_tcp("proxy.test", 3128, proxy, address=PRIVATE)
    net.serve_tcp("own.test", 7000, says("own"), address="127.0.0.1")
    script = python(f"say(greeting('a.test', 7000), greeting('localhost', 7000), greeting('{PRIVATE}', 7000))")
    result = box.run("--allow", "*:7000,localhost:7000", *script, env={"HTTPS_PROXY": "proxy.test:3128"})
    assert result.ok() == "banner own reset\n"
    assert heads == [b"CONNECT a.test:7000 HTTP/1.1\r\nHost: a.test:7000\r\n\r\n"]
    assert "a.test" not in net.queries
