"""`ambit run` as a process: streams, status, signals, namespaces, privileges and system calls."""

import os
import platform
import re
import signal
import socket
from pathlib import Path

import pytest
from gate_help import borrow
from world.box import AMBIT, program, wait_for

TRY_CALL = program("try_call")


def processes_named(marker):
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if marker.encode() in (entry / "cmdline").read_bytes():
                found.append(int(entry.name))
        except OSError:
            continue
    return found


def calls(result):
    return dict(line.split() for line in result.ok().splitlines())


def test_arguments_pass_byte_for_byte(box):
    words = [b"", b"a b", b"--net", b"$HOME `id` *", b"\xff\xfe\n", b"--", b"x" * 100_000]
    assert box.run("printf", "%s\\0", *words).output == b"\0".join(words) + b"\0"


def test_streams_pass_byte_for_byte(box):
    data = bytes(range(256)) * 8192
    result = box.run("--", "sh", "-c", "cat; printf problem >&2", input=data)
    assert (result.output, result.stderr) == (data, "problem")


def test_a_closed_output_is_seen_while_the_command_still_runs(box):
    process = box.start("run", "sh", "-c", "echo last; exec >&-; read -r line; exit 3")
    assert process.stdout.read() == b"last\n"
    process.stdin.close()
    assert process.wait(60) == 3


@pytest.mark.parametrize("closing", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_a_stream_that_the_caller_closed_stays_closed(box, closing):
    script = 'for n in 0 1 2; do [ -e /proc/$$/fd/$n ] && open="$open$n"; done; echo "$open" > seen'
    box.host("sh", "-c", f'exec ambit run sh -c "$0" {closing}', script).ok()
    expected = {"<&-": "12", ">&-": "02", "2>&-": "01"}.get(closing, "")
    assert (box.work / "seen").read_text() == expected + "\n"
    assert box.audit()[-1]["status"] == 0


def test_a_reader_that_leaves_ends_the_command(box):
    result = box.host("bash", "-c", "ambit run yes | head -n 1; echo ${PIPESTATUS[0]}")
    assert result.ok() == "y\n141\n"


def test_a_folder_as_a_stream_is_refused(box):
    box.write("~/note", "private")
    result = box.host("sh", "-c", "ambit run cat /proc/self/fd/0/note < ~")
    assert (result.returncode, result.stdout) == (125, "")
    assert "descriptor 0 is a folder" in result.stderr
    assert box.host("sh", "-c", "ambit run cat < ~/note").ok() == "private"


def test_a_socket_that_could_be_connected_anew_is_refused_as_a_stream(box):
    for family, kind in ((socket.AF_INET, socket.SOCK_STREAM), (socket.AF_UNIX, socket.SOCK_DGRAM)):
        with socket.socket(family, kind) as given:
            result = box.run("true", stdin=given)
        assert result.returncode == 125
        assert "descriptor 0 is a socket" in result.stderr
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(b"through\n")
        ours.close()
        assert box.run("cat", stdin=theirs).ok() == "through\n"


def test_the_time_limit_lets_a_shells_child_save_its_work(box):
    box.write("child", "trap 'sleep 0.2; echo saved; exit' TERM; sleep 600 & wait")
    result = box.sh("sh child; true", "--timeout", "2")
    assert (result.returncode, result.stdout) == (124, "saved\n")


def test_other_descriptors_stay_outside(box):
    box.write("~/note", "private")
    assert box.host("sh", "-c", "sh -c 'cat <&7' 7< ~/note").ok() == "private"
    result = box.host("sh", "-c", "ambit run sh -c 'ls /proc/$$/fd; cat <&7' 7< ~/note")
    assert result.stdout.split() == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("script", "status"), [("exit 0", 0), ("exit 42", 42), ("kill -TERM $$", 143), ("kill -KILL $$", 137)]
)
def test_the_status_is_the_commands(box, script, status):
    result = box.sh(script)
    assert (result.returncode, result.stderr) == (status, "")


def test_commands_that_cannot_run(box):
    box.write("plain", "echo ran")
    missing, forbidden = box.run("no-such-command"), box.run("./plain")
    assert (missing.returncode, forbidden.returncode) == (127, 126)
    assert missing.stderr.startswith("ambit: cannot run no-such-command: command not found")
    box.write("plain", "echo ran", mode=0o755)
    assert box.run("./plain").ok() == "ran\n"


def test_no_command_is_a_usage_error(box):
    result = box.run("--net", "git")
    assert result.returncode == 125
    assert "ambit run -- make" in result.stderr


def test_the_time_limit_asks_first(box):
    result = box.sh("trap 'echo asked; exit 0' TERM; sleep 600 & wait", "--timeout", "2")
    assert (result.returncode, result.stdout) == (124, "asked\n")
    assert "--timeout" in result.stderr
    assert box.sh("exit 7", "--timeout", "2h").returncode == 7


@pytest.mark.parametrize("script", ["trap '' TERM; sleep 600", "sleep 600 & kill -STOP $$"])
def test_the_time_limit_cannot_be_dodged(box, script):
    assert box.sh(script, "--timeout", "1").returncode == 124


@pytest.mark.parametrize("name", ["HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "WINCH"])
def test_signals_reach_the_command(box, name):
    process = box.start("run", "sh", "-c", f"trap 'echo got; exit 9' {name}; echo ready; sleep 600 & wait")
    assert process.line() == "ready"
    process.send_signal(getattr(signal, f"SIG{name}"))
    result = process.finish()
    assert (result.returncode, result.stdout) == (9, "got\n")


def test_ignored_and_blocked_signals_are_inherited(box):
    show = ("grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status")
    wrapper = ("env", "--ignore-signal=HUP", "--block-signal=USR1")
    assert box.host(*wrapper, AMBIT, "run", *show).ok() == box.host(*wrapper, *show).ok()
    assert box.host("env", "--ignore-signal=CHLD", AMBIT, "run", "sh", "-c", "exit 5").returncode == 5


def test_orphans_are_reaped(box):
    script = """
        orphan=$(sh -c 'sleep 0.05 > /dev/null & echo $!')
        for _ in $(seq 600); do [ -e /proc/$orphan ] || exit 0; sleep 0.05; done; exit 1"""
    box.sh(script).ok()


def test_nothing_outlives_the_command(box):
    marker = f"{box.root.name}.left"
    process = box.start("run", "sh", "-c", f"setsid sh -c 'sleep 600; : {marker}' & echo ready; read -r line")
    assert process.line() == "ready"
    wait_for(lambda: len(processes_named(marker)) >= 3)
    process.finish(b"\n").ok()
    assert processes_named(marker) == []


def test_nothing_outlives_a_killed_launcher(box, net):
    marker = f"{box.root.name}.left"
    script = f"curl -s https://refused.test > /dev/null; setsid sh -c 'sleep 600; : {marker}' & echo ready; wait"
    process = box.start("run", "sh", "-c", script)
    assert process.line() == "ready"
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    assert len(children) == 2, "init and the broker"
    process.kill()
    wait_for(lambda: not processes_named(marker) and not any(Path("/proc", pid).exists() for pid in children))


def test_killing_init_ends_the_run_with_a_message(box):
    process = box.start("run", "sh", "-c", "echo ready; sleep 600")
    assert process.line() == "ready"
    os.kill(int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()), signal.SIGKILL)
    result = process.finish()
    assert result.returncode == 125
    assert "first process" in result.stderr


@pytest.mark.parametrize("kind", ["user", "mnt", "pid", "net", "ipc", "uts"])
def test_namespace_is_its_own(box, kind):
    show = ("readlink", f"/proc/self/ns/{kind}")
    assert box.run(*show).ok() != box.host(*show).ok()


def test_processes_outside_are_out_of_sight_and_reach(box):
    other = box.spawn("sleep", "600")
    script = f"kill -0 {other.pid} && grep -q sleep /proc/{other.pid}/cmdline"
    box.host("sh", "-c", script).ok()
    assert box.sh(f"kill -0 {other.pid} || grep -qa 'slee[p]' /proc/[0-9]*/cmdline").returncode != 0


def test_signalling_its_own_group_reaches_nobody_outside(box):
    outer = "trap 'echo hit' USR1; {} sh -c 'trap : USR1; kill -USR1 0'; echo done"
    assert box.host("sh", "-c", outer.format("")).ok() == "hit\ndone\n"
    assert box.host("sh", "-c", outer.format("ambit run --profile nested")).ok() == "done\n"
    sessions = box.run("cut", "-d", " ", "-f6", "/proc/self/stat").ok()
    assert sessions == "1\n", "a session led from outside shows as 0"


def test_init_shows_nothing_of_the_launcher(box):
    assert box.run("--env", "SHOWN=1", "cat", "/proc/1/cmdline").output.strip(b"\0") == b"ambit"
    for name in ("environ", "maps", "fd/3"):
        assert "Permission denied" in box.run("cat", f"/proc/1/{name}").stderr
    assert box.run("cat", "/proc/self/maps").ok()


def test_no_privileges(box):
    status = dict(line.split(":\t") for line in box.run("cat", "/proc/self/status").ok().splitlines() if ":\t" in line)
    assert [int(status[f"Cap{name}"], 16) for name in ("Inh", "Prm", "Eff", "Bnd", "Amb")] == [0] * 5
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    assert "CapEff:\t0000000000000000" in box.run("cat", "/proc/1/status").ok()


def test_the_callers_limits_and_umask_are_kept(box):
    result = box.host("sh", "-c", "ulimit -Sn 512; umask 027; ambit run sh -c 'ulimit -Sn; umask'")
    assert result.ok().split() == ["512", "0027"]


@pytest.mark.parametrize("profile", ["analyst", "executor", "nested"])
def test_dangerous_calls_are_refused_in_every_profile(box, profile):
    names = ("keyctl", "bpf", "io_uring", "vsock", "tiocsti", "inet")
    outside = calls(box.host(TRY_CALL, *names))
    inside = calls(box.run("--profile", profile, "--read", TRY_CALL, TRY_CALL, *names))
    assert inside == dict.fromkeys(names[:4], "ENOSYS") | {"tiocsti": "EPERM", "inet": "ok"}
    assert (outside["vsock"], outside["tiocsti"]) == ("EINVAL", "EBADF"), "outside, the kernel itself answers"


@pytest.mark.parametrize(
    ("profile", "ptrace", "userns"),
    [
        ("analyst", "ENOSYS", "EPERM"),
        ("manager", "ENOSYS", "EPERM"),
        ("executor", "ESRCH", "EPERM"),
        ("nested", "ESRCH", "ok"),
    ],
)
def test_what_profiles_differ_in(box, profile, ptrace, userns):
    result = box.run("--profile", profile, "--read", TRY_CALL, TRY_CALL, "ptrace", "userns")
    assert calls(result) == {"ptrace": ptrace, "userns": userns}


def test_a_debugger_works_inside(box):
    assert "execve" in box.run("strace", "true").stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the probe is written for x86-64")
def test_a_foreign_abi_ends_the_process(box):
    assert calls(box.host(TRY_CALL, "32-bit")) == {"32-bit": "ok"}
    assert box.run("--read", TRY_CALL, TRY_CALL, "32-bit").returncode == 128 + signal.SIGSYS


def test_nested_runs_bubblewrap_but_cannot_undo_mounts(box):
    jail = ("bwrap", "--unshare-user", "--bind", "/", "/")
    assert box.run("--profile", "nested", *jail, "echo", "inner").ok() == "inner\n"
    assert box.run(*jail, "true").returncode != 0
    script = "mount -o remount,bind,rw . || umount -l . || echo held; touch made"
    result = box.run("--profile", "nested", "--fs-work", "ro", "unshare", "-Urm", "sh", "-c", script)
    assert (result.stdout, os.listdir(box.work)) == ("held\n", [])


def test_only_scratch_work_and_home_are_mounted_writable(box):
    rows = [line.split() for line in box.run("cat", "/proc/self/mountinfo").ok().splitlines()]
    writable = {row[4] for row in rows if "rw" in row[5].split(",")}
    assert writable == {"/dev/pts", "/dev/shm", "/proc", "/run", "/tmp", "/var/tmp", str(box.work), str(box.home)}
    assert all("nosuid" in row[5] and row[6] == "-" for row in rows), "nothing is setuid, and no mount propagates"


def test_the_hosts_root_is_gone(box):
    secret = box.write("~/note", "private")
    for path in (secret, f"/..{secret}", f"/proc/self/root/..{secret}"):
        assert box.run("--profile", "nested", "cat", path).stdout == ""
    assert box.run("--read", secret, "cat", secret).ok() == "private"
    assert [line.split()[4] for line in box.run("cat", "/proc/self/mountinfo").ok().splitlines()].count("/") == 1


def test_a_link_swapped_in_during_the_launch_stops_it(box):
    """strace stops init when it has the plan but has mounted none of it yet."""
    box.write("~/private/note", "private")
    shown = box.write(box.tmp / "shown/note", "public").parent
    assert box.run("--read", shown, "cat", shown / "note").ok() == "public"
    trace = box.tmp / "trace"
    pause = ("strace", "-f", "-o", trace, "-e", "trace=mknodat", "-e", "inject=mknodat:signal=STOP:when=1")
    command = (AMBIT, "run", "--read", shown, "cat", shown / "note")
    process = box.spawn(*pause, *command, env={"ASAN_OPTIONS": "detect_leaks=0"})
    wait_for(lambda: trace.exists() and "stopped by SIGSTOP" in trace.read_text())
    shown.rename(box.tmp / "moved")
    shown.symlink_to(box.home / "private")
    os.kill(int(re.search(r"(\d+) +mknodat", trace.read_text())[1]), signal.SIGCONT)
    result = process.finish()
    assert (result.returncode, result.stdout) == (125, "")
    assert "a link has taken the place" in result.stderr


def test_the_command_has_the_callers_cpus(box):
    for prefix in ([], ["taskset", "-c", min(os.sched_getaffinity(0))]):
        show = ("grep", "Cpus_allowed_list", "/proc/self/status")
        assert box.host(*prefix, AMBIT, "run", *show).ok() == box.host(*prefix, *show).ok()


def test_a_launch_needs_no_say_in_its_cpus(box, traceable):
    """systemd's `SystemCallFilter=~@resources` takes it away."""
    refuse = ("strace", "-f", "-o", box.tmp / "trace", "-e", "inject=sched_setaffinity:error=EPERM")
    assert box.host(*refuse, AMBIT, "run", "echo", "ran", env={"ASAN_OPTIONS": "detect_leaks=0"}).ok() == "ran\n"


@pytest.mark.parametrize("late", ["clone3", "unshare:when=2", "unshare:when=3"])
def test_the_files_may_be_built_before_the_network(root_box, late):
    """By then root's /proc/sys is read-only, and the thread that built them is gone."""
    script = """grep Cpus_allowed_list /proc/self/status; cd /proc/sys/net
        cat ipv4/ip_unprivileged_port_start ipv6/conf/default/disable_ipv6"""
    usual = root_box.sh(script).ok()
    delay = ("strace", "-f", "-o", root_box.tmp / "trace", "-e", f"inject={late}:delay_exit=1s")
    assert root_box.host(*delay, AMBIT, "run", "sh", "-c", script, env={"ASAN_OPTIONS": "detect_leaks=0"}).ok() == usual


def test_the_command_does_not_start_beside_the_privileged_thread(box, traceable):
    """With `retval=0`, the thread that mounted the files seems never to end."""

    def launch(answer):
        faked = ("strace", "-f", "-o", "/dev/null", "-e", "trace=tgkill", "-e", f"inject=tgkill:{answer}")
        return box.host(*faked, AMBIT, "run", "ls", "/proc/1/task", env={"ASAN_OPTIONS": "detect_leaks=0"})

    assert launch("retval=0:when=1..3").ok() == "1\n"
    result = launch("retval=0")
    assert (result.returncode, result.stdout) == (125, "")
    assert "has not ended" in result.stderr


def start_slowly(box, *flags):
    """A launch that waits for a secret's command, and the pids of init and that command."""
    command = "echo fetching >&2; exec sleep 600"
    box.ambit("secret", "set", "SLOW", "--command", command).ok()
    process = box.start("run", *flags, "--reveal", "SLOW", "echo", "ran")
    wait_for(lambda: "fetching" in process.errors())
    return process, Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_a_launch_that_waits_for_a_secret(box, number):
    process, children = start_slowly(box)
    assert len(children) == 2
    process.send_signal(number)
    wait_for(lambda: not any(Path("/proc", child).exists() for child in children))
    result = process.finish()
    assert (result.returncode, result.stdout, result.stderr) == (-number, "", "fetching\n")


def test_a_launch_that_waits_stops_no_other(box):
    """The kernel holds the descriptors in transit of all a user's processes against each sender's soft limit."""
    process, (init, _) = start_slowly(box, "--allow", ",".join(f"example.test:{1000 + n}" for n in range(100)))
    status = Path("/proc", init, "status")
    wait_for(lambda: "CapEff:\t0000000000000000\n" in status.read_text())  # so it has sent its listeners
    assert box.host("sh", "-c", "ulimit -Sn 64; ambit run sh -c 'ulimit -Sn'").ok() == "64\n"
    process.kill()


def test_run_folder_is_read_only(box):
    assert "role.txt" in box.run("ls", "/run/ambit").ok()
    assert box.sh("touch /run/ambit/x || echo >> /run/ambit/refusals.txt || mv /run/ambit /run/a").returncode != 0
    box.sh("touch /run/x").ok()


@pytest.mark.parametrize("profile", ["executor", "nested"])
def test_only_the_launcher_holds_the_run_folder_writable(box, profile):
    process = box.start("run", "--profile", profile, "sh", "-c", "stat -c %d:%i /run/ambit; exec cat")
    folder = process.line()

    def holds(pid):
        return folder in [f"{status.st_dev}:{status.st_ino}" for status in map(os.fstat, borrow(pid))]

    (init,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    (command,) = Path(f"/proc/{init}/task/{init}/children").read_text().split()
    assert [holds(int(pid)) for pid in (process.pid, init, command)] == [True, False, False]
    process.finish().ok()


def test_root_cannot_touch_the_kernel_or_devices(root_box):
    """Each attempt would leave things as they are, even if it worked."""
    writable = "find /proc -path '/proc/[0-9]*' -prune -o -type f -writable -exec test -f {} ';' -print"
    assert "/proc/sys/kernel/core_pattern" in root_box.host("sh", "-c", writable).stdout
    assert root_box.sh(writable).stdout == ""
    for path in ("/dev/null", "/proc/version"):
        assert "Read-only file system" in root_box.run("chmod", f"--reference={path}", path).stderr
    assert root_box.run("head", "-c", "1", "/proc/timer_list").stdout == ""
    assert root_box.sh("echo x > /dev/null; cat /proc/sys/kernel/ostype; id -u").ok() == "Linux\n0\n"


def test_many_sandboxes_at_once(box, net):
    net.serve("example.test")
    script = "echo ready; read -r word; curl -sS https://example.test/$word"
    runs = [box.start("run", "--allow", "example.test", "sh", "-c", script, bufsize=0) for _ in range(200)]
    assert [process.line(300) for process in runs] == ["ready"] * 200
    for number, process in enumerate(runs):
        process.stdin.write(b"%d\n" % number)
    assert all("example.test" in process.finish(timeout=300).ok() for process in runs)
