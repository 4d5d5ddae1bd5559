"""Whatever fails during a launch, the command runs behind every barrier or not at all."""

import os
from pathlib import Path

import pytest
from world.box import AMBIT, program

# No pipelines: a SIGCHLD would interrupt the shell's next fork while that waits for fail_call.
FINGERPRINT = """
echo started
cut -d ' ' -f 5,6 /proc/self/mountinfo
grep -E '^(Cap|NoNewPrivs|Seccomp|Umask|SigBlk|Cpus_allowed)' /proc/self/status
cut -d ' ' -f 6 /proc/self/stat
ls /proc/$$/fd
cut -f 1-3 /proc/net/route
tr -d '\\0' < /proc/1/cmdline; cat .env /etc/resolv.conf
cat /proc/1/environ 2>&1
(: >> /proc/self/fd/0) 2>&1
env > /tmp/env; sort /tmp/env
"""
THREADS = {"launcher": 0, "init": 1, "files": 2, "command": 3}


@pytest.mark.parametrize("thread", THREADS)
def test_each_system_call_fails_in_turn(box, thread):
    box.git("init")
    box.write(".env", "API_TOKEN=made-up-value-0123456789\n")
    given = box.write("~/input")
    env = {"GH_TOKEN": "ghp_" + "a1B2" * 9, "ASAN_OPTIONS": "detect_leaks=0"}

    def launch(number):
        with given.open() as stdin:
            command = (AMBIT, "run", "--quiet", "--net", "git", "--creds", "board", "sh", "-c", FINGERPRINT)
            return box.host(program("fail_call"), THREADS[thread], number, *command, env=env, stdin=stdin)

    launch(0).ok()
    whole, files, orphans = launch(0).ok(), sorted(box.work.rglob("*")), Path("/proc/1/task/1/children").read_text()
    assert "made-up-value" not in whole
    stopped, wrong = 0, []
    for number in range(1, 5000):
        result = launch(number)
        if "failed call" not in result.stderr:
            break
        if (result.returncode, result.stdout) == (125, "") and "ambit: " in result.stderr:
            stopped += 1
        elif (result.returncode, result.stdout) != (0, whole):
            lost = set(whole.splitlines()) ^ set(result.stdout.splitlines())
            wrong.append(f"{number}: exit {result.returncode}, {result.stderr!r}, {sorted(lost)[:4]}")
    assert not wrong, "\n".join(wrong)
    assert stopped > 0
    assert sorted(box.work.rglob("*")) == files
    assert set(Path("/proc/1/task/1/children").read_text().split()) <= set(orphans.split())


def test_too_few_descriptors(box):
    outcomes = set()
    for limit in range(4, 64):
        result = box.host(
            "sh", "-c", f"ulimit -n {limit}; exec ambit run echo started", env={"ASAN_OPTIONS": "detect_leaks=0"}
        )
        outcomes.add((result.returncode, result.stdout))
        assert result.returncode == 0 or "ambit: " in result.stderr
    assert outcomes == {(125, ""), (0, "started\n")}
    assert os.listdir(box.work) == []
