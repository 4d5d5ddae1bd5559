"""Files in the work folder that the host runs by itself, and those that hold secrets."""

import os
import shutil

import pytest
from places import TOKEN, attempts, readable, refusal, repository, save_by_rename, shell, writable
from world.box import wait_for

RUNNABLE = [".envrc", ".vscode/tasks.json", ".mcp.json", ".claude/settings.local.json", "app.code-workspace"]
DOTENV = f"PORT=3000\nGH_TOKEN={TOKEN}\nDB_PASSWORD=made-up-1\nDB=postgres://app:made-up-2@db/app\n"


def test_untracked_ones_are_read_only_unless_write_names_them(box):
    repository(box)
    for name in RUNNABLE:
        box.write(name, "{}\n")
    assert readable(box, RUNNABLE) == RUNNABLE
    assert writable(box, [*RUNNABLE, ".vscode/other.json"]) == [".vscode/other.json"]
    assert attempts(box, ["rm .envrc", "mv .vscode gone", "mv .mcp.json gone"]) == []
    assert writable(box, RUNNABLE, "--write=.envrc", "--write=.vscode") == [".envrc"]


@pytest.mark.parametrize("ids", ["sha1", "sha256"])
@pytest.mark.parametrize("index", ["2", "3", "4", "split"])
def test_tracked_ones_stay_writable(box, index, ids):
    repository(box, None, [*RUNNABLE[1:], ".a/b", "z"], f"--object-format={ids}")
    box.write(".envrc")
    if index == "3":
        box.git("update-index", "--skip-worktree", ".a/b")
    else:
        box.git("update-index", "--split-index" if index == "split" else f"--index-version={index}")
    assert writable(box, RUNNABLE) == RUNNABLE[1:]
    box.sh("git switch -qc other && echo 2 > .mcp.json && git commit -qam Two && git switch -q main").ok()


def test_new_and_changed_ones_are_named(box):
    repository(box, None, (".mcp.json", ".vscode/tasks.json"))
    result = box.sh("echo x >> .mcp.json; mkdir .claude; touch .claude/settings.json plain")
    assert ".mcp.json: changed" in result.stderr
    assert ".claude/settings.json: is new" in result.stderr
    named = [event["subject"] for event in box.audit() if "the host may run" in event.get("reason", "")]
    assert named == [f"{box.work}/.mcp.json", f"{box.work}/.claude/settings.json"]
    assert box.sh("touch plain").stderr == ""


def test_a_new_repository_is_named(box):
    assert ".git/config: is new" in box.sh("git init -q").stderr


def test_links_to_them_are_pinned_and_followed(box):
    box.write("conf/real", "x")
    box.write("shared/tasks.json", "x")
    (box.work / ".envrc").symlink_to("conf/real")
    (box.work / ".vscode").symlink_to("shared")
    scripts = ["echo >> conf/real", "rm .envrc", "rm .vscode", "echo >> shared/tasks.json", "cat .envrc .vscode/*"]
    assert attempts(box, scripts) == scripts[-1:]


def test_covered_files_do_not_trip_git(box):
    repository(box)
    box.write(".env", DOTENV)
    box.write(".mcp.json")
    box.sh("set -e; touch new; git stash -qu; git stash pop -q; git add -A; git commit -qm New; git clean -fq").ok()
    assert box.git("ls-files").split() == ["README", "new", "src/main.c"]


def test_too_many_to_guard(box):
    for number in range(1001):
        box.write(f".claude/hooks/{number}")
    assert "over 1000 files" in refusal(box.run("true"))


def test_secrets_are_masked_and_other_lines_stay(box):
    box.write(".env.local", DOTENV)
    box.write(".npmrc", "//npm.test/:_authToken=made-up-3\n//other.test/:_authToken=${NPM_TOKEN}\nfund=false\n")
    box.write(".env.plain", "PORT=1\n")
    inside = box.sh("cat .env.local .npmrc; . ./.env.local; echo $PORT; npm config get fund").ok()
    assert TOKEN not in inside
    assert "made-up" not in inside
    assert "@db/app" in inside
    assert "${NPM_TOKEN}" in inside
    assert inside.endswith("3000\nfalse\n")
    assert [event["subject"] for event in box.audit() if event.get("reason") == "masked inside"] == [
        f"{box.work}/.env.local",
        f"{box.work}/.npmrc",
    ]
    assert writable(box, [".env.local", ".npmrc", ".env.plain"]) == [".env.plain"]
    assert (box.work / ".env.local").read_text() == DOTENV
    assert box.run("--read=.env.local", "cat", ".env.local").ok() == DOTENV


def test_masks_hold_in_a_read_only_folder_and_at_the_top_of_the_tree(box):
    repository(box)
    box.write(".env", DOTENV)
    box.write("src/.env", DOTENV)
    inside = box.run("--fs-work=ro", "cat", ".env", "../.env", cwd=box.work / "src").ok()
    assert (inside.count("PORT=3000"), inside.count(TOKEN)) == (2, 0)


def test_a_tracked_file_is_left_as_it_is_with_a_finding(box):
    box.write(".env", DOTENV)
    repository(box)
    result = box.run("cat", ".env")
    assert result.ok() == DOTENV
    assert "because git tracks it" in result.stderr
    assert TOKEN not in result.stderr


@pytest.mark.parametrize("ids", ["sha1", "sha256"])
def test_adding_a_masked_file_to_the_index_does_not_unmask_it(box, ids):
    repository(box, None, ("README",), f"--object-format={ids}")
    box.write(".env", DOTENV)
    box.sh("git add -f .env").ok()
    box.write(f"~/bin/{ids}sum", f"#!/bin/sh\necho >> {box.tmp}/runs\nexec /usr/bin/{ids}sum\n", 0o755)
    box.env["PATH"] = f"{box.home}/bin:{box.env['PATH']}"
    for _ in range(2):
        assert TOKEN not in box.run("cat", ".env").ok()
    assert (box.tmp / "runs").read_text() == "\n"
    box.git("add", ".env")
    assert box.run("cat", ".env").ok() == DOTENV


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("ids", ["sha1", "sha256"])
def test_a_masked_file_that_the_user_then_commits_is_left_as_it_is(box, ids, line_end):
    repository(box, None, ("README",), f"--object-format={ids}")
    box.write(".gitattributes", "* text=auto\n")
    box.write(".env", DOTENV.replace("\n", line_end))
    assert TOKEN not in box.run("cat", ".env").ok()
    box.git("add", ".env")
    box.sh("git commit -qam Settings").ok()
    assert box.git("show", "HEAD:.env") == DOTENV
    box.write(".env", DOTENV + "MORE=1\n")
    assert box.run("cat", ".env").ok() == DOTENV + "MORE=1\n"


def test_a_tracked_template_is_noted_in_the_log_alone(box):
    box.write(".env.example", "API_KEY=your-key-here\n")
    repository(box)
    assert box.run("true").stderr == ""
    assert any("because git tracks it" in event.get("reason", "") for event in box.audit())


def test_a_planted_link_shows_nothing_of_its_target(box):
    box.sh(f"ln -s {box.write('~/credentials', DOTENV)} .env").ok()
    assert readable(box, [".env"]) == []
    (box.work / ".env").unlink()
    (box.work / ".env").symlink_to(box.write("conf/dev", DOTENV))
    inside = box.sh("cat .env conf/dev").ok()
    assert (inside.count("PORT=3000"), inside.count(TOKEN)) == (2, 0)


def test_what_cannot_be_checked_is_hidden(box):
    os.mkfifo(box.work / ".env.pipe")
    box.write(".env.large", "#" * 2**20 + f"\n{DOTENV}")
    box.write(".env/bin/activate", "a virtualenv")
    assert readable(box, [".env.pipe", ".env.large", ".env/bin/activate"]) == [".env/bin/activate"]
    box.write(".env.closed", DOTENV, 0)
    assert TOKEN not in box.sh("chmod 600 .env.closed; cat .env.closed").stdout


@pytest.mark.parametrize("how", ["over", "aside", "twice"])
def test_a_file_saved_by_rename_is_masked_again(box, how):
    file = box.write(".env", DOTENV)
    _, ask = shell(box)
    if how == "aside":
        file.rename(box.work / "backup")
    for _ in range(2 if how == "twice" else 1):
        save_by_rename(file, DOTENV.replace("3000", "4000"))
    assert "PORT=4000" in wait_for(lambda: TOKEN not in (text := ask("cat .env")) and "3000" not in text and text)
    assert TOKEN not in ask("cat backup")
    assert "Read-only" in ask("echo >> .env")


def test_a_folder_that_the_host_replaces_is_covered_again(box):
    box.write(".vscode/tasks.json")
    _, ask = shell(box)
    for text in ("second", "third"):
        shutil.rmtree(box.work / ".vscode")
        box.write(".vscode/tasks.json", text)
        wait_for(lambda text=text: ask("cd .vscode; test -w tasks.json || cat tasks.json") == text)
