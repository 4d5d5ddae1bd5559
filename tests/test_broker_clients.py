"""Real clients trust the broker with no set-up, and show its refusals."""

import io
import json
import re
import shutil
import zipfile
from pathlib import Path

import pytest
from brokered import HOST, VALUE, basic

URL = f"https://{HOST}"
GRANT = ("--secret", f"KEY@{HOST}")
BEARER = f"Bearer {VALUE}"

NODE = (
    f"fetch('{URL}', {{headers: {{authorization: 'Bearer ' + process.env.KEY}}}}).then(r => r.text()).then(console.log)"
)
PYTHON = f"""
import os, ssl, urllib.request
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
request = urllib.request.Request("{URL}", headers={{"Authorization": "Bearer " + os.environ["KEY"]}})
print(urllib.request.urlopen(request, context=context).read())
"""
REQUESTS = f"""
import os, requests
print(requests.get("{URL}", headers={{"Authorization": "Bearer " + os.environ["KEY"]}}).text)
"""
GO = f"""package main
import ("io"; "net/http"; "os")
func main() {{
    request, _ := http.NewRequest("GET", "{URL}", nil)
    request.Header.Set("Authorization", "Bearer " + os.Getenv("KEY"))
    response, err := http.DefaultClient.Do(request)
    if err != nil {{ panic(err) }}
    io.Copy(os.Stdout, response.Body)
}}
"""
JAVA = f"""import java.net.http.*;
class Get {{
    public static void main(String[] words) throws Exception {{
        var request = HttpRequest.newBuilder(java.net.URI.create("{URL}"))
            .header("Authorization", "Bearer " + System.getenv("KEY")).build();
        System.out.println(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body());
    }}
}}
"""
CURL = f'curl -sS -H "Authorization: Bearer $KEY" {URL}'


@pytest.fixture
def granted(box):
    box.env["KEY"] = VALUE
    return box


@pytest.mark.parametrize(
    "source, text, script",
    [
        pytest.param("none", "", CURL, id="curl"),
        pytest.param("none", "", f"{CURL} --tls-max 1.2", id="tls-1.2"),
        pytest.param("none", "", f"env -i {CURL}", id="system-bundle"),
        pytest.param("none", "", f'wget -qO- --header "Authorization: Bearer $KEY" {URL}', id="wget"),
        pytest.param("get.js", NODE, "node --no-warnings get.js", id="node"),
        pytest.param("get.py", PYTHON, "/usr/bin/python3 get.py", id="python"),
        pytest.param("get.py", REQUESTS, "/usr/bin/python3 get.py", id="requests"),
        pytest.param("get.go", GO, "CGO_ENABLED=0 go run get.go", id="go"),
        pytest.param("Get.java", JAVA, "java Get.java", id="java"),
    ],
)
def test_client(granted, net, source, text, script):
    site = net.serve(HOST)
    granted.write(source, text)
    result = granted.sh(script, *GRANT, timeout=600)
    assert f"hello from {HOST}" in result.ok()
    assert result.stderr == ""
    assert site.requests[0].headers["Authorization"] == BEARER


def test_java_with_a_key_store_of_its_own(granted, net):
    net.serve(HOST)
    system, own = Path(shutil.which("java", path=granted.env["PATH"])).resolve().parents[1], granted.tmp / "jdk"
    shutil.copytree(system, own, ignore=shutil.ignore_patterns("jmods", "*.zip", "*.jsa", "man", "legal", "docs"))
    granted.write("Get.java", JAVA)
    result = granted.run(*GRANT, "--read", own, "--", own / "bin/java", "Get.java", env={"JAVA_HOME": own}, timeout=300)
    assert f"hello from {HOST}" in result.ok()


def test_client_with_roots_of_its_own_is_told_the_fix(granted, net):
    net.serve(HOST)
    own = granted.write("own.pem", net.ca.file.read_text())
    result = granted.sh(f"{CURL} --cacert {own} --capath /tmp; {CURL}", *GRANT)
    assert result.ok() == f"hello from {HOST}\n"
    assert "have it trust $SSL_CERT_FILE" in result.stderr


def challenging(handler):
    def serve(request):
        if "Authorization" in request.headers:
            return handler(request)
        return request.reply("", 401, {"WWW-Authenticate": 'Basic realm="test"'})

    return serve


def test_git(granted, net):
    site = net.serve(HOST, challenging(lambda request: request.reply("1" * 40 + "\trefs/heads/main\n")))
    assert "refs/heads/main" in granted.sh(f"git ls-remote https://me:$KEY@{HOST}/r.git", *GRANT).ok()
    assert site.requests[-1].headers["Authorization"] == basic(f"me:{VALUE}")
    assert "--allow refused.test" in granted.sh("git ls-remote https://refused.test/r.git").stderr


def test_gh(granted, net):
    site = net.serve(HOST, lambda request: request.reply({"login": "tester"}))
    script = f"GH_HOST={HOST} GH_ENTERPRISE_TOKEN=$KEY gh api user --jq .login"
    assert granted.sh(script, *GRANT).ok() == "tester\n"
    assert site.requests[0].headers["Authorization"] == f"token {VALUE}"
    assert f"--allow {HOST}" in granted.sh(f"KEY=x; {script}", "--quiet").stderr


def test_npm(granted, net):
    site = net.serve(HOST, lambda request: request.reply({"username": "tester"}))
    script = f"npm whoami --no-update-notifier --registry {URL} --//{HOST}/:_authToken=${{KEY:-x}}"
    assert granted.sh(script, *GRANT).ok() == "tester\n"
    assert site.requests[0].headers["Authorization"] == BEARER
    assert f"--allow {HOST}" in granted.sh(script, "--quiet").stderr


def test_pip(granted, net):
    wheel, name = io.BytesIO(), "made_up-1.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("made_up-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: made-up\nVersion: 1.0\n")
        archive.writestr("made_up-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    page = (f'<!DOCTYPE html><a href="/{name}">{name}</a>', 200, {"Content-Type": "text/html"})
    site = net.serve(HOST, lambda r: r.reply(wheel.getvalue()) if r.path.endswith(".whl") else r.reply(*page))
    granted.sh(f"/usr/bin/python3 -m pip download -i https://__token__:$KEY@{HOST}/simple made-up", *GRANT).ok()
    assert (granted.work / name).read_bytes() == wheel.getvalue()
    assert site.requests[0].headers["Authorization"] == basic(f"__token__:{VALUE}")


def test_cargo(granted, net):
    """Older releases know only git indexes, so this has one; newer ones take it too."""
    site = net.serve(HOST, lambda request: request.reply({"users": [{"id": 1, "login": "tester"}]}))
    granted.write("index/config.json", json.dumps({"dl": URL, "api": URL}))
    for words in (["init", "-b", "master"], ["add", "."], ["commit", "-m", "Start"]):
        granted.git("-C", "index", *words)
    script = 'cargo owner --list --index "file://$PWD/index" --token "$KEY" made-up'
    assert re.search("^tester", granted.sh(script, *GRANT).ok(), re.MULTILINE)
    assert site.requests[0].headers["Authorization"] == VALUE
