"""The gates' fixed rules, on a made-up host. Nothing is run."""

import json
from dataclasses import replace
from pathlib import Path

from tenderhall_constitution import charter_file, gates
from tenderhall_constitution.tool_effects import Place

CASES = Path(__file__).parents[1] / "constitution" / "cases"
USER = Path("/home/user")
RUN = USER / ".tenderhall/work/run"
PLACE = Place(workspace=RUN / "work", temp=RUN / "tmp", user=USER, hall=USER / ".tenderhall", repo=USER / "project")
SANDBOX = replace(PLACE, is_sandboxed=True)


def shipped():
    return json.loads(charter_file.SHIPPED.read_text())


def charter_with(**sections):
    return charter_file.parse(json.dumps(shipped() | sections))


def cases_in(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line.strip()]


def ruling_on_call(tool, call, charter=None, place=PLACE, agent="nyx"):
    charter = charter or charter_with()
    return gates.rule(charter, "tool", tool, gates.in_tool_call(charter, agent, tool, call, place, place.workspace))


def ruling_on(kind, text, charter=None, place=PLACE):
    charter = charter or charter_with()
    if kind == "command":
        return ruling_on_call("Bash", {"command": text}, charter, place)
    return gates.rule(charter, "input", "tender", gates.in_text(charter, text))
