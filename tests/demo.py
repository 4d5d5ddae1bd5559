#!/usr/bin/python3
"""`make demo`: real commands under built-in roles, in a closed network with a mock GitHub and made-up secrets."""

import subprocess
import sys

import made_up
from world.box import Box
from world.dns import Resolver
from world.enter import enter
from world.github import GitHub
from world.net import Net

SECRETS = {"AWS_SECRET_ACCESS_KEY": made_up.fill("{6:40}"), "DATABASE_URL": made_up.fill("postgres://app:{A:16}@db")}

# What it shows, the command, and whether that succeeds.
STEPS = [
    ("The caller has three secrets.", "ambit env", True),
    (
        "Inside there is only a placeholder...",
        "ambit run --role reviewer -- env | grep -E 'TOKEN|SECRET|DATABASE'",
        True,
    ),
    (
        "...which works: the real token is added outside.",
        "ambit run --role reviewer -- gh api user -q .login",
        True,
    ),
    ("The real home is not there.", "ambit run --role reviewer -- cat ~/.ssh/id_ed25519", False),
    ("A reviewer cannot change the code...", "ambit run --role reviewer -- touch README.md", False),
    ("...or push it.", "ambit run --role reviewer -- git push origin HEAD:task/1", False),
    ("An executor can.", "ambit run --role executor --branch 'task/*' -- git push origin HEAD:task/1", True),
    (
        "Other hosts are refused, with the fix.",
        "ambit run --role reviewer -- curl -sSf https://docs.example.test",
        False,
    ),
    ("The log has it too.", "ambit log", True),
    ("The fix.", "ambit run --role reviewer --allow docs.example.test -- curl -sSf https://docs.example.test", True),
]


def set_scene(net, box):
    """A clone of the private repository acme/app, for a user with secrets. Returns the mock GitHub."""
    github = GitHub(net, box.root / "github")
    url = github.create_repo("acme/app")
    box.git("clone", "--quiet", github.path("acme/app"), ".")
    box.git("remote", "set-url", "origin", url)
    box.write("~/.ssh/id_ed25519", "a made-up key\n", 0o600)
    box.env |= SECRETS | {"GH_TOKEN": github.token}
    net.serve("docs.example.test")
    return github


def show(box, github):
    """Returns what went wrong, if anything."""
    for caption, command, succeeds in STEPS:
        result = box.host("bash", "-c", command, stderr=subprocess.STDOUT)
        print(f"\n# {caption}\n$ {command}\n{result.stdout}", end="", flush=True)
        if (result.returncode == 0) != succeeds:
            return f"demo: that should have {'succeeded' if succeeds else 'failed'}"
        if any(secret in result.stdout for secret in (github.token, *SECRETS.values())):
            return "demo: that showed a secret"
    return ""


if __name__ == "__main__":
    with Net(enter(), Resolver()) as world, Box() as user:
        problem = show(user, set_scene(world, user))
    sys.exit(problem or 0)
