"""What the tests of `ambit secret` share: a user with a home of their own, and a real keyring."""

import shutil
from pathlib import Path
from subprocess import PIPE

import pytest
from world.box import AMBIT, Box, wait_for

FIXTURES = Path(__file__).parent / "fixtures" / "secrets"
GITHUB = "ghp_" + "madeup" * 5 + "123456"
VALUE = "made-up-0123456789"

# With no service folder, so that the bus starts nothing by itself.
BUS_CONFIG = """<busconfig><type>session</type><listen>unix:path={socket}</listen>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>
"""


def placeholder(name, prefix=""):
    return f"{prefix}ambit_placeholder_{name}_not_a_secret"


class User(Box):
    """`before` is a command that ambit runs under, and `status` the one that it must end with."""

    def __init__(self):
        super().__init__()
        self.store = self.state / "secrets"
        self.program = AMBIT

    def start(self, *args, before=(), env=None, **options):
        traced = {"ASAN_OPTIONS": "detect_leaks=0"} if before else {}
        return self.spawn(*before, self.program, *args, env=traced | (env or {}), **options)

    def ambit(self, *args, stdin="", status=0, **options):
        result = self.start(*args, stderr=PIPE, **options).finish(stdin.encode())
        assert status in (None, result.returncode), result.stdout + result.stderr
        return result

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

    def files(self):
        return [*self.home.rglob("*"), *self.work.rglob("*")]

    def holders(self, value):
        """The files in the home and the work folder that hold a value in plain."""
        return {path for path in self.files() if path.is_file() and value.encode() in path.read_bytes()}

    def install_helper(self, script):
        """Moves to an installation whose ambit-keychain is a shell script."""
        self.write(self.root / "prefix/libexec/ambit/ambit-keychain", f"#!/bin/sh\n{script}\n", 0o755)
        (self.root / "prefix/bin").mkdir()
        self.program = Path(shutil.copy(self.program, self.root / "prefix/bin"))
        self.env["DBUS_SESSION_BUS_ADDRESS"] = f"unix:path={self.root}/unused"

    def bus_call(self, service, method, *args):
        path = "/" + service.replace(".", "/")
        return self.host("dbus-send", "--session", "--print-reply", f"--dest={service}", path, method, *args).stdout

    def keychain_values(self):
        found = self.host("secret-tool", "search", "--all", "xdg:schema", "ambit.Secret").stdout
        return sorted(line.removeprefix("secret = ") for line in found.splitlines() if line.startswith("secret = "))

    def lock_keychain(self):
        keyring = "array:objpath:/org/freedesktop/secrets/collection/login"
        assert "login" in self.bus_call("org.freedesktop.secrets", "org.freedesktop.Secret.Service.Lock", keyring)

    def start_bus(self):
        runtime = self.root / "run"
        runtime.mkdir(mode=0o700)
        config = self.write(self.tmp / "bus.conf", BUS_CONFIG.format(socket=runtime / "bus"))
        script = "echo $DBUS_SESSION_BUS_ADDRESS; cat"
        session = self.spawn("dbus-run-session", f"--config-file={config}", "--", "sh", "-c", script)
        self.env |= {"DBUS_SESSION_BUS_ADDRESS": session.line(), "XDG_RUNTIME_DIR": str(runtime)}

    def start_keyring(self, unlocked=True):
        """Real gnome-keyring, whose first unlocking makes its keyring. Returns its process."""
        self.start_bus()
        daemon = self.spawn("gnome-keyring-daemon", "--foreground", "--components=secrets", *["--unlock"] * unlocked)
        daemon.stdin.write(b"password")
        daemon.stdin.close()
        question = ("org.freedesktop.DBus", "org.freedesktop.DBus.NameHasOwner", "string:org.freedesktop.secrets")
        wait_for(lambda: "true" in self.bus_call(*question))
        return daemon


@pytest.fixture(name="user")
def user_fixture(net):
    with User() as made:
        yield made
