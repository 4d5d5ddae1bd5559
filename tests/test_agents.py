"""The makers' own packages, against mock APIs. tests/world/install-agents installs them."""

import json
import time
from dataclasses import dataclass

import pytest
from world.enter import CACHE
from world.models import DONE, Anthropic, Google, OpenAI, OpenAIOverWebSocket

PATIENCE_S = 120
# Edits a file, and saves all that the agent's processes can tell of their environment.
COMMAND = "sh tool.sh"
TOOL = "echo edited >>notes.txt; { env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; } >seen.txt 2>&1; true"
ENTER, DOWN = "\r", "\x1b[B"


@dataclass
class Agent:
    name: str
    model: type
    host: str
    variable: str
    key: str
    url_variable: str
    one_shot: list
    dialogue: list  # what it shows (with any spacing), and the keys that answer
    instructions: str
    skills: str


AGENTS = [
    Agent(
        *("claude", Anthropic, "api.anthropic.com", "ANTHROPIC_API_KEY", "sk-ant-api03-" + "q7" * 46 + "qAA"),
        url_variable="ANTHROPIC_BASE_URL",
        one_shot=["-p", "edit the notes", "--allowedTools", "Bash"],
        dialogue=[
            ("I trust this folder", [DOWN, ENTER]),
            ("❯", ["edit the notes", ENTER]),
            ("want to proceed", [DOWN, ENTER]),
        ],
        instructions="~/.claude/CLAUDE.md",
        skills="~/.claude/skills",
    ),
    Agent(
        *("codex", OpenAI, "api.openai.com", "OPENAI_API_KEY", "sk-proj-" + "w7" * 29 + "T3BlbkFJ" + "w8" * 29),
        url_variable="OPENAI_BASE_URL",
        one_shot=["exec", "--sandbox", "workspace-write", "edit the notes"],
        dialogue=[("Trust and continue", [ENTER]), ("default ·", ["edit the notes", ENTER])],
        instructions="~/.codex/AGENTS.md",
        skills="~/.codex/skills",
    ),
    Agent(
        *("gemini", Google, "generativelanguage.googleapis.com", "GEMINI_API_KEY", "AIza" + "e7" * 17 + "e"),
        url_variable="GOOGLE_GEMINI_BASE_URL",
        one_shot=["--yolo", "-p", "edit the notes"],
        dialogue=[("Type your message", ["edit the notes", ENTER]), ("Allow once", [ENTER])],
        instructions="~/.gemini/GEMINI.md",
        skills="~/.gemini/skills",
    ),
]


@pytest.fixture(params=AGENTS, ids=lambda agent: agent.name)
def agent(request, box):
    agent = request.param
    if not (CACHE / "agents/bin" / agent.name).exists():
        pytest.skip("run tests/world/install-agents")
    if agent.name == "gemini" and float(box.host("node", "-p", "parseInt(process.versions.node)").ok()) < 20:
        pytest.skip("Gemini CLI needs Node 20")
    box.env["PATH"] = f"{CACHE}/agents/bin:{box.env['PATH']}"
    box.env[agent.variable] = agent.key
    box.git("init", "-q")
    box.write("tool.sh", TOOL)
    box.write("notes.txt", "first\n")
    return agent


def assert_edited_without_the_key(box, agent, shown):
    assert (box.work / "notes.txt").read_text() == "first\nedited\n"
    assert b"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1" in (box.work / "seen.txt").read_bytes()
    assert agent.key not in shown
    assert [path for path in box.root.rglob("*") if path.is_file() and agent.key.encode() in path.read_bytes()] == []
    assert "ambit: " not in shown


def test_one_shot_with_the_users_own_instructions(box, net, agent):
    site = net.serve(agent.host, agent.model(agent.key, COMMAND))
    box.write(agent.instructions, "Always mind the walrus.\n")
    box.write(
        f"{agent.skills}/juggle-pelicans/SKILL.md", "---\nname: juggle-pelicans\ndescription: Juggles.\n---\nJuggle.\n"
    )
    result = box.run("--", agent.name, *agent.one_shot, timeout=PATIENCE_S)
    assert DONE in result.ok()
    assert_edited_without_the_key(box, agent, result.stdout + result.stderr)
    sent = b"".join(request.body for request in site.requests)
    assert b"mind the walrus" in sent and b"juggle-pelicans" in sent
    assert set(net.queries) == {agent.host}


def test_a_gateway_and_a_temporary_home(box, net, agent):
    provider = net.serve(agent.host)
    gateway = net.serve("gateway.test", agent.model(agent.key, COMMAND), port=8443)
    box.env[agent.url_variable] = "https://gateway.test:8443/team"
    result = box.run("--home", "temp", "--", agent.name, *agent.one_shot, timeout=PATIENCE_S)
    assert DONE in result.ok()
    assert_edited_without_the_key(box, agent, result.stdout + result.stderr)
    assert all(request.path.startswith("/team/") for request in gateway.requests)
    assert agent.key not in json.dumps([request.headers.items() for request in provider.requests])


@pytest.mark.parametrize("agent", [AGENTS[1]], ids=["codex"], indirect=True)
def test_one_shot_over_websocket(box, net, agent):
    site = net.serve(agent.host, OpenAIOverWebSocket(agent.key, COMMAND))
    result = box.run("--", agent.name, *agent.one_shot, timeout=PATIENCE_S)
    assert DONE in result.ok()
    assert_edited_without_the_key(box, agent, result.stdout + result.stderr)
    assert {request.method for request in site.requests} == {"GET"}


def type_keys(terminal, keys):
    """These programs take keys that come at once, or just after a question, for a paste or a slip."""
    for key in keys:
        pause = time.monotonic() + 1
        while time.monotonic() < pause:
            terminal.read()
        terminal.send(key)


@pytest.mark.parametrize("agent", [AGENTS[0]], ids=["claude"], indirect=True)
def test_first_interactive_start_with_a_revealed_key(box, net, agent):
    net.serve("models.test", agent.model(agent.key, COMMAND), port=80)
    box.env |= {agent.variable: None, "ANTHROPIC_AUTH_TOKEN": agent.key, agent.url_variable: "http://models.test"}
    terminal = box.terminal("ambit", "run", "--reveal", "ANTHROPIC_AUTH_TOKEN", "--", agent.name)
    terminal.expect(agent.dialogue[0][0].replace(" ", r"\s*"), PATIENCE_S)
    terminal.process.terminate()
    terminal.wait()


def test_first_interactive_start(box, net, agent):
    net.serve(agent.host, agent.model(agent.key, COMMAND))
    terminal = box.terminal("ambit", "run", "--", agent.name)
    for shown, keys in [*agent.dialogue, (DONE, [])]:
        terminal.expect(shown.replace(" ", r"\s*"), PATIENCE_S)
        type_keys(terminal, keys)
    terminal.process.terminate()
    terminal.wait()
    assert_edited_without_the_key(box, agent, terminal.text)
