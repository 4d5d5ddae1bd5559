"""Role files and policy flags, through the real commands."""

import json
import os
import resource

import jsonschema
import pytest
import yaml
from world.box import sanitized
from world.enter import BUILD, CHECKOUT

ROLES = CHECKOUT / "tests/roles"
TOKEN = "ghp_" + "a1B2" * 9


def card(box, *args, **options):
    return json.loads(box.ambit("explain", "--json", *args, **options).ok())


def subjects(found, section, grant):
    return [row["subject"] for row in found[section] if row["grant"] == grant]


def settings(found):
    values = dict(subject.split("=") for subject in subjects(found, "settings", "set"))
    return values | {"work": next(row["grant"] for row in found["files"] if row["subject"] == found["work"])}


def cap_memory_and_time():
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    if not sanitized():
        resource.setrlimit(resource.RLIMIT_DATA, (256 << 20, 256 << 20))


def refusal(box, *flags, **options):
    result = box.run(*flags, "--", "touch", "started", **options)
    assert (result.returncode, result.stdout) == (125, "")
    assert result.stderr.startswith("ambit: ")
    assert result.stderr.count("\n") == 1
    assert not (box.work / "started").exists()
    return result.stderr


@pytest.mark.parametrize(
    ("role", "want", "warnings"),
    [
        (ROLES / "crew-analyst.md", "board board analyst read", 0),
        (ROLES / "crew-no-capabilities.md", "none none executor write", 0),
        (ROLES / "agent-file.md", "git none executor write", 0),
        (ROLES / "typed-on-windows.md", "board board executor read", 0),
        (ROLES / "unknown-values.md", "none none executor read", 3),
        ("reviewer", "board board analyst read", 0),
        ("triager", "board board analyst write", 0),
        ("executor", "git git-write executor write", 0),
    ],
)
def test_roles_as_people_write_them(box, role, want, warnings):
    found = settings(card(box, "--role", role))
    assert [found[key] for key in ("net", "creds", "profile", "work")] == want.split()
    ran = box.run("--role", role, "--quiet", "--", "touch", "made", env={"GH_TOKEN": TOKEN})
    assert (box.work / "made").exists() == want.endswith("write")
    assert ran.stderr.count("ambit: ") == warnings
    checked = box.ambit("check", role)
    assert (checked.returncode, checked.stdout.count("\n")) == (min(warnings, 1), warnings)


def test_hosts_typed_on_windows(box):
    allowed = subjects(card(box, "--role", ROLES / "typed-on-windows.md"), "hosts", "allow")
    assert allowed[:2] == ["docs.example.test", "cache.example.test:8443"]


@pytest.mark.parametrize(
    ("name", "line", "words"),
    [
        ("unquoted-patterns.yaml", 7, "starts with * or @ needs quotes"),
        ("slip-in-key.md", 3, "did you mean fs_work?"),
        ("never-closed.md", 1, "no closing ---"),
    ],
)
def test_a_bad_role_stops_the_launch(box, name, line, words):
    said = refusal(box, "--role", ROLES / name)
    assert said.startswith(f"ambit: {ROLES / name}:{line}: ")
    assert words in said
    checked = box.ambit("check", "reviewer", ROLES / name, "triager")
    assert (checked.returncode, "ambit: " + checked.stdout) == (1, said)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--net", "gti"], "did you mean git?"),
        (["--net="], "--net needs a value"),
        (["--net"], "--net needs a value"),
        (["--ent", "git"], "did you mean --net?"),
        (["-net", "git"], "did you mean --net?"),
        (["--fs_work", "ro"], "did you mean --fs-work?"),
        (["--branches", "x"], "did you mean --branch?"),
        (["--rol", "x"], "did you mean --role?"),
        (["--extends", "x"], "--help"),
        (["--quiet=1"], "takes no value"),
        (["--role", "reviewer", "--role", "executor"], "twice"),
        (["--role", "nobody"], "no role"),
        (["--role", "absent.md"], "No such file"),
        (["--role", "./"], "not a regular file"),
        (["--role", "executor", "--manifest", "absent"], "cannot open the manifest"),
        (["--allow", ","], "empty value"),
        (["--allow", "a\x1b[2J\nambit: forged"], "is not a host"),
        ([f"--token={TOKEN}"], "no flag"),
        (["--secret", TOKEN], "never the value"),
        (["--secret", "NAME=hunter2"], "never the value"),
        (["--allow", "https://me:hunter2@a.test"], "no scheme"),
    ],
)
def test_a_bad_flag_stops_the_launch(box, flags, words):
    said = refusal(box, *flags)
    assert words in said
    assert not any(text in said for text in (TOKEN, "hunter2", "\x1b"))


def test_flags_override_values_and_add_to_lists(box):
    box.write("r.yaml", "net: git\nallow: a.test\noffline: true\n")
    found = card(box, "--net=board", "--allow", "b.test,c.test", "--role", "r.yaml", "--offline=false")
    assert found["settings"][0] == {"grant": "set", "subject": "net=board", "origin": "--net"}
    origins = {row["subject"]: row["origin"] for row in found["hosts"]}
    assert [origins[host] for host in ("a.test", "c.test", "github.com")] == ["r.yaml:2", "--allow", "tier board"]
    assert "pypi.org" not in origins


def test_flags_end_at_the_command(box):
    assert (
        box.run("--env", "A=1,2", "sh", "-c", 'echo "$A" "$@"', "sh", "--net", "--", "-h").ok() == "1,2 --net -- -h\n"
    )


def test_no_ambient_variable_widens_a_run(box):
    found = settings(card(box, env={"CB_NET": "open", "CB_CREDS": "git-write"}))
    assert (found["net"], found["creds"]) == ("none", "none")


def test_the_order_of_look_up(box):
    def net(*flags, **options):
        return settings(card(box, "--role", "executor", *flags, **options))["net"]

    for name in ("executor", "executor.md", "roles/executor.md"):
        box.write(name, "---\nnet: open\n---\n")
    assert net() == "git"
    box.write("~/.config/ambit/roles/executor.yaml", "extends: executor\nnet: board\n")
    assert net() == "board"
    assert settings(card(box, "--role", "executor"))["creds"] == "git-write"
    box.write("~/team/roles/executor.md", "---\nnet: none\n---\n")
    assert net(env={"CB_MANIFEST": box.home / "team"}) == "none"
    assert net("--manifest", box.work, env={"CB_MANIFEST": box.home / "team"}) == "open"


def test_extends(box):
    box.write("team/base.yaml", "net: git\nallow: a.test\nfs_work: ro\n")
    box.write("team/child.yaml", "net: board\nallow: b.test\nextends: base.yaml\n")
    found = card(box, "--role", "team/child.yaml")
    assert (settings(found)["net"], settings(found)["work"]) == ("board", "read")
    assert subjects(found, "hosts", "allow")[:2] == ["a.test", "b.test"]
    box.write("team/base.yaml", "extends: ../team/child.yaml\n")
    assert "base.yaml:1: team/child.yaml extends itself" in refusal(box, "--role", "team/child.yaml")
    for number in range(17):
        box.write(f"{number}.yaml", f"extends: {number - 1}.yaml\n" if number else "")
    box.ambit("check", "15.yaml").ok()
    assert "limit of 16" in refusal(box, "--role", "16.yaml")


def test_a_sandbox_cannot_change_its_own_role(box):
    files = [box.write("team/roles/base.md", "---\n---\n"), box.write("real/r.yaml", "extends: base\n")]
    (box.work / "link.yaml").symlink_to("real/r.yaml")
    script = """for f in link.yaml real/r.yaml team/roles/base.md team/roles/new.md; do
        echo 'net: open' >>$f; echo 'net: open' >x; mv -f x $f; done; mv real r2; mv team t2; echo done >control"""
    box.sh(script, "--manifest", "team", "--role", "link.yaml").ok()
    assert (box.work / "control").exists()
    assert (box.work / "link.yaml").is_symlink()
    assert [file.read_text() for file in files] == ["---\n---\n", "extends: base\n"]
    assert not (box.work / "team/roles/new.md").exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (lambda: "#" * (1024 * 1024 + 1), "limit of 1048576 bytes"),
        (lambda: "allow: " + "[" * 1_000_000, "limit of 16 levels"),
        (lambda: "allow:\n" + "- " * 500_000, "limit of 16 levels"),
        (lambda: "k: [\n" * 200_000, "limit of 1024 keys"),
        (lambda: "{a: &a [x, x], " + "b: &a [*a, *a, *a], " * 1000 + "allow: *a}", "aliases"),
        (lambda: "allow: " + ",".join(f"h{number}" for number in range(70_000)), "limit of 65536"),
        (lambda: "net: git\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_limits(box, text, words):
    box.write("r.yaml", text())
    assert words in refusal(box, "--role", "r.yaml", preexec_fn=cap_memory_and_time)


@pytest.mark.parametrize(
    ("key", "entry"),
    [
        ("allow", "h#.test"),
        ("deny", "*.h#.test"),
        ("hide", "h#"),
        ("env", "V#=1"),
        ("branches", "b#"),
        ("repos", "a/#"),
    ],
)
def test_a_list_near_its_limit_runs_under_the_same_cap(box, key, entry):
    """Work that grew with the square of these entries would take minutes."""
    box.write("r.yaml", f"{key}:\n" + "".join(f"- '{entry.replace('#', str(number))}'\n" for number in range(50_000)))
    assert box.run("--role", "r.yaml", "echo", "started", preexec_fn=cap_memory_and_time).ok() == "started\n"


def test_a_fifo_as_a_role_does_not_hang(box):
    os.mkfifo(box.work / "r.yaml")
    assert "not a regular file" in refusal(box, "--role", "r.yaml")


def test_check_finds_secrets_in_env(box):
    box.write("good.yaml", "env: [CI, MODE=test]\nreveal: API_TOKEN\n")
    box.ambit("check", "good.yaml").ok()
    for entry in ("API_TOKEN", f"A={TOKEN}"):
        box.write("bad.yaml", f"env:\n- {entry}\n")
        result = box.ambit("check", "bad.yaml")
        assert (result.returncode, result.stdout[:11]) == (1, "bad.yaml:2:")
        assert TOKEN not in result.stdout
    assert box.ambit("check").returncode == 125


def test_check_finds_paths_that_no_run_gets(box):
    box.write("~/notes/a")
    box.write("r.yaml", "read: [/opt, ~/elsewhere, relative]\nwrite: ~/notes\n")
    box.ambit("check", box.work / "r.yaml", cwd=box.home).ok()
    box.ambit("check", "executor", env={"HOME": "/usr/src/app"}).ok()
    for text in ("write: ~/", "write: /", "read: /proc"):
        box.write("r.yaml", text)
        result = box.ambit("check", "r.yaml")
        assert (result.returncode, "ambit: " + result.stdout) == (1, refusal(box, "--role", "r.yaml"))


@pytest.mark.parametrize(
    "text", ["net: board\ncreds: board\nsecrets: GH_TOKEN@api.github.com", "secrets: ACME@a.test\nenv: ACME"]
)
def test_check_finds_secrets_that_clash(box, text):
    box.write("r.yaml", text)
    checked = box.ambit("check", "r.yaml")
    said = refusal(box, "--role", "r.yaml", env={"GH_TOKEN": TOKEN, "ACME": "made-up-value"})
    assert (checked.returncode, "ambit: " + checked.stdout) == (1, said)
    box.write("r.yaml", "net: board\ncreds: board\nagent: claude\nsecrets: [ACME@a.test, STORED_ELSEWHERE]")
    box.ambit("check", "r.yaml").ok()


def test_the_schema_agrees_with_the_loader(box):
    schema = json.loads((BUILD / "schema/role.schema.json").read_text())
    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    full = yaml.safe_load((ROLES / "every-key.yaml").read_text())
    assert set(full) == set(schema["properties"])
    good = [full, {"name": "x", "allow": "a.test, b.test", "timeout": 90, "env": {"A": "b"}}]
    good += [
        {key: word} for key in ("net", "profile", "agent", "fs_cbnet") for word in schema["properties"][key]["enum"]
    ]
    bad = [{"net": "gti"}, {"merge": "sure"}, {"allow": {"a": "b"}}, {"secrets": [{"name": "A", "method": "GET"}]}]
    for role in good + bad:
        box.write("r.yaml", yaml.safe_dump(role))
        assert validator.is_valid(role) == (box.ambit("check", "r.yaml").returncode == 0) == (role in good), role
