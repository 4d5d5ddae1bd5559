"""Commands installed under the home. pipx, virtualenvs, Go and npm are real; the rest are copies of their layouts."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile

import pytest
from places import readable, writable

WHEEL = "hello-1.0-py3-none-any.whl"

# For each: its PATH entries, its files (the first is the command), its links, and what lies beside it in private.
LAYOUTS = {
    "nvm": (
        ".nvm/versions/node/v22/bin",
        ".nvm/versions/node/v22/lib/node_modules/tool/cli.js .nvm/versions/node/v22/include/node/node.h",
        {".nvm/versions/node/v22/bin/tool": "../lib/node_modules/tool/cli.js"},
        ".npmrc .nvm/.cache/x",
    ),
    "fnm": (
        ".local/state/fnm_multishells/1_2/bin",
        ".local/share/fnm/node-versions/v22/installation/bin/tool"
        " .local/share/fnm/node-versions/v22/installation/lib/node_modules/npm/x",
        {
            ".local/state/fnm_multishells/1_2": "~/.local/share/fnm/aliases/default",
            ".local/share/fnm/aliases/default": "~/.local/share/fnm/node-versions/v22/installation",
        },
        ".local/state/history .local/share/other/x",
    ),
    "pyenv": (
        ".pyenv/shims",
        ".pyenv/shims/tool .pyenv/libexec/pyenv .pyenv/versions/3/bin/x .pyenv/version",
        {},
        ".pypirc",
    ),
    "uv": (
        ".local/bin",
        ".local/share/uv/tools/tool/bin/tool .local/share/uv/python/cpython/bin/python3",
        {".local/bin/tool": "~/.local/share/uv/tools/tool/bin/tool"},
        ".local/share/uv/credentials/credentials.toml",
    ),
    "rustup": (
        ".cargo/bin",
        ".cargo/bin/rustup .rustup/settings.toml .rustup/toolchains/stable/bin/rustc",
        {".cargo/bin/tool": "rustup"},
        ".cargo/credentials.toml .cargo/config.toml",
    ),
    "conda": (
        "miniforge3/condabin",
        "miniforge3/condabin/tool miniforge3/conda-meta/history miniforge3/lib/x miniforge3/envs/a/bin/x",
        {},
        "miniforge3/.condarc .condarc",
    ),
    "mise": (
        ".local/share/mise/shims",
        ".local/bin/mise .local/share/mise/installs/node/22/bin/node",
        {".local/share/mise/shims/tool": "~/.local/bin/mise"},
        ".config/other",
    ),
    "go": ("sdk/go/bin:go/bin", "go/bin/tool sdk/go/bin/go sdk/go/pkg/tool/x sdk/go/src/x", {}, "go/src/private/x"),
}


def on_path(box, *folders):
    box.env["PATH"] = ":".join([*map(str, folders), box.env["PATH"]])


@pytest.mark.parametrize("name", LAYOUTS)
def test_layout(box, name):
    entries, files, links, private = LAYOUTS[name]
    shown = [box.write(f"~/{file}", "#!/bin/sh\necho works\n", 0o755) for file in files.split()]
    hidden = [box.write(f"~/{file}", "x") for file in private.split()]
    for link, target in links.items():
        (box.home / link).parent.mkdir(parents=True, exist_ok=True)
        (box.home / link).symlink_to(target.replace("~", str(box.home)))
    on_path(box, *(box.home / entry for entry in entries.split(":")))
    assert box.run("tool").ok() == box.run("bash", "-lc", "tool").ok() == "works\n"
    assert readable(box, shown + hidden) == shown
    assert writable(box, shown) == []


def test_strange_path_entries_show_nothing_more(box):
    names = ("notes", ".cargo/credentials.toml", ".local/share/app/token", ".ssh/id", "projects/other/file")
    private = [box.write(f"~/{name}", "x") for name in names]
    box.sh(f"ln -s {box.home}/projects/other bin").ok()
    folders = ("", ".cargo", ".local", ".local/share", ".ssh", ".local/state/ambit/homes", "..")
    on_path(box, ".", "", "/", "../home/projects", box.work / "bin", *(box.home / folder for folder in folders))
    assert readable(box, private) == readable(box, private, cwd=box.tmp) == []
    on_path(box, box.home / "projects/other")
    assert readable(box, private) == private[-1:]


def test_a_command_that_is_a_planted_link_shows_nothing(box):
    script = box.write("~/private/script", "#!/bin/sh\necho secret\n", 0o755)
    box.sh(f"ln -s {script} link; echo '#!{script}' > shebang; chmod +x shebang").ok()
    assert box.run("./link").returncode == box.run("./shebang").returncode == 127
    assert box.run(script).ok() == "secret\n"


def test_the_commands_own_installation(box):
    box.write("~/app/node_modules/helper/index.js", "module.exports = 42\n")
    box.write("~/app/.npmrc", "x")
    program = "#!/usr/bin/env node\nconsole.log(require('helper'), require('fs').existsSync(process.argv[2]))\n"
    (box.home / "bin").mkdir()
    (box.home / "bin/tool").symlink_to(box.write("~/app/node_modules/tool/cli.js", program, 0o755))
    on_path(box, box.home / "bin")
    assert box.run("tool", box.home / "app/.npmrc").ok() == "42 false\n"


def wheel():
    files = {
        "hello.py": "def main():\n    print('hello')\n",
        "hello-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: hello\nVersion: 1.0\n",
        "hello-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "hello-1.0.dist-info/entry_points.txt": "[console_scripts]\nhello = hello:main\n",
        "hello-1.0.dist-info/RECORD": "",
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


def test_a_virtualenv_outside_the_work_folder(box):
    venv = box.home / ".virtualenvs/app"
    box.host("python3", "-m", "venv", "--without-pip", venv).ok()
    box.host("pip", "--python", venv / "bin/python", "install", "--no-index", box.write(box.tmp / WHEEL, wheel())).ok()
    assert box.run(venv / "bin/hello").ok() == "hello\n"
    on_path(box, venv / "bin")
    assert box.sh("python -c 'import hello; hello.main()'").ok() == "hello\n"


def test_pipx(box):
    box.env |= {"PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": "/dev/null"}
    box.host("pipx", "install", box.write(box.tmp / WHEEL, wheel()), timeout=300).ok()
    on_path(box, box.home / ".local/bin")
    assert box.sh("hello").ok() == "hello\n"


def test_go_builds_with_its_cache_in_the_private_home(box):
    box.write("main.go", 'package main\n\nfunc main() { println("hello") }\n')
    assert box.run("go", "run", "main.go", env={"GOCACHE": box.tmp}, timeout=300).stderr == "hello\n"
    assert list(box.state.glob("homes/*/files/.cache/go-build"))


def test_pip_installs_at_tier_git(box, net):
    link = f'<a href="https://files.pythonhosted.org/{WHEEL}">{WHEEL}</a>'
    net.serve("pypi.org", lambda request: request.reply(link, 200, {"Content-Type": "text/html"}))
    net.serve("files.pythonhosted.org", lambda request: request.reply(wheel()))
    script = "pip install -q --retries=0 --index-url=https://pypi.org/simple --target=lib hello && ls lib/hello.py"
    assert box.sh(script, "--net=board").returncode != 0
    assert box.sh(script, "--net=git").ok() == "lib/hello.py\n"


def test_npm_ci_at_tier_git(box, net):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.add(box.write(box.tmp / "package/package.json", '{"name":"a","version":"1.0.0"}').parent, "package")
    net.serve("npm.test", lambda request: request.reply(packed.getvalue()))
    box.write("~/.npmrc", "registry=https://npm.test/\n")
    box.env["NODE_EXTRA_CA_CERTS"] = str(net.ca.file)
    root = {"dependencies": {"a": "1.0.0"}}
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(packed.getvalue()).digest()).decode()
    package = {"version": "1.0.0", "resolved": "https://npm.test/a/-/a-1.0.0.tgz", "integrity": integrity}
    box.write("package.json", json.dumps(root))
    box.write(
        "package-lock.json", json.dumps({"lockfileVersion": 3, "packages": {"": root, "node_modules/a": package}})
    )
    script = "npm ci --fetch-retries=0 --no-audit --no-update-notifier >&2 && ls node_modules"
    assert box.sh(script, "--net=board").returncode != 0
    assert box.sh(script, "--net=git").ok() == "a\n"


def test_hide_takes_a_toolchain_away(box):
    tool = box.write("~/.cargo/bin/tool", "x")
    on_path(box, tool.parent)
    assert readable(box, [tool]) == [tool]
    assert readable(box, [tool], "--hide=~/.cargo") == []


def test_mises_settings_come_in_masked(box):
    settings = box.write("~/.config/mise/config.toml", '[tools]\nnode = "22"\n[env]\nAPI_KEY = "made-up"\n')
    on_path(box, box.write("~/.local/share/mise/shims/node").parent)
    inside = box.run("cat", settings).ok()
    assert 'node = "22"' in inside
    assert "made-up" not in inside
    assert box.sh("echo $MISE_TRUSTED_CONFIG_PATHS").ok() == "/\n"
