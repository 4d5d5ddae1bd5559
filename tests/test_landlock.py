"""The second wall. Each test names the version of Landlock that it needs."""

import ctypes
import socket

import pytest

ABI = ctypes.CDLL(None).syscall(444, None, 0, 1)
CONNECT = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"


def needs(abi):
    return pytest.mark.skipif(abi > ABI, reason=f"this kernel has Landlock {ABI}, not {abi}")


@needs(3)
def test_a_file_given_as_input_cannot_be_written(box):
    note = box.write("~/note", "whole")
    for attempt in ("echo x >> /proc/self/fd/0", "python3 -c 'import os; os.truncate(\"/dev/stdin\", 0)'"):
        with note.open() as given:
            result = box.sh(f"cat /dev/stdin; {attempt}", stdin=given)
        assert (result.stdout, note.read_text()) == ("whole", "whole")
        assert "Permission denied" in result.stderr
    with note.open("r+") as given:
        box.sh("echo x >> /proc/self/fd/0", stdin=given).ok()
    assert note.read_text() == "wholex\n"


@needs(2)
def test_a_file_given_as_output_can_be_reopened_but_not_read(box):
    log = box.write("~/log", "earlier\n")
    with log.open("a") as given:
        result = box.sh("echo more >> /dev/stdout; exec 5>&1; cat /proc/self/fd/5 >&2", stdout=given)
    assert log.read_text() == "earlier\nmore\n"
    assert "Permission denied" in result.stderr
    assert "earlier" not in result.stderr


@needs(9)
def test_a_hosts_socket_needs_a_rule_of_its_own(box):
    path = box.tmp / "service"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path))
        server.listen()
        for rule in ("--read", "--write"):
            assert "PermissionError" in box.run(rule, box.tmp, "python3", "-c", CONNECT, path).stderr
        box.run("--write", path, "python3", "-c", CONNECT, path).ok()


def test_sockets_made_inside_work(box):
    listen = "import socket; s = socket.socket(socket.AF_UNIX); s.bind('own'); s.listen(); "
    box.run("python3", "-c", listen + CONNECT, "own").ok()
