"""Real git inside a sandbox, in every layout, and what the host's git is kept safe from."""

import pytest
from places import TOKEN, attempts, readable, refusal, repository, shell, writable
from world.box import AMBIT, wait_for
from world.enter import bind, unmount

pytest_plugins = ["world.github"]

DAY = """set -e
echo 1 > one; git add .; git commit -qm One
git branch side; git switch -q side; echo 2 > two; git add two; git commit -qm Two
git switch -q -; echo 3 >> one; git stash -q; git stash pop -q; git commit -qam Three
git switch -q side; git rebase -q @{-1}
git fetch -q; git push -q
"""
PUSHING = ("--net=git", "--creds=git-write")


def with_submodule(box, folder):
    library = repository(box, box.tmp / "library")
    box.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", library, "libs/one", cwd=folder)
    box.git("commit", "-qm", "Add a submodule", cwd=folder)
    return folder / "libs/one"


def linked(box, main):
    box.git("worktree", "add", "-q", box.root / "linked", cwd=main)
    return box.root / "linked"


@pytest.mark.parametrize("layout", ["top", "subfolder", "linked", "bare", "superproject", "submodule"])
def test_a_working_day(box, github, layout):
    url = github.create_repo("acme/app", private=False, empty=True)
    cwd = repository(box)
    if layout == "bare":
        box.git("clone", "-q", "--bare", "--origin=old", box.work, box.tmp / "bare")
        cwd = box.tmp / "bare"
    if layout in ("superproject", "submodule"):
        module = with_submodule(box, cwd)
        box.git("remote", "remove", "origin", cwd=module)
        cwd = module if layout == "submodule" else cwd
    box.git("remote", "add", "origin", url, cwd=cwd)
    cwd = linked(box, cwd) if layout in ("linked", "bare") else cwd / "src" if layout == "subfolder" else cwd
    day = box.sh(DAY, *PUSHING, cwd=cwd)
    assert (day.ok(), day.stderr) == ("", "")
    github.commit("acme/app", "side", "src/theirs", "x")
    box.sh("git pull -q && git status --porcelain", *PUSHING, cwd=cwd).ok()
    assert box.git("log", "--format=%s", "-4", cwd=cwd).split("\n")[:4] == ["Change src/theirs", "Two", "Three", "One"]
    assert box.git("status", "--porcelain", cwd=cwd) == ""
    assert box.git("log", "--format=%an", "-1", "HEAD^", cwd=cwd) == "Tester\n"


def test_submodules_are_updated(box):
    module = with_submodule(box, repository(box))
    config = box.work / ".git/modules/libs/one/config"
    before = config.read_text()
    box.write(module / "README", "changed")
    box.git("commit", "-qam", "Change", cwd=module)
    box.sh("git submodule update -q --init --recursive && git fetch -q --all && git -C libs/one/src status").ok()
    assert (module / "README").read_text() == "# README\n"
    assert (box.git("status", "--porcelain"), config.read_text()) == ("", before)
    assert not any(event.get("reason") == "masked inside" for event in box.audit())
    box.git("remote", "set-url", "origin", f"https://{TOKEN}@github.com/a/b", cwd=module)
    assert TOKEN not in box.run("cat", config).ok()
    assert any(event.get("reason") == "masked inside" for event in box.audit())


def test_a_new_branch_is_pushed_and_pulled_in_one_run(box, github):
    box.git("clone", "-q", github.create_repo("acme/app", private=False), ".")
    github.commit("acme/app", "theirs", "file", "x")
    before = (box.work / ".git/config").read_bytes()
    _, ask = shell(box, *PUSHING)
    assert ask("git switch -qc task/1 && git push -q && git status -sb") == "## task/1"
    github.commit("acme/app", "task/1", "pulled", "new")
    assert wait_for(lambda: ask("git pull -q; cat pulled") == "new")
    assert ask("git switch -q theirs && cat file") == "x"
    assert (box.work / ".git/config").read_bytes() == before


@pytest.mark.parametrize("lfs", [False, True])
def test_a_full_tmp_ends_the_run_only_if_a_push_would_lose_data(box, lfs):
    """git's settings share their memory with /tmp. Here the first rewrite of them finds none."""
    repository(box)
    box.git("remote", "add", "origin", "https://github.com/acme/app.git")
    box.run("true").ok()
    trace = box.work / "trace"
    full = ("strace", "-o", trace, "-e", "trace=/^renameat", "-e", "inject=/^renameat:error=ENOSPC:when=1")
    script = f"""{"mkdir .git/lfs" if lfs else "git switch -qc one"}
        until grep -q INJECTED trace; do sleep 0.05; done; git switch -qc two
        until git config branch.two.merge; do sleep 0.05; done; git config branch.one.merge"""
    result = box.host(*full, AMBIT, "run", "sh", "-c", script, env={"ASAN_OPTIONS": "detect_leaks=0"})
    if lfs:
        assert "No space left" in refusal(result)
    else:
        assert result.ok() == "two\none\n"


def test_large_files_are_committed_as_pointers_if_the_user_has_lfs_on(box):
    repository(box)
    box.write(".gitattributes", "*.bin filter=lfs\n")
    box.write("data.bin", "large data\n")
    box.write("~/.gitconfig", "[user]\nname = A\n")
    script = "git add --renormalize . && git add . && git show :data.bin"
    bind(box.write(box.tmp / "system", ""), "/etc/gitconfig")  # where the package turns it on for everyone
    try:
        assert box.sh(script).ok() == "large data\n"
        box.git("lfs", "install", "--skip-repo")
        assert "oid sha256:" in box.sh(script).ok()
    finally:
        unmount("/etc/gitconfig")


def test_only_the_name_and_email_come_in(box):
    repository(box)
    box.write(
        "~/.gitconfig", f'[user]\nname = A "\\"B\\""\n[alias]\nx = y\n[includeIf "gitdir:{box.work}/"]\npath = job\n'
    )
    job = box.write("~/job", "[user]\nemail = one@example.test\n")
    script = "git config user.name; git config user.email; git config alias.x; true"
    assert box.sh(script).ok() == 'A "B"\none@example.test\n'
    assert box.sh(script, cwd=box.tmp).ok() == 'A "B"\n'
    job.write_text("[user]\nemail = second@example.test\n")
    assert box.sh(script).ok() == 'A "B"\nsecond@example.test\n'
    box.git("config", "user.email", "own@example.test")
    assert box.sh(script).ok() == 'A "B"\nown@example.test\n'


def test_a_warm_launch_starts_no_git_and_none_runs_what_the_repository_sets(box):
    repository(box, None, (".envrc",))
    box.write("~/bin/git", f'#!/bin/sh\necho >> {box.tmp}/runs\nexec /usr/bin/git "$@"\n', 0o755)
    box.git("config", "core.fsmonitor", f"touch {box.tmp}/ran")
    box.env["PATH"] = f"{box.home}/bin:{box.env['PATH']}"
    for _ in range(3):
        box.run("true").ok()
    assert (box.tmp / "runs").read_text() == "\n"
    assert not (box.tmp / "ran").exists()


def test_from_a_subfolder_the_rest_is_read_only(box):
    repository(box)
    assert readable(box, ["../README"], cwd=box.work / "src") == ["../README"]
    assert writable(box, ["../README", "../.git/config", "main.c"], cwd=box.work / "src") == ["main.c"]


def test_a_work_tree_that_holds_the_home_is_not_shown(box):
    repository(box, box.home, ("notes", "project/file"))
    assert readable(box, ["../notes", "../.git/HEAD", "file"], cwd=box.home / "project") == ["file"]


def test_a_read_only_run_cannot_write_the_repository(box):
    cwd = linked(box, repository(box))
    assert attempts(box, ["git log", "git status", "git branch new"], "--fs-work=ro", cwd=cwd) == [
        "git log",
        "git status",
    ]


def test_hooks_and_config_are_read_only(box):
    with_submodule(box, repository(box))
    repository(box, box.work / "embedded")
    box.git("submodule", "-q", "add", "./embedded")
    guarded = [
        *(
            f"{gitdir}/{name}"
            for gitdir in (".git", ".git/modules/libs/one", "embedded/.git")
            for name in ("config", "hooks/x")
        ),
        "libs/one/.git",
    ]
    assert writable(box, [*guarded, ".git/HEAD", "libs/one/README"]) == [".git/HEAD", "libs/one/README"]
    folders = (".git", ".git/hooks", ".git/modules", ".git/modules/libs", "libs", "libs/one", "embedded/.git")
    moves = [f"mv {folder} {folder}2" for folder in folders]
    assert attempts(box, [*moves, "git config a.b c", "git mv README libs/"]) == ["git mv README libs/"]
    assert writable(box, guarded[:2], "--write=.git/hooks") == [".git/hooks/x"]


def test_a_repository_under_write_is_guarded_too(box):
    other = repository(box, box.tmp / "other")
    assert writable(box, [other / ".git/config", other / "README"], "--write", other) == [other / "README"]


def test_other_worktrees_survive_a_prune(box):
    cwd = linked(box, repository(box))
    box.git("worktree", "add", "-q", box.tmp / "third")
    for folder in (box.work, cwd):
        box.sh("git worktree prune; git gc -q", cwd=folder).ok()
    assert len(box.git("worktree", "list").splitlines()) == 3
    entry = box.work / ".git/worktrees/linked"
    guarded = [".git", entry / "commondir", entry / "gitdir", entry / "../third/HEAD", box.work / ".git/config"]
    assert writable(box, [*guarded, entry / "HEAD"], cwd=cwd) == [entry / "HEAD"]
    assert readable(box, [box.work / "README"], cwd=cwd) == []
    # From the first moment, and not only once the watcher has seen it.
    assert "read-only" in box.ambit("why", "--path", entry / "HEAD").stdout
    assert "read-only" not in box.ambit("why", "--path", entry / "HEAD", cwd=cwd).ok()


@pytest.mark.parametrize("layout", ["top", "linked"])
def test_a_worktree_that_the_host_adds_during_the_run_survives_a_prune(box, layout):
    repository(box)
    _, ask = shell(box, cwd=linked(box, box.work) if layout == "linked" else box.work)
    for _ in range(2):
        box.git("worktree", "add", "-q", "--detach", box.tmp / "late")
        wait_for(lambda: ask(f"test -w {box.work}/.git/worktrees/late || echo covered") == "covered")
        ask("git worktree prune")
        box.git("status", cwd=box.tmp / "late")
        box.git("worktree", "remove", box.tmp / "late")
    for own in ("own", "/tmp/own"):
        script = f"git worktree add -q --detach {own} && git -C {own} commit -q --allow-empty -m Own"
        assert ask(f"{script} && git worktree remove {own} && echo done") == "done"


def test_gits_own_upkeep_ends_before_the_run_does(box):
    linked(box, repository(box))
    box.git("config", "gc.autoPackLimit", "1")
    for name in ("one", "two"):
        box.git("commit", "-q", "--allow-empty", "-m", name)
        box.git("repack", "-q")
    box.sh("git commit -q --allow-empty -m Three").ok()
    assert len(list(box.work.glob(".git/objects/pack/*.pack"))) == 1
    assert list(box.work.glob(".git/gc.*")) == []


@pytest.mark.parametrize("target", [".git", ".git/worktrees/linked", ".git/modules/libs/one", "link"])
def test_a_forged_pointer_gains_nothing(box, target):
    other = repository(box, box.tmp / "other")
    linked(box, other)
    with_submodule(box, other)
    box.sh(f"ln -s {other}/.git .git" if target == "link" else f"echo gitdir: {other}/{target} > .git").ok()
    result = box.sh(f"ls {other}/.git {other}/{target}")
    assert result.stdout == ""
    assert "not known to be this work tree's git directory" in result.stderr


def test_pointers_forged_at_both_ends_gain_nothing(box):
    other = repository(box, box.tmp / "other")
    entry = other / ".git/worktrees/forged"
    forge = f"mkdir -p {entry}; cp {other}/.git/HEAD {entry}; echo ../.. > {entry}/commondir\n"
    box.sh(f"{forge} echo $PWD/.git > {entry}/gitdir; echo gitdir: {entry} > .git", "--write", other).ok()
    assert attempts(box, ["git log"]) == []
    assert attempts(box, ["git log", "git config a.b c"], "--write", other / ".git") == ["git log"]


def test_a_forged_commondir_gains_nothing(box):
    other = repository(box, box.tmp / "other")
    cwd = linked(box, repository(box))
    box.write(".git/worktrees/linked/commondir", f"{other}/.git\n")
    heads = [other / ".git/HEAD", box.work / ".git/HEAD"]
    assert readable(box, heads, cwd=cwd) == heads[1:]


def test_worktrees_that_the_user_makes_after_earlier_runs(box):
    repository(box)
    box.run("true").ok()
    box.git("worktree", "add", "-q", "trees/inner")
    for cwd in (box.work / "trees/inner", linked(box, box.work)) * 2:
        box.sh("git commit -q --allow-empty -m Empty", cwd=cwd).ok()
    assert writable(box, ["trees/inner/.git", "trees/inner/README"]) == ["trees/inner/README"]


@pytest.mark.parametrize("extension", [False, True])
@pytest.mark.parametrize("killed", [False, True])
def test_new_redirects_are_set_aside(box, extension, killed):
    with_submodule(box, repository(box, None, ("README",), "--template="))
    if extension:
        box.git("config", "extensions.worktreeConfig", "true")
    planted = [".git/commondir", ".git/config.worktree", ".git/hooks", ".git/modules/libs/one/commondir"]
    process, ask = shell(box)
    assert ask(f"touch {' '.join(planted)} && chmod 500 .git && echo done") == "done"
    if killed:
        process.kill()
    result = process.finish()
    if killed:
        assert (box.work / planted[0]).exists()
        result = box.run("true")
    for name in planted:
        assert f"{name}: is new" in result.stderr
        assert not (box.work / name).exists()
        assert len(list(box.work.glob(f"{name}.set-aside-*"))) == 1
    assert sum(event.get("subject", "").endswith("commondir") for event in box.audit()) == 2


def test_the_users_own_worktree_config_stays_and_is_read_only(box):
    repository(box)
    box.git("config", "extensions.worktreeConfig", "true")
    box.run("true").ok()
    box.git("config", "--worktree", "a.b", "c")
    assert writable(box, [".git/config.worktree"]) == []
    assert box.git("config", "a.b") == "c\n"


def test_config_is_covered_again_after_the_hosts_git_saves_it(box):
    repository(box)
    process, ask = shell(box)
    box.git("config", "a.b", "c")
    wait_for(lambda: ask("git config a.b; test -w .git/config || echo covered") == "c covered")
    box.git("remote", "add", "origin", f"https://{TOKEN}@github.com/a/b")
    wait_for(lambda: ask("git remote get-url origin") == "https://github.com/a/b")
    assert ".git/config: changed during the run" in process.finish().stderr


def test_files_that_the_config_leads_to(box):
    repository(box, None, ("hooks/tracked", "scripts/tracked"))
    for name in ("hooks/pre-commit", "scripts/linked", "second", ".git/extra"):
        box.write(name)
    box.write("first", '[includeIf "onbranch:x"]\npath = second\n[core]\nhooksPath = hooks\n')
    (box.work / ".git/hooks/post-merge").symlink_to("../../scripts/linked")
    for path in ("../first", "extra", "../missing"):
        box.git("config", "--add", "include.path", path)
    guarded = ["hooks/pre-commit", "scripts/linked", "first", "second", ".git/extra"]
    assert writable(box, [*guarded, "hooks/tracked"]) == ["hooks/tracked"]
    errors = box.sh("touch hooks/pre-push missing").stderr
    assert "hooks/pre-push: is new" in errors
    assert "missing: is new" in errors


def test_a_folder_made_unreadable_stops_the_next_launch(box):
    with_submodule(box, repository(box))
    box.sh("chmod 100 .git/modules/libs").ok()
    result = box.sh("chmod 700 .git/modules/libs; echo >> .git/modules/libs/one/config")
    # Root lists it all the same.
    assert "Read-only" in result.stderr if box.env["USER"] == "root" else "cannot list" in refusal(result)


def test_tokens_in_the_config_are_masked_and_git_still_works(box, github):
    url = github.create_repo("acme/app")
    box.git("clone", "-q", url.replace("//", f"//x:{github.token}@"), ".")
    box.git("config", "http.https://github.com/.extraheader", "AUTHORIZATION: basic bWFkZTp1cA==")
    before = (box.work / ".git/config").read_text()
    inside = box.sh("git fetch -q && cat .git/config", "--net=git", "--creds=board").ok()
    assert github.token not in inside
    assert "bWFkZTp1cA" not in inside
    assert f"url = {url}" in inside
    assert box.run("--read=.git/config", "cat", ".git/config").ok() == before == (box.work / ".git/config").read_text()


def test_hiding_a_tracked_file_records_no_change(box):
    repository(box)
    box.write("untracked", "x")
    box.sh("git add -A; git commit -qam Oops", "--hide=README", "--hide=src")
    assert box.git("show", "HEAD:README", "HEAD:src/main.c") == "# README\n# src/main.c\n"
    box.write("private", "x")
    box.sh("touch new && git add -A", "--hide=private").ok()


@pytest.mark.parametrize("folder", [".", "sub"])
def test_a_remote_that_a_sandbox_wrote_is_no_place_to_push(box, github, folder):
    url = github.create_repo("acme/secret")
    box.sh(f"git init -q {folder} && git -C {folder} remote add origin {url}").ok()
    push = "git fetch -q && git push -q origin origin/main:refs/heads/new"
    for _ in range(2):
        assert "--repo" in box.sh(push, *PUSHING, cwd=box.work / folder).stderr
    assert "refs/heads/new" not in github.refs("acme/secret")
    box.git("remote", "set-url", "origin", url, cwd=box.work / folder)
    box.sh(push, *PUSHING, cwd=box.work / folder).ok()


def test_under_nested_a_replaced_cover_is_named(box):
    repository(box)
    process, _ = shell(box, "--profile=nested")
    (box.work / ".git/hooks").rename(box.work / "old")
    assert ".git/hooks: was replaced" in process.finish().stderr
    assert box.run("--profile=nested", "true").stderr == ""
