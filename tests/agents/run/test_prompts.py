"""What the system prompt says, and to whom."""

import pytest

from tenderhall_agents.agent_settings import Agent, AgentConfig
from tenderhall_agents.report_markers import is_blocked, refusal_in
from tenderhall_agents.run.prompt_inputs import system_prompt
from tests.support.gates import charter_with, shipped


def prompt_for(harness="claude", **sections):
    return system_prompt(Agent("ann", AgentConfig(harness=harness), "You are calm.", []), charter_with(**sections))


@pytest.mark.parametrize(("harness", "is_told"), [("claude", False), ("local", False), ("codex", True)])
def test_only_other_clis_are_told_of_the_repositorys_notes_and_the_reports_markers(harness, is_told):
    prompt = prompt_for(harness)
    assert {word in prompt for word in ("AGENTS.md", "BLOCKED", "REFUSED", "LESSON", "FACT")} == {is_told}
    assert not (is_blocked(prompt) or refusal_in(prompt))  # An agent may echo its prompt.


def test_what_the_operator_adds_to_the_charter_is_told():
    prompt = prompt_for(
        principles=[*shipped()["principles"], "Write in British English."],
        authority={"may": ["push"], "must_ask": ["install-packages"], "never": ["Edit(deploy/**)"]},
    )
    assert "Write in British English." in prompt
    assert shipped()["principles"][0] not in prompt
    assert "You wait for the operator if you: publish; install packages." in prompt
    assert "You are stopped if you: use Edit(deploy/**)." in prompt
