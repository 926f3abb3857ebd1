"""What models and agent CLIs write: the council's contracts, verdicts, and streams of events."""

import json
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import get_args

import pytest
from hypothesis import strategies as st

from tenderhall_agents.harnesses.claude import permissions
from tenderhall_agents.harnesses.claude.council_turn import Reply
from tenderhall_agents.harnesses.claude.messages import Messages
from tenderhall_agents.harnesses.claude.stream import Stream
from tenderhall_agents.harnesses.clis.metered_run import MeteredRun, Order
from tenderhall_agents.harnesses.registry import harness_for
from tenderhall_agents.process.spawner import Exit
from tenderhall_agents.process.transcript import Recorder
from tenderhall_agents.report_markers import decision_in
from tenderhall_base.wire.verdicts import Verdict
from tenderhall_council.contracts import read
from tenderhall_council.format_schema import Contract
from tests.support.harnessing import bench
from tests.support.properties import damaged, holds_for, phrases, soup

sentences = phrases.map("It slows {}.".format)
DRESSES = ["{}: {}", "**{}:** {}", "**{}**: {}", "- {}: {}", "### {}\n{}", "{} \u2014 {}", "`{}`: {}"]
dresses = st.sampled_from(DRESSES)
openings = st.sampled_from(["", "Here goes.\n\n", "<think>PLAIN: no\nSTANCE: for</think>\n"])
endings = st.sampled_from(["\n", "\r\n", "\n\n", "  \n"])


@holds_for(st.lists(sentences, min_size=1, max_size=5, unique=True), dresses, openings, endings)
def test_findings_come_back_however_they_are_dressed(claims, dress, opening, ending):
    parts = [{"image": "A leaking pail.", "plain": claim, "test": f"Time run {n}."} for n, claim in enumerate(claims)]
    as_prose = ending.join(dress.format(name.upper(), text) for part in parts for name, text in part.items())
    for answer in (as_prose, json.dumps({"findings": parts})):
        reading = read("findings", opening + answer, 0)
        assert [[each.image, each.plain, each.test] for each in reading.findings] == [[*p.values()] for p in parts]
        assert not reading.flaws


@holds_for(st.lists(st.lists(sentences, max_size=3), min_size=4, max_size=4), sentences, dresses, openings)
def test_a_consensus_comes_back_however_it_is_dressed(lists, position, dress, opening):
    labels = ("AGREEMENTS", "DISAGREEMENTS", "OBJECTIONS HELD", "OBJECTIONS FAILED")
    listed = ["".join(f"\n- {item}" for item in items) or "none" for items in lists]
    text = "\n".join(dress.format(*pair) for pair in [*zip(labels, listed, strict=True), ("POSITION", position)])
    found = read("consensus", opening + text, 0).consensus
    assert [found.agreements, found.disagreements, found.objections_held, found.objections_failed] == lists
    assert found.position == position


@holds_for(
    st.lists(st.sampled_from(["DIAMOND", "QUARTZ", "INFLATED", "GLASS", "MIRROR"]), min_size=1, max_size=12),
    st.sampled_from(["{}. {} - {}", "Claim {}: **{}** - {}", "| {} | {} | {} |", "## Finding {}\nGrade: {}. {}"]),
    sentences,
)
def test_each_grade_goes_to_its_own_claim(grades, dress, reason):
    text = "\n".join(dress.format(n, grade, reason) for n, grade in enumerate(grades, 1))
    assert read("grades", text, len(grades)).rulings == {
        n: {"grade": grade, "reason": reason} for n, grade in enumerate(grades, 1)
    }


@holds_for(st.sampled_from(["for", "against", "unsure"]), dresses, openings, sentences)
def test_a_stance_comes_back_however_it_is_dressed(stance, dress, opening, reason):
    assert read("advice", f"{opening}{reason}\n{dress.format('STANCE', stance.title())}", 0).stance == stance


LABELS = (
    "image: |plain: |test: |confidence: low|stance: |unsure|agree: |yes|position: |agreements: |verdict: |the one thing"
)
RULINGS = 'keep |drop |merge |claim |glass|diamond|1|2|-3|, |. |high |\n|**|```|{"plain":|}|it slows down '


@holds_for(st.sampled_from(get_args(Contract)), soup(*LABELS.split("|"), *RULINGS.split("|"), "|"), st.booleans())
def test_any_answer_rules_only_on_what_was_shown_and_is_usable_or_has_a_flaw(contract, answer, is_cut):
    reading = read(contract, answer, 2, is_cut=is_cut)
    assert (reading.is_usable or reading.flaws) and set(reading.rulings) <= {1, 2}
    assert reading.stance in (None, "for", "against", "unsure")
    assert all(each.get("grade", "").isascii() for each in reading.rulings.values())


@holds_for(
    st.lists(st.sampled_from(["accept", "reject", "unsure", "un\u017fure", "maybe"])), st.sampled_from(DRESSES[:4])
)
def test_a_reviewers_decision_counts_only_if_it_is_one_and_known(said, dress):
    known = set(said) & {"accept", "reject", "unsure"}
    report = "\n".join(dress.format("Verdict", word) for word in said)
    assert decision_in(report) == (known.pop() if len(known) == 1 else None)


USAGE = {"input_tokens": 3, "output_tokens": 2, "total_tokens": 5}
CALL = {"type": "tool_use", "id": "c", "name": "Bash", "input": {"command": "ls"}}
RESULT = {
    "type": "result",
    "subtype": "success",
    "is_error": False,
    "result": "r",
    "modelUsage": {"m": {"inputTokens": 3, "outputTokens": 2}},
    "total_cost_usd": 0.1,
    "permission_denials": [{"tool_use_id": "d", "tool_name": "Read", "tool_input": {"file_path": "/x"}}],
    "structured_output": {"status": "done", "summary": "s", "lessons": ["l"], "facts": [{"subject": "s", "text": "t"}]},
}
STREAMS = {
    "claude": [
        {"type": "system", "subtype": "init", "tools": ["Bash"], "mcp_servers": [{"status": "failed"}]},
        {"type": "assistant", "message": {"id": "m", "content": [{"type": "text", "text": "t"}, CALL], "usage": USAGE}},
        {"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "c", "is_error": True}]}},
        {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 1}},
        RESULT,
    ],
    "codex": [
        {"type": "item.completed", "item": {"type": "agent_message", "text": "t"}},
        {"type": "turn.completed", "usage": USAGE},
        {"type": "turn.failed", "error": {"message": "m"}},
    ],
    "openharness": [
        {"type": "assistant_complete", "text": "t"},
        {"type": "tool_started", "tool_name": "ls", "tool_input": {}},
        {"type": "tool_completed", "output": "o", "is_error": False},
        {"type": "error", "message": "m"},
    ],
    "openclaw": [
        {"final": "t", "ok": False, "error": {"message": "m"}, "usage": {"input": 1, "output": 1}, "costUsd": 1}
    ],
}


def lines_of(cli):
    return damaged(STREAMS[cli]).map(lambda events: list(map(json.dumps, events if type(events) is list else [events])))


@holds_for(lines_of("claude"))
def test_claudes_stream_ends_in_a_storable_attempt_whatever_one_value_is(claude_task, lines):
    task = replace(claude_task, recorder=Recorder({}))
    with closing(Messages(task)) as messages, messages.stdin:
        stream = Stream(task, messages)
    for line in lines:
        stream.feed(line)
    attempt = stream.attempt(Exit(0, False), "")
    assert attempt.verdict in (None, *Verdict) and "\0" not in attempt.report
    assert task.recorder.usage.cost_usd >= 0 and all(entry.model_dump_json() for entry in task.recorder.unsent())


@pytest.fixture(scope="module")
def claude_task(tmp_path_factory):
    return replace(bench(tmp_path_factory.mktemp("stream"), "claude", {}).task, gate=SimpleNamespace(answers={}))


@holds_for(lines_of("claude"))
def test_claudes_answer_is_read_or_is_none_whatever_one_value_is(lines):
    reply = Reply()
    for line in lines:
        reply.feed(line)
    answer = reply.answer()
    assert answer is None or (answer.usage.cost_usd >= 0 and answer.model_dump_json())


@holds_for(st.sampled_from(list(STREAMS)[1:]).flatmap(lambda cli: st.tuples(st.just(cli), lines_of(cli))))
def test_another_clis_output_ends_in_a_storable_attempt_whatever_one_value_is(claude_task, tmp_path, output):
    cli, lines = output

    def prints(_argv, _folder, _environment, _seconds, take, *_, **__):
        for line in lines:
            take(line)
        return Exit(0, False)

    agent, shell = claude_task.agent, SimpleNamespace(run=prints, host_environment={}, sandbox=None)
    order = Order(
        agent,
        "p",
        "all",
        tmp_path,
        {"TMPDIR": str(tmp_path)},
        9,
        1,
        99,
        shell,
        Recorder({}),
        claude_task.model_settings,
    )
    config = agent.config.model_copy(update={"harness": cli, "model": "openai/m", "bypass_approvals": True})
    run = MeteredRun(cli, harness_for(config).adapter, order)
    attempt = run._run(run._adapter(), [])
    assert attempt.verdict in (None, *Verdict) and "\0" not in attempt.report
    assert order.recorder.usage.cost_usd >= 0 and all(entry.model_dump_json() for entry in order.recorder.unsent())


@holds_for(
    st.sampled_from(["Bash", "Read", "Edit", "WebFetch"]), soup("git ", "(", ")", "/", "..", "http://", "[", ";")
)
def test_the_rule_for_a_denied_call_names_its_tool(tool, text):
    rule = permissions.to_allow(tool, dict.fromkeys(("command", "file_path", "url"), text), Path("/work"))
    assert rule == tool or (rule.startswith(f"{tool}(") and rule.endswith(")"))
