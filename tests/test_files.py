"""Which files a sandbox sees: the system, the work folder, the role's paths, and what no rule can show."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from places import attempts, readable, refusal, save_by_rename, shell, writable
from world.box import AMBIT, wait_for
from world.enter import BUILD, bind, mount, unmount


def test_only_the_system_and_the_work_folder_are_there(box):
    inside = [box.write("file", "x"), Path("/etc/passwd"), Path("/bin/sh")]
    outside = [box.write("~/.ssh/id", "x"), box.write(box.tmp / "file", "x"), box.write(f"/tmp/{box.root.name}", "x")]
    assert readable(box, inside + outside) == inside
    assert readable(box, outside, *(f"--read={path}" for path in outside)) == outside


def test_what_can_be_written(box):
    own = ["new", box.home / "new", "/tmp/new", "/var/tmp/new-in-sandbox", "/run/new", "/dev/shm/new"]
    assert writable(box, [*own, "/new", "/usr/new", "/etc/new", box.root / "new"]) == own
    assert (box.work / "new").exists()
    assert not (box.home / "new").exists()
    assert not Path("/var/tmp/new-in-sandbox").exists()


def test_a_read_only_work_folder(box):
    box.write("out/file", "x")
    assert readable(box, ["out/file"], "--fs-work=ro") == ["out/file"]
    assert writable(box, ["new", "out/file"], "--fs-work=ro") == []
    assert writable(box, ["new", "out/file"], "--fs-work=ro", "--write=out") == ["out/file"]


def test_the_most_specific_rule_wins(box):
    files = [box.write(f"~/a/{name}", "x") for name in ("file", "b/file", "b/c/file", "b/c/d/file")]
    flags = ("--write=~/a/b/c/d", "--hide=~/a/b", "--read=~/a/b/c", "--read=~/a")
    assert readable(box, files, *flags) == [files[0], files[2], files[3]]
    assert writable(box, files, *flags) == [files[3]]


def test_for_one_path_the_most_closed_rule_wins(box):
    file = box.write(box.tmp / "file", "x")
    assert writable(box, [file], "--write", file) == [file]
    assert writable(box, [file], "--read", file, "--write", file) == []
    assert readable(box, [file], "--hide", file, "--read", file) == []


def test_folders_above_a_covered_file_cannot_be_renamed(box):
    box.write("a/b/key", "x")
    box.write("other/file", "x")
    moves = ["mv a/b a/c", "mv a z", "rm a/b/key", "mv other moved"]
    assert attempts(box, moves, "--hide=a/b/key") == ["mv other moved"]


def test_files_can_be_renamed_into_a_pinned_folder(box):
    box.write("a/key", "x")
    box.write("file", "x")
    box.run("--hide=a/key", "--", "python3", "-c", "import os; os.rename('file', 'a/file')").ok()


def test_nothing_is_made_to_serve_as_a_mount_point(box):
    box.run("--hide=missing/key", "--hide=.env", "--hide=~/gone", "true").ok()
    assert list(box.work.iterdir()) == []
    assert [path.name for path in box.home.iterdir()] == [".local"]


def test_a_hidden_file_stays_hidden_when_the_host_replaces_it(box):
    key = box.write("a/key", "old")
    _, ask = shell(box, "--hide=a/key", "--hide=b/later")
    save_by_rename(key, "new")
    wait_for(lambda: "denied" in ask("cat a/key"))
    box.write("b/other", "shown")
    box.write("b/later", "new")
    wait_for(lambda: "denied" in ask("cat b/later"))
    assert ask("cat b/other") == "shown"


def test_work_sets_where_the_command_starts(box):
    (box.work / "sub").mkdir()
    assert box.run("--work", box.tmp, "pwd").ok() == f"{box.tmp}\n"
    assert box.run("--work", "..", "pwd", cwd=box.work / "sub").ok() == f"{box.work}/sub\n"


def test_a_work_folder_that_holds_the_home_is_refused(box):
    assert "is your home folder" in refusal(box.run("true", cwd=box.home))
    assert "holds your home folder" in refusal(box.run("true", cwd=box.root))
    assert "holds your home folder" in refusal(box.run("--write", box.root, "true"))
    assert "cannot be given /" in refusal(box.run("true", cwd="/"))
    box.run("true", cwd=box.write("~/project/file").parent).ok()


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--read=missing", "No such file"),
        ("--write=/proc/1", "cannot be given"),
        ("--read=/dev", "cannot be given"),
        ("--work=missing", "No such file"),
        ("--work=/etc/passwd", "cannot enter"),
        ("--home=../x", "name of a home"),
    ],
)
def test_a_path_that_cannot_be_given(box, flag, cause):
    assert cause in refusal(box.run(flag, "echo", "started"))


def test_a_roles_bad_path_names_its_line(box):
    role = box.write(box.tmp / "role.yaml", "net: none\nread: [missing]\n")
    assert f"{role}:2: " in refusal(box.run("--role", role, "true"))


@pytest.mark.parametrize("flag", ["--read", "--write", "--work"])
def test_a_planted_link_redirects_no_grant(box, flag):
    key = box.write("~/.ssh/id", "x")
    box.sh(f"ln -s {key.parent} out").ok()
    for cwd in (box.work, box.tmp):
        assert "can have planted" in refusal(box.run(flag, box.work / "out", "ls", key, cwd=cwd))
    (box.home / "link").symlink_to(key.parent)
    assert readable(box, [box.home / "link/id"], flag, box.home / "link") == [box.home / "link/id"]


def test_a_planted_link_on_the_shells_way_in_is_seen(box):
    box.sh(f"ln -s {box.tmp} sub").ok()
    assert "can have planted" in refusal(box.run("true", cwd=box.tmp, env={"PWD": box.work / "sub"}))
    box.run("true", cwd=box.tmp, env={"PWD": box.tmp}).ok()


def test_a_link_in_a_read_only_work_folder_is_not_followed_either(box):
    (box.work / "docs").symlink_to(box.tmp)
    assert "can have planted" in refusal(box.run("--fs-work=ro", "--read=docs", "true"))


def test_role_files_cannot_be_changed(box):
    role = box.write("team/roles/dev.yaml", "write: [team/roles/dev.yaml, ~/.config]\n")
    own = box.write("~/.config/ambit/roles/own.yaml", "net: none\n")
    others = ["team.txt", box.home / ".config/other"]
    flags = ("--manifest=team", "--role=dev")
    assert writable(box, [role, "team/roles/new.md", own, *others], *flags) == others
    assert attempts(box, ["mv team gone", "mv ~/.config/ambit ~/.config/gone"], *flags) == []


def test_ambit_installed_in_the_work_folder_cannot_be_changed(box):
    own = box.write("bin/ambit", AMBIT.read_bytes(), 0o755)
    shutil.copytree(BUILD / "libexec", box.work / "libexec", ignore=shutil.ignore_patterns("*.p"))
    script = "rm bin/ambit; rm libexec/ambit/ambit-broker; touch bin/other"
    box.host(own, "run", "sh", "-c", script).ok()
    assert own.exists()
    assert (box.work / "libexec/ambit/ambit-broker").exists()


def test_cbnet(box):
    role = box.write(box.tmp / "team/roles/dev.yaml", "net: none\n")
    box.write(box.tmp / "board", "x")
    box.write(box.tmp / "key", "x")
    box.env["CB_HOME"] = str(box.tmp)
    files = ["/cbnet/board", "/cbnet/key", "/cbnet/team/roles/dev.yaml"]
    assert readable(box, files) == []
    assert readable(box, files, "--fs-cbnet=ro") == files
    assert writable(box, files, "--fs-cbnet=ro") == []
    assert writable(box, files, "--fs-cbnet=rw", "--role", role, "--hide", box.tmp / "key") == ["/cbnet/board"]
    assert attempts(box, ["mv /cbnet/team /cbnet/gone"], "--fs-cbnet=rw", "--role", role) == []


@pytest.mark.parametrize("wide", ["/", "/home", "ROOT", "~", "~/.local"])
def test_no_rule_shows_the_state_or_the_keychain(box, wide):
    box.env |= {"CREDENTIALS_DIRECTORY": f"{box.tmp}/creds", "XDG_RUNTIME_DIR": f"{box.tmp}/run"}
    box.env["DBUS_SESSION_BUS_ADDRESS"] = f"unix:path={box.tmp}/my%20bus,guid=0"
    names = ("creds/KEY", "run/bus", "run/keyring/control", "my bus")
    kept = [box.write(box.tmp / name, "x") for name in names]
    kept += [box.write(box.state / "x", "x"), box.write("~/.local/share/keyrings/login.keyring", "x")]
    shown = [box.write(box.tmp / "run/other", "x"), box.write("~/.local/share/other", "x")]
    flags = ("--read", wide.replace("ROOT", str(box.root)), "--read", box.tmp, "--read=~/.local")
    assert readable(box, kept + shown, *flags) == shown


def test_a_rule_that_names_the_state_is_refused(box):
    box.run("true").ok()
    (box.home / "link").symlink_to(box.state)
    for flag, path in (("--read", box.state), ("--write", box.state / "homes"), ("--work", box.home / "link")):
        assert "never shown" in refusal(box.run(flag, path, "true"))


def test_state_inside_the_work_folder_is_hidden_and_pinned(box):
    box.env["XDG_STATE_HOME"] = f"{box.work}/state"
    assert attempts(box, ["ls state/ambit", "mv state gone", "ls state"], "--home=temp") == ["ls state"]


def test_a_linked_home(box):
    (box.tmp / "users").symlink_to(box.root)
    box.env["HOME"] = f"{box.tmp}/users/home"
    box.write("~/secret", "x")
    box.sh("echo kept > ~/note", "--work", box.tmp / "users/work").ok()
    assert box.sh("ls ~; cat ~/note").ok() == "note\nkept\n"


def test_variables_point_at_places_that_can_be_written(box):
    names = ("TMPDIR", "XDG_CACHE_HOME", "CARGO_HOME", "GOPATH")
    env = dict.fromkeys(names, box.tmp)
    scripts = [f'mkdir -p "${{{name}:-/tmp}}/x"' for name in names] + ["mktemp"]
    assert attempts(box, scripts, env=env) == scripts
    assert box.sh("echo $GOPATH", env={"GOPATH": box.work / "go"}).ok() == f"{box.work}/go\n"


def test_everyday_programs(box):
    program = """
import concurrent.futures, getpass, os, pwd, socket
with concurrent.futures.ProcessPoolExecutor(2) as pool:
    assert list(pool.map(abs, [-1, -2])) == [1, 2]
for path in ("/tmp/socket", "socket", os.path.expanduser("~/socket")):
    server = socket.socket(socket.AF_UNIX)
    server.bind(path)
    server.listen()
    socket.socket(socket.AF_UNIX).connect(path)
assert pwd.getpwuid(os.getuid()).pw_dir == os.environ["HOME"]
socket.gethostbyname(socket.gethostname())
socket.getaddrinfo("localhost", 80, socket.AF_INET6)
"""
    box.run("python3", "-c", program).ok()
    user = box.env["USER"]
    assert box.sh("whoami; id -gn; mktemp -d >/dev/null; nproc").ok() == f"{user}\n{user}\n{box.host('nproc').ok()}"


@contextlib.contextmanager
def own_etc(box):
    """A small /etc that the test can change."""
    etc = box.tmp / "etc"
    for name in ("passwd", "group", "hosts", "resolv.conf", "nsswitch.conf", "ld.so.cache"):
        box.write(etc / name, Path("/etc", name).read_bytes())
    box.run("true").ok()  # makes the CA while the system's roots are there
    bind(etc, "/etc")
    try:
        yield etc
    finally:
        unmount("/etc")


def test_a_linked_resolv_conf_and_one_that_the_host_rewrites(box):
    with own_etc(box) as etc:
        (etc / "resolv.conf").unlink()
        (etc / "resolv.conf").symlink_to("../run/systemd/resolve/stub-resolv.conf")
        _, ask = shell(box)
        assert ask("cat /etc/resolv.conf") == "nameserver 198.19.255.1"
        save_by_rename(etc / "resolv.conf", "nameserver 203.0.113.9\n")
        wait_for(lambda: ask("cat /etc/resolv.conf") == "nameserver 198.19.255.1")


def test_a_user_who_is_not_in_the_files(box):
    with own_etc(box) as etc:
        (etc / "passwd").write_text("")
        (etc / "group").write_text("")
        assert box.sh("whoami; id -gn", env={"USER": "remote"}).ok() == "remote\nremote\n"


@pytest.mark.usefixtures("root_box")
def test_ssh_takes_roots_drop_ins(box):
    mount("tmpfs", "/etc/ssh/ssh_config.d", "tmpfs", options="mode=755")
    try:
        os.chown(box.write("/etc/ssh/ssh_config.d/10-site.conf", "Host *\n  Port 2222\n"), 0, 0)
        assert "port 2222\n" in box.run("ssh", "-G", "a.test").ok()
    finally:
        unmount("/etc/ssh/ssh_config.d")


def test_root_cannot_read_what_others_cannot(root_box):
    assert root_box.host("cat", "/etc/shadow").returncode == 0
    assert readable(root_box, ["/etc/shadow", "/etc/passwd"]) == ["/etc/passwd"]
    private = "find /etc ! -type l ! -perm -o=r -readable"
    assert root_box.sh(f"{private} 2>/dev/null; true").ok() == ""


def test_root_sees_a_change_of_mode_in_etc_at_once(root_box):
    with own_etc(root_box) as etc:
        key = root_box.write(etc / "app/key", "x")
        cache = root_box.state / "cache/etc-names"
        cache.unlink(missing_ok=True)

        # Not through the box, which would change each file's owner and so its stamp.
        def read(name):
            script = f"cat /etc/app/{name} 2>/dev/null"
            options = {"env": root_box.env, "cwd": root_box.work, "user": 0, "group": 0, "stdin": subprocess.DEVNULL}
            return subprocess.run(
                [AMBIT, "run", "sh", "-c", script], capture_output=True, check=False, **options
            ).stdout

        root_box.run("true").ok()
        wait_for(lambda: read("key") == b"x" and cache.exists())
        key.chmod(0o600)
        assert read("key") == b""
        os.chown(root_box.write(etc / "app/new", "x", 0o600), 0, 0)
        assert read("new") == b""


def test_root_is_an_ordinary_user_under_nested(root_box):
    assert root_box.sh("id -u; whoami >/dev/null && touch file", "--profile=nested").ok() == "1000\n"
    assert readable(root_box, ["/etc/shadow"], "--profile=nested") == []


def test_headless_chromium_under_nested(box):
    page = box.write("page.html", "<script>document.write(6 * 7)</script>")
    command = ("chromium", "--headless", "--disable-gpu", "--dump-dom", page)
    assert "<body>42" in box.run("--profile=nested", "--offline", "--", *command, timeout=180).ok()
