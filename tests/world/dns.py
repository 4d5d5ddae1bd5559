"""The world's resolver."""

import ipaddress
import socket
import struct
import threading

from world.enter import RESOLVER

RECORD_TYPES = {4: 1, 6: 28}  # A and AAAA, by IP version
ANSWER, NO_SUCH_NAME = 0x8580, 0x8583


class Resolver:
    """Answers from `names`, in which None never answers, and lists in `queries` each name asked for."""

    def __init__(self) -> None:
        self.names: dict[str, list[str] | None] = {}
        self.queries: list[str] = []
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind((RESOLVER, 53))
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self) -> None:
        while True:
            query, client = self.socket.recvfrom(4096)
            try:
                if reply := self.answer(query):
                    self.socket.sendto(reply, client)
            except (IndexError, struct.error):
                self.queries.append(f"malformed: {query!r}")

    def answer(self, query: bytes) -> bytes | None:
        labels, at = [], 12
        while size := query[at]:
            labels.append(query[at + 1 : at + 1 + size].decode("latin-1").lower())
            at += 1 + size
        (kind,) = struct.unpack_from("!H", query, at + 1)
        name = ".".join(labels)
        self.queries.append(name)
        known = next((key for key in (name, ".".join(["*", *labels[1:]])) if key in self.names), "")
        addresses = self.names.get(known, [])
        if addresses is None:
            return None
        records = [
            struct.pack("!HHHIH", 0xC00C, kind, 1, 0, len(address.packed)) + address.packed
            for address in map(ipaddress.ip_address, addresses)
            if RECORD_TYPES[address.version] == kind
        ]
        head = struct.pack("!5H", ANSWER if known else NO_SUCH_NAME, 1, len(records), 0, 0)
        return query[:2] + head + query[12 : at + 5] + b"".join(records)
