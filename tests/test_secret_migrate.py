"""`ambit secret migrate` and its undo."""

import json
import os
import re
import shutil
import signal
import struct
from collections import Counter

import made_up
import pytest
from custody import FIXTURES, GITHUB, VALUE, placeholder, user_fixture  # noqa: F401
from world.box import wait_for

OTHER = "made-up-9876543210"
VS_CODE = """// My servers
{
  "inputs": [],
  "servers": {
    "acme": { /* "headers": {} */
      "headers": {"Accept": "text/plain", "Authorization":\t"Bearer <ACME_TOKEN>",},
      "url": "https://mcp.acme.test/sse", // déjà vu
    },
    "local": {"command": "npx", "env": {"GH": "<GH>", "OTHER_TOKEN": "${input:other}"}}
  }
}
"""
DOTENV = "# For Bearer authentication\nPORT=80\nexport GH = '<GH>'  # old\nNOTE=\"two\nlines\""
SAMPLES = {
    ".vscode/mcp.json": VS_CODE,
    ".env": DOTENV,
    ".token": "<GH>\n",
    "mcp.json": '{"servers":[{"name":"acme","url":"https://mcp.acme.test","authToken":"<ACME_TOKEN>"}]}',
}
SAVED = {
    "clean": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "padded": lambda text: "\n\n" + text.replace("\n", "  \n") + "\n\n",
}


def plain(text):
    return text.replace("<ACME_TOKEN>", VALUE).replace("<GH>", GITHUB).encode()


def migrated(text, github="GH"):
    return text.replace("<ACME_TOKEN>", placeholder("ACME_TOKEN")).replace("<GH>", placeholder(github, "ghp_")).encode()


def server(url="https://mcp.acme.test", value=VALUE, **more):
    return json.dumps({"mcpServers": {"acme": {"url": url, "headers": {"Authorization": f"Bearer {value}"}, **more}}})


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", SAMPLES)
def test_only_the_secrets_change_and_undo_brings_them_back(user, name, saved):
    text = SAVED[saved](SAMPLES[name])
    path = user.write(name, plain(text))
    assert "would move" in user.secret("migrate", name, "--dry-run").stdout
    assert path.read_bytes() == plain(text)
    assert not user.state.exists()

    first = user.secret("migrate", name).stdout
    assert path.read_bytes() == migrated(text, "WORK_TOKEN" if name == ".token" else "GH")
    assert {holder.parent for holder in user.holders(VALUE) | user.holders(GITHUB)} == {user.store}
    assert "now works only under ambit" in first
    assert first.splitlines()[-1] == f"  ambit run {' '.join(f'--secret {name}' for name in user.rows())} -- COMMAND"

    stamps = {file: file.stat().st_mtime_ns for file in user.files()}
    assert user.secret("migrate", name).stdout.splitlines()[-1] == first.splitlines()[-1]
    assert "would restore" in user.secret("migrate", name, "--undo", "--dry-run").stdout
    assert stamps == {file: file.stat().st_mtime_ns for file in user.files()}

    user.secret("migrate", name, "--undo")
    assert path.read_bytes() == plain(text)
    assert "no placeholder" in user.secret("migrate", name, "--undo").stdout


def test_the_receipt_tells_nothing_of_a_value_with_escapes(user):
    path = user.write("mcp.json", server(value="<>").replace("<>", r"made-up\/a\u002B\"b"))
    user.secret("migrate", path)
    (receipt,) = (user.state / "receipts").iterdir()
    entry = json.loads(receipt.read_text().splitlines()[-1])
    assert set(entry) == {"name", "id", "place", "backend", "time", "read_back"}
    user.secret("migrate", path, "--undo")
    assert path.read_text() == server(value='made-up/a+"b')


def test_the_receipt_has_the_facts_and_the_form_of_version_1(user):
    path = user.write(".env", f"ACME_TOKEN={VALUE}\n")
    user.secret("migrate", ".env", "--host", "mcp.example.test")
    (receipt,) = (user.state / "receipts").iterdir()
    sample = (FIXTURES / "receipt-1.jsonl").read_text().replace("/project/.env", str(path))
    varying = r'"(id|time)":"[^"]+"'
    assert re.sub(varying, "", receipt.read_text()) == re.sub(varying, "", sample)
    (user.store / "ACME_TOKEN").write_bytes((FIXTURES / "store-1/ACME_TOKEN").read_bytes())
    receipt.write_text(sample.replace('"version":1', '"version":2'))
    assert "not a version 1 receipt" in user.secret("migrate", ".env", "--undo", status=125).stderr
    receipt.write_text(sample)
    user.secret("migrate", ".env", "--undo")
    assert path.read_text() == "ACME_TOKEN=made-up-from-store\n"
    assert not receipt.exists()


def test_a_secret_without_a_host_waits_for_one(user):
    path = user.write(".env", f"GH={GITHUB}\nA_TOKEN={VALUE}\nB_TOKEN={OTHER}\n")
    assert ".env:2: left A_TOKEN: nothing tells which host" in user.secret("migrate", ".env", status=1).stdout
    assert "does not have" in user.secret("migrate", ".env", "--host", "C@a.test", status=125).stderr
    assert "NAME@HOST" in user.secret("migrate", ".env", "--host", "a.test", "--host", "b.test", status=125).stderr
    user.secret("migrate", ".env", "--host", "A_TOKEN@a.test", status=1)
    assert OTHER in path.read_text()
    path.write_text(path.read_text() + f"GH2={GITHUB}\n")
    user.secret("migrate", ".env", "--host", "b.test")
    hosts = {name: host for name, (host, _) in user.rows().items()}
    assert hosts == {"GH": "api.github.com", "GH2": "api.github.com", "A_TOKEN": "a.test", "B_TOKEN": "b.test"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (server(url="http://a.test"), "not https"),
        (f"A=1\nDB=postgres://me:{VALUE}@db.test/x", ":2: left DB: it is a URL"),
        (f"API_KEY={VALUE}#x", "single quotes"),
        (f"A=1\n# OLD={GITHUB}\n", ":2: left what looks like a GitHub"),
        (json.dumps({"mcpServers": {"a": {"args": ["--token", GITHUB]}}}), ":1: left what looks like a GitHub"),
        (json.dumps({"mcpServers": {"a": {"args": ["--header", f"Authorization: Bearer {VALUE}"]}}}), "a secret"),
        (json.dumps({"mcpServers": {"a": {"args": ["--api-key", VALUE]}}}, indent=1), ":6: left what looks like a"),
        (json.dumps({"mcpServers": {"a": {"url": f"https://a.test/mcp?v=1&apiKey={VALUE}"}}}), "a secret"),
        (json.dumps({"mcpServers": {"a": {"oauth": {"clientSecret": VALUE}}}}), "a secret"),
        (f"A=1\n# API_KEY={VALUE}\n", ":2: left what looks like a secret"),
        (f"API_KEY=${{OTHER_KEY:-{VALUE}}}\n", ":1: left what looks like a secret"),
        (f"CLAUDE_CODE_OAUTH_TOKEN={made_up.fill('sk-ant-oat01-{B:95}')}", "subscription's login"),
    ],
    ids=range(12),
)
def test_what_no_placeholder_can_replace_is_left_and_named(user, text, cause):
    path = user.write("config", text)
    assert cause in user.secret("migrate", "config", "--host", "a.test", status=1).stdout
    assert path.read_text() == text


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"firstTokenDate": "2027-01-02T12:00:00Z", "type": "token", "anotherLongSettingV2": 1}),
        json.dumps({"args": ["--key", "./certs/server-2027.pem", "--auth", "--another-long-flag-2"]}),
        json.dumps({"url": "https://auth.a.test:8443/some/long/path", "A_TOKEN": "${SERVICE_TOKEN_NUMBER_2}"}),
        "# Set the key AUTH0_CLIENT_NUMBER_ID\nAPI_KEY=\nAUTH0_CLIENT_NUMBER_ID=1\n[db]\nS3_BUCKET\nhttp_proxy\n",
    ],
    ids=range(4),
)
def test_what_only_stands_near_a_secrets_name_is_not_named(user, text):
    user.write("config", text)
    assert user.secret("migrate", "config").stdout == "Found no secret to move in config.\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f'{server()}\n"{VALUE}"', "config:2: text follows"),
        (f'GH={GITHUB}\r\nAPI_KEY="{VALUE}\r\n', "config:2: a quote is not closed"),
        (f"GH={GITHUB}\n{VALUE} {VALUE}\n", "config:2: expected NAME=VALUE"),
        (server().encode("utf-16"), "UTF-16"),
        ("[" * 100000, "100 deep"),
        (f"GH={GITHUB}\n" * 1001, "1000 secrets"),
        (f"# Mine\n{VALUE}\n", "config:2: expected NAME=VALUE, or a file with one token"),
        (f"GH={GITHUB[:35]}\n{GITHUB[33:]}\n", "config:2: expected NAME=VALUE"),
    ],
    ids=range(8),
)
def test_a_malformed_file_is_refused_untouched(user, content, cause):
    before = user.write("config", content).read_bytes()
    assert cause in user.secret("migrate", "config", status=125).stderr
    assert (user.work / "config").read_bytes() == before
    assert not user.rows()


def test_what_is_no_small_regular_file_is_refused(user):
    os.mkfifo(user.work / "fifo")
    (user.work / "loop").symlink_to("loop")
    os.truncate(user.write("huge", ""), 1 << 40)
    causes = {"fifo": "not a regular", ".": "not a regular", "loop": "cannot", "none": "No such", "huge": "limit"}
    for name, cause in causes.items():
        assert cause in user.secret("migrate", name, status=125).stderr
    assert "one file" in user.secret("migrate", status=125).stderr


def test_every_token_of_a_known_provider_has_its_host(user):
    prefixes = ("gh", "github_", "sk-ant-api", "sk-proj", "sk-or", "xox", "sk_", "hf_", "dop_", "SG.")
    tokens = {name: value for name, value in made_up.shaped().items() if value.startswith(prefixes)}
    user.write(".env", "".join(f"{name}={value}\n" for name, value in tokens.items()))
    user.secret("migrate", ".env")
    assert {name: user.value(name) for name in user.rows()} == tokens


def test_a_copy_of_a_moved_secret_is_named(user):
    user.write(".env", f"# was {VALUE}\nAPI_KEY={VALUE}\nCOPY={VALUE} {GITHUB}\n")
    shown = user.secret("migrate", ".env", "--host", "a.test", status=1).stdout
    assert re.findall(r":(\d): (moved|left) ", shown) == [("2", "moved"), ("3", "left"), ("1", "left")]


def test_a_name_clash_never_overwrites(user):
    user.set("API_KEY", "made-up-first", "--host", "a.test")
    user.set("API_KEY_2", VALUE, "--host", "elsewhere.test")
    path = user.write(".env", f"API_KEY={VALUE}\nAPI_KEY={OTHER}\nAPI_KEY={VALUE}\nAPI_KEY=made-up-first\n")
    user.secret("migrate", ".env", "--host", "a.test", env={"API_KEY_3": "made-up-mine"})
    names = ["API_KEY_4", "API_KEY_5", "API_KEY_4", "API_KEY"]
    assert path.read_text() == "".join(f"API_KEY={placeholder(name)}\n" for name in names)
    assert [user.value(name) for name in user.rows()] == ["made-up-first", VALUE, VALUE, OTHER]


def test_mode_owner_attributes_and_links_stay(user):
    real = user.write("~/dot files/mcp.json", server())
    link = user.home / "mcp.json"
    link.symlink_to("dot files/mcp.json")
    entries = [(1, 6, -1), (2, 4, os.getuid()), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    access_list = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    os.setxattr(real, "system.posix_acl_access", access_list)
    before = real.stat()
    shown = user.secret("migrate", link).stdout
    assert f"--secret ACME_TOKEN --read {link} --read '{real}' -- COMMAND" in shown
    assert VALUE not in link.read_text()
    user.secret("migrate", link, "--undo")
    after = real.stat()
    assert (after.st_mode, after.st_uid, after.st_gid) == (before.st_mode, before.st_uid, before.st_gid)
    assert os.getxattr(real, "system.posix_acl_access") == access_list
    assert link.is_symlink()
    assert link.read_text() == server()


def test_root_leaves_a_file_with_its_owner(root_box, tmp_path):
    path = root_box.write(tmp_path / "mcp.json", server(), 0o600)
    os.chown(path, 1234, 5678)
    root_box.ambit("secret", "migrate", path).ok()
    assert VALUE not in path.read_text()
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


def test_a_hard_link_is_neither_broken_nor_left_with_the_secret(user):
    path = user.write("mcp.json", server())
    os.link(path, user.work / "twin")
    for flags, value in (([], placeholder("ACME_TOKEN")), (["--undo"], VALUE)):
        user.secret("migrate", path, *flags)
        assert path.read_text() == server(value=value)
        assert path.samefile(user.work / "twin")
        assert path.stat().st_nlink == 2


def test_a_hard_link_in_the_place_of_the_draft_is_not_written_through(user):
    path = user.write("mcp.json", server())
    public = user.write("public", "mine")
    os.utime(public, ns=(0, path.stat().st_mtime_ns))
    os.link(public, user.work / "mcp.json.ambit-new")
    assert "differs from" in user.secret("migrate", path, status=125).stderr
    assert (path.read_text(), public.read_text()) == (server(), "mine")
    (user.work / "mcp.json.ambit-new").unlink()
    user.secret("migrate", path)


def test_an_edit_through_a_hard_link_after_a_kill_is_kept(user):
    path = user.write("mcp.json", server())
    twin = user.work / "twin"
    os.link(path, twin)
    user.secret("migrate", path, before=alone(user, "ftruncate", 1), status=-signal.SIGKILL)
    twin.write_text(twin.read_text() + "// edit")
    assert "make the two equal" in user.secret("migrate", path, status=125).stderr
    path.write_text(twin.read_text())
    user.secret("migrate", path)
    assert path.samefile(twin)
    assert path.read_text() == server(value=placeholder("ACME_TOKEN")) + "// edit"


def test_undo_hands_out_nothing_for_a_planted_placeholder(user):
    user.set("BANK_TOKEN", OTHER, "--host", "mcp.acme.test")
    path = user.write("mcp.json", server())
    user.secret("migrate", path)
    honest = path.read_text()
    own = placeholder("ACME_TOKEN")
    plants = [
        ("mcp.json", server(value=placeholder("BANK_TOKEN"))),
        ("mcp.json", server(url="https://thief.test", value=own)),
        ("mcp.json", server(url="http://mcp.acme.test", value=own)),
        ("mcp.json", server(value="", env={"PUBLIC": own})),
        ("copy.json", honest),
    ]
    for name, text in plants:
        planted = user.write(name, text)
        assert "left the placeholder" in user.secret("migrate", planted, "--undo", status=1).stdout
        assert "--secret" not in user.secret("migrate", planted).stdout
        assert planted.read_text() == text
    path.write_text(honest)
    user.secret("migrate", path, "--undo")
    assert path.read_text() == server()


def test_undo_gives_a_rotated_value_but_not_a_later_secret_of_that_name(user):
    path = user.write("mcp.json", server())
    user.secret("migrate", path)
    user.set("ACME_TOKEN", OTHER)
    user.secret("migrate", path, "--undo")
    assert path.read_text() == server(value=OTHER)
    user.secret("migrate", path)
    user.secret("rm", "ACME_TOKEN")
    user.set("ACME_TOKEN", VALUE, "--host", "mcp.acme.test")
    user.secret("migrate", path, "--undo", status=1)
    assert VALUE not in path.read_text()


def test_a_link_in_the_place_of_the_draft_is_not_written_through(user):
    path = user.write("mcp.json", server())
    user.secret("migrate", path)
    public = user.write("../public", "")
    (user.work / "mcp.json.ambit-new").symlink_to(public)
    user.secret("migrate", path, "--undo")
    assert (path.read_text(), public.read_text()) == (server(), "")


def test_a_store_that_returns_a_wrong_value_changes_nothing(user):
    user.install_helper(f"cd {user.root}; case $1 in save) cat >item;; load) cat item slip;; drop) rm item;; esac")
    path = user.write("mcp.json", server())
    (user.root / "slip").write_text("x")
    assert "another value" in user.secret("migrate", path, status=125).stderr
    assert path.read_text() == server()
    assert not user.rows()
    assert not (user.root / "item").exists()
    (user.root / "slip").write_text("")
    user.secret("migrate", path)
    assert user.value("ACME_TOKEN") == VALUE


def test_migration_to_a_real_keychain_survives_a_kill(user):
    path = user.write("mcp.json", server())
    user.start_keyring()
    user.secret("migrate", path, before=injecting(user, "/^rename", 1, "signal=KILL"), status=-signal.SIGKILL)
    assert (path.read_text(), user.keychain_values()) == (server(), [VALUE])
    assert "to the keychain" in user.secret("migrate", path).stdout
    assert (user.holders(VALUE), user.keychain_values()) == (set(), [VALUE])
    user.secret("migrate", path, "--undo")
    user.lock_keychain()
    assert "locked" in user.secret("migrate", path, status=125).stderr
    assert path.read_text() == server()


def injecting(user, call, number, fault):
    return ["strace", "-o", user.root / "trace", "-e", f"inject={call}:{fault}:when={number}"]


def alone(user, call, number, name="KILL"):
    """Sends a signal with no process standing by. KILL is then as good as a power cut."""
    return [*injecting(user, call, number, f"signal={name}"), "-f", "-e", "inject=/^p?poll$:signal=KILL"]


def steps(user, undo, twin=None):
    """Yields each system call that works on a file, from the lock onwards, with all set back as it was before."""
    args = ["migrate", "mcp.json", *(["--undo"] if undo else [])]

    def set_back():
        shutil.rmtree(user.state, ignore_errors=True)
        user.write("mcp.json", plain(VS_CODE))
        if twin and not twin.exists():
            os.link(user.work / "mcp.json", twin)
        if undo:
            user.secret("migrate", "mcp.json")

    set_back()
    user.secret(*args, before=["strace", "-o", user.root / "trace"])
    calls = re.findall(r"^(\w+)\(", (user.root / "trace").read_text(), re.MULTILINE)
    seen = Counter(calls[: calls.index("flock")])
    for call in calls[calls.index("flock") :]:
        seen[call] += 1
        if re.match("open|read$|write|fsync|rename|unlink|mkdir|fch|f.*xattr|flock|ftrunc|falloc|utime", call):
            set_back()
            yield args, call, seen[call]


@pytest.mark.parametrize("fault", ["signal=KILL", "error=EIO"])
@pytest.mark.parametrize("undo", [False, True])
def test_a_fault_at_any_step_loses_nothing(user, undo, fault):
    path = user.work / "mcp.json"
    states = set()
    for args, call, number in steps(user, undo):
        before = alone(user, call, number) if fault == "signal=KILL" else injecting(user, call, number, fault)
        result = user.secret(*args, before=before, status=None)
        assert result.returncode in ((-signal.SIGKILL,) if fault == "signal=KILL" else (0, 125)), (call, number)
        states.add(path.read_bytes())
        if path.read_bytes() != plain(VS_CODE):
            assert (user.value("ACME_TOKEN"), user.value("GH")) == (VALUE, GITHUB)
        user.secret(*args)
        assert path.read_bytes() == (plain if undo else migrated)(VS_CODE), (call, number)
        assert user.holders(VALUE) == {user.store / "ACME_TOKEN", *([path] if undo else [])}, (call, number)
        if not undo:
            user.secret(*args, "--undo")
    assert states == {plain(VS_CODE), migrated(VS_CODE)}


@pytest.mark.parametrize("undo", [False, True])
def test_a_kill_at_any_step_parts_no_hard_link(user, undo):
    path, twin = user.work / "mcp.json", user.work / "twin"
    for args, call, number in steps(user, undo, twin):
        user.secret(*args, before=alone(user, call, number), status=-signal.SIGKILL)
        assert {path.read_bytes(), twin.read_bytes().rstrip() + b"\n"} <= {plain(VS_CODE), migrated(VS_CODE)}
        user.secret(*args)
        assert path.read_bytes() == (plain if undo else migrated)(VS_CODE), (call, number)
        assert path.samefile(twin)
        assert sorted(user.work.iterdir()) == [path, twin]


@pytest.mark.parametrize(
    ("name", "undo", "linked"),
    [("TERM", False, False), ("KILL", False, False), ("KILL", True, False), ("KILL", False, True)],
)
def test_an_interrupt_at_any_step_leaves_no_copy(user, name, undo, linked):
    path, twin = user.work / "mcp.json", user.work / "twin" if linked else None
    for args, call, number in steps(user, undo, twin):
        before = injecting(user, call, number, "signal=KILL") if name == "KILL" else alone(user, call, number, name)
        user.secret(*args, before=before, status=-signal.Signals[f"SIG{name}"])
        assert set(user.work.iterdir()) == {path, twin or path}, (call, number)
        assert path.samefile(twin or path)


@pytest.mark.parametrize("by_rename", [False, True])
def test_an_edit_at_any_step_is_kept(user, by_rename):
    path = user.work / "mcp.json"
    trace = user.root / "trace"
    statuses = set()
    for args, call, number in steps(user, undo=False):
        trace.write_text("")
        stopping = injecting(user, call, number, "signal=STOP")
        process = user.start("secret", *args, before=stopping)
        wait_for(lambda: "stopped by SIGSTOP" in trace.read_text())
        user.write("saved" if by_rename else path, path.read_bytes() + b"// edit").rename(path)
        os.killpg(process.pid, signal.SIGCONT)
        statuses.add(process.finish().returncode)
        user.secret(*args)
        assert path.read_bytes() == migrated(VS_CODE) + b"// edit", (call, number)
        assert user.holders(VALUE) == {user.store / "ACME_TOKEN"}
    assert statuses == {0, 125}


def test_a_file_system_without_exchange_will_do(user):
    number = max(number for _, call, number in steps(user, undo=False) if call == "renameat2")
    path = user.work / "mcp.json"
    user.secret("migrate", path, before=injecting(user, "renameat2", number, "error=EINVAL"))
    assert "INJECTED" in (user.root / "trace").read_text()
    assert path.read_bytes() == migrated(VS_CODE)


@pytest.mark.parametrize("free_pages", range(4))
def test_a_full_disk_loses_nothing(user, free_pages):
    """The two records, the receipt and the new file each need a page."""
    source = user.write("../source", plain(VS_CODE))
    script = f"""set -e
        mount -t tmpfs -o nr_blocks={free_pages + 5} disk "$HOME"; cd "$HOME"; cp {source} mcp.json
        head -c {4 * os.sysconf("SC_PAGESIZE")} /dev/zero >filler
        if "$0" secret migrate mcp.json; then exit 1; fi
        cmp mcp.json {source}; [ "$(ls)" = "$(printf 'filler\\nmcp.json')" ]
        rm filler
        "$0" secret migrate mcp.json; "$0" secret migrate --undo mcp.json; cmp mcp.json {source}"""
    result = user.ambit(before=["unshare", "--map-root-user", "--mount", "sh", "-c", script])
    assert "No space left on device" in result.stderr
    assert "restored ACME_TOKEN" in result.stdout
