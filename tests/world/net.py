"""Mock servers, and the names that lead to them."""

import contextlib
import errno
import functools
import http.client
import itertools
import json
import socket
import ssl
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, BinaryIO
from urllib.parse import parse_qsl

from world.ca import Authority, Certificate
from world.dns import Resolver

PUBLIC, PRIVATE, IPV6 = "203.0.113.10", "10.77.0.10", "2001:db8::10"
DEAD, DEAD_IPV6 = "198.51.100.1", "2001:db8:dead::1"  # a connection to these hangs
BLOCK = 256 * 1024

Headers = Mapping[str, str] | Sequence[tuple[str, str]]


class Request:
    """One HTTP request. A handler answers with `reply` or `stream`, or takes over `socket` and `reader`."""

    def __init__(self, line: bytes, connection: socket.socket, reader: BinaryIO) -> None:
        self.socket, self.reader = connection, reader
        self.method, self.target, self.version = line.decode("latin-1").split()
        self.path, _, query = self.target.partition("?")
        self.query = dict(parse_qsl(query, keep_blank_values=True))
        self.headers = http.client.parse_headers(reader)
        self.trailers = http.client.HTTPMessage()
        self.host = self.headers.get("Host", "").lower().rsplit(":", 1)[0].rstrip(".")
        self.server_name: str | None = getattr(connection, "server_name", None)
        self.peer = connection.getpeername()  # the same for requests that share a connection
        self.answered = False
        self.kept, self.lock = b"", threading.Lock()
        self.chunks = self.read_body()  # the body as it arrives; what is taken from here is not kept in `body`

    def __repr__(self) -> str:
        return f"<{self.method} {self.host}{self.target}>"

    def read_exactly(self, size: int) -> Iterator[bytes]:
        while size > 0:
            if not (data := self.reader.read1(min(size, BLOCK))):
                raise ConnectionError("the body was cut short")
            size -= len(data)
            yield data

    def read_body(self) -> Iterator[bytes]:
        if self.headers.get("Expect", "").lower() == "100-continue" and not self.answered:
            self.socket.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        if "chunked" not in self.headers.get("Transfer-Encoding", "").lower():
            yield from self.read_exactly(int(self.headers.get("Content-Length", 0)))
            return
        while line := self.reader.readline():
            if not (size := int(line.split(b";")[0], 16)):
                self.trailers = http.client.parse_headers(self.reader)
                return
            yield from self.read_exactly(size)
            self.reader.readline()
        raise ConnectionError("the body was cut short")

    @property
    def body(self) -> bytes:
        with self.lock:
            self.kept += b"".join(self.chunks)
        return self.kept

    def json(self) -> Any:
        return json.loads(self.body)

    def send_head(self, status: int, headers: Headers, defaults: Mapping[str, str], body: bytes = b"") -> None:
        pairs = list(headers.items() if isinstance(headers, Mapping) else headers)
        given = {name.lower() for name, _ in pairs}
        pairs += [pair for pair in defaults.items() if pair[0].lower() not in given]
        lines = [f"HTTP/1.1 {status} {http.client.responses.get(status, 'Status')}", *map(": ".join, pairs), "", ""]
        self.answered = True
        self.socket.sendall("\r\n".join(lines).encode("latin-1") + body)

    def reply(self, body: bytes | str | dict | list = b"", status: int = 200, headers: Headers = ()) -> None:
        """Reads what is left of the request into `body`, then answers. A dict or a list is sent as JSON."""
        _ = self.body
        defaults = {}
        if isinstance(body, dict | list):
            body, defaults["Content-Type"] = json.dumps(body), "application/json"
        data = body.encode() if isinstance(body, str) else body
        if status not in (204, 304):
            defaults["Content-Length"] = str(len(data))
        self.send_head(status, headers, defaults, b"" if self.method == "HEAD" else data)

    def stream(
        self, parts: Iterable[bytes | str], status: int = 200, headers: Headers = (), trailers: Headers = ()
    ) -> None:
        """Sends each part as a chunk as soon as it is made."""
        self.send_head(status, headers, {"Transfer-Encoding": "chunked"})
        for part in filter(None, parts):
            data = part.encode() if isinstance(part, str) else part
            self.socket.sendall(b"%x\r\n%s\r\n" % (len(data), data))
        ending = "".join(f"{name}: {value}\r\n" for name, value in dict(trailers).items())
        self.socket.sendall(f"0\r\n{ending}\r\n".encode())


Handler = Callable[[Request], None]


def greet(request: Request) -> None:
    request.reply(f"hello from {request.host}\n")


class Site:
    """A name that the mock server answers for, and the requests that it has had."""

    def __init__(self, name: str, handler: Handler, context: ssl.SSLContext | None) -> None:
        self.name, self.handler, self.context = name, handler, context
        self.requests: list[Request] = []


class Net:
    """The network of one test. Leaving it closes all its sockets, and fails if a handler raised."""

    def __init__(self, authority: Authority, resolver: Resolver) -> None:
        self.ca, self.resolver = authority, resolver
        resolver.names, resolver.queries = {}, []
        self.queries = resolver.queries
        self.requests: list[Request] = []
        self.connections: list[tuple[str, int]] = []  # the local end of each one accepted
        self.sites: dict[tuple[str, int], dict[str, Site]] = {}
        self.sockets: set[socket.socket] = set()
        self.failures: list[str] = []
        self.spare = (f"203.0.113.{number}" for number in range(100, 255))

    def __enter__(self) -> "Net":
        return self

    def __exit__(self, *_: object) -> None:
        for each in list(self.sockets):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(each, socket.SHUT_RDWR)
        assert not self.failures, "a mock server's handler raised:\n" + self.failures[0]

    def name(self, name: str, *addresses: str) -> str:
        """Makes `name` (or `*.suffix`) resolve; with no address, to a new public one. Returns the first."""
        self.resolver.names[name] = found = list(addresses) or [next(self.spare)]
        return found[0]

    def hang(self, name: str) -> None:
        self.resolver.names[name] = None

    def serve(
        self,
        name: str,
        handler: Handler = greet,
        *,
        port: int = 443,
        tls: bool | Certificate | None = None,
        address: str = PUBLIC,
    ) -> Site:
        """Serves HTTP for `name`, over TLS unless the port is 80. Names share an address as on a CDN."""
        self.resolver.names.setdefault(name, [address])
        site = Site(name, handler, self.tls_context(name, port != 80 if tls is None else tls))
        if sites := self.sites.get((address, port)):
            sites[name] = site
            return site
        self.sites[address, port] = sites = {name: site}
        if site.context:
            site.context.sni_callback = functools.partial(self.choose_certificate, sites)
        self.listen(address, port, functools.partial(self.speak_http, sites), site.context)
        return site

    def serve_tcp(
        self,
        name: str,
        port: int,
        handler: Callable[[socket.socket], None],
        *,
        tls: bool | Certificate = False,
        address: str | None = None,
    ) -> str:
        """Calls `handler` with each connection, on an address of its own, which it returns."""
        address = self.name(name, address or next(self.spare))
        self.listen(address, port, handler, self.tls_context(name, tls))
        return address

    def tls_context(self, name: str, tls: bool | Certificate) -> ssl.SSLContext | None:
        return (self.ca.issue(name) if tls is True else tls).context() if tls else None

    @staticmethod
    def find(sites: dict[str, Site], name: str) -> Site:
        """A name that nothing serves gets the address's first site, as with a real server."""
        return sites.get(name) or sites.get("*." + name.partition(".")[2]) or next(iter(sites.values()))

    def choose_certificate(self, sites: dict[str, Site], connection: Any, name: str | None, _: object) -> None:
        connection.server_name = name
        connection.context = self.find(sites, (name or "").lower().rstrip(".")).context

    def listen(
        self, address: str, port: int, handler: Callable[[socket.socket], None], context: ssl.SSLContext | None
    ) -> None:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        listener = socket.create_server((address, port), family=family, backlog=4096)
        self.sockets.add(listener)

        def accept() -> None:
            with listener, contextlib.suppress(OSError):
                while True:
                    connection, _ = listener.accept()
                    self.connections.append((address, port))
                    threading.Thread(target=self.attend, args=(connection, handler, context), daemon=True).start()

        threading.Thread(target=accept, daemon=True).start()

    def attend(
        self, connection: socket.socket, handler: Callable[[socket.socket], None], context: ssl.SSLContext | None
    ) -> None:
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if context:
                connection = context.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
            self.sockets.add(connection)
            if context:
                connection.do_handshake()
            handler(connection)
        except (ConnectionError, ssl.SSLError, TimeoutError):
            pass  # the client left
        except Exception as error:
            if connection.fileno() >= 0 and getattr(error, "errno", None) != errno.ENOTCONN:
                self.failures.append(traceback.format_exc())
        finally:
            self.sockets.discard(connection)
            connection.close()

    def speak_http(self, sites: dict[str, Site], connection: socket.socket) -> None:
        with connection.makefile("rb") as reader:
            for line in itertools.takewhile(bytes.strip, reader):
                request = Request(line, connection, reader)
                site = self.find(sites, request.host)
                site.requests.append(request)
                self.requests.append(request)
                site.handler(request)
                if not request.answered or request.headers.get("Connection", "").lower() == "close":
                    return
                _ = request.body
                if request.version == "HTTP/1.0":
                    return
