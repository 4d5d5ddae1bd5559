"""What the tests of `ambit secret` share: a user with a home of their own, and a real keyring."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

BUILD = Path(os.environ.get("AMBIT_BUILD", Path(__file__).parent.parent / "build")).resolve()
FIXTURES = Path(__file__).parent / "fixtures" / "secrets"
GITHUB = "ghp_" + "madeup" * 5 + "123456"
VALUE = "made-up-0123456789"

# With no service folder, so that the bus starts nothing by itself.
BUS_CONFIG = """<busconfig><type>session</type><listen>unix:path={socket}</listen>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>
"""


def placeholder(name, prefix=""):
    return f"{prefix}ambit_placeholder_{name}_not_a_secret"


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)


class User:
    def __init__(self, root):
        self.root = root
        self.home = root / "home"
        self.work = self.home / "project"
        self.work.mkdir(parents=True)
        self.state = self.home / ".local/state/ambit"
        self.store = self.state / "secrets"
        self.program = BUILD / "bin/ambit"
        self.env = {"HOME": str(self.home), "PATH": "/usr/bin:/bin"}

    def start(self, *args, before=(), env=None, **options):
        traced = {"ASAN_OPTIONS": "detect_leaks=0"} if before else {}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [*before, self.program, *args]
        return subprocess.Popen(
            command, cwd=self.work, env=self.env | traced | (env or {}), text=True, **pipes | options
        )

    def ambit(self, *args, stdin="", status=0, **options):
        with self.start(*args, **options) as process:
            out, err = process.communicate(stdin, timeout=100)
        assert status in (None, process.returncode), out + err
        return subprocess.CompletedProcess(args, process.returncode, out, err)

    def secret(self, *args, **options):
        """Whatever happens, no output of `ambit secret` holds a value."""
        result = self.ambit("secret", *args, **options)
        assert "made-up" not in result.stdout + result.stderr
        assert "madeup" not in result.stdout + result.stderr
        return result

    def set(self, name, value=VALUE, *args, **options):
        return self.secret("set", name, *args, stdin=value, **options)

    def reveal(self, name, **options):
        return self.ambit("env", "--reveal", name, "--", "printenv", name, **options)

    def value(self, name, **options):
        return self.reveal(name, **options).stdout.removesuffix("\n")

    def rows(self):
        """Host and back end, by name."""
        rows = [line.split() for line in self.secret("list").stdout.splitlines()[1:]]
        return {row[0]: (row[1], row[2]) for row in rows}

    def write(self, name, content):
        path = self.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def holders(self, value):
        """The files in the home that hold a value in plain."""
        return {path for path in self.home.rglob("*") if path.is_file() and value.encode() in path.read_bytes()}

    def install_helper(self, script):
        """Moves to an installation whose ambit-keychain is a shell script."""
        helper = self.root / "prefix/libexec/ambit/ambit-keychain"
        helper.parent.mkdir(parents=True)
        helper.write_text(f"#!/bin/sh\n{script}\n")
        helper.chmod(0o755)
        (self.root / "prefix/bin").mkdir()
        self.program = Path(shutil.copy(self.program, self.root / "prefix/bin"))
        self.env["DBUS_SESSION_BUS_ADDRESS"] = f"unix:path={self.root}/unused"

    def call(self, *command):
        return subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=60, check=False)

    def bus_call(self, service, method, *args):
        path = "/" + service.replace(".", "/")
        return self.call("dbus-send", "--session", "--print-reply", f"--dest={service}", path, method, *args).stdout

    def keychain_values(self):
        found = self.call("secret-tool", "search", "--all", "xdg:schema", "ambit.Secret").stdout
        return sorted(line.removeprefix("secret = ") for line in found.splitlines() if line.startswith("secret = "))

    def lock_keychain(self):
        keyring = "array:objpath:/org/freedesktop/secrets/collection/login"
        assert "login" in self.bus_call("org.freedesktop.secrets", "org.freedesktop.Secret.Service.Lock", keyring)


@contextmanager
def session_bus(user):
    runtime = user.root / "run"
    runtime.mkdir(mode=0o700)
    config = user.root / "bus.conf"
    config.write_text(BUS_CONFIG.format(socket=runtime / "bus"))
    command = ["dbus-run-session", f"--config-file={config}", "--", "sh", "-c", "echo $DBUS_SESSION_BUS_ADDRESS; cat"]
    with subprocess.Popen(command, env=user.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as session:
        user.env |= {"DBUS_SESSION_BUS_ADDRESS": session.stdout.readline().strip(), "XDG_RUNTIME_DIR": str(runtime)}
        yield


@contextmanager
def keyring(user):
    """Real gnome-keyring, unlocked. Yields its process."""
    command = ["gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets"]
    question = ("org.freedesktop.DBus", "org.freedesktop.DBus.NameHasOwner", "string:org.freedesktop.secrets")
    with session_bus(user), subprocess.Popen(command, env=user.env, stdin=subprocess.PIPE, text=True) as daemon:
        try:
            daemon.stdin.write("password")
            daemon.stdin.close()
            wait_until(lambda: "true" in user.bus_call(*question))
            yield daemon
        finally:
            daemon.kill()
