"""The servers that the benchmarks talk to, and the ways in which they measure."""

import base64
import contextlib
import functools
import json
import os
import re
import shlex
import socket
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from world.box import AMBIT, Box, Process, Word, wait_for
from world.enter import BUILD, CACHE, CHECKOUT
from world.net import Net

MIB = 1 << 20
KEY = "made-up-key-for-the-benchmarks"
TOKEN = "ghp_" + "MadeUp".ljust(36, "7")
PLAIN_PORT, SQUID_PORT = 8080, 3128
CODEX, SRT = "Codex sandbox", "sandbox-runtime"
PATIENCE_S = 300
TEARDOWN_S = 0.05  # for the kernel to take down the namespaces of the turn before

Command = Sequence[Word]
Figures = dict[str, float]

NGINX = """
daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr; worker_rlimit_nofile 8192;
events {{ worker_connections 4096; }}
http {{
    access_log off; sendfile on; keepalive_requests 100000000; root {folder};
    client_body_temp_path {folder}/t; proxy_temp_path {folder}/t; fastcgi_temp_path {folder}/t;
    uwsgi_temp_path {folder}/t; scgi_temp_path {folder}/t;
    ssl_protocols TLSv1.3; ssl_certificate {cert}; ssl_certificate_key {key};
    server {{
        listen {address}:443 ssl backlog=4096; listen {address}:8080 backlog=4096;
        location = /small {{ return 200 "ok"; }}
        location /keyed/ {{
            if ($http_authorization != "Bearer {secret}") {{ return 401; }}
            rewrite ^/keyed(/small|/large) $1 last;
        }}
        location /acme/ {{
            add_header WWW-Authenticate Basic always;
            if ($http_authorization != "Basic {login}") {{ return 401; }}
            client_max_body_size 0; fastcgi_request_buffering off; fastcgi_max_temp_file_size 0;
            fastcgi_pass unix:{folder}/git.socket;
            fastcgi_param SCRIPT_FILENAME /usr/lib/git-core/git-http-backend;
            fastcgi_param GIT_PROJECT_ROOT {folder}; fastcgi_param GIT_HTTP_EXPORT_ALL "";
            fastcgi_param REMOTE_USER tester;
            fastcgi_param PATH_INFO $uri; fastcgi_param QUERY_STRING $query_string;
            fastcgi_param REQUEST_METHOD $request_method; fastcgi_param CONTENT_TYPE $content_type;
        }}
    }}
}}
"""
HAPROXY = """
global
    nbthread 1
    maxconn 200
    {tuning}
    ssl-default-bind-ciphersuites TLS_AES_128_GCM_SHA256
    ssl-default-server-ciphersuites TLS_AES_128_GCM_SHA256
defaults
    timeout connect 10s
    timeout client 60s
    timeout server 60s
listen tunnel
    mode tcp
    bind {tunnel}:443,{tunnel}:8080
    option splice-request
    option splice-response
    server nginx {upstream}
listen broker
    mode http
    bind {broker}:443 ssl crt {pem} alpn http/1.1
    http-request set-header Authorization "Bearer {secret}"
    server nginx {upstream}:443 ssl verify required ca-file {ca} verifyhost api.test
"""
SQUID = """
http_port 127.0.0.1:3128
acl site dstdomain site.test
http_access allow site
http_access deny all
cache deny all
access_log stdio:{folder}/squid.log
cache_log /dev/null
pid_filename none
pinger_enable off
"""
CODEX_CONFIG = """
default_permissions = "tunnel"
features.network_proxy = true
[permissions.tunnel]
extends = ":workspace"
network = { enabled = true, allow_local_binding = true, domains = { "site.test" = "allow" } }
[permissions.broker]
extends = ":workspace"
[permissions.broker.network]
enabled = true
allow_local_binding = true
domains = { "api.test" = "allow" }
mitm.hooks.key = { host = "api.test", methods = ["GET"], path_prefixes = ["/"], action = ["key"] }
mitm.actions.key.inject_request_headers = [{ name = "authorization", secret_env_var = "KEY", prefix = "Bearer " }]
"""


def sandbox(*flags: Word) -> list[Word]:
    return [AMBIT, "run", *flags, "--"]


def keyed(*command: Word) -> list[Word]:
    """A client that sends what it has as $KEY."""
    return ["sh", "-c", 'exec "$@" -H "Authorization: Bearer $KEY"', "sh", *command]


TUNNELLED = sandbox("--allow", "site.test", "--allow", f"site.test:{PLAIN_PORT}")
BROKERED = sandbox("--secret", "KEY@api.test")


def family(pid: int) -> list[Path]:
    """The /proc folders of a process and all below it."""
    folder = Path(f"/proc/{pid}")
    children = [child for task in folder.glob("task/*/children") for child in task.read_text().split()]
    return [folder, *(below for child in children for below in family(int(child)))]


def total(files: Iterator[Path], field: str) -> int:
    return sum(int(number) for file in files for number in re.findall(rf"{field}:\s*(\d+)", file.read_text()))


def cpu_seconds(process: Process) -> float:
    files = [file for each in family(process.pid) for file in each.glob("task/*/schedstat")]
    return sum(int(file.read_text().split()[0]) for file in files) / 1e9


def listening(address: str, port: int) -> bool:
    with contextlib.suppress(OSError), socket.create_connection((address, port)):
        return True
    return False


class Rig:
    """Each server starts when it is first needed. A `quick` rig only shows that a section works."""

    def __init__(self, box: Box, net: Net, *, quick: bool) -> None:
        self.box, self.net, self.quick = box, net, quick
        self.folder = Path("/tmp/served")  # in memory
        self.folder.mkdir()
        self.bulk_size = self.size(1024) * MIB
        self.burst_ms = 1000
        box.env |= {"KEY": KEY, "GH_TOKEN": TOKEN}
        box.write("~/.gitconfig", "[user]\nname = Tester\nemail = tester@example.test\n")
        box.write("~/.npmrc", "registry=https://npm.test/\nupdate-notifier=false\n")
        box.git("init", "-q", box.tmp / "origin")
        box.write(box.tmp / "origin/README.md", "hello\n")
        box.git("add", ".", cwd=box.tmp / "origin")
        box.git("commit", "-m", "Begin", cwd=box.tmp / "origin")
        box.git("clone", box.tmp / "origin", ".")
        box.git("remote", "set-url", "origin", "https://github.com/acme/app.git")

    def size(self, full: int) -> int:
        return max(1, full // 20) if self.quick else full

    def output(self, *command: Word, **options: object) -> str:
        return self.box.host(*command, timeout=PATIENCE_S, **options).ok()

    def medians(self, rounds: int, contenders: Mapping[str, Callable[[], list[float]]]) -> Figures:
        """Each round has a turn for every contender, in the reverse order of the last."""
        samples: dict[str, list[float]] = {name: [] for name in contenders}
        for number in range(1 if self.quick else rounds):
            for name in reversed(samples) if number % 2 else samples:
                samples[name] += contenders[name]()
        return {name: statistics.median(values) for name, values in samples.items()}

    def times(
        self, command: Command, runs: int, *, inside: Command = (), prepare: str = "", **options: object
    ) -> list[float]:
        """Milliseconds from start to exit. With `inside`, the clock itself is in that sandbox."""
        flags = ["-N", "--style=none", "--export-json=/dev/stdout", f"--runs={self.size(runs)}"]
        flags += ["--prepare", prepare] if prepare else ["--warmup=1"]
        result = self.box.host(*inside, "hyperfine", *flags, shlex.join(map(str, command)), **options)
        if result.returncode != 0:  # to see why
            self.output(*inside, *command, **options)
        return [seconds * 1000 for seconds in json.loads(result.ok())["results"][0]["times"]]

    def race(self, commands: Mapping[str, Command], runs: int = 40, rounds: int = 7, **options: object) -> Figures:
        def turn(command: Command) -> list[float]:
            time.sleep(TEARDOWN_S)
            return self.times(command, runs, **options)

        return self.medians(rounds, {name: functools.partial(turn, command) for name, command in commands.items()})

    def compare(self, commands: Mapping[str, Command], read: Callable[[str], float], rounds: int = 11) -> Figures:
        """For commands that print their own figure."""

        def turn(command: Command) -> list[float]:
            return [read(self.output(*command))]

        return self.medians(rounds, {name: functools.partial(turn, command) for name, command in commands.items()})

    def download(self, url: str) -> list[Word]:
        return ["curl", "-sSf", "--http1.1", "-o", "/dev/null", "-w", "%{size_download} %{time_total}", url]

    def download_rate(self, printed: str) -> float:
        size, seconds = printed.split()
        assert int(size) == self.bulk_size, printed
        return self.bulk_size / MIB / float(seconds)

    def requests(self, url: str, connections: int, seconds: int = 1) -> list[Word]:
        return ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s", url]

    @staticmethod
    def request_rate(printed: str) -> float:
        assert not re.search(r"Non-2xx|Socket errors| 0 requests", printed), printed
        return float(printed.split("Requests/sec:")[1].split()[0])

    def connections(self, *where: Word, clients: int = 8) -> list[Word]:
        return [self.program("connect"), self.size(self.burst_ms), clients, *where]

    def program(self, name: str) -> Path:
        """Built into the work folder, where a sandbox sees it."""
        path = self.box.work / name
        if not path.exists():
            sources = [CHECKOUT / f"bench/{name}.c", BUILD / "src/env/libambit.a"]
            self.output("cc", "-O2", "-pthread", f"-I{CHECKOUT}/src", "-o", path, *sources)
        return path

    def daemon(self, address: str, port: int, *command: Word) -> Process:
        process = self.box.spawn(*command)
        wait_for(lambda: listening(address, port) or process.poll() is not None)
        assert process.poll() is None, process.errors()
        return process

    def configure(self, name: str, template: str, **values: object) -> Path:
        return self.box.write(self.folder / name, template.format(folder=self.folder, secret=KEY, **values))

    @functools.cached_property
    def nginx(self) -> str:
        """Serves /small and /large, the same under /keyed to those with the key, and git. Yields its address."""
        address = self.net.name("site.test")
        for name in ("api.test", "npm.test", "github.com"):
            self.net.name(name, address)
        with (self.folder / "large").open("wb") as file:
            file.writelines(os.urandom(MIB) for _ in range(self.bulk_size // MIB))
        issued = self.net.ca.issue(
            "site.test", "api.test", "npm.test", "github.com", "tunnel.test", "tunnel.tuned.test"
        )
        login = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
        config = self.configure("nginx.conf", NGINX, address=address, cert=issued.cert, key=issued.key, login=login)
        self.box.spawn("fcgiwrap", "-s", f"unix:{self.folder}/git.socket")
        self.daemon(address, 443, "nginx", "-e", "stderr", "-c", config)
        return address

    @functools.cached_property
    def haproxy(self) -> Process:
        return self.start_haproxy("test")

    def start_haproxy(self, domain: str, *tuning: str) -> Process:
        """Splices at tunnel.DOMAIN, and adds the key at broker.DOMAIN."""
        issued = self.net.ca.issue(f"broker.{domain}")
        pem = self.box.write(self.folder / f"{domain}.pem", issued.cert.read_bytes() + issued.key.read_bytes())
        fronts = {name: self.net.name(f"{name}.{domain}") for name in ("tunnel", "broker")}
        values = {"upstream": self.nginx, "pem": pem, "ca": self.net.ca.file, "tuning": "\n".join(tuning), **fronts}
        config = self.configure(f"haproxy.{domain}.conf", HAPROXY, **values)
        return self.daemon(fronts["broker"], 443, "haproxy", "-db", "-f", config)

    @functools.cached_property
    def squid(self) -> Process:
        return self.daemon("127.0.0.1", SQUID_PORT, "squid", "-N", "-f", self.configure("squid.conf", SQUID))

    @property
    def bubblewrap(self) -> list[Word]:
        system = "--ro-bind /usr /usr --ro-bind /etc /etc --proc /proc --dev /dev --tmpfs /tmp".split()
        links = [path for path in map(Path, ("/bin", "/lib", "/lib64")) if path.is_symlink()]
        system += [word for link in links for word in ("--symlink", os.readlink(link), str(link))]
        return ["bwrap", "--unshare-all", *system, "--bind", self.box.work, self.box.work]

    def peers(self, mode: str) -> dict[str, list[Word]]:
        """The other agent sandboxes, set to "tunnel" to site.test or to "broker" the key for api.test."""
        self.box.write("~/.codex/config.toml", CODEX_CONFIG)
        settings: dict[str, Any] = {
            "network": {"allowedDomains": ["site.test", "api.test"], "deniedDomains": []},
            "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []},
        }
        if mode == "broker":
            settings["network"]["tlsTerminate"] = {}
            settings["credentials"] = {"envVars": [{"name": "KEY", "mode": "mask", "injectHosts": ["api.test"]}]}
        file = self.box.write(f"~/srt-{mode}.json", json.dumps(settings))
        # Codex's own program, without the Node script that npm puts before it.
        codex = next(CACHE.glob("agents/**/vendor/*/bin/codex"), Path("/nonexistent"))
        path = f"PATH={self.box.env['PATH']}:{codex.parents[1] / 'codex-path' if codex.exists() else ''}"
        srt = ["env", path, f"NODE_EXTRA_CA_CERTS={self.net.ca.file}", CACHE / "peers/bin/srt", "--settings", file]
        return {CODEX: [codex, "sandbox", "-P", mode, "--"], SRT: [*srt, "--"]}
