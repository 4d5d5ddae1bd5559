"""A running sandbox whose connections a test makes itself, so that it controls every byte on both sides.

PYTEST_DONT_REWRITE
"""

import base64
import contextlib
import http.client
import socket
import ssl
from pathlib import Path

import pytest
from world.box import wait_for

HOST = "api.test"
VALUE = "made-up+7Qx/Lm2Vb9Kd4Rt6Yh1Zc8Wn3Pj5Fs0Ga~?>"
STARS = "*" * len(VALUE)
CUT = (http.client.IncompleteRead, ConnectionError, ssl.SSLError)

# Connects from inside, and passes each socket out over its stdin.
DIALER = """
import os, socket
channel = socket.socket(fileno=0)
channel.send(os.environ.get("KEY", "-").encode())
while words := channel.recv(1000).split():
    with socket.create_connection((words[0].decode(), int(words[1]))) as made:
        socket.send_fds(channel, [b"."], [made.fileno()])
"""


def basic(pair):
    return "Basic " + base64.b64encode(pair.encode()).decode()


def broker_of(process):
    """The pid of the broker that a launcher has started, or None."""
    for pid in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split():
        with contextlib.suppress(OSError):
            if "(ambit-broker)" in (stat := Path(f"/proc/{pid}/stat").read_text()) and ") Z " not in stat:
                return int(pid)
    return None


def status_of(pid, name):
    return int(Path(f"/proc/{pid}/status").read_text().split(f"\n{name}:")[1].split()[0])


class Client:
    """One connection. Responses are read by Python's own parser."""

    def __init__(self, connection, host, placeholder):
        self.socket, self.host, self.placeholder = connection, host, placeholder
        self.reader = connection.makefile("rb")

    def makefile(self, *_):
        return self

    def __getattr__(self, name):
        return getattr(self.reader, name)

    def close(self):
        """A response closes its file, which here lives on."""

    def hang_up(self):
        self.reader.close()
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data.encode("latin-1") if isinstance(data, str) else data)

    def head(self, line="GET /", *fields, signed=True):
        own = [f"Host: {self.host}", *([f"Authorization: Bearer {self.placeholder}"] if signed else [])]
        return "\r\n".join([f"{line} HTTP/1.1", *own, *fields, "", ""])

    def response(self, method="GET"):
        response = http.client.HTTPResponse(self, method=method)
        response.begin()
        return response

    def ask(self, line="GET /", *fields, body=None, signed=True):
        """Returns the response, with its body in `text`."""
        length = [] if body is None else [f"Content-Length: {len(body)}"]
        self.send(self.head(line, *fields, *length, signed=signed) + (body or ""))
        response = self.response(line.split()[0])
        response.text = response.read().decode("latin-1")
        return response


class Sandbox:
    def __init__(self, box, flags, env):
        self.box, self.log, self.clients = box, box.tmp / f"audit{len(box.processes)}.jsonl", []
        self.channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            command = ["--", "/usr/bin/python3", "-ISc", DIALER]
            self.process = box.start("run", "--audit", self.log, *flags, *command, stdin=theirs, env=env)
        self.channel.settimeout(60)
        self.placeholder = self.channel.recv(1000).decode()
        assert self.placeholder, self.process.errors()
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
        self.context.verify_flags |= ssl.VERIFY_X509_STRICT
        for file in box.state.glob("trust/*/public/ca.pem"):
            self.context.load_verify_locations(file)

    def dial(self, host=HOST, port=443):
        self.channel.send(f"{host} {port}".encode())
        fds = socket.recv_fds(self.channel, 1, 1)[1]
        assert fds, self.process.errors()
        connection = socket.socket(fileno=fds[0])
        connection.settimeout(60)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def connect(self, host=HOST, port=443, tls=True, name=None):
        connection = self.dial(host, port)
        if tls:
            connection = self.context.wrap_socket(connection, server_hostname=name or host, suppress_ragged_eofs=False)
        self.clients.append(Client(connection, host if port == 443 else f"{host}:{port}", self.placeholder))
        return self.clients[-1]

    def ask(self, *args, **options):
        return self.connect().ask(*args, **options)

    @property
    def broker(self):
        return wait_for(lambda: broker_of(self.process))

    def finish(self):
        """Ends the run, and returns its events."""
        self.channel.close()
        self.result = self.process.finish()
        self.result.ok()
        return self.box.audit(self.log)


@pytest.fixture
def sandbox(box):
    """Starts a sandbox, by default with the secret KEY for HOST."""
    started = []

    def start(*flags, env=None):
        started.append(Sandbox(box, flags or ("--secret", f"KEY@{HOST}"), {"KEY": VALUE, **(env or {})}))
        return started[-1]

    yield start
    for each in started:
        if each.process.returncode is None:
            each.finish()
        for client in each.clients:
            client.hang_up()
