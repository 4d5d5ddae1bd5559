"""Where a secret goes, what is refused, and what comes back."""

import base64
import json
from urllib.parse import quote

import pytest
from brokered import CUT, HOST, STARS, VALUE, basic
from world.ca import Authority

pytest_plugins = ["brokered"]


FOREIGN = "ghp_" + "Zz9Yy8Xx7Ww6" * 3


def role(box, **grant):
    return "--role", box.write("~/role.yaml", json.dumps({"secrets": [{"name": "KEY", "host": HOST, **grant}]}))


def test_swaps_in_each_credential_header(net, sandbox):
    site, run = net.serve(HOST), sandbox()
    assert VALUE not in run.placeholder
    forms = [("Authorization", form) for form in ("Bearer {}", "bearer {}", "token {}", "{}")]
    forms += [(name, "{}") for name in ("x-api-key", "X-Goog-Api-Key", "api-key", "PRIVATE-TOKEN")]
    client = run.connect()
    for name, form in forms:
        assert client.ask("POST /", f"{name}: {form.format(run.placeholder)}", body="x", signed=False).status == 200
        assert site.requests[-1].headers.get_all(name) == [form.format(VALUE)]
    for pair in ("x-access-token:{}", ":{}", "{}:", "{}:x-oauth-basic"):
        assert client.ask("GET /", f"Authorization: {basic(pair.format(run.placeholder))}", signed=False).status == 200
        assert site.requests[-1].headers["Authorization"] == basic(pair.format(VALUE))


def test_placeholder_elsewhere_travels_as_it_is(net, sandbox):
    site, run = net.serve(HOST), sandbox()
    fake = run.placeholder
    assert run.ask(f"POST /{fake}?api_key={fake}", f"X-Note: {fake}", body=fake).status == 200
    [seen] = site.requests
    assert (seen.target, seen.headers["X-Note"], seen.body.decode()) == (f"/{fake}?api_key={fake}", fake, fake)


def test_only_for_its_own_host_and_port(net, sandbox):
    own, other, tunnelled = net.serve(HOST), net.serve("other.test"), net.serve(HOST, port=8443)
    run = sandbox("--secret", f"KEY@{HOST}", "--secret", "B@other.test", "--allow", f"{HOST}:8443", env={"B": "b" * 20})
    run.context.load_verify_locations(net.ca.file)
    assert run.connect("other.test").ask().status == 403
    assert run.connect(HOST, 8443).ask().status == run.ask().status == 200
    assert not other.requests
    assert tunnelled.requests[0].headers["Authorization"] == f"Bearer {run.placeholder}"
    assert own.requests[0].headers["Authorization"] == f"Bearer {VALUE}"


def test_foreign_credentials_are_refused(net, sandbox):
    site, run = net.serve(HOST), sandbox()
    fake, client = run.placeholder, run.connect()
    for line, field in [
        ("GET /", "Authorization: Bearer someone-else"),
        ("GET /", "x-api-key: someone-else"),
        ("GET /", "x_api_key: someone-else"),
        ("GET /", f"x-api-key: {fake}, someone-else"),
        ("GET /", f"x-api-key: someone-elses-long-key {fake}"),
        ("GET /", f"Authorization: Digest {fake}"),
        ("GET /", f"Authorization: {basic('me:mine')}"),
        ("GET /", f"Authorization: {basic(f'{fake}:mine')}"),
        ("GET /", f"Authorization: {basic(f'{FOREIGN}:{fake}')}"),
        ("GET /", f"Authorization: {basic('mine:')}"),
        ("GET /a/info/refs", f"Authorization: {basic(f'{FOREIGN}:')}"),
        ("GET /", "Authorization: Basic !"),
        ("GET /", f"X-Unheard-Of: {FOREIGN}"),
        ("GET /?access_token=mine", "A: b"),
        ("GET /?a=1;%61pi_key=mine", "A: b"),
        ("GET /?a&key=0123456789abcdef", "A: b"),
        ("GET /?key=qwhzk-xvbn7-mrtp2-lsdfg", "A: b"),
        (f"GET /?q={FOREIGN}", "A: b"),
    ]:
        response = client.ask(line, field)
        assert response.status in (400, 403), (line, field)
        assert json.loads(response.text)["message"].startswith("ambit: ")
    assert client.ask("GET /a/info/refs", f"Authorization: {basic('mine:')}", signed=False).status == 401
    assert not site.requests
    assert client.ask("GET /?key=colour", "Cookie: session=mine", "Proxy-Authorization: mine").status == 200
    assert "mine" not in str(site.requests[0].headers)
    events = run.finish()
    assert not any(text in json.dumps(events) + run.result.stderr for text in (FOREIGN, "someone-else", "mine", VALUE))


def test_anonymous_reads_pass_and_writes_do_not(net, sandbox):
    site, client = net.serve(HOST), sandbox().connect()
    fetch = "Content-Type: application/x-git-upload-pack-request"
    assert client.ask("POST /", body="x", signed=False).status == 403
    assert client.ask("GET /", body="x", signed=False).status == 403
    assert client.ask("DELETE /", "Authorization: Bearer", signed=False).status == 403
    for target in ("/?/git-upload-pack", "/up;/git-upload-pack", "/a/../git-upload-pack", "/git-upload-pack?do=write"):
        assert client.ask(f"POST {target}", fetch, body="x", signed=False).status == 403
    assert client.ask("GET /", "Connection: Upgrade", "Upgrade: websocket", signed=False).status == 403
    challenge = client.ask("POST /r.git/info/lfs/objects/batch", body="x", signed=False)
    assert (challenge.status, challenge.headers["WWW-Authenticate"].split()[0]) == (401, "Basic")
    assert not site.requests
    assert client.ask("GET /", signed=False).status == 200
    assert client.ask("POST /r.git/git-upload-pack", fetch, body="x", signed=False).status == 200
    assert [request.headers["Authorization"] for request in site.requests] == [None, None]


def test_path_methods_and_header(box, net, sandbox):
    site, run = net.serve(HOST), sandbox(*role(box, path="/v1", methods=["GET"], header="X-Own"))
    own, client = f"X-Own: Key {run.placeholder}", run.connect()
    for line in ("GET /v2", "GET /v1/../v2", "DELETE /v1/a"):
        assert client.ask(line, own, signed=False).status == 403
    assert "header" in client.ask("GET /v1/a").text
    assert client.ask("GET /v1/a", "X-Own: mine", signed=False).status == 403
    assert not site.requests
    assert client.ask("GET /v1/a", own, signed=False).status == 200
    assert site.requests[0].headers["X-Own"] == f"Key {VALUE}"


def test_secrets_share_a_host(net, sandbox):
    site = net.serve(HOST, lambda request: request.reply("second-made-up-value " + VALUE))
    run = sandbox(
        *(f"--secret={name}@{HOST}/{path}" for name, path in (("KEY", "a"), ("KEY", "b"), ("TWO", "c"))),
        env={"TWO": "second-made-up-value"},
    )
    assert [run.ask(f"GET /{path}").status for path in "abc"] == [200, 200, 403]
    second = f"x-api-key: {run.placeholder.replace('KEY', 'TWO')}"
    assert run.ask("GET /c", second, signed=False).text == "*" * 20 + " " + STARS
    assert site.requests[-1].headers["x-api-key"] == "second-made-up-value"


def test_overrides_are_refused(net, sandbox):
    site, run = net.serve(HOST), sandbox()
    assert run.ask("GET /", "X-HTTP-Method-Override: DELETE").status == 403
    assert run.ask("GET /?_method=DELETE").status == run.ask("TRACE /").status == 403
    assert run.ask("GET https://other.test/").status == run.ask("GET /#/a").status == 400
    assert run.ask("GET /", "Content-Type: a", "Content-Type: b").status == 400
    assert not site.requests
    assert run.ask().status == 200


def test_host_and_server_name_must_match(net, sandbox):
    net.serve("other.test")
    site, run = net.serve(HOST), sandbox()
    client = run.connect()
    for client.host in ("other.test", f"{HOST}:8443", f"{HOST}\r\nHost: {HOST}"):
        assert client.ask().status in (400, 403)
    run.context.check_hostname = False
    assert "server name" in run.connect(name="other.test").ask().text
    assert not net.requests
    client.host = "API.test.:443"
    assert client.ask().status == 200
    assert (site.requests[0].headers["Host"], site.requests[0].server_name) == (HOST, HOST)


def test_only_over_tls(net, sandbox):
    site, run = net.serve(HOST), sandbox()
    assert "only over TLS" in run.connect(tls=False).ask().text
    assert not site.requests
    assert run.ask().status == 200


@pytest.mark.parametrize("fault", ["issuer", "name", "expired", "plain", None])
def test_upstream_is_verified_first(box, net, sandbox, fault):
    issuer = Authority(box.tmp / "other") if fault == "issuer" else net.ca
    certificate = issuer.issue("other.test" if fault == "name" else HOST, expired=fault == "expired")
    heard = []

    def listen(connection):
        heard.append(connection.recv(9999))
        connection.sendall(b"HTTP/1.1 204 Fine\r\n\r\n")

    net.serve_tcp(HOST, 443, listen, tls=fault != "plain" and certificate)
    response = sandbox().ask()
    assert response.status == (502 if fault else 204)
    assert (VALUE.encode() in b"".join(heard)) == (not fault)
    assert ("certificate is not trusted" in response.text) == (fault not in ("plain", None))


def test_address_as_host(net, sandbox):
    address = net.name("unused.test")
    site = net.serve(address, address=address, port=8443)
    assert sandbox("--secret", f"KEY@{address}:8443").connect(address, 8443).ask().status == 200
    assert (site.requests[0].headers["Authorization"], site.requests[0].server_name) == (f"Bearer {VALUE}", None)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"])
def test_callers_own_roots_count_unless_a_sandbox_can_write_them(box, net, sandbox, variable):
    company = Authority(box.tmp / "company")
    net.serve(HOST, tls=company.issue(HOST))
    for name, status in (("~/roots/a.pem", 200), ("roots/a.pem", 502)):
        file = box.write(name, company.file.read_text())
        run = sandbox(env={variable: file.parent if variable.endswith("DIR") else file})
        assert run.ask().status == status
        assert ("ignoring the certificates" in run.process.errors()) == (status == 502)


def test_every_run_says_which_roots_it_ignores(box, net, sandbox):
    company = Authority(box.tmp / "company")
    net.serve(HOST, tls=company.issue(HOST))
    env = {"SSL_CERT_FILE": box.write("~/roots/a.pem", company.file.read_text())}
    for _ in range(2):
        run = sandbox("--secret", f"KEY@{HOST}", "--write", "~/roots", env=env)
        assert (run.ask().status, "ignoring the certificates" in run.process.errors()) == (502, True)
        run.finish()


def test_masks_every_part_of_a_reply(net, sandbox):
    def echo(request):
        request.socket.sendall(
            f"HTTP/1.1 103 {VALUE}\r\nLink: {VALUE}\r\n\r\n"
            f"HTTP/1.1 200 {VALUE}\r\nX-Echo: a {VALUE}\r\n"
            "Set-Cookie: session=1\r\nTransfer-Encoding: chunked\r\n\r\n".encode()
        )
        for byte in f"<{VALUE}{VALUE}>{VALUE[:9]}":
            request.socket.sendall(f"1\r\n{byte}\r\n".encode())
        request.socket.sendall(f"0\r\nX-Last: {VALUE}\r\n\r\n".encode())

    net.serve(HOST, echo)
    run = sandbox()
    client = run.connect()
    client.send(client.head("GET /", "Connection: close"))
    raw = client.read().decode()
    assert raw.startswith(f"HTTP/1.1 103 {STARS}\r\nLink: {STARS}\r\n\r\nHTTP/1.1 200 {STARS}\r\nX-Echo: a {STARS}\r\n")
    assert raw.endswith(f"\r\n0\r\nX-Last: {STARS}\r\n\r\n")
    assert "session" not in raw
    assert "".join(raw.split("\r\n\r\n")[2].split("\r\n")[1:-2:2]) == f"<{STARS}{STARS}>{VALUE[:9]}"


def test_masks_encoded_forms(net, sandbox):
    forms = [quote(VALUE, safe=""), VALUE.replace("/", "\\/")]
    for user in ("a", "ab", "abc"):
        forms += [code(f"{user}:{VALUE}!".encode()).decode() for code in (base64.b64encode, base64.urlsafe_b64encode)]
    net.serve(HOST, lambda request: request.reply("\n".join(forms)))
    masked = sandbox().ask(signed=False).text.split("\n")
    assert [len(each) for each in masked] == [len(each) for each in forms]
    assert all("*" * len(VALUE) in each for each in masked)


def test_compression_is_declined_and_refused(net, sandbox):
    site = net.serve(HOST, lambda request: request.reply("body", headers={"Content-Encoding": request.path[1:]}))
    client = sandbox().connect()
    assert client.ask("GET /gzip", "Accept-Encoding: gzip, br").status == 502
    assert site.requests[0].headers.get_all("Accept-Encoding") == ["identity"]
    assert client.ask("GET /identity").text == "body"


def test_ranges_work_and_yield_no_part_of_a_secret(net, sandbox):
    stored = "a" * 500 + VALUE + "z" * 500

    def serve(request):
        asked = request.headers["Range"] or request.headers["X-Range"]
        if not asked:
            return request.reply(stored)
        first, last = asked.removeprefix("bytes=").split("-")
        start = int(first) if first else max(len(stored) - int(last), 0)
        end = min(int(last) + 1, len(stored)) if first and last else len(stored)
        part = {"Content-Range": f"bytes {start}-{end - 1}/{len(stored)}"}
        return request.reply(stored[start : start + 1 if request.path == "/short" else end], 206, part)

    net.serve(HOST, serve)
    client, masked, size = sandbox().connect(), stored.replace(VALUE, STARS), len(stored)
    cases = {f"{at}-{at + 4}": (at, at + 5) for at in (0, *range(490, 560, 5))}
    for asked, (start, end) in (cases | {"510-": (510, size), "-510": (size - 510, size), "9-9999": (9, size)}).items():
        response = client.ask("GET /", f"Range: bytes={asked}")
        assert (response.status, response.text) == (206, masked[start:end])
        assert response.headers.get_all("Content-Range") == [f"bytes {start}-{end - 1}/{size}"]
    assert client.ask("GET /", f"Range: bytes={size}-").status == 416
    assert client.ask("GET /", "Range: bytes=500-505,506-510").text == masked
    assert client.ask("GET /", "X-Range: bytes=500-505").status == 502
    assert client.ask("GET /", "Range: 500-505").status == 502
    with pytest.raises(CUT):
        client.ask("GET /short", "Range: bytes=500-505")


def test_uses_are_logged_and_counted(net, sandbox):
    net.serve(HOST)
    run = sandbox()
    client = run.connect()
    for _ in range(25):
        client.ask("GET /a?private=query")
    client.ask("POST /b", body="private body", signed=False)
    events = run.finish()
    requests = [event for event in events if event["event"] == "request"]
    assert sum(event.get("count", 1) for event in requests if event.get("credential") == "KEY") == 25
    assert {event["detail"] for event in requests} == {"GET /a", "POST /b"}
    assert any(event["event"] == "traffic" and event["received"] > 25 * 20 for event in events)
    assert "private" not in json.dumps(events)


@pytest.fixture
def rotating(box, net, sandbox):
    """A secret that a command reads from `current`, and a server that takes only what is there now."""
    current, calls = box.write("~/current", "first-made-up-value"), box.home / "calls"
    box.ambit("secret", "set", "KEY", "--host", HOST, "--command", f"echo >>{calls}; cat {current}").ok()

    def check(request):
        good = request.headers["Authorization"] == f"Bearer {current.read_text()}" and request.path != "/never"
        request.reply(f"{len(request.body)} first-made-up-value second-made-up-value", 200 if good else 401)

    net.serve(HOST, check)
    return sandbox("--secret", "KEY", env={"KEY": None}), current, calls


def test_rotation_repeats_the_request_and_masks_both_values(rotating):
    run, current, calls = rotating
    client = run.connect()
    assert client.ask().status == 200
    current.write_text("second-made-up-value")
    response = client.ask("POST /", body="x" * 100_000)
    assert (response.status, response.text) == (200, f"100000 {'*' * 19} {'*' * 20}")
    assert client.ask().status == 200
    assert calls.read_text() == "\n\n"


def test_rotation_serves_the_next_try_of_a_large_request(rotating):
    run, current, _ = rotating
    current.write_text("second-made-up-value")
    assert [run.ask("POST /", body="x" * 5_000_000).status for _ in range(2)] == [401, 200]


def test_new_value_cannot_add_a_header(net, rotating):
    run, current, _ = rotating
    current.write_text("made-up\r\nX-Added: 1")
    assert run.ask().status in (401, 403)
    assert [request.headers["X-Added"] for request in net.requests] == [None]


def test_rotation_is_bounded_and_survives_a_failing_command(rotating):
    run, current, calls = rotating
    client = run.connect()
    current.chmod(0)
    assert {client.ask("GET /never").status for _ in range(15)} == {401}
    assert len(calls.read_text()) == 1 + 10
    assert client.ask().status == 200
    assert any(event["event"] == "fault" for event in run.finish())


@pytest.mark.parametrize(("port", "flag"), [(443, "--allow refused.test"), (80, "--allow refused.test:80")])
def test_refused_host_gets_the_fix(net, sandbox, port, flag):
    net.serve("refused.test", port=port)
    response = sandbox("--net", "none").connect("refused.test", port, tls=port == 443).ask("PUT /", body="x" * 10**6)
    assert (response.status, response.will_close) == (403, True)
    assert flag in json.loads(response.text)["message"]
    assert flag in response.reason
    assert not net.queries
    assert not net.connections
