"""Moves this process into a world of its own: network, mounts, processes and environment."""

import ctypes
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

from world.ca import Authority

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = (CHECKOUT / os.environ.get("AMBIT_TEST_BUILD", "build")).resolve()
CACHE = Path(os.environ.get("AMBIT_TEST_CACHE", "/var/tmp/ambit-test-cache")).resolve()
AS_ROOT = os.environ.get("AMBIT_TEST_USER") == "root"
REAL_ROOT = os.geteuid() == 0
USER = "root" if AS_ROOT else "tester"
PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
FILES = Path("/run/world")
RESOLVER = "203.0.113.53"

# Nothing answers on the far end of `hole`, so a connection routed there hangs.
LINKS = """
link set lo up
address add 203.0.113.1/24 dev lo
address add 10.77.0.1/24 dev lo
address add 2001:db8::1/64 dev lo nodad
route add local 2001:db8::/64 dev lo
link add hole arp off type veth peer name hole-end
link set hole up
link set hole-end up
route add 198.51.100.0/24 dev hole
route add 2001:db8:dead::/64 dev hole
"""
SETTINGS = {"ipv4/ip_unprivileged_port_start": 0, "ipv6/ip_nonlocal_bind": 1, "ipv4/tcp_tw_reuse": 1}
KEPT_VARIABLES = ("CI", "TERM", "NO_COLOR", "AMBIT_TEST_", "PYTEST_", "GCOV_")

CLONE_NEWNS, CLONE_NEWUTS, CLONE_NEWIPC = 0x20000, 0x4000000, 0x8000000
CLONE_NEWUSER, CLONE_NEWPID, CLONE_NEWNET = 0x10000000, 0x20000000, 0x40000000
MS_BIND, MS_REC, MS_PRIVATE = 0x1000, 0x4000, 0x40000
PR_SET_PDEATHSIG, PR_SET_DUMPABLE, PR_SET_KEEPCAPS, PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE = 1, 4, 8, 47, 2

libc = ctypes.CDLL(None, use_errno=True)


def call(name: str, *arguments: object) -> None:
    if getattr(libc, name)(*arguments) < 0:
        raise OSError(ctypes.get_errno(), f"{name}{arguments}: {os.strerror(ctypes.get_errno())}")


def mount(source: str | Path, target: str | Path, kind: str = "", flags: int = 0, options: str = "") -> None:
    call("mount", os.fsencode(source), os.fsencode(target), kind.encode(), ctypes.c_ulong(flags), options.encode())


def bind(source: str | Path, target: str | Path) -> None:
    mount(source, target, flags=MS_BIND | MS_REC)


def unmount(target: str | Path) -> None:
    call("umount2", os.fsencode(target), 2)


def use_capabilities(*, inherit: bool = False) -> None:
    """Makes the permitted capabilities effective. Programs started from here get them only with `inherit`."""
    header, sets = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    call("capget", header, sets)
    for word in (0, 3):
        sets[word], sets[word + 2] = sets[word + 1], sets[word + 1] if inherit else 0
    call("capset", header, sets)
    for capability in range(64 if inherit else 0):
        libc.prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0)


def privileged(*argv: str | Path, text: str = "") -> None:
    """Runs a command such as `ip` with the world's capabilities."""
    subprocess.run(argv, input=text.encode(), check=True, preexec_fn=lambda: use_capabilities(inherit=True))


def closed_folder(path: Path) -> Path | None:
    """The topmost folder on the way to `path` that others cannot enter."""
    return next((folder for folder in [*reversed(path.parents), path] if not folder.stat().st_mode & 1), None)


def make_private_folders() -> None:
    """Empties the folders that hold the user's files and the host's sockets, but for what the tests need."""
    start = Path.cwd()
    needed = sorted({path for path in (CHECKOUT, BUILD, CACHE) if path.exists()})
    emptied = {Path(name).resolve() for name in ("/home", "/root", "/run", "/tmp", "/dev/shm")}
    if REAL_ROOT:
        emptied |= set(filter(None, map(closed_folder, needed)))
    # Entry by entry, since a checkout's own folder may be closed too.
    kept = {
        entry: os.open(entry, os.O_PATH)
        for path in needed
        if any(map(path.is_relative_to, emptied))
        for entry in path.iterdir()
        if entry.exists()
    }
    for folder in sorted(emptied):
        folder.mkdir(parents=True, exist_ok=True)
        mount("world", folder, "tmpfs", options="mode=1777" if folder.name in ("tmp", "shm") else "mode=755")
    for entry, fd in kept.items():
        source = Path(f"/proc/self/fd/{fd}")
        entry.parent.mkdir(parents=True, exist_ok=True)
        if not entry.exists():
            entry.mkdir() if source.is_dir() else entry.touch()
        bind(source, entry)
        os.close(fd)
    os.chdir(start if start.exists() else CHECKOUT)


def replace_in_etc(name: str, text: str) -> None:
    (FILES / name).write_text(text)
    target = Path("/etc", name).resolve()
    if not target.exists():  # a link into /run
        target.parent.mkdir(parents=True, exist_ok=True)
        target.touch()
    bind(FILES / name, target)


def make_etc(uid: int, gid: int) -> None:
    replace_in_etc("resolv.conf", f"nameserver {RESOLVER}\n")
    replace_in_etc("hosts", "127.0.0.1 localhost\n::1 localhost\n127.0.1.1 world\n")
    replace_in_etc("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\nservices: files\n")
    for name, number, entry in (("passwd", uid, f"{gid}:Tester:/home/tester:/bin/bash"), ("group", gid, "")):
        lines = Path("/etc", name).read_text().splitlines()
        if not AS_ROOT:
            lines = [line for line in lines if f":x:{number}:" not in line] + [f"tester:x:{number}:{entry}"]
        replace_in_etc(name, "\n".join(lines) + "\n")


def make_network() -> None:
    socket.sethostname("world")
    privileged("ip", "-batch", "-", text=LINKS)
    for name, value in SETTINGS.items():
        Path("/proc/sys/net", name).write_text(str(value))


def unshare() -> None:
    uid, gid = os.geteuid(), os.getegid()
    flags = CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWPID | CLONE_NEWNET
    call("unshare", flags if REAL_ROOT else flags | CLONE_NEWUSER)
    if not REAL_ROOT:
        for name, text in (("setgroups", "deny"), ("uid_map", f"{uid} {uid} 1"), ("gid_map", f"{gid} {gid} 1")):
            Path("/proc/self", name).write_text(text)


def end_with(child: int) -> NoReturn:
    """Reaps until `child` ends, then ends likewise. Ctrl-C is the child's to handle."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    while (ended := os.wait())[0] != child:
        pass
    status = os.waitstatus_to_exitcode(ended[1])
    os._exit(status if status >= 0 else 128 - status)


def become(uid: int, gid: int) -> None:
    """This process keeps its capabilities, to mount and to look into other processes. Its children get none."""
    Path("/home", USER).mkdir(exist_ok=True)
    for folder in ("/home", f"/home/{USER}", FILES):
        os.chown(folder, uid, gid)
    if uid != os.geteuid():
        call("prctl", PR_SET_KEEPCAPS, 1, 0, 0, 0)
        os.setgroups([])
        os.setresgid(gid, gid, gid)
        os.setresuid(uid, uid, uid)
        call("prctl", PR_SET_DUMPABLE, 1, 0, 0, 0)
    use_capabilities()


def build_world() -> Authority:
    if AS_ROOT and not REAL_ROOT:
        raise OSError("AMBIT_TEST_USER=root needs the tests to be started by root")
    uid, gid = os.geteuid(), os.getegid()
    if REAL_ROOT and not AS_ROOT:
        uid = gid = 50000 + os.getpid() % 10000  # worlds that run at once then share no per-user limit
    kept = {name: value for name, value in os.environ.items() if name.startswith(KEPT_VARIABLES)}
    os.environ.clear()
    os.environ.update(kept, PATH=PATH, HOME=f"/home/{USER}", USER=USER, LANG="C.UTF-8")
    os.umask(0o022)
    sys.dont_write_bytecode = True

    unshare()
    if init := os.fork():
        end_with(init)
    call("prctl", PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    mount("none", "/", flags=MS_REC | MS_PRIVATE)
    mount("proc", "/proc", "proc")
    if worker := os.fork():
        end_with(worker)

    make_network()
    make_private_folders()
    FILES.mkdir()
    make_etc(uid, gid)
    become(uid, gid)
    authority = Authority(FILES / "ca")
    bind(authority.make_store(FILES / "certs"), "/etc/ssl/certs")
    return authority


def enter() -> Authority:
    """Returns in a new process inside the world, which ends when that process does. Call it before any thread."""
    # Under `nohup` or a script's `&` some are ignored, and every command would inherit that.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)
    try:
        return build_world()
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(f"cannot build the closed test world, and nothing runs outside it: {error}") from error
