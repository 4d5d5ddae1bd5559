"""`doctor` and `run` name what keeps this machine from building a sandbox."""

import pytest
from world.box import AMBIT

NO_LEAK_CHECK = {"ASAN_OPTIONS": "detect_leaks=0"}
COMMANDS = pytest.mark.parametrize(("command", "status"), [(("doctor",), 1), (("run", "echo", "started"), 125)])


def assert_refused(result, status, *words):
    assert result.returncode == status
    assert "started" not in result.stdout
    for word in words:
        assert word in result.stdout + result.stderr


def failing(call, error):
    return ("strace", "-f", "-qq", "-o", "/dev/null", "-e", f"inject={call}:error={error}")


def with_setting(name, value):
    """Shows a setting that this kernel may not have."""
    script = f'mount -t tmpfs none /proc/sys/kernel && echo {value} > /proc/sys/kernel/{name} && exec "$@"'
    return ("unshare", "-U", "--map-current-user", "--keep-caps", "-m", "sh", "-c", script, "-")


def test_a_healthy_machine(box):
    token = "ghp_" + "a1B2" * 9
    report = box.ambit("doctor", env={"GH_TOKEN": token}).ok()
    for word in ("ok    sandbox", "landlock", "keychain", "GH_TOKEN, from the environment"):
        assert word in report
    assert token not in report
    assert "FAIL" not in report
    assert "\033" not in report


def test_stored_secrets_are_named(box):
    assert "ACME_KEY" not in box.ambit("doctor").ok()
    for name in ("ACME_KEY", "GH_TOKEN"):
        box.ambit("secret", "set", name, input="made-up-value").ok()
    report = box.ambit("doctor").ok()
    assert [report.count(f"{name}, from the store") for name in ("ACME_KEY", "GH_TOKEN")] == [1, 1]
    assert "made-up-value" not in report
    (box.state / "secrets").chmod(0o755)
    assert_refused(box.ambit("doctor"), 1, "FAIL  credential")


def test_colour_only_on_a_terminal(box):
    for env, coloured in (({}, True), ({"NO_COLOR": "1"}, False)):
        terminal = box.terminal(AMBIT, "doctor", env=env)
        assert terminal.wait() == 0
        assert (b"\033[" in terminal.raw) == coloured


@COMMANDS
def test_a_zero_namespace_limit(box, command, status):
    script = 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"'
    result = box.host("unshare", "-U", "--map-current-user", "--keep-caps", "sh", "-c", script, "-", AMBIT, *command)
    assert_refused(result, status, "user.max_user_namespaces=")


@COMMANDS
def test_a_containers_filter(box, command, status):
    """ambit's own default filter refuses user namespaces just as Docker's does."""
    result = box.run("--read", AMBIT.parents[1], "--env", "ASAN_OPTIONS=detect_leaks=0", AMBIT, *command)
    assert_refused(result, status, "seccomp=unconfined")


@COMMANDS
def test_apparmors_restriction(box, traceable, command, status):
    """There, making the user namespace works, and the first use of a capability fails."""
    setting = with_setting("apparmor_restrict_unprivileged_userns", 1)
    result = box.host(*setting, *failing("unshare", "EPERM"), AMBIT, *command, env=NO_LEAK_CHECK)
    assert_refused(result, status, "AppArmor", "apparmor_restrict_unprivileged_userns=0")


@COMMANDS
def test_an_old_kernel(box, traceable, command, status):
    result = box.host("setarch", "--uname-2.6", *failing("mount_setattr", "ENOSYS"), AMBIT, *command, env=NO_LEAK_CHECK)
    assert_refused(result, status, "Linux 5.15")


@COMMANDS
@pytest.mark.parametrize(("call", "step"), [("capset", "drop capabilities"), ("seccomp", "filter system calls")])
def test_a_barrier_that_fails_after_the_files_are_ready(box, traceable, command, status, call, step):
    box.run("true").ok()
    result = box.host(*failing(call, "EINVAL:delay_enter=500ms"), AMBIT, *command, env=NO_LEAK_CHECK)
    assert_refused(result, status, f"cannot {step}")


def test_a_kernel_without_landlock_still_runs(box, traceable):
    without = failing("landlock_create_ruleset", "ENOSYS")
    assert "not in this kernel" in box.host(*without, AMBIT, "doctor", env=NO_LEAK_CHECK).ok()
    assert box.host(*without, AMBIT, "run", "echo", "started", env=NO_LEAK_CHECK).ok() == "started\n"
