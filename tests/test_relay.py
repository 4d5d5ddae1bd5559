"""The gate under faults and load."""

import hashlib
import random
import resource
import socket
import threading
from pathlib import Path

import pytest
from gate_help import congestion_control, descriptors, echo, events, memory_kib, python, resume, says
from inside_net import abort, read_all
from world.box import sanitized, wait_for
from world.enter import mount, unmount
from world.net import DEAD

BULK = random.Random(1).randbytes(12 << 20)
ALLOW = ("--allow", "*.test:7000")


def limit_files(soft, hard):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def flood(connection):
    while True:
        connection.sendall(BULK)


def pipes(process):
    return {name for name in descriptors(process) if name.startswith("pipe:")}


def test_half_close_and_bulk_pass_unaltered_and_are_counted(box, net):
    def digest(connection):
        connection.sendall(hashlib.sha256(read_all(connection)[0]).digest() + BULK)

    net.serve_tcp("a.test", 7000, digest)
    script = """
        import hashlib
        connection, data = connect("a.test", 7000), bytes(range(251)) * 40000
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        reply, ending = read_all(connection)
        say(reply[:32] == hashlib.sha256(data).digest(), hashlib.sha256(reply[32:]).hexdigest(), ending)
    """
    assert box.run(*ALLOW, *python(script)).ok() == f"True {hashlib.sha256(BULK).hexdigest()} end\n"
    assert [(e["sent"], e["received"]) for e in events(box, "traffic")] == [(251 * 40000, 32 + len(BULK))]


def test_a_cut_response_never_looks_complete(box, net):
    def answer(connection):
        wish = connection.recv(9)
        connection.sendall(b"part")
        if wish == b"cut":
            abort(connection)

    net.serve_tcp("a.test", 7000, answer)
    script = """
        for wish in (b"cut", b"whole"):
            connection = connect("a.test", 7000)
            connection.send(wish)
            say(*read_all(connection))
    """
    assert box.run(*ALLOW, *python(script)).ok() == "b'part' reset\nb'part' end\n"


def test_a_cut_upload_never_looks_complete(box, net):
    seen = []
    net.serve_tcp("a.test", 7000, lambda connection: (connection.send(b"?"), seen.append(read_all(connection))))
    script = """
        for leave in (abort, socket.socket.close):
            connection = connect("a.test", 7000)
            connection.recv(1), connection.send(b"part"), leave(connection)
        connection = connect("a.test", 7000)
        connection.recv(1)
        pause()
    """
    run = box.start("run", *ALLOW, *python(script))
    assert run.line() == "paused"
    wait_for(lambda: len(seen) == 2)
    run.kill()
    wait_for(lambda: len(seen) == 3)
    assert sorted(seen) == [(b"", "reset"), (b"part", "end"), (b"part", "reset")]


def test_an_early_answer_survives_the_reset_of_an_upload(box, net):
    net.serve_tcp("a.test", 7000, lambda connection: (connection.recv(1), connection.sendall(b"too large")))
    script = """
        for _ in range(20):
            connection = connect("a.test", 7000)
            try:
                for _ in range(2000):
                    connection.sendall(bytes(1 << 16))
            except ConnectionError:
                say(connection.recv(99).decode())
    """
    assert box.run(*ALLOW, *python(script)).ok() == "too large\n" * 20


def test_urgent_data_does_not_end_or_stall_a_stream(box, net):
    net.serve_tcp("a.test", 7000, echo)
    script = """
        connection = connect("a.test", 7000)
        connection.send(b"before "), connection.send(b"!", socket.MSG_OOB), connection.send(b"after")
        connection.shutdown(socket.SHUT_WR)
        say(*read_all(connection))
    """
    assert box.run(*ALLOW, *python(script)).ok() == "b'before after' end\n"


def test_what_the_command_sent_last_still_arrives(box, net):
    seen = []
    net.serve_tcp("a.test", 7000, lambda connection: seen.append(read_all(connection)))
    net.name("a.test", DEAD, *net.resolver.names["a.test"])
    box.sh("printf last | socat -u -t0 - tcp:a.test:7000", *ALLOW).ok()
    assert wait_for(lambda: seen, 10) == [(b"last", "end")]


def test_an_idle_tunnel_is_probed_so_that_a_vanished_host_is_noticed(box, net):
    """The client's own probes end at the gate. In /proc/net/tcp, timer 2 is keep-alive, and counts in 10 ms."""
    net.serve_tcp("a.test", 7000, lambda connection: connection.sendall(b"x") or connection.recv(1))
    run = box.start("run", *ALLOW, *python("held = connect('a.test', 7000); held.recv(1); pause()"))
    assert run.line() == "paused"
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    (timer,) = [row[5] for row in rows if row[2].endswith(":1B58") and f"socket:[{row[9]}]" in descriptors(run)]
    assert timer.startswith("02:") and int(timer[3:], 16) <= 6000
    run.finish(b"\n").ok()


def test_slow_hosts_delay_no_other(box, net):
    net.hang("*.hangs.test")
    net.name("dead.test", DEAD)
    net.serve_tcp("stalls.test", 7000, lambda connection: connection.recv(1))
    net.serve_tcp("good.test", 7000, says("hi"))
    script = """
        slow = [connect(name, 7000) for name in ["dead.test", "stalls.test", *(f"n{n}.hangs.test" for n in range(200))]]
        say(greeting("good.test", 7000))
        import select
        say(select.select(slow, [], [], 0)[0])
        pause()
    """
    run = box.start("run", "--allow", "*.test:7000,good.test:7000", *python(script), env={"RES_OPTIONS": "timeout:30"})
    assert [run.line(), run.line(), run.line()] == ["hi", "[]", "paused"]
    assert len(list(Path(f"/proc/{run.pid}/task").iterdir())) <= 1 + 64 + 1
    run.finish(b"\n", timeout=20).ok()


def test_a_burst_of_names_all_get_through(box, net):
    net.name("*.many.test", net.serve_tcp("a.test", 7000, says("hi")))
    script = "say({read_all(each) for each in [connect(f'n{n}.many.test', 7000) for n in range(400)]})"
    assert box.run(*ALLOW, *python(script)).ok() == "{(b'hi', 'end')}\n"


def test_2000_connections_under_a_soft_limit_of_1024(box, net):
    net.serve_tcp("a.test", 7000, echo)
    script = """
        import resource
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
        address = socket.gethostbyname("a.test")
        connections = [connect(address, 7000) for _ in range(2000)]
        for number, connection in enumerate(connections):
            connection.send(b"%d" % number)
        say(soft, [connection.recv(9) for connection in connections] == [b"%d" % number for number in range(2000)])
        pause()
        for connection in connections:
            connection.close()
        pause()
    """
    run = box.start("run", *ALLOW, *python(script), preexec_fn=limit_files(1024, 4096))
    assert [run.line(), run.line()] == ["1024 True", "paused"]
    assert len(pipes(run)) < 8
    resume(run)
    wait_for(lambda: len(descriptors(run)) < 40)
    run.finish(b"\n").ok()
    assert len(net.queries) < 20


def test_connections_that_are_never_read_cost_little_and_mix_nothing(box, net):
    net.serve_tcp("flood.test", 7000, flood)
    net.serve_tcp("bulk.test", 7000, lambda connection: connection.sendall(BULK))
    script = """
        import hashlib
        pause()
        unread = [connect("flood.test", 7000) for _ in range(24)]
        pause()
        for _ in range(2):
            say(hashlib.sha256(read_all(connect("bulk.test", 7000))[0]).hexdigest())
            while unread:
                abort(unread.pop())
    """
    run = box.start("run", *ALLOW, *python(script))
    assert run.line() == "paused"
    before, memory = pipes(run), memory_kib(run)
    resume(run)
    assert run.line() == "paused"

    def stalled():
        """Each has input that the gate leaves unread. How much is up to the kernel's window."""
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
        return sum(row[2].endswith(":1B58") and int(row[4][9:], 16) > 0 for row in rows) >= 24

    wait_for(
        lambda: (
            stalled() and len(pipes(run) - before) >= 3 and Path(f"/proc/{run.pid}/stat").read_text().split()[2] == "S"
        )
    )
    assert len(pipes(run) - before) == 3
    assert sanitized() or memory_kib(run) - memory < 6000
    assert run.finish(b"\n").ok() == f"{hashlib.sha256(BULK).hexdigest()}\n" * 2


def test_connections_without_end_meet_a_limit(box, net):
    net.hang("a.test")
    script = """
        import resource, select
        resource.setrlimit(resource.RLIMIT_NOFILE, (9000, 9000))
        address, poller, held = socket.gethostbyname("a.test"), select.poll(), []
        for _ in range(4200):
            held.append(socket.socket())
            held[-1].connect_ex((address, 7000))
            poller.register(held[-1], select.POLLIN)
        last = select.poll()
        last.register(held[-1], select.POLLIN)
        say(len(last.poll(20000)), len(poller.poll(0)))
        pause()
    """
    run = box.start("run", *ALLOW, *python(script), env={"RES_OPTIONS": "timeout:30"})
    assert [run.line(), run.line()] == ["1 104", "paused"]
    box.ambit("allow", "b.test").ok()
    assert "4096 connections are open" in run.finish(b"\n").stderr


def test_without_free_descriptors_the_gate_waits_and_recovers(box, net):
    net.serve_tcp("a.test", 7000, echo)
    script = """
        def works():
            try:
                with connect("a.test", 7000) as connection:
                    return connection.send(b"x") and connection.recv(1) == b"x"
            except ConnectionResetError:
                return False

        say(works())
        pause()
        held = [connect("a.test", 7000) for _ in range(40)]
        pause()
        list(map(abort, held))
        say(any(works() for _ in range(100)))
    """
    run = box.start("run", *ALLOW, *python(script))
    assert [run.line(), run.line()] == ["True", "paused"]
    resource.prlimit(run.pid, resource.RLIMIT_NOFILE, (len(descriptors(run)) + 10,) * 2)
    resume(run)
    wait_for(lambda: any(event["subject"] == "to accept" for event in events(box, "fault")))
    result = run.finish(b"\n")
    assert result.ok() == "paused\nTrue\n" and "ulimit -n" in result.stderr
    assert sum(e["count"] for e in box.audit() if e.get("subject") == "to accept") < 1000


def test_a_flood_of_names_is_bounded_and_mixes_up_none(box, net):
    net.serve_tcp("x.wild.test", 7000, says("wild"))
    net.serve_tcp("exact.test", 7000, says("exact"))
    script = """
        pause()
        early = look_up_all(["early.test"])
        refused = look_up_all([f"n{n}.refused.test" for n in range(20000)])
        say(greeting("x.wild.test", 7000))
        wild = look_up_all([f"n{n}.wild.test" for n in range(70000)])
        given = [address for address in early + refused + wild if address]
        say(sum(map(bool, early + refused)), len(given) == len(set(given)), None in wild)
        say(greeting("exact.test", 7000), greeting("x.wild.test", 7000), greeting(early[0], 7000))
        pause()
    """
    run = box.start("run", "--allow", "*.wild.test:7000,exact.test:7000", *python(script))
    assert run.line() == "paused"
    memory = memory_kib(run)
    resume(run)
    assert [run.line() for _ in range(4)] == ["wild", "4096 True True", "exact wild reset", "paused"]
    assert sanitized() or memory_kib(run) - memory < 24000
    assert len(run.finish(b"\n").stderr.splitlines()) < 15
    assert set(net.queries) == {"x.wild.test", "exact.test"}
    assert len(box.ambit("log", "--json").output) < 3 << 20
    assert [event["subject"] for event in events(box, "host", "allowed")] == ["x.wild.test:7000", "exact.test:7000"]


def test_memory_and_descriptors_stay_flat_over_many_connections(box, net):
    with socket.create_server((net.name("a.test"), 7000)) as server:

        def serve():
            for _ in range(6000):
                with server.accept()[0] as connection:
                    connection.send(connection.recv(9))

        threading.Thread(target=serve, daemon=True).start()
        script = """
            address = socket.gethostbyname("a.test")
            for rounds in (1000, 5000):
                for number in range(rounds):
                    with connect(address, 7000) as connection:
                        connection.send(b"%d" % number)
                        assert read_all(connection) == (b"%d" % number, "end")
                pause()
        """
        run = box.start("run", *ALLOW, *python(script))
        assert run.line() == "paused"
        memory, count = memory_kib(run), len(descriptors(run))
        resume(run)
        assert run.line() == "paused"
        wait_for(lambda: len(descriptors(run)) <= count)
        assert sanitized() or memory_kib(run) - memory < 200
        run.finish(b"\n").ok()
    assert sum(event["count"] for event in box.audit() if event["event"] == "host") == 6000
    assert len(box.audit()) < 20


@pytest.fixture
def small_disk(box):
    folder = box.tmp / "disk"
    folder.mkdir()
    mount("small", folder, "tmpfs", options="size=16k,mode=777")
    yield folder
    unmount(folder)


def test_what_a_full_disk_cannot_record_does_not_happen(box, net, small_disk):
    net.name("*.a.test", net.serve_tcp("a.test", 7000, says("hi")))
    script = """
        pause()
        say(*(greeting(f"n{n}.a.test", 7000) for n in range(40)))
        pause()
        say(greeting("n39.a.test", 7000))
    """
    log = small_disk / "log.jsonl"
    run = box.start("run", "--audit", log, *ALLOW, *python(script))
    assert run.line() == "paused"
    (small_disk / "filler").write_bytes(bytes(12 * 1024))
    resume(run)
    answers = run.line().split()
    assert answers[0] == "hi" and answers[-1] == "reset"
    assert len(net.connections) == answers.count("hi")
    (small_disk / "filler").unlink()
    result = run.finish(b"\n")
    assert result.ok() == "paused\nhi\n" and result.stderr.count("No space left") == 1
    assert len(events(box, "host", "allowed")) == len(net.connections)


def test_200_connected_sandboxes_leave_the_user_full_size_pipes(box, net):
    count = 20 if sanitized() else 200
    net.serve_tcp("a.test", 7000, echo)
    script = "exec 3<>/dev/tcp/a.test/7000; echo $0 >&3; read -r line <&3; echo $line; read -r line"
    runs = [box.start("run", *ALLOW, "--", "bash", "-c", script, f"run{number}") for number in range(count)]
    assert [run.line() for run in runs] == [f"run{number}" for number in range(count)]
    size = box.host("/usr/bin/python3", "-c", "import fcntl, os; print(fcntl.fcntl(os.pipe()[0], fcntl.F_GETPIPE_SZ))")
    assert int(size.ok()) == 16 * resource.getpagesize()
    assert {run.finish(b"\n").returncode for run in runs} == {0}


def test_both_ends_of_the_link_send_without_pacing(box, net):
    net.serve_tcp("a.test", 7000, echo)
    script = """
        client = socket.create_connection(("a.test", 7000))
        client.sendall(b"x")
        client.recv(1)
        say(client.getsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, 4).decode())
        input()
    """
    run = box.start("run", *ALLOW, *python(script))
    assert [run.line(), *congestion_control(run, 7000)] == ["reno", "reno"]
    run.finish(b"\n").ok()
