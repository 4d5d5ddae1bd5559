"""The broker's confinement, its CA, its death, and its cost under load."""

import os
import resource
import signal
import socket
from pathlib import Path

import pytest
from brokered import CUT, HOST, VALUE, broker_of, status_of
from world.box import sanitized, wait_for
from world.enter import AS_ROOT, mount, unmount

pytest_plugins = ["brokered"]

GRANT = ("--secret", f"KEY@{HOST}")
GIB = 2**30


def test_starts_on_first_use_and_ends_with_the_run(net, sandbox):
    net.serve(HOST)
    run = sandbox()
    assert broker_of(run.process) is None
    assert run.ask().status == 200
    pid = run.broker
    run.finish()
    assert not Path(f"/proc/{pid}").exists()


def test_is_confined_and_locks_its_secrets(box, net, sandbox):
    net.serve(HOST)
    run = sandbox()
    assert run.ask().status == 200
    assert (status_of(run.broker, "Seccomp"), status_of(run.broker, "NoNewPrivs")) == (2, 1)
    assert status_of(run.broker, "VmLck") >= 8
    # With its capabilities, root reads any process.
    look = ["setpriv", "--bounding-set=-all"] if AS_ROOT else []
    plain = box.spawn(*look, "sh", "-c", "echo ready; exec cat")
    assert plain.line() == "ready"
    assert box.host(*look, "head", "-c0", f"/proc/{plain.pid}/environ").returncode == 0
    assert "denied" in box.host(*look, "head", "-c0", f"/proc/{run.broker}/environ").stderr


def test_ca_key_stays_outside_and_the_ca_is_kept(box):
    listing = box.sh("ls /run/ambit/ca; cat /run/ambit/ca/ca.pem; touch /run/ambit/ca/x || echo read-only").ok()
    assert listing.startswith("bundle.pem\nca.pem\ncacerts\n-----BEGIN CERTIFICATE-----")
    assert listing.endswith("read-only\n")
    assert box.sh("cat /run/ambit/ca/ca.pem").ok() in listing
    [key] = box.state.glob("trust/*/authority")
    assert key.stat().st_mode & 0o77 == 0
    assert box.run("--", "test", "-e", key).returncode == 1


def test_first_launches_race_for_one_ca(box):
    runs = [box.start("run", "--", "cat", "/run/ambit/ca/ca.pem") for _ in range(20)]
    assert len({run.finish().ok() for run in runs}) == 1
    assert len(list(box.state.glob("trust/*"))) == 1


def test_bundle_follows_the_callers_store_and_takes_no_key(box, net):
    issued = net.ca.issue("roots.test")
    own = box.write("~/own.pem", "")
    count = "cat /run/ambit/ca/bundle.pem | grep -e BEGIN"
    before = box.sh(count, env={"SSL_CERT_FILE": own}).ok()
    text = issued.key.read_text() + "-----BEGIN CERTIFICATE-----\nbroken\n" + issued.cert.read_text()
    for encoding, line_end in (("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")):
        own.write_bytes(text.replace("\n", line_end).encode(encoding))
        assert box.sh(count, env={"SSL_CERT_FILE": own}).ok() == before + "-----BEGIN CERTIFICATE-----\n"
    alone = box.sh(count, env={"SSL_CERT_FILE": own, "SSL_CERT_DIR": box.tmp}).ok()
    assert alone == "-----BEGIN CERTIFICATE-----\n" * 2


def test_old_ca_is_removed_unless_a_run_uses_it(box, net, sandbox):
    net.serve(HOST)
    run = sandbox()
    box.run("true", env={"SSL_CERT_FILE": box.write("~/a.pem")}).ok()
    for file in box.state.glob("trust/*/public/ca.pem"):
        os.utime(file, (0, 0))
    box.run("true", env={"SSL_CERT_FILE": box.write("~/b.pem")}).ok()
    assert len(list(box.state.glob("trust/*"))) == 2
    assert run.ask().status == 200


def test_damaged_ca_fails_closed_with_the_fix(box, net):
    site = net.serve(HOST)
    box.run("true").ok()
    [key] = box.state.glob("trust/*/authority")
    key.write_text("damaged")
    result = box.run(*GRANT, "curl", f"https://{HOST}", env={"KEY": VALUE})
    assert result.returncode != 0
    assert f"delete {key.parent}" in result.stderr
    assert not site.requests


@pytest.mark.parametrize("head", ["Content-Length: 99\r\n", ""])
def test_death_in_mid_transfer_is_a_cut_and_it_starts_again(net, sandbox, head):
    def serve(request):
        request.socket.sendall(f"HTTP/1.1 200 OK\r\n{head}\r\nfront ".encode())
        request.reader.read()

    net.serve(HOST, lambda request: serve(request) if request.path == "/slow" else request.reply())
    run = sandbox()
    client = run.connect()
    client.send(client.head("GET /slow"))
    response = client.response()
    assert response.read(6) == b"front "
    os.kill(run.broker, signal.SIGKILL)
    with pytest.raises(CUT if head else ConnectionResetError):
        response.read() if head else socket.socket.recv(client.socket, 1)
    wait_for(lambda: "broker" in run.process.errors())
    assert run.ask().status == 200
    assert any(event["event"] == "fault" for event in run.finish())


def test_stays_closed_after_five_deaths(net, sandbox):
    site, run = net.serve(HOST), sandbox()
    for deaths in range(1, 6):
        assert run.ask().status == 200
        os.kill(run.broker, signal.SIGKILL)
        wait_for(lambda deaths=deaths: run.process.errors().count("status 137") == deaths)
    with pytest.raises(CUT):
        run.ask()
    assert len(site.requests) == 5


def test_no_credential_is_used_unlogged(box, net, sandbox):
    site = net.serve(HOST)
    mount("tmpfs", box.tmp, "tmpfs", options="size=16k")
    try:
        run = sandbox()
        client, statuses = run.connect(), []
        while 503 not in statuses and len(statuses) < 200:
            statuses.append(client.ask(f"GET /{len(statuses)}/{'x' * 400}").status)
        assert (statuses[0], statuses[-1]) == (200, 503)
        assert run.log.read_text().count("GET /") >= len(site.requests) == statuses.count(200)
        run.channel.close()
        run.process.finish()
    finally:
        unmount(box.tmp)


def test_connections_past_the_limit_are_closed(box, net):
    net.serve(HOST)
    script = f"""
import socket, subprocess
held = [socket.create_connection(("{HOST}", 443)) for _ in range(120)]
assert held[-1].recv(1) == b""
for each in held:
    each.close()
subprocess.run(["curl", "-s", "--retry", "9", "--retry-all-errors", "https://{HOST}"])
"""
    result = box.host(
        "prlimit", "--nofile=256", "ambit", "run", *GRANT, "/usr/bin/python3", "-c", script, env={"KEY": VALUE}
    )
    assert "hello" in result.ok()
    assert "too many" in result.stderr


NGINX = """daemon off; master_process off; pid {tmp}/pid; error_log stderr;
worker_rlimit_nofile 16384; events {{ worker_connections 8192; }}
http {{
    access_log off; keepalive_requests 100000000; client_max_body_size 0;
    client_body_temp_path {tmp}; proxy_temp_path {tmp}; fastcgi_temp_path {tmp};
    uwsgi_temp_path {tmp}; scgi_temp_path {tmp};
    server {{
        listen {address}:443 ssl backlog=4096; ssl_certificate {cert}; ssl_certificate_key {key}; root {tmp};
        if ($http_authorization != "Bearer {value}") {{ return 401; }}
        location /ok {{ return 200 "ok $request_uri"; }}
    }}
}}
"""


@pytest.fixture
def nginx(box, net):
    issued, address = net.ca.issue(HOST), net.name(HOST)
    text = NGINX.format(tmp=box.tmp, address=address, cert=issued.cert, key=issued.key, value=VALUE)
    box.spawn("/usr/sbin/nginx", "-e", "stderr", "-c", box.write(box.tmp / "nginx.conf", text))
    wait_for((box.tmp / "pid").exists)


def test_half_close_with_a_real_server(box, nginx, sandbox):
    box.write(box.tmp / "file", "x" * 20_000)  # nginx itself gives up on such a client if it has to wait for room
    client = sandbox().connect()
    client.send(client.head("GET /file"))
    socket.socket.shutdown(client.socket, socket.SHUT_WR)
    assert len(client.response().read()) == 20_000


def test_a_long_reply_reaches_a_half_closed_client(net, sandbox):
    net.serve(HOST, lambda request: request.reply("x" * 5_000_000))
    client = sandbox().connect()
    client.send(client.head("GET /"))
    socket.socket.shutdown(client.socket, socket.SHUT_WR)
    assert len(client.response().read()) == 5_000_000


def test_two_gib_each_way_in_little_memory(box, net, sandbox):
    block = os.urandom(2**20)

    def serve(request):
        if request.method == "PUT":
            return request.stream([str(sum(map(len, request.chunks)))])
        request.send_head(200, {"Content-Length": str(2 * GIB)}, {})
        for _ in range(2048):
            request.socket.sendall(block)
        return None

    net.serve(HOST, serve)
    run = box.start("run", *GRANT, "--", "sh", env={"KEY": VALUE})
    curl = f'curl -sS -H "Authorization: Bearer $KEY" https://{HOST}'
    run.stdin.write(
        f"truncate -s 2G zeros; {curl} -T zeros; echo; {curl} -o /dev/null -w '%{{size_download}}\\n'\n".encode()
    )
    run.stdin.flush()
    assert [run.line(600), run.line(600)] == [str(2 * GIB)] * 2
    assert sanitized() or status_of(broker_of(run), "VmHWM") + status_of(run.pid, "VmHWM") < 32 * 1024
    run.finish().ok()


def pipeline(client, count):
    """Sends `count` requests without waiting, and returns how many came back right."""
    batch, good = client.head("GET /ok").encode() * 250, 0
    for _ in range(count // 250):
        client.send(batch)
        received = b""
        while received.count(b"\r\n\r\nok /ok") < 250:
            received += (piece := client.read1(2**20))
            assert piece
        good += received.count(b"HTTP/1.1 200 ")
    return good


def test_many_requests_in_flat_memory(nginx, sandbox):
    """A million with AMBIT_TEST_LONG set."""
    count = 1_000_000 if os.environ.get("AMBIT_TEST_LONG") else 25_000
    run = sandbox()
    client = run.connect()

    def usage():
        return [
            (status_of(pid, "RssAnon"), len(os.listdir(f"/proc/{pid}/fdinfo"))) for pid in (run.broker, run.process.pid)
        ]

    assert pipeline(client, 5000) == 5000
    before = usage()
    assert pipeline(client, count) == count
    for (memory, files), (memory_after, files_after) in zip(before, usage(), strict=True):
        assert files_after == files
        assert sanitized() or memory_after < memory + 512
    assert sum(event.get("count", 1) for event in run.finish() if event["event"] == "request") == count + 5000


def test_connections_come_and_go_in_flat_memory(nginx, sandbox):
    run = sandbox()

    def churn(count):
        for number in range(count):
            for host, status in ((HOST, 200), (f"refused{number}.test", 403)):
                client = run.connect(host)
                assert client.ask(f"GET /ok/{number}").status == status
                client.hang_up()
        wait_for(lambda: len(os.listdir(f"/proc/{run.broker}/fdinfo")) < 10)
        return status_of(run.broker, "RssAnon")

    before = churn(20)
    assert churn(300) < before + 400 or sanitized()


def test_two_thousand_connections(nginx, sandbox):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, limits[1]))
    try:
        run = sandbox()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    clients = [run.connect() for _ in range(2000)]
    for number, client in enumerate(clients):
        client.send(client.head(f"GET /ok/{number}"))
    assert [client.response().read().decode() for client in clients] == [f"ok /ok/{n}" for n in range(2000)]
    assert sanitized() or status_of(run.broker, "RssAnon") < 2000 * 64
    for client in clients:
        client.hang_up()
    wait_for(lambda: len(os.listdir(f"/proc/{run.broker}/fdinfo")) < 10)
