"""The private homes, and `ambit home`."""

import shutil
from pathlib import Path

from places import readable, refusal, shell

SAMPLE = Path(__file__).parent / "fixtures/homes/1"


def names(box):
    return [line.split()[0] for line in box.ambit("home", "list").ok().splitlines()[1:]]


def test_one_home_for_each_role_and_work_folder(box):
    role = box.write(box.tmp / "dev.yaml", "net: none\n")
    note = box.home / "note"
    box.sh("echo x > ~/note", "--role", role).ok()
    assert readable(box, [note], "--role=../tmp/dev.yaml") == [note]
    assert readable(box, [note]) == []
    assert readable(box, [note], "--role", role, cwd=box.tmp) == []
    assert len(names(box)) == 3


def test_a_named_home_is_shared_and_a_temporary_one_is_not_kept(box):
    note = box.home / "note"
    for name in ("shared", "temp"):
        box.sh("echo x > ~/note", "--home", name).ok()
    assert readable(box, [note], "--home=shared", cwd=box.tmp) == [note]
    assert readable(box, [note], "--home=temp") == []
    assert names(box) == ["shared"]


def test_a_home_in_use_is_not_removed(box):
    process, _ = shell(box, "--home=busy")
    assert box.ambit("home", "list").ok().splitlines()[1].split() == ["busy", "in", "use", "-", str(box.work)]
    assert "in use" in refusal(box.ambit("home", "rm", "busy"))
    process.finish()
    box.ambit("home", "rm", "busy").ok()
    assert names(box) == []


def test_only_a_home_can_be_removed(box):
    box.run("--home=one", "true").ok()
    for name in ("other", "..", "../homes/one", "one/files", "", str(box.work)):
        assert "there is no home" in refusal(box.ambit("home", "rm", name))
    for words in ((), ("rm",), ("list", "one")):
        assert "ambit home list" in refusal(box.ambit("home", *words))
    assert names(box) == ["one"]


def test_hostile_content_is_removed_and_nothing_else(box):
    kept = box.write(box.tmp / "kept/file", "x")
    program = f"""
import os
os.chdir(os.environ["HOME"])
os.symlink("{kept.parent}", "link")
os.mkfifo("fifo")
os.makedirs("0/1/closed/inner")
os.chmod("0/1/closed", 0)
os.chmod("0/1", 0o500)
for _ in range(3000):
    os.mkdir("deep")
    os.chdir("deep")
os.chmod(os.environ["HOME"], 0)
"""
    box.run("--home=bad", "python3", "-c", program).ok()
    box.sh("touch ~/again", "--home=bad").ok()
    box.ambit("home", "rm", "bad").ok()
    assert list((box.state / "homes").iterdir()) == []
    assert kept.read_text() == "x"


def test_what_is_in_the_way_of_a_mount_is_renamed_aside(box):
    tool = box.write("~/.local/bin/tool", "#!/bin/sh\necho works\n", 0o755)
    box.sh(f"ln -s {box.tmp} ~/.local").ok()
    box.env["PATH"] += f":{tool.parent}"
    assert box.sh("tool; readlink ~/.local.aside*").ok() == f"works\n{box.tmp}\n"
    box.sh("chmod 0 ~/.local").ok()
    box.run("true").ok()
    assert list(box.tmp.iterdir()) == []


def test_the_first_format_is_read_and_an_unknown_one_refused(box):
    shutil.copytree(SAMPLE, box.state / "homes/old")
    assert box.ambit("home", "list").ok().split()[-2:] == ["executor", "/srv/app"]
    assert box.sh("cat ~/note", "--home=old").ok() == "kept\n"
    box.write(box.state / "homes/old/about", "ambit-home 2\n")
    assert "format is unknown" in refusal(box.run("--home=old", "true"))
