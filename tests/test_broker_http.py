"""HTTP as real clients and servers speak it, and as broken ones do."""

import hashlib
import queue
import socket
import struct
import threading

import pytest
from brokered import CUT, HOST, STARS, VALUE
from world.box import wait_for

pytest_plugins = ["brokered"]


UPGRADE = ("Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Extensions: permessage-deflate")
SWITCH = b"HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"


def echo(request):
    request.reply(request.body or request.target)


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def test_keep_alive_and_pipelining_keep_paths_as_they_are(net, sandbox):
    site, client = net.serve(HOST, echo), sandbox().connect()
    paths = ["/a%2Fb", "//x/./y/../z", "/@scope%2fname?q=a+b&&=%zz", "/;a=[b]|", *(f"/{n}" for n in range(200))]
    client.send("".join(client.head(f"GET {path}", "X-Empty:") for path in paths))
    assert [client.response().read().decode() for _ in paths] == paths
    assert len({request.peer for request in site.requests}) == 1
    assert site.requests[0].headers["X-Empty"] == ""


def test_chunks_and_trailers_both_ways(net, sandbox):
    site = net.serve(HOST, lambda request: request.stream([request.body], trailers={"X-Back": "2"}))
    client = sandbox().connect()
    body = "3;note=1\r\nabc\r\n0002\r\nde\r\n0\r\nX-Sum: 1\r\nAuthorization: mine\r\n\r\n"
    for byte in client.head("POST /", "Transfer-Encoding: chunked", "Connection: close") + body:
        client.send(byte)
    assert client.read().endswith(b"\r\n\r\n5\r\nabcde\r\n0\r\nX-Back: 2\r\n\r\n")
    assert site.requests[0].trailers.items() == [("X-Sum", "1")]


def test_replies_without_a_body(net, sandbox):
    net.serve(HOST, lambda request: request.send_head(int(request.path[1:]), {"Content-Length": "7"}, {}))
    client = sandbox().connect()
    for line in ("HEAD /200", "GET /204", "GET /304", "HEAD /404"):
        response = client.ask(line)
        assert (response.status, response.text) == (int(line[-3:]), "")
        assert response.headers["Content-Length"] == (None if "204" in line else "7")
    assert client.ask("HEAD /200", "x-api-key: mine").status == 403
    assert client.ask("HEAD /200").status == 200


def test_continue(net, sandbox):
    net.serve(HOST, lambda r: r.send_head(413, {"Content-Length": "0"}, {}) if r.path == "/no" else echo(r))
    run, expect = sandbox(), ("Expect: 100-continue", "Content-Length: 4")
    client = run.connect()
    client.send(client.head("POST /", *expect))
    assert client.readline() + client.readline() == b"HTTP/1.1 100 Continue\r\n\r\n"
    client.send("body")
    assert client.response().read() == b"body"
    for line, signed, status in (("POST /no", True, b"413"), ("POST /", False, b"403")):
        client = run.connect()
        client.send(client.head(line, *expect, signed=signed))
        assert client.read().split()[1] == status


def test_early_reply_reaches_a_client_that_is_still_sending(net, sandbox):
    net.serve(HOST, lambda request: request.send_head(413, {"Content-Length": "2"}, {}, b"no"))
    client = sandbox().connect()
    assert [client.ask("POST /", body="x" * 20_000_000).text for _ in range(2)] == ["no", "no"]


def test_events_pass_at_once(net, sandbox):
    events = queue.Queue()
    net.serve(HOST, lambda request: request.stream(iter(events.get, None)))
    client = sandbox().connect()
    client.send(client.head())
    response = client.response()
    for event in ("data: one\n\n", f"data: {VALUE[:12]}\n\n", ": ping\n\n", "no delimiter at aq"):
        events.put(event)
        assert response.read(len(event)).decode() == event
    events.put(None)
    assert response.read() == b""


def test_old_client_and_reply_without_length(net, sandbox):
    def serve(request):
        if request.path == "/chunked":
            return request.stream(["a", VALUE])
        request.socket.sendall(f"HTTP/1.0 200 OK\r\n\r\na{VALUE}".encode())
        return request.socket.unwrap()

    net.serve(HOST, serve)
    run = sandbox()
    assert run.ask().text == "a" + STARS
    client = run.connect()
    client.send("GET /chunked HTTP/1.0\r\n\r\n")
    assert client.read().decode().endswith(f"Connection: close\r\n\r\na{STARS}")


def test_upstream_learns_that_the_client_left(net, sandbox):
    left = queue.Queue()
    site = net.serve(HOST, lambda request: left.put(request.reader.read()))
    client = sandbox().connect()
    client.send(client.head())
    wait_for(lambda: site.requests)
    client.hang_up()
    assert left.get(timeout=60) == b""


@pytest.mark.parametrize(
    "fields, body",
    [
        ("Content-Length: 3\r\nTransfer-Encoding: chunked", "0\r\n\r\n"),
        ("Transfer-Encoding: chunked\r\nContent-Length: 3", "0\r\n\r\n"),
        ("Content-Length: 3\r\nContent-Length: 3", "abc"),
        ("Content-Length: +3", "abc"),
        ("Content-Length: 3, 3", "abc"),
        ("Content-Length : 3", "abc"),
        ("Content-Length: 99999999999999999999999", "abc"),
        ("Transfer-Encoding: gzip, chunked", "0\r\n\r\n"),
        ("Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked", "0\r\n\r\n"),
        ("Transfer-Encoding: identity", ""),
        ("Transfer-Encoding:\r\n chunked", "0\r\n\r\n"),
        ("A: b\nContent-Length: 3", "abc"),
        ("A: b\rContent-Length: 3", "abc"),
        ("A: b\0c", ""),
        (": b", ""),
        ("Transfer-Encoding: chunked", "3\r\nabcdef\r\n0\r\n\r\n"),
        ("Transfer-Encoding: chunked", "-1\r\n\r\n"),
    ],
)
def test_ambiguous_framing_is_refused(net, sandbox, fields, body):
    whole = []
    net.serve(HOST, lambda request: (whole.append(request.body), request.reply()))
    run = sandbox()
    client = run.connect()
    client.send(client.head("POST /", fields) + body + client.head("GET /smuggled"))
    assert client.read().startswith(b"HTTP/1.1 400 ")
    assert run.ask("POST /", body="control").status == 200
    assert whole == [b"control"]


def test_any_method_in_capitals_is_judged_like_the_others(net, sandbox):
    site, run = net.serve(HOST), sandbox()
    for method in ("QUERY", "VERSION-CONTROL"):
        assert run.ask(f"{method} /", body="x").status == 200
        assert (site.requests[-1].method, site.requests[-1].body) == (method, b"x")
    assert run.ask("QUERY /", body="x", signed=False).status == run.ask("TRACK /").status == 403
    assert run.ask(f"CONNECT {HOST}:443").status == 403
    for line in ("trace /", "A" * 33 + " /", " /"):
        response = run.ask(line)
        assert (response.status, "capital letters" in response.text) == (400, True)
    assert len(site.requests) == 2


def test_head_has_a_limit(net, sandbox):
    net.serve(HOST)
    run = sandbox()
    assert run.ask("GET /", "A: " + "b" * 60_000).status == 200
    assert run.ask("GET /", "A: " + "b" * 66_000).status == 431


def test_bad_replies_become_502(net, sandbox):
    replies = [
        b"",
        b"SSH-2.0-server\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Le",
        b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nA: " + b"b" * 70_000 + b"\r\n\r\n",
        SWITCH + b"\r\n",
    ]
    net.serve(HOST, lambda r: r.socket.sendall(replies[int(r.path[1:])]) if r.path[1:] else r.reply())
    client = sandbox().connect()
    assert {client.ask(f"GET /{index}").status for index in range(len(replies))} == {502}
    assert client.ask().status == 200


def test_unreachable_upstream_is_named(net, sandbox):
    run = sandbox()
    response = run.ask()
    assert (response.status, HOST in response.text) == (502, True)
    net.serve(HOST, address=net.name("unused.test"))
    assert any(event["event"] == "fault" for event in run.finish())


@pytest.mark.parametrize(
    "head, resets",
    [
        ("Content-Length: 99\r\n\r\n", False),
        ("Content-Length: 99\r\n\r\n", True),
        ("Transfer-Encoding: chunked\r\n\r\nff\r\n", False),
        ("\r\n", False),
        ("\r\n", True),
    ],
)
def test_cut_reply_never_looks_complete(net, sandbox, head, resets):
    seen = threading.Event()

    def cut(request):
        request.socket.sendall(f"HTTP/1.1 200 OK\r\n{head}front ".encode())
        seen.wait(60)
        if resets:
            reset(request.socket)

    net.serve(HOST, cut)
    client = sandbox().connect()
    client.send(client.head())
    response = client.response()
    assert response.read(6) == b"front "
    seen.set()
    with pytest.raises(CUT):
        response.read()


def test_cut_request_never_looks_complete(net, sandbox):
    outcome = queue.Queue()

    def read(request):
        outcome.put(next(request.chunks))
        with pytest.raises(CUT):
            list(request.chunks)
        outcome.put("cut")

    net.serve(HOST, read)
    client = sandbox().connect()
    client.send(client.head("POST /", "Transfer-Encoding: chunked") + "5\r\nfront\r\n")
    assert outcome.get(timeout=60) == b"front"
    client.hang_up()
    assert outcome.get(timeout=60) == "cut"


def test_only_idempotent_requests_are_repeated(net, sandbox):
    site = net.serve(HOST, lambda request: None if len(site.requests) % 2 == 0 else request.reply())
    client = sandbox().connect()
    assert [client.ask().status for _ in range(2)] == [200, 200]
    with pytest.raises(CUT):
        client.ask("POST /")
    assert [request.method for request in site.requests] == ["GET", "GET", "GET", "POST"]


def test_upstream_that_closes_is_dialled_again(net, sandbox):
    def serve(request):
        request.reply("ok", headers={"Connection": request.path[1:]})
        request.answered = False

    net.serve(HOST, serve)
    client = sandbox().connect()
    assert [client.ask("POST /close", body="x").text for _ in range(3)] == ["ok"] * 3
    assert [client.ask("GET /keep-alive").text for _ in range(3)] == ["ok"] * 3


def test_unasked_reply_is_not_given_to_the_next_request(net, sandbox):
    extra = b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nextra"
    net.serve(HOST, lambda request: request.send_head(200, {"Content-Length": "2"}, {}, b"ok" + extra))
    client = sandbox().connect()
    assert [client.ask().text for _ in range(2)] == ["ok", "ok"]


def test_stalled_upstream_and_client_delay_no_other(net, sandbox):
    sent, release, block = [], threading.Event(), b"x" * 2**20

    def serve(request):
        if request.path == "/stall":
            release.wait(60)
        request.stream(sent.append(1) or block for _ in range(100)) if request.path == "/big" else request.reply("ok")

    net.serve(HOST, serve)
    run = sandbox()
    stalled, deaf = run.connect(), run.connect()
    stalled.send(stalled.head("GET /stall"))
    deaf.send(deaf.head("GET /big"))
    wait_for(lambda: sent)
    assert [run.ask().text for _ in range(20)] == ["ok"] * 20
    assert len(sent) < 40
    release.set()
    assert stalled.response().read() == b"ok"
    assert hashlib.sha256(deaf.response().read()).digest() == hashlib.sha256(block * 100).digest()


def frame(first, payload):
    size = bytes([len(payload)]) if len(payload) < 126 else b"\x7f" + struct.pack("!Q", len(payload))
    return bytes([first]) + size + payload


def read_message(client):
    """Returns the next control frames and message, as (opcode, payload)."""
    found, opcode, message = [], 0, b""
    while True:
        first, size = client.read(2)
        payload = client.read(int.from_bytes(client.read({126: 2, 127: 8}[size]), "big") if size > 125 else size)
        if first & 8:
            found.append((first & 15, payload))
            continue
        assert bool(first & 15) != bool(opcode)
        opcode, message = opcode or first & 15, message + payload
        if first & 128:
            return [*found, (opcode, message)]


def test_websocket_is_masked_across_frames(net, sandbox):
    secret, big = VALUE.encode(), bytes(range(256)) * 400

    def serve(request):
        request.socket.sendall(SWITCH + b"\r\n" + frame(0x01, b"<" + secret[:7]))
        heard = request.reader.read(5)
        request.socket.sendall(frame(0x89, secret) + frame(0x00, secret[7:20]) + frame(0x80, secret[20:] + heard))
        request.socket.sendall(frame(0x82, big) + frame(0x81, b"") + frame(0xC1, secret))
        request.reader.read()

    site, client = net.serve(HOST, serve), sandbox().connect()
    response = client.ask("GET /", *UPGRADE)
    assert (response.status, response.headers["Upgrade"]) == (101, "websocket")
    client.send("hello")
    assert read_message(client) == [(9, STARS.encode()), (1, f"<{STARS}hello".encode())]
    assert read_message(client) + read_message(client) == [(2, big), (1, b"")]
    with pytest.raises(CUT):
        client.read(1)
    sent = site.requests[0].headers
    assert (sent["Authorization"], sent["Upgrade"], sent["Sec-WebSocket-Extensions"]) == (
        f"Bearer {VALUE}",
        "websocket",
        None,
    )


def test_other_upgrades_stay_http(net, sandbox):
    def serve(request):
        if request.path == "/deflate":
            return request.socket.sendall(SWITCH + b"Sec-WebSocket-Extensions: permessage-deflate\r\n\r\n")
        return request.reply(str(request.headers["Upgrade"]), 426)

    net.serve(HOST, serve)
    client = sandbox().connect()
    assert client.ask("GET /deflate", *UPGRADE).status == 502
    assert client.ask("GET /", *UPGRADE).text == "websocket"
    assert client.ask("POST /", "Connection: Upgrade", "Upgrade: h2c", body="x").text == "None"
    assert client.ask("GET /", "x-api-key: mine").status == 403
