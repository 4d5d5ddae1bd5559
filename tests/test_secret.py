"""`ambit secret set`, `list` and `rm`, the back ends, and where a name is looked for."""

import contextlib
import fcntl
import os
import re
import select
import shutil
import signal
import termios
from pathlib import Path

import pytest
from custody import FIXTURES, GITHUB, VALUE, placeholder, user_fixture  # noqa: F401
from world.box import AMBIT, wait_for


@pytest.fixture
def daemon(user):
    return user.start_keyring()


def test_set_list_replace_and_remove(user):
    assert "no secret is stored" in user.secret("list").stderr
    assert "in the file store, for a.test." in user.set("ONE", VALUE, "--host", "https://A.test:443/").stdout
    assert "--secret TWO@HOST" in user.set("TWO").stdout
    assert re.search(r"^ONE +a\.test +file +\d{4}-\d\d-\d\dT", user.secret("list").stdout, re.MULTILINE)
    assert "Replaced" in user.set("ONE", "made-up-again").stdout
    assert user.value("ONE") == "made-up-again"
    user.set("TWO", VALUE, "--host", "b.test:8443/v1")
    assert user.rows() == {"ONE": ("a.test", "file"), "TWO": ("b.test:8443/v1", "file")}
    user.secret("rm", "TWO")
    assert not user.holders(VALUE)
    assert "no secret named TWO" in user.secret("rm", "TWO", status=125).stderr


@pytest.mark.parametrize(
    ("given", "kept"),
    [("a\n", "a"), ("a\r\n", "a"), ("a\n\n", "a\n"), (" a b ", " a b "), ("\ufeffa", "a"), ("a" * 32768, "a" * 32768)],
    ids=range(6),
)
def test_one_newline_is_dropped(user, given, kept):
    user.set("NAME", given)
    assert user.value("NAME") == kept


@pytest.mark.parametrize(
    ("args", "value", "cause"),
    [
        (["set", "NAME"], "\n", "empty"),
        (["set", "NAME"], "a\0b", "NUL"),
        (["set", "NAME"], "a" * 32769, "over the limit"),
        (["set", "NAME"], placeholder("NAME"), "placeholder"),
        (["set", "NAME", VALUE], "a", "one name"),
        (["set", f"NAME={VALUE}"], "a", "letters, digits"),
        (["set", "NAME", f"--value={VALUE}"], "a", "--value"),
        (["set", GITHUB], "a", "looks like a secret"),
        (["set", "../NAME"], "a", "letters, digits"),
        (["set", "N" * 129], "a", "letters, digits"),
        (["rm", "../secrets/NAME"], "", "letters, digits"),
        (["set", "NAME", "--host", "*.test"], "a", "not a host"),
        (["set", "NAME", "--host", "a.test/x\nbackend command"], "a", "not a path"),
        (["set", "NAME", "--backend", "command"], "a", "no back end"),
        (["set", "NAME", "--backend", "keychain"], "a", "no keychain"),
        (["set", "NAME", "--backend", "file", "--command", "true"], "a", "drop --backend"),
        (["list", "NAME"], "", "takes no name"),
        (["get", "NAME"], "", "set, list, rm or migrate"),
    ],
    ids=range(18),
)
def test_bad_input_loses_nothing(user, args, value, cause):
    user.set("NAME")
    assert cause in user.secret(*args, stdin=value, status=125).stderr
    assert user.value("NAME") == VALUE


def test_the_environment_comes_first_then_credentials_then_the_store(user):
    user.set("NAME")
    env = {"CREDENTIALS_DIRECTORY": str(user.work)}
    assert user.value("NAME", env=env) == VALUE
    user.write("NAME", "from-systemd\n")
    assert user.value("NAME", env=env) == "from-systemd"
    assert user.value("NAME", env=env | {"NAME": "from-variable"}) == "from-variable"
    assert user.value("NAME", env={"NAME": placeholder("NAME")}) == VALUE


def test_a_store_that_others_can_read_is_refused(user):
    user.set("NAME", umask=0)
    for path, private in ((user.store, 0o700), (user.store / "NAME", 0o600)):
        assert path.stat().st_mode & 0o777 == private
        path.chmod(private | 0o040)
        assert "chmod go=" in user.reveal("NAME", status=125).stderr
        assert "chmod go=" in user.secret("list", status=125).stderr
        path.chmod(private)
        assert user.value("NAME") == VALUE
    user.store.rename(user.work / "moved")
    user.store.symlink_to(user.work / "moved")
    assert "not a plain folder" in user.set("OTHER", status=125).stderr


def test_format_1_is_read_and_others_are_refused(user):
    shutil.copytree(FIXTURES / "store-1", user.store)
    for path in (user.store, *user.store.iterdir()):
        path.chmod(0o700)
    assert user.rows()["IN_KEYCHAIN"] == ("-", "keychain")
    assert user.value("ACME_TOKEN") == "made-up-from-store"
    assert user.value("FROM_COMMAND") == "made-up-from-command"
    record = user.store / "ACME_TOKEN"
    whole = record.read_text()
    for text, cause in ((whole.replace("secret 1", "secret 2"), "not version 1"), (whole[:-1], "damaged")):
        record.write_text(text)
        assert cause in user.reveal("ACME_TOKEN", status=125).stderr
        assert "FROM_COMMAND" in user.secret("list", status=125).stdout
    user.secret("rm", "ACME_TOKEN")


def test_concurrent_writers_lose_nothing(user):
    writers = [user.start("secret", "set", f"NAME_{number}") for number in range(16)]
    for number, writer in enumerate(writers):
        writer.stdin.write(b"value-%d" % number)
        writer.stdin.close()
    for number, writer in enumerate(writers):
        writer.finish().ok()
        assert user.value(f"NAME_{number}") == f"value-{number}"


def test_a_writer_waits_for_the_lock(user):
    user.set("NAME")
    with (user.store / ".lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        remover = user.start("secret", "rm", "NAME")
        waiting = re.compile(rf"-> FLOCK .* {remover.pid} ")
        wait_for(lambda: waiting.search(Path("/proc/locks").read_text()) or remover.poll() is not None)
        assert user.value("NAME") == VALUE
    remover.finish().ok()


def test_a_lookup_costs_the_same_among_500(user):
    def store_calls():
        trace = user.reveal("NAME", before=["strace", "-f", "-y"]).stderr
        assert "libsecret" not in trace
        return trace.count(str(user.store))

    user.set("NAME")
    alone = store_calls()
    for number in range(500):
        shutil.copy(user.store / "NAME", user.store / f"NAME_{number}")
    assert 0 < store_calls() == alone


def at_prompt(user, keys):
    """Types at the prompt, on the process's own terminal. Returns its status and all that the terminal showed."""
    terminal = user.terminal(AMBIT, "secret", "set", "NAME")
    terminal.expect("not shown")
    terminal.send(keys)
    status = terminal.wait()
    usual = termios.ECHO | termios.ICANON
    assert termios.tcgetattr(terminal.slave)[3] & usual == usual
    return status, terminal.text


@pytest.mark.parametrize(
    ("keys", "value"),
    [("made-up\r", "made-up"), ("no\x15made-ué\x7fp\r\n", "made-up"), ("k" * 9000 + "\r", "k" * 9000)],
    ids=["plain", "edited", "long"],
)
def test_the_prompt_hides_the_value(user, keys, value):
    status, shown = at_prompt(user, keys)
    assert status == 0
    assert value[:6] not in shown
    assert user.value("NAME") == value


@pytest.mark.parametrize(
    ("keys", "status"), [("made-up\x03", -signal.SIGINT), ("one\rtwo\r", 125), ("a\x1b[Db\r", 125), ("\x04", 125)]
)
def test_a_spoilt_prompt_stores_nothing(user, keys, status):
    assert at_prompt(user, keys)[0] == status
    assert not user.rows()


def test_a_command_runs_away_from_the_work_folder(user):
    user.write("tool", "#!/bin/sh\necho planted", 0o755)
    user.secret("set", "NAME", "--command", 'tool 2>/dev/null || echo "$PWD $WHO"')
    assert user.value("NAME", env={"PATH": ".::/usr/bin:/bin", "WHO": "me"}) == "/ me"
    assert user.rows() == {"NAME": ("-", "command")}


@pytest.mark.parametrize(
    ("command", "cause"), [("echo half; exit 3", "status 3"), ("true", "empty"), ("yes", "cannot take the output")]
)
def test_a_failing_command_stops_the_launch(user, command, cause):
    user.secret("set", "NAME", "--command", command)
    assert cause in user.reveal("NAME", status=125).stderr


def test_the_keychain_is_the_default_and_holds_the_only_copy(user, daemon):
    assert "in the keychain" in user.set("NAME").stdout
    assert user.value("NAME") == VALUE
    assert not user.holders(VALUE)
    user.set("NAME", "é" * 16384)
    assert user.value("NAME") == "é" * 16384
    user.set("NAME", "made-up-again")
    assert user.keychain_values() == ["made-up-again"]
    assert user.value("NAME", env={"DBUS_SESSION_BUS_ADDRESS": ""}) == "made-up-again"
    user.secret("rm", "NAME")
    assert user.keychain_values() == []


def test_an_item_removed_by_hand_is_reported(user, daemon):
    user.set("NAME")
    user.host("secret-tool", "clear", "xdg:schema", "ambit.Secret")
    assert "no longer has it" in user.reveal("NAME", status=125).stderr
    user.secret("rm", "NAME")


def test_a_locked_keychain_is_an_error_and_no_reason_for_a_file(user, daemon):
    user.set("NAME")
    user.lock_keychain()
    assert "the keychain is locked" in user.set("OTHER", status=125).stderr
    assert "the keychain is locked" in user.reveal("NAME", status=125).stderr
    assert "the keychain is locked" in user.secret("rm", "NAME", status=125).stderr
    # On a desktop it asks for the dialog, which this session cannot show.
    assert "the keychain is locked" in user.reveal("NAME", status=125, env={"DISPLAY": ":99"}).stderr
    assert not user.holders(VALUE)
    user.set("OTHER", VALUE, "--backend", "file")
    assert user.rows() == {"NAME": ("-", "keychain"), "OTHER": ("-", "file")}


def test_a_silent_keychain_is_an_error_within_the_deadline(user, daemon):
    user.set("NAME")
    daemon.send_signal(signal.SIGSTOP)
    reader = user.start("env", "--reveal", "NAME", "--", "true")
    assert "no answer in 10 s" in user.set("OTHER", status=125).stderr
    assert "no answer in 10 s" in reader.finish().stderr
    assert not user.holders(VALUE)


def helper_of(process):
    """The pid of the ambit-keychain that a process has started, or None."""
    for pid in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split():
        with contextlib.suppress(OSError):
            if Path(f"/proc/{pid}/comm").read_text() == "ambit-keychain\n":
                return int(pid)
    return None


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize(
    "command",
    ["secret set NAME", "secret rm NAME", "secret migrate .token", "run --secret NAME@a.test touch ran"],
)
def test_a_signal_ends_the_wait_for_a_slow_keychain_and_changes_nothing(user, daemon, command, number):
    user.set("NAME")
    token = user.write(".token", GITHUB)
    daemon.send_signal(signal.SIGSTOP)
    process = user.start(*command.split())
    process.stdin.write(b"made-up-later")
    process.stdin.close()
    helper = os.pidfd_open(wait_for(lambda: helper_of(process)))
    process.send_signal(number)
    result = process.finish()
    assert result.returncode in (-number, 128 + number)
    assert "no answer" not in result.stderr
    assert select.select([helper], [], [], 60)[0]
    os.close(helper)
    daemon.send_signal(signal.SIGCONT)
    assert (list(user.work.iterdir()), token.read_text()) == ([token], GITHUB)
    assert (user.value("NAME"), user.keychain_values()) == (VALUE, [VALUE])
    user.set("NAME", "made-up-later")
    assert user.keychain_values() == ["made-up-later"]


def test_a_session_without_the_keychain_moves_nothing_to_a_file(user, daemon):
    user.set("NAME")
    no_session = {"DBUS_SESSION_BUS_ADDRESS": "", "XDG_RUNTIME_DIR": ""}
    assert "no keychain" in user.set("NAME", status=125, env=no_session).stderr
    assert "file store" in user.set("OTHER", env=no_session).stdout


def test_only_a_bus_without_the_service_means_the_file_store(user):
    user.start_bus()
    assert "file store" in user.set("NAME").stdout
    gone = {"DBUS_SESSION_BUS_ADDRESS": f"unix:path={user.root}/gone"}
    assert "--backend file" in user.set("OTHER", status=125, env=gone).stderr
    assert list(user.rows()) == ["NAME"]


def test_doctor_tells_the_state_of_the_keychain(user):
    def state():
        return re.search(r"keychain +(.*)", user.ambit("doctor", status=None).stdout)[1]

    assert "file store" in state()
    user.start_keyring()
    assert state() == "ready"
    user.lock_keychain()
    assert "locked" in state()


def test_a_keychain_without_a_keyring_is_an_error(user):
    user.start_keyring(unlocked=False)
    assert "no default keyring" in user.set("NAME", status=125).stderr


def test_a_helper_that_cannot_load_is_an_error(user):
    user.install_helper("exit 127")
    assert "install libsecret" in user.set("NAME", status=125).stderr
    assert not user.rows()


def test_explain_runs_no_command(user):
    user.secret("set", "NAME", "--host", "a.test", "--command", "touch ~/ran; echo made-up")
    assert "a.test" in user.ambit("explain", "--secret", "NAME").stdout
    assert not (user.home / "ran").exists()
    user.run("--secret", "NAME", "true")
    assert (user.home / "ran").exists()
