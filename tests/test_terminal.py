"""On a real pty, under a real interactive shell."""

import os
import signal
import termios

import pytest
from world.box import AMBIT, wait_for

COUNT_INTERRUPTS = """
import os, signal, sys
count = []
signal.signal(signal.SIGINT, lambda *_: (count.append(1), os.write(1, b"caught")))
print("ready", flush=True)
sys.stdin.readline()
print("total", len(count))
"""


@pytest.fixture
def shell(box):
    terminal = box.terminal("bash", "--norc", "-i", env={"PS1": "outer> "})
    terminal.expect("outer> ")
    return terminal


def is_raw(terminal):
    return not termios.tcgetattr(terminal.slave)[3] & termios.ISIG


def test_the_command_has_a_terminal_of_its_own(box):
    script = "test -t 0 -a -t 1 -a -t 2 && printf '\\033[31mred\\033[0m\\n' > /dev/tty; stat -L -c 'fs %d' /dev/stdin"
    terminal = box.terminal(AMBIT, "run", "sh", "-c", script)
    assert terminal.wait() == 0
    assert terminal.raw.startswith(b"\033[31mred\033[0m\r\n")
    assert int(terminal.expect(r"fs (\d+)")[1]) != os.fstat(terminal.slave).st_dev


def test_raw_mode_passes_every_byte(box):
    terminal = box.terminal(AMBIT, "run", "sh", "-c", "stty raw -echo; echo ready; head -c 128 > keys")
    terminal.expect("ready")
    terminal.send("".join(map(chr, range(128))))
    assert terminal.wait() == 0
    assert (box.work / "keys").read_bytes() == bytes(range(128))


def test_size_and_resize(box):
    terminal = box.terminal(AMBIT, "run", "sh", "-c", "trap 'stty size; exit' WINCH; stty size; sleep 600 & wait")
    terminal.expect("40 120")
    terminal.resize(25, 91)
    terminal.expect("25 91")


def test_ctrl_c_arrives_once_and_the_handler_decides(box):
    terminal = box.terminal(AMBIT, "run", "python3", "-c", COUNT_INTERRUPTS)
    terminal.expect("ready")
    terminal.send("\x03")
    terminal.expect("caught")
    terminal.send("\n")
    terminal.expect("total 1")
    assert terminal.wait() == 0


def test_ctrl_c_in_a_pipeline(box, shell):
    """Not `sh -c`, which loses a SIGINT that comes as it starts a program."""
    box.write("note", "ready\n")
    shell.send("ambit run tail -f note | cat\n")
    shell.expect("ready")
    shell.send("\x03")
    shell.expect("outer> ")


@pytest.mark.parametrize("line", ["ambit run ./job", "sh -c 'ambit run ./job; exit $?'", "ambit run ./job | cat"])
def test_ctrl_z_and_fg(box, shell, line):
    box.write("job", "#!/bin/sh\nread -r a; echo got-$a; read -r b; echo got-$b\n", mode=0o755)
    shell.send(f"{line}\n")
    wait_for(lambda: os.tcgetpgrp(shell.master) != shell.process.pid and is_raw(shell))
    shell.send("one\n")
    shell.expect("got-one")
    shell.send("\x1a")
    shell.expect("Stopped")
    shell.expect("outer> ")
    shell.send("fg\n")
    wait_for(lambda: os.tcgetpgrp(shell.master) != shell.process.pid and is_raw(shell))
    shell.send("two\n")
    shell.expect("got-two")
    shell.expect("outer> ")


def test_a_background_job_runs_and_stops_only_to_read(shell):
    shell.send("set -b; ambit run sh -c 'echo wor''king; read -r a; echo got-$a' &\n")
    shell.expect("working")
    shell.expect("Stopped")
    shell.send("fg\n")
    wait_for(lambda: is_raw(shell))
    shell.send("key\n")
    shell.expect("got-key")


@pytest.mark.parametrize("line", ["ambit run ./job | cat\n", "ambit run ./job &\n"])
def test_a_command_that_polls_gets_the_keys(box, shell, line):
    script = "import select\nprint('ready', flush=True)\nselect.select([0], [], [])\nprint('got-' + input())"
    box.write("job", f"#!/usr/bin/python3\n{script}", mode=0o755)
    shell.send(line)
    shell.expect("ready")
    if "&" in line:
        shell.send("fg\n")
    wait_for(lambda: os.tcgetpgrp(shell.master) != shell.process.pid)
    shell.send("key\n")
    shell.expect("got-key")


@pytest.mark.parametrize("line", ["for n in 1; do ambit run sh job; touch next; done", "bash all", "bash all < job"])
@pytest.mark.parametrize("handled", [False, True])
def test_ctrl_c_ends_the_callers_script_unless_handled(box, shell, line, handled):
    box.write("job", "trap 'exit 0' INT; echo ready; sleep 600 & wait" if handled else "echo ready; exec sleep 600")
    box.write("all", "ambit run sh job\ntouch next\n")
    shell.send(f"{line}\n")
    shell.expect("ready")
    shell.send("\x03")
    shell.expect("outer> ")
    assert (box.work / "next").exists() == handled


def test_a_status_of_130_interrupts_nobody(box):
    terminal = box.terminal("sh", "-c", "ambit run sh -c 'kill -INT $$'; echo status $?")
    terminal.expect("status 130")


def test_input_ends_when_the_terminal_closes(box):
    terminal = box.terminal(AMBIT, "run", "sh", "-c", "trap '' HUP; echo ready; cat; exit 7")
    terminal.expect("ready")
    with open(os.devnull) as null:
        os.dup2(null.fileno(), terminal.master)
    assert terminal.process.wait(60) == 7


def test_the_time_limit_holds_while_the_launcher_is_stopped(box, shell):
    flicker = "for n in $(seq 600); do kill -STOP $$; sleep 0.001; kill -CONT $$; done"
    box.write("job", f"(trap 'touch asked; exit' TERM; {flicker}; sleep 600 & wait) & wait")
    shell.send("ambit run --timeout 4 sh job\n")
    shell.expect("Stopped")
    wait_for((box.work / "asked").exists)


def test_a_stopped_job_can_be_killed(shell):
    shell.send("set -b; ambit run cat &\n")
    shell.expect("Stopped")
    shell.send("kill %1\n")
    shell.expect("Exit 143")


def test_job_control_inside(box):
    terminal = box.terminal(AMBIT, "run", "--env", "PS1=inner> ", "bash", "--norc", "-i")
    terminal.expect("inner> ")
    terminal.send("sh -c 'echo be''gun; read -r a; echo got-$a'\n")
    terminal.expect("begun")
    terminal.send("\x1a")
    terminal.expect("Stopped")
    terminal.send("fg\n")
    terminal.expect("read -r a")
    terminal.send("key\n")
    terminal.expect("got-key")
    terminal.send("exit 4\n")
    assert terminal.wait() == 4
    assert "no job control" not in terminal.text


def test_vim_edits_suspends_and_saves(box, shell):
    box.write("note", "first\n")
    shell.send("ambit run vim -u NONE -i NONE -n note\n")
    shell.expect("first")
    shell.send("\x1a")
    shell.expect("Stopped")
    shell.send("fg\n")
    shell.expect("first")
    shell.send("osecond\x1b:wq\n")
    shell.expect("outer> ")
    assert (box.work / "note").read_text() == "first\nsecond\n"


@pytest.mark.parametrize(
    "line", ["ambit run less numbers", "cat numbers | ambit run less", "ambit run cat numbers | less"]
)
def test_less_gets_the_keys(box, shell, line):
    box.write("numbers", "".join(f"line {number}\n" for number in range(1, 501)))
    shell.send(f"{line}\n")
    shell.expect("line 39")
    shell.send("G")
    shell.expect("line 500")
    shell.send("q")
    shell.expect("outer> ")


def test_a_prompt_within_a_command_substitution(box, shell):
    box.write("job", 'printf "name? " >&2; read name; echo "$name$name"')
    shell.send('echo "[$(ambit run sh job)]"\n')
    shell.expect(r"name\? ")
    shell.send("x\n")
    shell.expect(r"\[xx\]")


def test_a_pipelines_other_end_keeps_the_keys(shell):
    shell.send(
        "ambit run sh -c 'echo up; sleep 600' | (read -r a; echo wai''ting; read -r a < /dev/tty; echo got-$a)\n"
    )
    shell.expect("waiting")
    shell.send("key\n")
    shell.expect("got-key")


def test_input_typed_ahead_arrives_with_its_end(box):
    terminal = box.terminal("sh", "-c", "while [ ! -e go ]; do sleep 0.02; done; exec ambit run sh -c 'cat > typed'")
    terminal.send("early\n\x04")
    terminal.expect("early")
    box.write("go")
    assert terminal.wait() == 0
    assert (box.work / "typed").read_text() == "early\n"


def test_much_output_arrives_whole(box):
    terminal = box.terminal(AMBIT, "run", "seq", "60000")
    assert terminal.wait() == 0
    assert terminal.raw == b"".join(b"%d\r\n" % number for number in range(1, 60001))


@pytest.mark.parametrize("ending", ["exit", "crash", "timeout", signal.SIGTERM, signal.SIGKILL])
def test_the_terminal_is_left_sane(box, ending):
    last = {"exit": "exit", "crash": "kill -KILL $$"}.get(ending, "sleep 600")
    box.write("job", f"stty raw -echo; printf '\\033[?1049h\\033[?25lready'; {last}")
    flags = "--timeout 2" if ending == "timeout" else ""
    launch = f"sh -c 'echo pid $$; read -r go; exec ambit run {flags} sh job'"
    terminal = box.terminal("sh", "-c", f"{launch}; echo ended; sleep 600")
    pid = int(terminal.expect(r"pid (\d+)")[1])
    before = termios.tcgetattr(terminal.slave)
    terminal.send("\n")
    terminal.expect("ready")
    if isinstance(ending, int):
        assert is_raw(terminal)
        os.kill(pid, ending)
    terminal.expect("ended")
    wait_for(lambda: termios.tcgetattr(terminal.slave) == before)
    if ending not in ("exit", signal.SIGKILL):
        assert b"\033[?25h\033[?1049l" in terminal.raw


def test_the_command_cannot_type_outside(box, shell):
    box.write(
        "type.py", "import fcntl, termios\nfor c in b'touch typed\\n': fcntl.ioctl(0, termios.TIOCSTI, bytes([c]))"
    )
    shell.send("ambit run python3 type.py; echo ov''er\n")
    shell.expect("PermissionError")
    shell.expect("over")
    shell.send("touch control; echo do''ne\n")
    shell.expect("done")
    assert sorted(os.listdir(box.work)) == ["control", "type.py"]


def test_stopping_itself_stops_nothing_else(box, shell):
    box.write("outer", "ambit run sh -c 'kill -TSTP $$; echo resumed' < /dev/tty &\necho pid $!; wait; echo outer-done")
    shell.send("sh outer\n")
    pid = int(shell.expect(r"pid (\d+)")[1])

    def state(process):
        with open(f"/proc/{process}/stat") as stat:
            return stat.read().split()

    wait_for(lambda: state(pid)[2] == "T")
    assert state(state(pid)[3])[2] != "T"
    os.kill(pid, signal.SIGCONT)
    shell.expect("resumed")
    shell.expect("outer-done")
