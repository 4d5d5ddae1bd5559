"""Runs the examples in the README and the recipes."""

import re
import shlex
import subprocess

import demo
import made_up
import pytest
from world.enter import CHECKOUT

README = (CHECKOUT / "README.md").read_text()
RECIPES = (CHECKOUT / "docs/recipes.md").read_text()
KEY = made_up.fill("sk-ant-api03-{B:93}AA")


def blocks(text, language):
    return re.findall(f"```{language}\n(.*?)```", text, re.S)


@pytest.fixture
def github(net, box):
    return demo.set_scene(net, box)


def stand_in_agent(box, script):
    box.write(box.tmp / "bin/claude", f"#!/bin/sh\nset -e\nprintenv ANTHROPIC_API_KEY\n{script}\n", 0o755)
    box.env["PATH"] = f"{box.tmp}/bin:{box.env['PATH']}"


def test_the_readme_shows_real_output(box, github):
    box.write("fixer.yaml", blocks(README, "yaml")[0])
    examples = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks(README, "console")), re.M)
    assert len(examples) >= 6
    for command, shown in examples:
        output = box.host("bash", "-c", command, stderr=subprocess.STDOUT).stdout
        assert re.fullmatch(re.escape(shown).replace(r"\.\.\.", ".*"), output, re.S), f"{command}\n{output}"
    assert set(github.refs("acme/app")) == {"refs/heads/main", "refs/heads/task/1"}


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", prose, re.M)}


def test_every_make_target_link_and_anchor_in_the_docs_exists():
    targets = re.search(r"^\.PHONY:(.*)", (CHECKOUT / "Makefile").read_text(), re.M)[1].split()
    for page in (*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")):
        for link, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / link if link else page
            assert target.exists() and (not anchor or anchor in anchors(target)), f"{page.name}: {link}#{anchor}"
    assert set(re.findall(r"(?:`|^|sudo )make ([a-z]+)", README, re.M)) <= set(targets)


def test_the_demo(box, github):
    assert demo.show(box, github) == ""


def test_the_systemd_units_command(box, github):
    unit = blocks(RECIPES, "ini")[0].replace("%i", "42")
    values = {"GH_TOKEN": box.env.pop("GH_TOKEN"), "ANTHROPIC_API_KEY": KEY}
    for name in re.findall(r"LoadCredential=(\w+)", unit):
        box.write(box.tmp / "credentials" / name, values[name] + "\n", 0o400)
    stand_in_agent(box, "git push -q origin HEAD:task/42")
    command = shlex.split(re.search(r"ExecStart=/usr/bin/(.*)", unit)[1])
    assert "placeholder" in box.host(*command, env={"CREDENTIALS_DIRECTORY": box.tmp / "credentials"}).ok()
    assert "refs/heads/task/42" in github.refs("acme/app")


def test_the_ci_jobs_step(box, github):
    stand_in_agent(box, 'echo "$2"; gh api repos/acme/app -q .full_name')
    step = re.search(r"run: (ambit .*)", blocks(RECIPES, "yaml")[0])[1]
    seen = box.host("bash", "-c", step, env={"RUNNER_TEMP": box.tmp, "PR": "7", "ANTHROPIC_API_KEY": KEY}).ok()
    assert seen.endswith("not_a_secret\nReview pull request 7\nacme/app\n") and box.audit(box.tmp / "audit.jsonl")


def test_the_launcher(box):
    script = box.write(box.tmp / "launch", blocks(RECIPES, "sh")[-1], 0o755)
    box.write(box.tmp / "manifest/roles/checker.md", "---\nfs_work: ro\nfs_cbnet: ro\n---\nJudge the plan.\n")
    box.write(box.tmp / "shared/note", "hello\n")
    env = {"CB_MANIFEST": box.tmp / "manifest", "CB_HOME": box.tmp / "shared"}
    result = box.host(script, "checker", box.work, "sh", "-c", "cat /cbnet/note; touch new", env=env, cwd="/")
    assert result.stdout == "hello\n" and "Read-only" in result.stderr
