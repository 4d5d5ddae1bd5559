"""The GitHub tiers, with real git, git-lfs and gh in a sandbox and the mock GitHub upstream."""

import json
import os
import shlex

import pytest
from places import refusal, repository, shell
from world.box import wait_for

pytest_plugins = ["world.github"]

APP = "acme/app"
BOARD = ("--net", "board", "--creds", "board")
WRITE = ("--net", "board", "--creds", "git-write")
TASKS = (*WRITE, "--branch", "task/*")
MERGE = (*WRITE, "--merge")
COMMIT = "git commit -q --allow-empty -m change"
AUTH = '-H "Authorization: token $GH_TOKEN"'
COMMENT = 'addComment(input:{subjectId:%s,body:"x"}){clientMutationId}'


def clone(box, github, *options):
    box.git("clone", "-q", *options, f"https://x:{github.token}@github.com/{APP}", ".")
    box.git("remote", "set-url", "origin", f"https://github.com/{APP}.git")


@pytest.fixture
def app(box, github):
    """The work folder is a clone of a private repository."""
    github.create_repo(APP)
    box.write("~/.gitconfig", "[user]\nname = Tester\nemail = tester@example.test\n")
    clone(box, github)
    github.requests.clear()
    return github.repo(APP)


def packs(github):
    """The pushes that arrived, less git's empty probes."""
    return [
        request
        for request in github.requests
        if request.path.endswith("/git-receive-pack") and request.headers["Content-Length"] != "4"
    ]


def assert_push_refused(box, github, script, flags, reason, name=APP):
    before = github.refs(name), len(packs(github))
    result = box.sh(script, *flags, "--quiet")
    assert result.returncode != 0
    assert reason in result.stderr
    assert (github.refs(name), len(packs(github))) == before
    return result


def curl(box, flags, *requests):
    """Sends each of (method, path, body, options...) with the placeholder. Returns each status and reply."""
    start = f"curl -sS --path-as-is -w '\t%{{http_code}}\x01' {AUTH} -H 'Content-Type: application/json' "
    lines = [
        start
        + shlex.join(
            ["-X", method, *(["--data-binary", body] if body else []), *options, f"https://api.github.com{path}"]
        )
        for method, path, body, *options in requests
    ]
    replies = [reply.rpartition("\t") for reply in box.sh("; ".join(lines), *flags).ok().split("\x01")[:-1]]
    return [(int(status), json.loads(text)) for text, _, status in replies]


def graphql(query, **more):
    return "POST", "/graphql", json.dumps({"query": query, **more})


def assert_all_refused(box, github, flags, *requests):
    for request, (status, reply) in zip(requests, curl(box, flags, *requests), strict=True):
        assert status in (400, 403), request
        assert "ambit" in reply["message"], request
    assert [request for request in github.requests if b"AmbitTargets" not in request.body] == []


def test_none_has_no_token(box, github, app):
    script = 'echo "[$GH_TOKEN$GITHUB_TOKEN$GIT_CONFIG_VALUE_9]"; gh api user || git fetch'
    result = box.sh(script, "--net", "board", env={"GITHUB_TOKEN": github.token, "GIT_CONFIG_VALUE_9": github.token})
    assert result.returncode != 0
    assert result.stdout == "[]\n"
    assert github.requests
    assert not any("Authorization" in request.headers for request in github.requests)
    assert "mock-user" in box.sh(script, *BOARD).ok()


def test_board_reads_without_seeing_the_token(box, github, app):
    github.commit(APP, "main", "new.txt", "private news\n")
    script = """set -e; gh api user; gh auth status -t; GIT_TRACE_CURL=1 GIT_TRACE_REDACT=0 git pull -q; cat new.txt
        env; git config -l; printf 'url=https://github.com\\n' | git credential fill"""
    result = box.sh(script, *BOARD)
    assert "mock-user" in result.ok()
    assert "private news" in result.stdout
    assert "password=" in result.stdout
    assert github.token not in result.stdout + result.stderr + json.dumps(box.audit())


def test_a_public_clone_carries_no_token(box, github, app):
    url = github.create_repo("other/public", private=False)
    assert box.sh(f"git clone -q {url} /tmp/x && cat /tmp/x/README.md", *BOARD).ok() == "hello\n"
    assert not any("Authorization" in request.headers for request in github.requests)


def test_board_cannot_push(box, github, app):
    script = f"{COMMIT} && git push origin main"
    reason = "remote: ambit: the credential tier board cannot push; allow it with --creds git-write"
    assert_push_refused(box, github, script, BOARD, reason)
    assert "cannot push" in json.dumps(box.audit())
    box.sh(script, *WRITE).ok()
    assert github.refs(APP)["refs/heads/main"] == box.git("rev-parse", "HEAD").strip()


def test_a_push_that_skips_its_first_step_is_judged_too(box, github, app):
    command = f"{'0' * 40} {github.refs(APP)['refs/heads/main']} refs/heads/copy\0 report-status"
    pack = box.host("git", "pack-objects", "--stdout").output
    box.write("body", f"{len(command) + 4:04x}{command}0000".encode() + pack)
    script = f"""curl -sS --fail-with-body -u x:$GH_TOKEN --data-binary @body \
        https://github.com/{APP}/git-receive-pack -H 'Content-Type: application/x-git-receive-pack-request' >&2"""
    assert_push_refused(box, github, script, BOARD, "cannot push")
    assert_push_refused(box, github, script, (*WRITE, "--repo", "acme/other"), "not among the role's repos")
    packed = "gzip -k body; " + script.replace("@body", "@body.gz -H 'Content-Encoding: gzip'")
    assert_push_refused(box, github, packed, WRITE, "send it uncompressed")
    assert "ok refs/heads/copy" in box.sh(script, *WRITE).stderr


@pytest.mark.parametrize("name", ["acme/other", "acme/app.wiki"])
def test_pushes_are_held_to_repos(box, github, app, name):
    script = f"git push {github.create_repo(name, empty=True)} main"
    assert_push_refused(box, github, script, WRITE, f"allow it with --repo {name}", name)
    box.sh(script, *WRITE, "--repo", "ACME/*").ok()
    assert github.refs(name) == github.refs(APP)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("main", "main -> main (ambit: main is not among the role's branches (task/*); allow it with --branch main)"),
        ("--force HEAD:release", "allow it with --branch release"),
        ("--delete release", "allow it with --branch release"),
        ("--atomic HEAD:refs/heads/task/2 main", "task/2 (ambit: another ref of this push is refused)"),
        ("HEAD:refs/heads/task/2 main", "allow it with --branch main"),
        ("HEAD:refs/tags/task/2", "a role that lists branches cannot push refs/tags/task/2"),
        ("-o note=refs/heads/task/2 main", "allow it with --branch main"),
    ],
)
def test_pushes_are_held_to_branches(box, github, app, arguments, reason):
    github.commit(APP, "release", "a", "a")
    box.git("commit", "--allow-empty", "-m", "change")
    before = github.refs(APP)
    assert_push_refused(box, github, f"git push origin {arguments}", TASKS, reason)
    box.sh(f"git push origin {arguments}", *WRITE).ok()
    assert github.refs(APP) != before


def test_listed_branches_can_be_made_moved_and_deleted(box, github, app):
    script = f"""set -e; git switch -qc task/1; {COMMIT}; git push --atomic -o note origin task/1 task/1:task/2/x
        git commit -q --amend --allow-empty -m other; git push --force origin task/1; git push origin :task/2/x"""
    box.sh(script, *TASKS).ok()
    assert github.refs(APP).keys() == {"refs/heads/main", "refs/heads/task/1"}
    assert github.refs(APP)["refs/heads/task/1"] == box.git("rev-parse", "HEAD").strip()


def test_shallow_push(box, github):
    github.create_repo(APP)
    github.commit(APP, "main", "a", "a")
    clone(box, github, "--depth", "1")
    box.git("commit", "--allow-empty", "-m", "change")
    script = "GIT_TRACE_PACKET=1 git push origin HEAD:refs/heads/"
    result = assert_push_refused(box, github, script + "main", TASKS, "allow it with --branch main")
    assert "> shallow " in result.stderr
    box.sh(script + "task/1", *TASKS).ok()
    assert "refs/heads/task/1" in github.refs(APP)


@pytest.mark.parametrize(
    "signer",
    [
        "ssh-keygen -q -t ed25519 -N '' -f /tmp/key && git -c gpg.format=ssh -c user.signingKey=/tmp/key",
        "export GNUPGHOME=/tmp; gpg -q --batch --passphrase '' --quick-gen-key 'Tester <tester@example.test>' ed25519"
        " && git",
    ],
    ids=["ssh", "gpg"],
)
def test_signed_push(box, github, app, signer):
    script = f"{COMMIT}; export GIT_TRACE_PACKET=1; {signer} push --signed origin HEAD:refs/heads/"
    assert_push_refused(box, github, script + "main", TASKS, "allow it with --branch main")
    result = box.sh(script + "task/1", *TASKS)
    result.ok()
    assert "> push-cert-end" in result.stderr
    assert "refs/heads/task/1" in github.refs(APP)


def test_large_push(box, github, app):
    box.write("large", os.urandom(20 << 20))
    box.git("-c", "core.compression=0", "add", "large")
    box.git("commit", "-m", "large")
    script = "git -c core.compression=0 push origin HEAD:refs/heads/"
    assert_push_refused(box, github, script + "main", TASKS, "allow it with --branch main")
    box.sh(script + "task/1", *TASKS).ok()
    assert [request.headers["Transfer-Encoding"] for request in packs(github)] == ["chunked"]
    assert github.refs(APP)["refs/heads/task/1"] == box.git("rev-parse", "HEAD").strip()


def test_a_refusal_longer_than_one_packet(box, github, app):
    box.git("update-ref", "--stdin", input="".join(f"create refs/tags/v{number} HEAD\n" for number in range(1000)))
    result = assert_push_refused(box, github, "git push origin --tags", TASKS, "cannot push refs/tags/v999")
    assert result.stderr.count("[remote rejected]") == 1000
    box.sh("git push origin --tags", *WRITE).ok()
    assert len(github.refs(APP)) == 1001


@pytest.mark.parametrize("url", [f"git@github.com:{APP}.git", f"ssh://git@github.com/{APP}"])
def test_ssh_remotes_go_over_https(box, github, app, url):
    box.git("remote", "set-url", "origin", url)
    box.sh(f"git fetch && {COMMIT} && git push origin main", *WRITE).ok()
    assert github.refs(APP)["refs/heads/main"] == box.git("rev-parse", "HEAD").strip()


def test_pushes_of_a_sha256_repository(box, github):
    github.create_repo(APP, ids="sha256")
    box.write("~/.gitconfig", "[user]\nname = Tester\nemail = tester@example.test\n")
    clone(box, github, "--depth=1")
    assert_push_refused(box, github, f"{COMMIT} && git push origin main", TASKS, "allow it with --branch main")
    box.sh("git push origin HEAD:refs/heads/task/1", *TASKS).ok()
    assert len(github.refs(APP)["refs/heads/task/1"]) == 64
    box.sh("git fetch && git push origin :task/1", *TASKS).ok()
    assert list(github.refs(APP)) == ["refs/heads/main"]


def test_lfs(box, github, app):
    lfs = ("--allow", "@github-lfs")
    box.git("lfs", "install", "--local")
    box.git("lfs", "track", "*.bin")
    box.write("data.bin", "large data\n")
    box.git("add", ".")
    box.git("commit", "-m", "data")
    assert_push_refused(box, github, "git lfs push origin main", (*BOARD, *lfs), "cannot push")
    assert_push_refused(box, github, "git push origin main", (*TASKS, *lfs), "allow it with --branch main")
    assert not github.lfs_objects
    box.sh("git push origin HEAD:refs/heads/task/1", *TASKS, *lfs).ok()
    assert list(github.lfs_objects.values()) == [b"large data\n"]
    script = "rm -r data.bin .git/lfs/objects && git checkout -q data.bin && cat data.bin"
    assert box.sh(script, *BOARD, *lfs).ok() == "large data\n"


@pytest.mark.parametrize("later", [False, True])
def test_lfs_that_is_first_used_inside(box, github, app, later):
    flags = (*WRITE, "--allow", "@github-lfs")
    box.write(".git/hooks/commit-msg", '#!/bin/sh\necho Checked >> "$1"\n', 0o755)
    hooks = sorted((box.work / ".git/hooks").iterdir())
    process, ask = shell(box, *flags)
    assert ask("git config core.hooksPath") == ""
    ask("git lfs install; git lfs track '*.bin'; echo large > data.bin; git add .")
    wait_for(lambda: ask("git config core.hooksPath"))
    assert ask("git commit -qm Data && git log -1 --format=%B") == "Data Checked"
    assert ask("git init -q /tmp/other && git -C /tmp/other config core.hooksPath") == ""
    if later:
        process.finish()
        box.sh('git push -q && ! touch "$(git config core.hooksPath)/pre-push"', *flags, "--home=temp").ok()
    else:
        assert ask("git push -q; echo $?").endswith("0")
    assert list(github.lfs_objects.values()) == [b"large\n"]
    assert sorted((box.work / ".git/hooks").iterdir()) == hooks


@pytest.mark.parametrize("when", ["same run", "temporary home", "next run"])
@pytest.mark.parametrize("layout", ["top", "submodule", "write folder", "new worktree", "nested"])
def test_a_push_carries_its_lfs_objects(box, github, app, layout, when):
    flags = [*WRITE, "--allow", "@github-lfs", *(["--home=temp"] if when != "same run" else [])]
    place = {"top": box.work, "write folder": box.root / "other"}.get(layout, box.work / "part")
    if layout == "submodule":
        library = repository(box, box.tmp / "library")
        box.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", library, place)
    elif layout in ("write folder", "nested"):
        repository(box, place)
        flags += ["--write", place] if layout == "write folder" else []
    process, ask = shell(box, *flags)
    if layout == "new worktree":
        ask("git worktree add -q part")
    ask(f"cd {place}; git lfs install; git lfs track '*.bin'; echo large > data.bin; git add .; git commit -qm Data")
    if when == "next run":
        process.finish()
        process, ask = shell(box, *flags)
    wait_for(lambda: ask(f'cd {place}; test -x "$(git rev-parse --git-path hooks/pre-push)" && echo yes') == "yes")
    assert ask(f"git -C {place} push -q https://github.com/{APP}.git HEAD:refs/heads/data; echo $?").endswith("0")
    assert list(github.lfs_objects.values()) == [b"large\n"]
    own = box.git("rev-parse", "--git-path", "hooks/pre-push", cwd=place).strip()
    assert (place / own).exists() == (layout == "nested")


@pytest.mark.parametrize("home", ["kept", "temp"])
def test_the_hook_for_lfs_is_read_only_and_leaves_nothing_behind(box, app, home):
    before = set((box.work / ".git").iterdir())
    process, ask = shell(box, "--home", home)
    ask("mkdir .git/lfs")
    folder = wait_for(lambda: ask("git config core.hooksPath"))
    assert ask(f"head -1 {folder}/pre-push") == "#!/bin/sh"
    assert "Read-only file system" in ask(f"touch {folder}/pre-push 2>&1")
    assert "hooks" not in ask("echo $(ls -A ~)")
    process.finish().ok()
    assert set((box.work / ".git").iterdir()) - before == {box.work / ".git/lfs"}


@pytest.mark.parametrize("count", [200, 300])
def test_the_launcher_passes_on_only_so_many_hooks(box, count):
    """The command chooses their number and their names."""
    box.git("init", "-q", "--template=")
    result = box.sh(f"""mkdir .git/hooks && (cd .git/hooks && touch $(seq {count}) {"n" * 255}) && mkdir .git/lfs
        until folder=$(git config core.hooksPath); do sleep 0.05; done; ls $folder | wc -l""")
    if count == 200:
        assert int(result.ok()) == count + 3
    else:
        assert "hooks has over 256 files" in refusal(result)


def test_a_link_in_the_place_of_lfs_tells_nothing_of_the_host(box, app):
    box.write("~/there")
    told = set()
    for name in ("there", "absent"):
        box.sh(f"ln -sfn {box.home / name} .git/lfs").ok()
        told.add(box.sh("git config core.hooksPath").stdout)
    (folder,) = told
    assert folder.startswith("/run/ambit/")


@pytest.mark.parametrize("gitdir", [".git", ".git/modules/planted"])
def test_a_link_in_the_place_of_hooks_tells_no_name_of_the_host(box, gitdir):
    box.write("~/private/diary")
    plant = f"mkdir -p {gitdir}/lfs && ln -s {box.home}/private {gitdir}/hooks"
    box.sh(f"git init -q --template= && git init -q --bare --template= {gitdir} && {plant}").ok()
    assert box.sh(f'ls "$(git --git-dir={gitdir} config core.hooksPath)"').ok().split() == ["hooks.config", "pre-push"]


def test_gh_issue_and_label(box, github, app):
    script = """set -e; gh label create bug -c ff0000; gh label create area/ui; gh label edit bug -d Broken
        gh label delete area/ui --yes; gh label list; gh issue create -t First -b Body -l bug -a @me; gh issue list
        gh issue comment 1 -b Remark; gh issue edit 1 -t Second --add-label bug; gh issue view 1
        gh issue view 1 --comments; gh issue close 1; gh issue reopen 1; gh issue close 1"""
    output = box.sh(script, *BOARD).ok()
    assert all(word in output for word in ("Broken", "First", "Second", "Body", "Remark"))
    assert [label["name"] for label in app["labels"]] == ["bug"]
    assert [(item["title"], item["state"]) for item in app["items"]] == [("Second", "CLOSED")]


def test_gh_pr(box, github, app):
    github.commit(APP, "task/1", "a.txt", "added line\n")
    script = """set -e; gh pr create -H task/1 -t Title -b Body; gh pr list; gh pr view 1; gh pr diff 1
        gh pr comment 1 -b Remark; gh pr review 1 --approve -b Fine; gh pr edit 1 -t Other; gh pr close 1"""
    output = box.sh(script, *BOARD).ok()
    assert all(word in output for word in ("Title", "Body", "+added line"))
    [pull] = app["items"]
    assert [each["body"] for each in pull["comments"] + pull["reviews"]] == ["Remark", "Fine"]
    assert (pull["title"], pull["state"]) == ("Other", "CLOSED")


@pytest.mark.parametrize("script", ["gh pr merge 1 --merge", f"gh api -X PUT repos/{APP}/pulls/1/merge"])
def test_merging_needs_merge(box, github, app, script):
    github.commit(APP, "task/1", "a", "a")
    github.api.add_item(app, "PullRequest", {"baseRefName": "main", "headRefName": "task/1"})
    assert_push_refused(box, github, script, BOARD, "allow it with --creds git-write --merge")
    assert_push_refused(box, github, script, WRITE, "allow it with --merge")
    assert_push_refused(box, github, script, (*MERGE, "--repo", "acme/other"), f"allow it with --repo {APP}")
    box.sh(script, *MERGE).ok()
    assert github.refs(APP)["refs/heads/main"] == github.refs(APP)["refs/heads/task/1"]


def test_merging_can_delete_the_branch(box, github, app):
    github.commit(APP, "task/1", "a", "a")
    github.api.add_item(app, "PullRequest", {"baseRefName": "main", "headRefName": "task/1"})
    box.sh("git fetch && git switch task/1", *BOARD).ok()
    delete = f"gh api -X DELETE repos/{APP}/git/refs/heads/"
    assert_push_refused(box, github, delete + "task/1", BOARD, "cannot push")
    assert_push_refused(box, github, delete + "task/1", TASKS, "use git push --delete, or allow it with --merge")
    assert_push_refused(box, github, delete + "main", (*TASKS, "--merge"), "allow it with --branch main")
    head = github.refs(APP)["refs/heads/task/1"]
    box.sh("gh pr merge 1 --merge --delete-branch", *TASKS, "--merge").ok()
    assert github.refs(APP) == {"refs/heads/main": head}
    assert box.git("branch").split() == ["*", "main"]


def test_no_other_api_call_changes_code(box, github, app):
    routes = """PUT contents/a, DELETE contents/a, POST git/refs, PATCH git/refs/heads/main,
        DELETE git/refs/tags/v1, POST git/commits, POST merges, POST merge-upstream, PUT pulls/1/update-branch,
        POST branches/main/rename, POST releases, POST forks, POST generate, POST dispatches, POST statuses/abc"""
    fields = """createCommitOnBranch createRef updateRef updateRefs deleteRef mergeBranch updatePullRequestBranch
        revertPullRequest createLinkedBranch cloneTemplateRepository"""
    requests = [(method, f"/repos/{APP}/{path}", "{}") for method, path in map(str.split, routes.split(","))]
    requests += [graphql(f'mutation{{{field}(input:{{id:"{app["id"]}"}}){{a}}}}') for field in fields.split()]
    requests.append(("POST", f"/repos/{APP}/issues", json.dumps({"agent_assignment": {"target_repo": "acme/other"}})))
    flags = (*MERGE, "--repo", "*")
    assert_all_refused(box, github, flags, *requests)
    assert curl(box, flags, ("POST", f"/repos/{APP}/issues", "{}")) == [(200, {"number": 1})]


def test_spelling_changes_no_rest_verdict(box, github, app):
    issues = f"/repos/{APP}/issues"
    assert_all_refused(
        box,
        github,
        BOARD,
        ("POST", "/repos/acme/other/issues", "{}"),
        ("POST", "/repositories/1/issues", "{}"),
        ("POST", f"/repos/{APP}/../other/issues", "{}"),
        ("POST", f"/repos/{APP}/labels/../git/refs", "{}"),
        ("POST", f"/repos/{APP}/labels/%2e%2e/git/refs", "{}"),
        ("POST", f"/repos/{APP}/labels/x%2F..%2F..%2Fgit%2Frefs", "{}"),
        ("POST", f"/repos/{APP}/%67it/refs", "{}"),
        ("POST", f"/repos/{APP}/git/refs?/issues", "{}"),
        ("POST", f"{issues}?_method=DELETE", "{}"),
        ("POST", issues, "{}", "-H", "X-HTTP-Method-Override: DELETE"),
        ("GET", f"/repos/{APP}", "", "-H", "X-Method-Override: DELETE"),
        ("POST", issues, "{}", "--request-target", f"https://api.github.com/repos/{APP}/git/refs"),
    )
    assert curl(box, BOARD, ("POST", issues, "{}")) == [(200, {"number": 1})]


def test_spelling_changes_no_graphql_verdict(box, github, app):
    issue = github.api.add_item(app, "Issue", {})["id"]

    def spellings(field):
        call = f'{field}(input:{{subjectId:"{issue}"}}){{clientMutationId}}'
        escaped = json.dumps({"query": f"mutation{{{call}}}"}).replace("mutation", "\\u006dutation")
        return [
            graphql(f"mutation addComment{{addComment:{call}}}"),
            graphql(f"mutation{{a:{COMMENT % json.dumps(issue)},b:{call}}}"),
            graphql(f"mutation{{...f}} fragment f on Mutation{{...on Mutation{{{call}}}}}"),
            graphql(f"query A{{viewer{{login}}}} mutation B{{{call}}}", operationName="B"),
            graphql(f"#query{{\nmutation,{{#}}\n{call}}}"),
            ("POST", "/graphql", escaped),
        ]

    bad = json.dumps(f'mutation{{deleteRef(input:{{id:"{issue}"}}){{a}}}}')
    ambiguous = [
        f'{{"query":"{{viewer}}","query":{bad}}}',
        f'{{"query":{bad},"query":"{{a}}"}}',
        f'[{{"query":{bad}}}]',
    ]
    assert_all_refused(box, github, BOARD, *spellings("deleteRef"), *(("POST", "/graphql", body) for body in ambiguous))
    assert {status for status, _ in curl(box, BOARD, *spellings("addReaction"))} == {200}
    assert github.api.mutations.count("addReaction") == len(spellings(""))


def test_mutations_are_held_to_repos(box, github, app):
    github.create_repo("acme/other")
    issue = github.api.add_item(github.repo("acme/other"), "Issue", {})["id"]
    by_input = "mutation($i:CreateIssueInput!){createIssue(input:$i){issue{id}}}"
    requests = [
        graphql(f"mutation{{{COMMENT % json.dumps(issue)}}}"),
        graphql(f"mutation($a:ID!){{{COMMENT % '$a'}}}", variables={"a": issue, "subjectId": app["id"]}),
        graphql(f'mutation($a:ID="{issue}"){{{COMMENT % "$a"}}}'),
        graphql(by_input, variables={"i": {"repositoryId": app["id"], "parentIssueId": issue}}),
    ]
    assert_all_refused(box, github, BOARD, *requests, graphql(f"mutation{{{COMMENT % json.dumps('unknown')}}}"))
    assert "allow it with --repo acme/other" in box.sh("gh issue close -R acme/other 1", *BOARD, "--quiet").stderr
    assert github.api.mutations == []
    for repos, look_ups in (("acme/*", 2), ("*", 0)):
        github.requests.clear()
        assert {status for status, _ in curl(box, (*BOARD, "--repo", repos), *requests)} == {200}
        assert len(github.requests) == len(requests) + look_ups
    assert len(github.api.mutations) == 2 * len(requests)


@pytest.mark.parametrize("status, cause", [(None, "api.github.com failed"), (401, "check that the token is valid")])
def test_a_failed_look_up_gives_its_cause_and_no_wider_role(box, net, status, cause):
    site = net.serve("api.github.com", lambda request: request.body and status and request.reply(status=status))
    box.env["GH_TOKEN"] = "made-up-github-token"
    mutation = graphql(f"mutation{{{COMMENT % json.dumps('a')}}}")
    [(_, reply)] = curl(box, (*BOARD, "--repo", APP), mutation)
    assert cause in reply["message"] and "--repo" not in reply["message"]
    assert {b"AmbitTargets" in request.body for request in site.requests} == {True}


def test_project_items_are_held_to_owners(box, github, app):
    def create_in(owner):
        given = f'repositoryId:"{app["id"]}",projectV2Ids:["{github.api.add_project(owner)["id"]}"]'
        return graphql(f"mutation{{createIssue(input:{{{given}}}){{issue{{number}}}}}}")

    assert_all_refused(box, github, BOARD, create_in("other"), ("POST", "/orgs/other/projectsV2/1/items", "{}"))
    replies = curl(box, BOARD, create_in("acme"), ("POST", "/orgs/acme/projectsV2/1/items", "{}"))
    assert replies == [(200, {"data": {"createIssue": {"issue": {"number": 1}}}}), (200, {})]


def test_reads_that_return_credentials_are_refused(box, github, app):
    query = '{repository(owner:"acme",name:"app"){a:%s}}'
    hooks = [("GET", f"/repos/{APP}/{name}", "") for name in ("hooks", "%68ooks")]
    assert_all_refused(box, github, MERGE, graphql(query % "tempCloneToken"), graphql(query % "recoveryCodes"), *hooks)
    assert curl(box, BOARD, graphql(query % "name")) == [(200, {"data": {"repository": {"a": "app"}}})]


def test_the_clone_token_in_a_rest_reply_is_blanked(box, github, app):
    assert app["tempCloneToken"] in box.host("gh", "api", f"repos/{APP}").ok()
    reply = json.loads(box.sh(f"gh api repos/{APP}", *BOARD).ok())
    assert (set(reply["temp_clone_token"]), reply["default_branch"]) == ({"*"}, "main")


def test_a_large_graphql_request_is_checked_up_to_its_limit(box, github, app):
    for size in (1_000_000, 1_100_000):
        box.write(str(size), json.dumps({"query": "{viewer{login}}".rjust(size)}))
    expect = ("-H", "Expect: 100-continue")
    within, past = curl(box, BOARD, ("POST", "/graphql", "@1000000", *expect), ("POST", "/graphql", "@1100000"))
    assert within == (200, {"data": {"viewer": {"login": "mock-user"}}})
    assert past == (403, {"message": "ambit: the body is over 1 MiB; split it up"})


def test_the_log_names_refs_and_mutations(box, github, app):
    script = f"{COMMIT}; git push origin HEAD:refs/heads/task/1 && gh issue create -t Title -b 'private words'"
    box.sh(script, *TASKS).ok()
    reasons = {event.get("reason") for event in box.audit()}
    assert {"pushes refs/heads/task/1", "mutation createIssue"} <= reasons
    assert "private words" not in json.dumps(box.audit())


def test_why_gives_the_same_verdicts(box, app):
    url = f"PUT https://api.github.com/repos/{APP}/pulls/1/merge"
    refused = box.ambit("why", *WRITE, "--url", url)
    assert refused.returncode == 1
    assert "--merge" in refused.stdout
    box.ambit("why", *MERGE, "--url", url).ok()
