"""What the hall adds to the request that the real `claude` sends to the model."""

import json

import pytest

from tests.support.in_process import SystemHall
from tests.support.model import call, report
from tests.support.repo import FIXED
from tests.support.wheels import wheel

MOST_BYTES = 6_000
PREFIX = "mcp__tenderhall__"


@pytest.fixture(scope="module")
def remembering_hall(tmp_path_factory, claude_settings):
    """Memory is on, as it is by default, since that adds tools."""
    with SystemHall(tmp_path_factory.mktemp("prompt"), **claude_settings, MEMORY_ENABLED="true") as hall:
        yield hall.up()


def texts_in(request):
    contents = [request["system"], *(message["content"] for message in request["messages"])]
    blocks = [[{"text": content}] if isinstance(content, str) else content for content in contents]
    return [block.get("text", "") for each in blocks for block in each]


def the_halls_part(request, tender):
    """Returns the bytes of each part. Each of the hall's texts runs from its heading to the end of its block.

    Memories are left out: they are the agent's own, and grow with what it has learned.
    """

    def text_from(heading):
        return "".join(text[text.index(heading) :] for text in texts_in(request) if heading in text)

    def as_sent(value):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))

    tools = {tool["name"]: tool for tool in request["tools"]}
    parts = {
        "system": text_from("# You are athena"),
        "task": text_from(f"# {tender.id}: ").partition("## Your memory")[0],
        "report": as_sent(tools["StructuredOutput"]["input_schema"]),
        "tools": as_sent([tool for name, tool in tools.items() if name.startswith(PREFIX)]),
        "instructions": text_from("# MCP Server Instructions"),
    }
    return {name: len(text.encode()) for name, text in parts.items()}


def test_the_halls_part_of_a_plain_coding_prompt_is_small(remembering_hall, model, repo, tmp_path):
    hall = remembering_hall
    wheel_path = wheel(tmp_path, "dep", "FIVE = 5")
    repo.commit({"calc.py": FIXED, "requirements.txt": str(wheel_path)})
    for n in range(5):
        repo.git("commit", "--allow-empty", "-m", f"calc: {n} ".ljust(72, "x"))
    hall.cli("project", "add", repo.path)
    # An agent's second run has its own past to look at, and so more tools.
    for _ in range(2):
        script = model.script([call(f"{PREFIX}read_constitution"), report("Which sum?", "blocked")])
        tender = hall.work(script.title, repo=repo.path, agent="athena")
        [[first, _]] = script.sessions.values()
        sizes = the_halls_part(first, tender)
        print(sizes, sum(sizes.values()))
        for told in ("thinks in structures", "are installed", "passing proves nothing", "Your situation", "calm"):
            assert told in json.dumps(first)
        assert "calc: 4 xxx" in json.dumps(first)
        assert "Give the hall more than you take" in script.heard()
        assert sum(sizes.values()) <= MOST_BYTES, sizes
        assert all(sizes[part] for part in ("system", "task", "report", "tools"))
