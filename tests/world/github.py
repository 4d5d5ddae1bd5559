"""The mock GitHub: `git http-backend` and LFS behind github.com, and an API for gh.

A test module gets the fixture `github` with `pytest_plugins = ["world.github"]`.
"""

import base64
import contextlib
import http.client
import re
import subprocess
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pytest

from world.box import Box
from world.github_api import GIT_ENV, Api, Node, git
from world.net import BLOCK, Net, Request

TOKEN = "ghp_" + "MadeUpForTests0".ljust(36, "7")
LFS_AUTHORIZATION = "RemoteAuth made-up"
REPO_CONFIG = (
    "[http]\nreceivepack = true\n[receive]\ncertNonceSeed = seed\nadvertisePushOptions = true\nautogc = false\n"
)


def token_of(request: Request) -> str | None:
    scheme, _, value = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "basic":
        user, _, password = base64.b64decode(value).decode().partition(":")
        return user if password in ("", "x-oauth-basic") else password
    return value or None


class GitHub:
    """`token` may do anything, so whatever is refused was refused by ambit. `requests` is all that arrived."""

    token = TOKEN

    def __init__(self, net: Net, folder: Path) -> None:
        self.folder = folder
        self.api = Api()
        self.requests: list[Request] = []
        self.lfs_objects: dict[str, bytes] = {}
        net.serve("github.com", self.serve_git)
        net.serve("api.github.com", self.serve_api)
        net.serve("lfs.github.com", self.serve_lfs_object)

    def create_repo(self, name: str, *, private: bool = True, empty: bool = False, ids: str = "sha1") -> str:
        """Makes `owner/name`, with a README.md on main unless it is to be empty. Returns its URL."""
        path = self.folder / f"{name.lower()}.git"
        path.mkdir(parents=True)
        git(path, "init", "--quiet", "--bare", "--template=", "--initial-branch=main", f"--object-format={ids}")
        with (path / "config").open("a") as config:
            config.write(REPO_CONFIG)
        self.api.add_repo(name, path, private)
        if not empty:
            self.commit(name, "main", "README.md", "hello\n")
        return f"https://github.com/{name}.git"

    def repo(self, name: str) -> Node:
        return self.api.repos[name.lower()]

    def path(self, name: str) -> Path:
        """The bare repository."""
        return self.repo(name)["path"]

    def commit(self, name: str, branch: str, file: str, content: str) -> None:
        """Commits upstream. A new branch starts from main."""
        refs = self.refs(name)
        parent = refs.get(f"refs/heads/{branch}") or refs.get("refs/heads/main")
        script = f"commit refs/heads/{branch}\ncommitter Mock <mock@example.test> 1700000000 +0000\n"
        script += f"data <<END\nChange {file}\nEND\n" + (f"from {parent}\n" if parent else "")
        script += f"M 644 inline {file}\ndata {len(content.encode())}\n{content}\n"
        git(self.path(name), "fast-import", "--quiet", stdin=script)

    def refs(self, name: str) -> dict[str, str]:
        lines = git(self.path(name), "for-each-ref", "--format=%(refname) %(objectname)").splitlines()
        return dict(line.split() for line in lines)

    def serve_api(self, request: Request) -> None:
        self.requests.append(request)
        if token_of(request) != self.token:
            request.reply({"message": "Bad credentials"}, 401)
        elif "User-Agent" not in request.headers:
            request.reply("Please make sure your request has a User-Agent header", 403)
        elif request.method == "POST" and request.path == "/graphql":
            request.reply(self.api.graphql(request.json()))
        else:
            given = request.json() if request.body else {}
            status, reply = self.api.rest(request.method, unquote(request.path), given)
            request.reply(reply, status, {"X-OAuth-Scopes": "read:org, repo"})

    def serve_git(self, request: Request) -> None:
        self.requests.append(request)
        found = re.fullmatch(r"/([^/]+/[^/]+?)(?:\.git)?/(info/refs|git-\w+-pack|info/lfs/.+)", request.path)
        if not found:
            return request.reply("Not Found", 404)
        name, action = found[1].lower(), found[2]
        repo = self.api.repos.get(name)
        is_batch = action == "info/lfs/objects/batch"
        reads = request.json()["operation"] == "download" if is_batch else "git-upload-pack" in request.target
        token = token_of(request)
        if token != self.token and (token or not repo or repo["isPrivate"] or not reads):
            return request.reply("Unauthorized", 401, {"WWW-Authenticate": 'Basic realm="GitHub"'})
        if not repo:
            return request.reply("Repository not found.", 404, {"Content-Type": "text/plain"})
        if action.startswith("info/lfs/"):
            reply = self.lfs_batch(request.json()) if is_batch else {"ours": [], "theirs": [], "locks": []}
            return request.reply(reply, 200, {"Content-Type": "application/vnd.git-lfs+json"})
        return self.run_backend(request, f"/{name}.git/{action}")

    def run_backend(self, request: Request, path: str) -> None:
        env = GIT_ENV | {
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": path,
            "REQUEST_METHOD": request.method,
            "QUERY_STRING": request.target.partition("?")[2],
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
            "HTTP_GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
        }
        pipe = subprocess.PIPE
        with subprocess.Popen(["git", "http-backend"], env=env, stdin=pipe, stdout=pipe, cwd="/") as backend:
            with contextlib.suppress(BrokenPipeError), backend.stdin:
                backend.stdin.writelines(request.chunks)
            headers = dict(http.client.parse_headers(backend.stdout))
            status = int(headers.pop("Status", "200").split()[0])
            headers.pop("Content-Length", None)
            request.stream(iter(lambda: backend.stdout.read1(BLOCK), b""), status, headers)

    def lfs_batch(self, batch: dict[str, Any]) -> dict[str, Any]:
        for item in batch["objects"]:
            link = {"href": f"https://lfs.github.com/{item['oid']}", "header": {"Authorization": LFS_AUTHORIZATION}}
            item["actions"] = {batch["operation"]: link}
        return {"objects": batch["objects"]}

    def serve_lfs_object(self, request: Request) -> None:
        self.requests.append(request)
        if request.headers.get("Authorization") != LFS_AUTHORIZATION:
            request.reply("Forbidden", 403)
        elif request.method == "PUT":
            self.lfs_objects[request.path[1:]] = request.body
            request.reply()
        else:
            request.reply(self.lfs_objects[request.path[1:]])


@pytest.fixture
def github(net: Net, box: Box) -> GitHub:
    """Also gives the box's user the token, as GH_TOKEN."""
    box.env["GH_TOKEN"] = TOKEN
    return GitHub(net, box.root / "github")
