"""The supervisor or init dies in mid-transfer: the run ends, and neither side takes the cut for an end."""

import os
import signal
from pathlib import Path

import pytest
from brokered import CUT, HOST
from gate_help import python
from inside_net import read_all
from world.box import wait_for

pytest_plugins = ["brokered"]

VICTIMS = pytest.mark.parametrize(("victim", "status"), [("supervisor", -signal.SIGKILL), ("init", 125)])


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def has_ended(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


def kill(process, victim, status):
    """Waits until the command and all of ambit's processes have ended."""
    own = children(process.pid)
    init = next(pid for pid in own if children(pid))
    everyone = own + children(init)
    os.kill(init if victim == "init" else process.pid, signal.SIGKILL)
    assert process.wait(60) == status
    wait_for(lambda: all(map(has_ended, everyone)))


@VICTIMS
def test_a_tunnel(box, net, victim, status):
    seen = []

    def serve(connection):
        connection.sendall(connection.recv(4))
        seen.append(read_all(connection))

    net.serve_tcp("a.test", 7000, serve)
    script = """
        connection = connect("a.test", 7000)
        connection.send(b"part"), connection.recv(4), pause()
    """
    run = box.start("run", "--allow", "a.test:7000", *python(script))
    assert run.line() == "paused"
    kill(run, victim, status)
    assert wait_for(lambda: seen) == [(b"", "reset")]


@VICTIMS
@pytest.mark.parametrize("head", ["Content-Length: 99\r\n", ""])
def test_a_brokered_download(net, sandbox, victim, status, head):
    def serve(request):
        request.socket.sendall(f"HTTP/1.1 200 OK\r\n{head}\r\nfront ".encode())
        request.reader.read()

    net.serve(HOST, lambda request: serve(request) if request.path == "/slow" else request.reply())
    run = sandbox()
    assert run.ask().status == 200
    client = run.connect()
    client.send(client.head("GET /slow"))
    response = client.response()
    assert response.read(6) == b"front "
    kill(run.process, victim, status)
    with pytest.raises(CUT):
        response.read()
