"""What the network tests run inside a sandbox: this file, followed by a test's own lines."""

import socket
import ssl
import struct
import sys

RESOLVER = ("198.19.255.1", 53)
if __name__ == "__main__":
    socket.setdefaulttimeout(50)


def say(*words):
    print(*words, flush=True)


def pause():
    say("paused")
    sys.stdin.readline()


def connect(host, port):
    return socket.create_connection((host, port))


def abort(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def read_all(connection):
    """What came, and how it ended."""
    data = bytearray()
    try:
        while part := connection.recv(1 << 20):
            data += part
    except ConnectionResetError:
        return bytes(data), "reset"
    return bytes(data), "end"


def greeting(host, port):
    """The text that a server sends, or the way in which it failed."""
    try:
        with connect(host, port) as connection:
            data, ending = read_all(connection)
    except ConnectionResetError:
        return "reset"
    except ConnectionRefusedError:
        return "refused"
    return data.decode() if ending == "end" else ending


def client_hello(name):
    outgoing = ssl.MemoryBIO()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname = False
    try:
        tls.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=name).do_handshake()
    except ssl.SSLWantReadError:
        return outgoing.read()


def question(name, kind=1):
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    return struct.pack("!6H", 7, 0x100, 1, 0, 0, 0) + labels + struct.pack("!BHH", 0, kind, 1)


def look_up_all(names):
    """Each name's address, or None. Few queries are under way at once, so that none is dropped."""
    found = []
    with socket.socket(type=socket.SOCK_DGRAM) as resolver:
        resolver.connect(RESOLVER)
        for start in range(0, len(names), 50):
            for name in names[start : start + 50]:
                resolver.send(question(name))
            replies = [resolver.recv(512) for _ in names[start : start + 50]]
            found += [socket.inet_ntoa(reply[-4:]) if reply[7] else None for reply in replies]
    return found
