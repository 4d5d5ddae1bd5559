"""A scratch user: a home, a work folder, an explicit environment, and the processes started with them."""

import contextlib
import fcntl
import functools
import json
import os
import re
import select
import shutil
import signal
import struct
import subprocess
import tempfile
import termios
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from world.enter import BUILD, PATH, USER

AMBIT = BUILD / "bin/ambit"
TIMEOUT_S = 60
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|Sanitizer(: CHECK| has enc)|\d: runtime error: ")
TERMINAL_CONTROL = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|[\]P_].*?(\x07|\x1b\\)|[()].|[=>78M])")

T = TypeVar("T")
Word = str | bytes | Path | int
Variables = Mapping[str, str | Path | None]


def wait_for(condition: Callable[[], T], timeout: float = TIMEOUT_S) -> T:
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(0.02)
    return value


def program(name: str) -> Path:
    """The probe built from tests/programs/NAME.c. A sandbox needs `--read` to see it."""
    return BUILD / "tests" / name


@functools.cache
def sanitized() -> bool:
    return AMBIT.exists() and b"__asan_init" in AMBIT.read_bytes()


def decode(data: bytes | None) -> str:
    return (data or b"").decode(errors="surrogateescape")


class Result(subprocess.CompletedProcess):
    """`stdout` and `stderr` are text with nothing translated; `output` is stdout as bytes."""

    def __init__(self, args: list[Word], returncode: int, stdout: bytes | None, stderr: bytes | None) -> None:
        super().__init__(args, returncode, decode(stdout), decode(stderr))
        self.output = stdout or b""

    def ok(self) -> str:
        """Asserts success and returns stdout."""
        assert self.returncode == 0, f"{self.args} exited with {self.returncode}\n{self.stdout[-3000:]}\n{self.stderr}"
        return self.stdout


class Process(subprocess.Popen):
    """A running command. Its stdin and stdout are pipes of bytes, and its stderr goes to a file."""

    error_file: Path

    def errors(self) -> str:
        return decode(self.error_file.read_bytes())

    def line(self, timeout: float = TIMEOUT_S) -> str:
        """The next line of stdout, without its end."""
        line = b""
        while not line.endswith(b"\n"):
            assert select.select([self.stdout], [], [], timeout)[0], f"no line from {self.args}\n{self.errors()}"
            byte = os.read(self.stdout.fileno(), 1)
            assert byte, f"{self.args} closed its stdout\n{self.errors()}"
            line += byte
        return decode(line[:-1])

    def finish(self, data: bytes | None = None, timeout: float = TIMEOUT_S) -> Result:
        """Sends `data`, closes stdin and waits."""
        if self.stdin and self.stdin.closed:
            self.stdin = None
        try:
            stdout, stderr = self.communicate(data, timeout)
        except subprocess.TimeoutExpired as late:
            told = f"{decode(late.stdout)[-3000:]}\n{decode(late.stderr)}{self.errors()}"
            raise AssertionError(f"{self.args} still ran after {timeout} s\n{told}") from None
        if stderr:
            self.error_file.write_bytes(stderr)
        return Result(self.args, self.returncode, stdout, self.error_file.read_bytes())


class Terminal:
    """A command that leads a session on a new pty. `raw` is all that it has shown."""

    def __init__(self, start: Callable[..., Process]) -> None:
        self.master, self.slave = os.openpty()
        self.raw, self.seen = b"", 0
        self.resize(40, 120)
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.slave)
        self.process = start(**streams, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))

    @property
    def text(self) -> str:
        return TERMINAL_CONTROL.sub("", decode(self.raw))

    def resize(self, rows: int, columns: int) -> None:
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def send(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def read(self, timeout: float = 0.05) -> bool:
        if ready := bool(select.select([self.master], [], [], timeout)[0]):
            self.raw += os.read(self.master, 65536)
        return ready

    def expect(self, pattern: str, timeout: float = TIMEOUT_S) -> re.Match[str]:
        """Waits for a regular expression in the text that follows the last match."""
        deadline = time.monotonic() + timeout
        while not (found := re.compile(pattern).search(self.text, self.seen)):
            running = self.process.poll() is None
            assert (self.read() or running) and time.monotonic() < deadline, f"no {pattern!r} in:\n{self.text[-4000:]}"
        self.seen = found.end()
        return found

    def wait(self, timeout: float = TIMEOUT_S) -> int:
        deadline = time.monotonic() + timeout
        while self.process.poll() is None or select.select([self.master], [], [], 0)[0]:
            assert time.monotonic() < deadline, f"still running:\n{self.text[-4000:]}"
            self.read()
        return self.process.returncode


class Box:
    """Leaving it ends its processes, removes its folders, and fails if a sanitizer reported anything."""

    def __init__(self, parent: str | Path = "/home", *, as_root: bool = False) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="t", dir=parent))
        self.home, self.work, self.tmp, self.logs = (self.root / name for name in ("home", "work", "tmp", "logs"))
        self.state = self.home / ".local/state/ambit"
        self.root.chmod(0o755)
        for folder in (self.home, self.work, self.tmp, self.logs):
            folder.mkdir()
        user = "root" if as_root else USER
        self.env = {"PATH": f"{AMBIT.parent}:{PATH}", "HOME": str(self.home), "USER": user, "LANG": "C.UTF-8"}
        self.as_root = as_root
        self.processes: list[Process] = []
        self.terminals: list[Terminal] = []

    def __enter__(self) -> "Box":
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.kill()
            with contextlib.suppress(OSError), process:
                pass
        texts = [decode(log.read_bytes()) for log in self.logs.iterdir()]
        for terminal in self.terminals:
            texts.append(terminal.text)
            os.close(terminal.master)
            os.close(terminal.slave)
        shutil.rmtree(self.root, ignore_errors=True)
        reports = [text for text in texts if SANITIZER_REPORT.search(text)]
        assert not reports, f"a sanitizer reported:\n{reports[0]}"

    def write(self, path: str | Path, content: str | bytes = "", mode: int = 0o644) -> Path:
        """Writes a file and the folders above it. A relative path is in the work folder, and ~/ is the home."""
        file = self.home / str(path)[2:] if str(path).startswith("~/") else self.work / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        file.chmod(mode)
        return file

    def spawn(self, *argv: Word, env: Variables | None = None, **options: Any) -> Process:
        """Starts any command, outside a sandbox. `env` adds variables (None removes one); the rest goes to Popen."""
        error_file = self.logs / f"stderr{len(self.processes)}"
        variables = self.env | {name: value for name, value in os.environ.items() if name.startswith("GCOV_")}
        if sanitized() and options.get("stderr", subprocess.PIPE) != subprocess.PIPE:
            variables |= dict.fromkeys(("ASAN_OPTIONS", "UBSAN_OPTIONS"), f"log_path={self.logs}/sanitizer")
        variables = {name: value for name, value in (variables | dict(env or {})).items() if value is not None}
        defaults = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": self.work, "start_new_session": True}
        if self.as_root:
            for path in [self.root, *self.root.rglob("*")]:
                os.lchown(path, 0, 0)
            defaults |= {"user": 0, "group": 0}
        with error_file.open("ab") as errors:
            words = [str(word) if isinstance(word, int) else word for word in argv]
            process = Process(words, env=variables, **{**defaults, "stderr": errors, **options})
        del process.errors  # Popen's own attribute, which would hide the method
        process.error_file = error_file
        self.processes.append(process)
        return process

    def host(self, *argv: Word, input: str | bytes = b"", timeout: float = TIMEOUT_S, **options: Any) -> Result:
        """Runs any command to its end, outside a sandbox."""
        process = self.spawn(*argv, **{"stderr": subprocess.PIPE, **options})
        return process.finish((input.encode() if isinstance(input, str) else input) or None, timeout)

    def ambit(self, *args: Word, **options: Any) -> Result:
        return self.host(AMBIT, *args, **options)

    def run(self, *args: Word, **options: Any) -> Result:
        return self.ambit("run", *args, **options)

    def sh(self, script: str, *flags: Word, **options: Any) -> Result:
        """Runs a shell script in a sandbox."""
        return self.run(*flags, "--", "sh", "-c", script, **options)

    def start(self, *args: Word, **options: Any) -> Process:
        """Starts ambit."""
        return self.spawn(AMBIT, *args, **options)

    def terminal(self, *argv: Word, env: Variables | None = None, **options: Any) -> Terminal:
        """Starts any command on a pty."""
        variables = {"TERM": "xterm-256color", **(env or {})}
        self.terminals.append(Terminal(functools.partial(self.spawn, *argv, env=variables, **options)))
        return self.terminals[-1]

    def git(self, *args: Word, **options: Any) -> str:
        """Runs git outside a sandbox, with a made-up identity, and asserts success."""
        settings = ("user.name=Tester", "user.email=tester@example.test", "init.defaultBranch=main")
        return self.host("git", *(word for each in settings for word in ("-c", each)), *args, **options).ok()

    def audit(self, file: Path | None = None, **options: Any) -> list[dict[str, Any]]:
        """The events in `file`, or of the last run in the work folder."""
        text = file.read_text() if file else self.ambit("log", "--json", **options).ok()
        return [json.loads(line) for line in text.split("\n") if line]
