"""@npm and @pypi follow the caller's own settings."""

import shutil

import made_up
import pytest
from world.enter import PATH

TOKEN = made_up.fill("npm_{A:36}")
SAVED = {
    "clean": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "untidy": lambda text: "; note\n\n" + text.replace("=", " = ").replace("\n", " \n").rstrip(),
}


def allowed(box, host, *flags, env=None):
    result = box.ambit("why", *(flags or ("--net", "git")), "--host", host, env=env)
    assert result.returncode in (0, 1), result.stderr
    return result.returncode == 0


def counting_npm(box):
    """Puts first on PATH an npm that counts its starts and then runs the real one."""
    count = box.write(box.tmp / "count")
    box.write(box.tmp / "bin/npm", f'#!/bin/sh\necho >> {count}\nexec {shutil.which("npm", path=PATH)} "$@"\n', 0o755)
    box.env["PATH"] = f"{box.tmp}/bin:{box.env['PATH']}"
    return lambda: len(count.read_text())


def test_npm_inside_has_the_setting_without_the_token(box, net):
    site = net.serve("mirror.test", lambda request: request.reply({}), port=8080, tls=False)
    text = f"registry=http://mirror.test:8080/npm/\n@acme:registry=https://scoped.test/\n//mirror.test:8080/npm/:_authToken={TOKEN}\n"
    box.write("~/.npmrc", text)
    script = "npm ping --no-update-notifier && npm config get @acme:registry && env && cat /run/ambit/npmrc"
    seen = box.sh(script, "--net", "git").ok()
    assert "https://scoped.test/" in seen and TOKEN not in seen
    assert [(request.path, request.headers["Authorization"]) for request in site.requests] == [("/npm/-/ping", None)]
    assert allowed(box, "scoped.test") and not allowed(box, "mirror.test")
    assert not allowed(box, "scoped.test", "--net", "board")
    assert not allowed(box, "scoped.test", "--allow", "*", "--deny", "@npm")


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_a_registry_on_the_hosts_loopback(box, net, host):
    site = net.serve("own.test", lambda request: request.reply({}), port=4873, tls=False, address="127.0.0.1")
    box.run("--allow", "@npm", "npm", "ping", env={"npm_config_registry": f"http://{host}:4873"}).ok()
    assert "/-/ping" in [request.path for request in site.requests]


@pytest.mark.parametrize("saved", [*SAVED, "variable", "{} ; note", "'{}'", '"{}"'])
def test_npms_password_stays_outside(box, saved):
    url = "https://user:hunter2@mirror.test:8443/npm/"
    if saved in SAVED:
        box.write("~/.npmrc", SAVED[saved](f"registry={url}\n"))
    elif saved != "variable":
        box.write("~/.npmrc", "registry=" + saved.format(url))
    else:
        box.env["NPM_CONFIG_REGISTRY"] = url
    seen = box.sh("cat /run/ambit/npmrc; env", "--net", "git").ok()
    assert "registry=https://mirror.test:8443/npm/\n" in seen and "hunter2" not in seen
    assert not any(b"hunter2" in file.read_bytes() for file in (box.state / "cache").iterdir())
    assert allowed(box, "mirror.test:8443")


def test_npms_other_settings_may_hold_any_text(box):
    name = "Ã\x89lise \x7f \x85 \u2028 \U0001f600 'a' \"b\" \\ \t &c *d"
    box.write("~/.npmrc", f"init-author-name={name}\nca[]=one\nca[]=two\nregistry=https://mirror.test/\n")
    assert allowed(box, "mirror.test") and not allowed(box, "other.test")


def test_npm_is_asked_again_only_when_its_settings_change(box, net):
    starts = counting_npm(box)
    box.env["npm_config_globalconfig"] = str(box.write(box.tmp / "global", "registry=https://global.test/\n"))
    assert not allowed(box, "global.test", "--net", "board") and starts() == 0
    assert allowed(box, "global.test") and allowed(box, "global.test", env={"OTHER": "1"}) and starts() == 1
    box.write(box.tmp / "global", "registry=https://changed.test/\n")
    assert allowed(box, "changed.test") and not allowed(box, "global.test") and starts() == 2
    box.write("~/.npmrc", "registry=https://${MIRROR}/\n")
    assert allowed(box, "a.test", env={"MIRROR": "a.test"}) and allowed(box, "b.test", env={"MIRROR": "b.test"})
    assert allowed(box, "c.test", env={"npm_config_registry": "https://c.test"})
    assert net.queries == [] and sorted(path.name for path in box.home.iterdir()) == [".local", ".npmrc"]


def test_the_work_folder_has_no_say(box):
    box.write("~/.npmrc", "registry=https://mirror.test/\n")
    planted = box.write(".npmrc", "registry=https://planted.test/\n")
    box.write("package.json", "{}")
    box.write("bin/npm", f"#!/bin/sh\ntouch {box.tmp}/ran\n", 0o755)
    hook = box.write("hook.js", f"require('fs').writeFileSync('{box.tmp}/ran', '')")
    env = {"PATH": f"{box.work}/bin:{box.env['PATH']}", "NODE_OPTIONS": f"--require {hook}"}
    assert allowed(box, "mirror.test", env=env) and not allowed(box, "planted.test", env=env)
    assert not (box.tmp / "ran").exists()
    for variable in ("npm_config_userconfig", "npm_config_globalconfig"):
        box.write("~/.npmrc")
        assert not allowed(box, "planted.test", env={variable: planted})
        assert allowed(box, "planted.test", env={variable: shutil.copy(planted, box.tmp)})


def test_a_projects_npmrc_still_wins_inside(box):
    box.write("~/.npmrc", "registry=https://mirror.test/\n")
    box.write(".npmrc", "registry=https://project.test/\n")
    box.write("package.json", "{}")
    assert box.run("--net", "git", "npm", "config", "get", "registry").ok() == "https://project.test/\n"


def test_without_a_working_npm_the_bundle_is_empty(box):
    box.write("~/.npmrc", "registry=https://mirror.test/\n")
    assert not allowed(box, "mirror.test", env={"PATH": box.tmp})
    box.write(box.tmp / "npm", "#!/bin/sh\nexit 1\n", 0o755)
    result = box.run("--net", "git", "/bin/true", env={"PATH": box.tmp})
    assert result.returncode == 0 and "@npm" in result.stderr and "--allow" in result.stderr
    assert allowed(box, "mirror.test")


@pytest.mark.parametrize("saved", SAVED)
def test_pips_indexes(box, saved):
    text = """[global]
index-url=https://outranked.test/simple
trusted_host: extra.test
[install]
index-url=https://user:hunter2@index.test/simple
extra-index-url=
    http://extra.test/a
    # https://comment.test/
    https://more.test:8443/b
timeout=5
[search]
index-url=https://search.test/
"""
    box.write("~/.config/pip/pip.conf", SAVED[saved](text))
    seen = box.run("--allow", "@pypi", "printenv", "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST").ok()
    assert seen == "https://index.test/simple\nhttp://extra.test/a https://more.test:8443/b\nextra.test\n"
    hosts = [
        "pypi.org",
        "index.test",
        "extra.test:80",
        "more.test:8443",
        "outranked.test",
        "comment.test",
        "search.test",
    ]
    assert [host for host in hosts if allowed(box, host, "--allow", "@pypi")] == hosts[:4]


def test_pips_files_rank_as_pip_ranks_them(box):
    def agrees(name):
        listed = box.host("python3", "-m", "pip", "config", "list").ok()
        return f"{name}.test" in listed and allowed(box, f"{name}.test", "--allow", "@pypi")

    for name, path in (("old", "~/.pip/pip.conf"), ("user", "~/.config/pip/pip.conf"), ("named", box.tmp / "pip.conf")):
        file = box.write(path, f"[global]\nindex-url = https://{name}.test/\n")
        if name == "named":
            box.env["PIP_CONFIG_FILE"] = str(file)
        assert agrees(name)
    box.env["PIP_INDEX_URL"] = "https://variable.test/"
    assert agrees("variable") and not allowed(box, "named.test", "--allow", "@pypi")


def test_a_pip_file_that_a_sandbox_can_write_is_not_used(box):
    for folder, trusted in ((box.work / ".venv", False), (box.tmp / "venv", True)):
        box.write(folder / "pip.conf", "[global]\nindex-url = https://index.test/\n")
        assert allowed(box, "index.test", "--allow", "@pypi", env={"VIRTUAL_ENV": folder}) == trusted


@pytest.mark.parametrize("url", [f"https://index.test/{TOKEN}/", "https://user:12/hunter2@index.test/", "https://*/"])
def test_a_url_that_may_hide_a_token_is_left_out(box, url):
    result = box.run("--allow", "@pypi", "env", env={"PIP_INDEX_URL": url})
    assert "PIP_INDEX_URL" not in result.ok()
    assert "index-url" in result.stderr and TOKEN not in result.stderr and "hunter2" not in result.stderr
