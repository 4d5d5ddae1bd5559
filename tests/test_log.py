"""The audit log, `ambit log` and `ambit allow`."""

import json
import re
import resource
import shutil
from pathlib import Path
from urllib.parse import quote

import pytest
from gate_help import events, python, resume, says
from world.box import sanitized
from world.net import PRIVATE

SAMPLE = Path(__file__).parent / "fixtures/audit/version-1.jsonl"
RETRY = """
    for _ in range(2):
        say(greeting("a.test", 7000), greeting("x.b.test", 7000), greeting("localhost", 7001))
        pause()
"""


def run_id(box, **options):
    return box.audit(**options)[0]["run"]


def test_the_table_shows_what_happened_and_no_secret_or_query(box, net):
    net.serve("a.test")
    net.serve("api.test")
    script = """
        curl -s https://a.test https://b.test; curl -s https://a.test
        curl -s -H "Authorization: Bearer $KEY" -d private-body 'https://api.test/v1/x?q=private-query'; exit 3
    """
    box.sh(script, "--allow", "a.test", "--secret", "KEY@api.test", env={"KEY": "made-up-private-0123456789"})
    table = box.ambit("log").ok()
    for row in (
        r"allowed +a\.test$",
        r"allowed +a\.test +\(1 more\)",
        r"traffic +a\.test +sent [\d.]+ (B|KiB), received",
        r"refused +b\.test +not in .*; --allow b\.test$",
        r"allowed +api\.test +POST /v1/x with KEY",
        r"exit +status 3$",
    ):
        assert re.search(row, table, re.MULTILINE), table
    assert "private" not in table + box.ambit("log", "--json").ok()
    assert {event["v"] for event in box.audit()} == {1}


def test_a_token_in_a_path_is_neither_logged_nor_said(box, net):
    site, token = net.serve("api.test"), "ghp_" + "a1B2" * 9
    script = (
        f'for top in v1 v2; do curl -s -H "Authorization: Bearer $KEY" https://api.test/$top/{token}/{token}/x; done'
    )
    result = box.sh(script, "--secret", "KEY@api.test/v1", env={"KEY": "made-up-private-0123456789"})
    assert [request.path for request in site.requests] == [f"/v1/{token}/{token}/x"]
    logged = [event["detail"] for event in box.audit() if event["event"] == "request"]
    assert logged == [f"GET /{top}/{'*' * 40}/{'*' * 40}/x" for top in ("v1", "v2")]
    assert logged[1] in result.stderr and token not in result.stderr


def test_a_revealed_value_is_neither_logged_nor_said(box, net):
    site = net.serve("api.test")
    shown = {
        "WORD": "Hush-Hush7",
        "ODD": "hush/100%25 é+x",
        "ASKING": "hush42?more",
        "HOOK": "https://a-long-name-for-hooks.test/services/hush0123456789abcdef",
        "DSN": "https://hushed-key-9876543210@a-long-name-for-hooks.test/1",
    }
    script = f"""
        get() {{ curl -s -H "Authorization: Bearer $KEY" "https://api.test/$1"; }}
        for top in v1 v2; do
            get $top/$WORD/end; get $top/{quote(shown["ODD"], safe="")}; get $top/$ASKING; get $top/${{HOOK##*/}}
            get $top/{"x" * 498}$WORD; get $top/hush0123456789ab
        done
        get v2/hushed-key-9876543210
        curl -s https://$WORD.b.test $HOOK; mkdir -p .claude/hooks; touch .claude/hooks/$WORD
        cp /run/ambit/refusals.txt .
    """
    flags = ["--secret", "KEY@api.test/v1", *(f"--reveal={name}" for name in shown)]
    result = box.sh(script, *flags, env={"KEY": "made-up-private-0123456789", **shown})
    assert ["hush" in request.path.lower() for request in site.requests] == [True] * 5  # %2F is refused
    told = [result.stderr, box.ambit("log", "--json").ok(), (box.work / "refusals.txt").read_text()]
    for text in (*told, box.ambit("log", "--suggest").ok()):
        assert "hush" not in text.lower()
        for kept in (f"GET /v2/{'*' * 10}/end", f"{'*' * 10}.b.test", "a-long-name-for-hooks.test"):
            assert kept in text
    assert {event["subject"] for event in box.audit() if event["event"] == "reveal"} == set(shown)


def test_a_file_named_like_a_run_does_not_stand_for_its_log(box):
    box.sh("exit 3")
    for name in (run_id(box), "saved"):
        box.write(name, SAMPLE.read_text())
    assert box.ambit("log", run_id(box)).ok() == box.ambit("log").ok()
    assert box.ambit("log", "saved").ok() == box.ambit("log", SAMPLE).ok()


def test_each_folder_has_its_last_run(box):
    assert "ambit run" in box.ambit("log").stderr
    box.sh("exit 1")
    first = run_id(box)
    box.sh("exit 2")
    assert run_id(box) in box.ambit("log", cwd=box.tmp).stderr
    box.sh("exit 3", cwd=box.tmp)
    assert [box.audit(cwd=folder)[-1]["status"] for folder in (box.work, box.tmp)] == [2, 3]
    assert box.ambit("log", first).ok().endswith("status 1\n")
    for args in (["nonsense"], ["a", "b"], ["--suggest", "--json"], ["./missing"], ["/etc/passwd"], ["/etc"]):
        assert box.ambit("log", *args).returncode == 125


def test_text_from_the_sandbox_forges_no_line_and_sends_no_control(box):
    name = 'x"\\\n{"v":1,"event":"exit"}\x1b[2J\u202e\udcff'
    box.write(name, "#!/bin/sh\n", mode=0o755)
    box.run("--", f"./{name}").ok()
    assert [event["event"] for event in box.audit()] == ["start", "exit"]
    assert box.audit()[0]["subject"] == name.replace("\udcff", "\ufffd")
    table = box.ambit("log").ok()
    assert table.isascii() and all(line.isprintable() for line in table.split("\n")) and table.count("\n") == 4
    raw = box.write("raw.jsonl", '{"v":1,"event":"file","subject":"\x9b2J\x7f"}\n')
    assert all(box.ambit("log", raw, *flags).ok().strip().isprintable() for flags in ([], ["--json"]))


def test_the_command_cannot_touch_its_log(box):
    attack = (
        "echo forged >> $0; true > $0; rm -f $0; mv $0 moved; echo free > other; find ~ /run -name '*.jsonl' -o -type s"
    )
    assert box.run("--audit", "log.jsonl", "--", "sh", "-c", attack, "log.jsonl").ok() == ""
    assert [event["event"] for event in box.audit(box.work / "log.jsonl")] == ["start", "exit"]
    assert (box.work / "other").read_text() == "free\n"


def test_a_planted_link_does_not_aim_the_log_elsewhere(box):
    victim = box.write("~/.profile", "precious\n")
    box.sh(f"ln -s {victim} file.jsonl; ln -s {box.home} folder; mkfifo pipe").ok()
    for path in ("file.jsonl", "folder/.profile", "pipe"):
        assert box.sh("true", "--audit", path).returncode == 125
    assert victim.read_text() == "precious\n"
    (box.tmp / "own").symlink_to(box.tmp)
    box.sh("true", "--audit", box.tmp / "own/log.jsonl").ok()
    assert box.audit(box.tmp / "log.jsonl") == box.audit()


def test_runs_may_share_a_file(box):
    for status in (1, 2):
        box.sh(f"exit {status}", "--audit", box.tmp / "all.jsonl")
    assert [event["status"] for event in box.audit() if "status" in event] == [2]
    assert box.ambit("log", box.tmp / "all.jsonl").ok().count("status") == 2


def test_the_first_format_is_still_read_however_it_was_saved(box):
    text, table = SAMPLE.read_text(), box.ambit("log", SAMPLE).ok()
    assert table == SAMPLE.with_suffix(".txt").read_text()
    assert box.ambit("log", SAMPLE, "--json").ok() == text
    spaced = "\n\n".join(json.dumps({"new": None} | json.loads(line)) for line in text.splitlines())
    for saved in ("\ufeff" + text.replace("\n", "\r\n"), spaced):
        assert box.ambit("log", box.write("saved.jsonl", saved)).ok() == table
    damaged = box.ambit("log", box.write("damaged.jsonl", "x" * 200000 + "\n" + text + text[:50]))
    assert damaged.ok() == table and "left out: 2" in damaged.stderr
    assert "newer ambit" in box.ambit("log", box.write("new.jsonl", text.replace('"v":1', '"v":2'))).stderr


def test_a_large_log_is_read_in_constant_memory(box):
    large = box.write("large.jsonl", SAMPLE.read_text() * 15000)
    cap = None if sanitized() else lambda: resource.setrlimit(resource.RLIMIT_DATA, (4 << 20, 4 << 20))
    assert large.stat().st_size > 24 << 20
    for flags in ([], ["--json"], ["--suggest"]):
        box.ambit("log", large, *flags, preexec_fn=cap).ok()


@pytest.mark.parametrize("killed", [False, True])
def test_follow_goes_on_until_the_run_ends(box, killed):
    run = box.start("run", *python("pause(); look_up_all(['late.test']); pause()"))
    assert run.line() == "paused"
    follower = box.start("log", "--follow", "--json")
    assert '"start"' in follower.line()
    resume(run)
    assert "late.test" in follower.line()
    run.kill() if killed else resume(run)
    assert ('"exit"' in follower.finish().ok()) != killed


def test_the_suggested_role_allows_what_was_refused_and_no_more(box, net):
    for name in ("old.test", "new.test", "denied.test"):
        net.serve(name)
    net.serve("in.corp.test", address=PRIVATE)
    net.serve("plain.test", port=80)
    box.write("roles/base.yaml", "allow: [old.test, '*.corp.test']\ndeny: denied.test\n")
    script = """
        curl -s https://old.test https://new.test https://denied.test https://in.corp.test http://plain.test
        getent hosts asked.test
    """
    box.sh(script, "--role", "roles/base.yaml")
    role = box.ambit("log", "--suggest").ok()
    assert re.findall(r'- "(.*)"', role) == ["new.test", "in.corp.test", "plain.test:80", "asked.test"]
    box.ambit("check", box.write(box.tmp / "more.yaml", role)).ok()
    assert box.sh(script, "--role", box.tmp / "more.yaml").stdout.count("hello from") == 4
    assert re.findall(r'- "(.*)"', box.ambit("log", "--suggest").ok()) == []


def test_the_suggested_role_extends_the_one_that_ran_and_keeps_its_lowered_tiers(box):
    box.write(box.tmp / "r.yaml", "extends: executor\nfs_work: ro\n")
    box.write("r.yaml", "allow: planted.test\n")
    flags = ("--role", "r.yaml", "--work", box.work, "--net", "none", "--creds", "none")
    box.sh("true", *flags, cwd=box.tmp).ok()
    more = box.write(box.tmp / "elsewhere/more.yaml", box.ambit("log", "--suggest").ok())

    def grants(*flags):
        card = json.loads(box.ambit("explain", "--json", *flags, cwd=box.tmp).ok())
        return {(row["grant"], row["subject"]) for part in ("settings", "files", "hosts") for row in card[part]}

    assert grants("--role", more, "--work", box.work) == grants(*flags)


def test_the_agent_inside_reads_its_recent_refusals(box):
    script = """
        def recent():
            look_up_all(["api.anthropic.com"])
            return open("/run/ambit/refusals.txt").read()

        look_up_all(["first.test", "first.test"])
        say(recent().count("--allow first.test"))
        look_up_all([f"n{n}.test" for n in range(1000)])
        say("first.test" in recent(), "--allow n999.test" in recent(), len(recent()) <= 16384)
    """
    result = box.run("--quiet", *python(script))
    assert (result.ok(), result.stderr) == ("1\nFalse True True\n", "")


def test_allow_opens_a_host_to_a_running_sandbox(box, net):
    box.env["XDG_STATE_HOME"] = str(box.tmp / ("long" * 50))
    net.name("x.b.test", net.serve_tcp("a.test", 7000, says("hi")))
    net.serve_tcp("own.test", 7001, says("own"), address="127.0.0.1")
    run = box.start("run", *python(RETRY))
    assert [run.line(), run.line()] == ["refused refused refused", "paused"]
    entries = ["a.test:7000", "*.b.test:7000", "localhost:7001", "@crates"]
    for entry in entries:
        box.ambit("allow", entry).ok()
    assert run.finish(b"\n\n").ok() == "hi hi own\npaused\n"
    assert [event["subject"] for event in events(box, "allow")] == entries
    assert "no sandbox is running" in box.ambit("allow", "a.test").stderr
    assert list(box.tmp.rglob("*.sock")) == []


def test_allow_overrides_no_deny(box, net):
    net.name("x.b.test", net.serve_tcp("a.test", 7000, says("hi")))
    run = box.start("run", "--deny", "x.b.test:7000,*.c.test", *python(RETRY))
    assert [run.line(), run.line()] == ["refused refused refused", "paused"]
    for entry, told in (
        ("x.b.test:7000", "denied"),
        ("*.c.test", "denied"),
        ("127.0.0.2", "loopback"),
        ("https://me:hunter2@a.test", "not a host"),
        ("[2001:db8::1]", "no route for IPv6"),
        ("198.18.0.1", "stands for a.test"),
    ):
        result = box.ambit("allow", entry)
        assert result.returncode == 125 and told in result.stderr and "hunter2" not in result.stderr
    box.ambit("allow", "*:7000").ok()
    assert run.finish(b"\n\n").ok() == "hi reset refused\npaused\n"


def test_allow_never_guesses_the_run(box):
    runs = {}
    for flags in (["--offline"], [], []):
        run = box.start("run", *flags, *python("pause()"))
        assert run.line() == "paused"
        runs[run_id(box)] = run
    offline, killed, chosen = runs
    runs[killed].kill()
    runs[killed].wait()
    for cwd in (box.work, box.tmp):
        result = box.ambit("allow", "a.test", cwd=cwd)
        assert result.returncode == 125 and result.stderr.endswith(f"--run: {chosen}, {offline}\n")
    assert "offline" in box.ambit("allow", "a.test", "--run", offline).stderr
    assert box.ambit("allow").returncode == 125
    box.ambit("allow", "a.test", "--run", chosen, cwd=box.tmp).ok()
    assert [event["subject"] for event in events(box, "allow")] == ["a.test"]


def test_no_sandbox_reaches_the_control_socket(box):
    program = box.work / "ambit"
    shutil.copy(shutil.which("ambit", path=box.env["PATH"]), program)
    run = box.start("run", "--read", "~/", "--", "sh", "-c", "echo ready; read x; ./ambit allow a.test")
    assert run.line() == "ready"
    box.host(program, "allow", "b.test").ok()
    assert run.finish(b"\n").returncode != 0
    assert [event["subject"] for event in events(box, "allow")] == ["b.test"]
