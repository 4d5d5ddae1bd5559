"""Shared by the tests of the gate, the proxy and the log."""

import contextlib
import ctypes
import os
import re
import socket
import stat
import textwrap
from pathlib import Path

from world.box import wait_for

PRELUDE = (Path(__file__).parent / "inside_net.py").read_text()
PIDFD_GETFD = 438


def python(code):
    return ("--", "/usr/bin/python3", "-c", PRELUDE + textwrap.dedent(code))


def echo(connection):
    while data := connection.recv(1 << 16):
        connection.sendall(data)


def says(text):
    return lambda connection: connection.sendall(text.encode())


def events(box, kind, verdict=None):
    return [e for e in box.audit() if e["event"] == kind and e.get("verdict") == verdict and not e.get("repeat")]


def refusals(box):
    """The refused connections, by subject."""
    return {e["subject"]: e for e in events(box, "host", "refused") if e.get("detail") != "lookup"}


def await_port(address, port):
    def is_open():
        with socket.socket() as probe:
            return probe.connect_ex((address, port)) == 0

    wait_for(is_open)


def file_of(fdinfo):
    return re.search(r"mnt_id:\s*(\d+)\nino:\s*(\d+)", Path(fdinfo).read_text()).groups()


def descriptors(process):
    """Each as pipe:[INODE], socket:[INODE] or file:[INODE]. Only the real root may list fd/ of ambit's processes."""
    with socket.socket() as own_socket, open((ends := os.pipe())[0]), open(ends[1], "w"):
        own = {"socket": own_socket.fileno(), "pipe": ends[0]}
        kinds = {file_of(f"/proc/self/fdinfo/{fd}")[0]: kind for kind, fd in own.items()}
    found = []
    for path in Path(f"/proc/{process.pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            mount, inode = file_of(path)
            found.append(f"{kinds.get(mount, 'file')}:[{inode}]")
    return found


def borrow(pid):
    """Yields a copy of each of a process's descriptors, and closes it again."""
    handle = os.pidfd_open(pid)
    for number in os.listdir(f"/proc/{pid}/fdinfo"):
        if (copy := ctypes.CDLL(None).syscall(PIDFD_GETFD, handle, int(number), 0)) >= 0:
            yield copy
            os.close(copy)
    os.close(handle)


def congestion_control(process, local_port):
    """That of each connection which the process has accepted on the port."""
    found = []
    for copy in borrow(process.pid):
        if stat.S_ISSOCK(os.fstat(copy).st_mode):
            with socket.socket(fileno=os.dup(copy)) as each, contextlib.suppress(OSError):
                if each.proto == socket.IPPROTO_TCP and each.getpeername() and each.getsockname()[1] == local_port:
                    found.append(each.getsockopt(each.proto, socket.TCP_CONGESTION, 16).rstrip(b"\0").decode())
    return found


def memory_kib(process, field="VmRSS"):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


def resume(process):
    process.stdin.write(b"\n")
    process.stdin.flush()
