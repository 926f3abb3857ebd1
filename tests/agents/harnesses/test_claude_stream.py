"""Claude Code's stream, for cases that are slow or racy to reach with the real binary."""

import json
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tenderhall_agents.gates.tool_gate import Answer
from tenderhall_agents.harnesses.claude.messages import Messages
from tenderhall_agents.harnesses.claude.stream import Stream
from tenderhall_agents.process.spawner import Exit
from tenderhall_base.account_faults import cause_of
from tests.support.harnessing import bench

INIT = {"type": "system", "subtype": "init", "tools": ["Task", "Bash"]}
REPORTED = {
    "type": "result",
    "subtype": "success",
    "result": "Mended the rate limit.",
    "structured_output": {"status": "done", "summary": "Done."},
    "total_cost_usd": 0.5,
    "modelUsage": {"m": {"inputTokens": 100, "outputTokens": 20}},
}
KILLED = Exit(143, True)


def message(name, block, parent=None, **usage):
    usage = {"input_tokens": 100, "output_tokens": 1} | usage
    said = {"id": name, "model": "claude-sonnet-4-6", "content": [block], "usage": usage}
    return {"type": "assistant", "message": said, "parent_tool_use_id": parent}


def calling(tool, parent=None, **usage):
    return message(f"to {tool}", {"type": "tool_use", "id": "c", "name": tool, "input": {}}, parent, **usage)


def failure(decision, parent=None):
    block = {"type": "tool_result", "tool_use_id": "c", "content": "no", "is_error": True}
    meta = [{"id": "c", "permission_decision": decision and {"decision": decision}}]
    return {"type": "user", "message": {"content": [block]}, "tool_result_meta": meta, "parent_tool_use_id": parent}


@pytest.fixture
def task(tmp_path):
    return replace(bench(tmp_path, "claude", {}, max_tokens=5_000).task, gate=SimpleNamespace(answers={}))


def fed(task, *events):
    with closing(Messages(task)) as messages, messages.stdin:
        stream = Stream(task, messages)
    for event in (INIT, *events):
        stream.feed(json.dumps(event))
    return stream


def test_a_subagents_failing_command_must_have_passed_the_gate_too(task):
    events = (calling("Bash", "p"), failure("accept", "p"))
    assert "ran Bash without asking the tool gate" in fed(task, *events).attempt(KILLED, "").reason
    task.gate.answers["c"] = Answer("pass")
    assert not fed(task, *events).is_over_limit()


@pytest.mark.parametrize(("tool", "denied"), [("WebFetch", ["WebFetch"]), ("Agent", [])])
def test_a_call_that_never_ran_needs_no_ruling(task, tool, denied):
    attempt = fed(task, calling(tool), failure(None), REPORTED).attempt(Exit(0, False), "")
    assert (attempt.verdict, [each.tool for each in attempt.denials]) == (None, denied)


def test_a_background_command_that_outlasts_the_run_does_not_undo_its_report(task):
    attempt = fed(task, calling("Bash"), REPORTED).attempt(KILLED, "")
    assert (attempt.verdict, attempt.report) == (None, "Done.")


def test_a_turn_after_a_result_is_still_priced_and_limited(task):
    stream = fed(task, calling("Bash"), REPORTED, INIT, calling("Agent", input_tokens=10_000))
    assert stream.is_over_limit() and stream.attempt(KILLED, "").verdict == "over_limit"
    assert task.recorder.usage.cost_usd == pytest.approx(0.5 + 0.03, abs=1e-4)
    assert stream.attempt(Exit(137, False), "").verdict == "crashed"


def test_output_is_estimated_from_its_length_until_the_api_counts_it(task):
    said = message("m", {"type": "text", "text": "word" * 1_000})
    start = {"type": "stream_event", "event": {"type": "message_start", "message": said["message"]}}
    stream = fed(task, start, said)
    assert task.recorder.usage.output_tokens == 1_000
    stream.feed(
        json.dumps({"type": "stream_event", "event": {"type": "message_delta", "usage": {"output_tokens": 3_000}}})
    )
    assert (task.recorder.usage.tokens, task.recorder.usage.cost_usd) == (3_100, 0.0453)


def test_a_cache_that_is_kept_for_an_hour_costs_more(task):
    fed(task, calling("Bash", cache_creation_input_tokens=3_000, cache_creation={"ephemeral_1h_input_tokens": 1_000}))
    assert task.recorder.usage.cost_usd == pytest.approx((100 * 3 + 15 + 2_000 * 3.75 + 1_000 * 6) / 1e6)


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ("400 Third-party apps now draw from your extra usage, not your plan limits.", "billing"),
        ("Billing hard limit has been reached", "billing"),
        ("Your workspace has reached its monthly spend limit", "billing"),
        ("You have reached your specified API usage limits.", "rate_limit"),
        ("You've hit your weekly limit. /extra-usage to go on", "rate_limit"),
        ("Your account has been suspended for violating our Usage Policy", "login"),
        ("account_deactivated", "login"),
        ("We've updated our Consumer Terms and Privacy Policy. You'll need to accept them in claude.ai", "login"),
        ("HTTP 403: this model requires moderation, and your input was flagged", None),
        ("status 500: the request exceeds the available context window", None),
        ("Output blocked by content filtering policy", None),
        ("400 messages.1: thinking is disabled", None),
    ],
)
def test_only_an_error_of_the_account_parks_it(error, cause):
    assert cause_of(error) == cause


def limits(**windows):
    return {"type": "rate_limit_event", "rate_limit_info": {"status": "allowed", "unifiedWindows": windows}}


@pytest.mark.parametrize(
    "odd",
    [
        None,
        {"utilization": 0.5},
        {"utilization": 0.5, "resetsAt": 2e12},
        *({"utilization": used, "resetsAt": 2e9} for used in (None, "most", -1, 85, float("nan"))),
    ],
)
def test_an_odd_window_of_a_quota_is_left_out(task, odd):
    fed(task, limits(five_hour=odd, seven_day={"utilization": 1.02, "resetsAt": 2e9}), limits(), REPORTED)
    assert task.recorder.quota.model_dump()["windows"] == {"seven_day": {"used": 1, "resets_at": 2e9}}


def test_only_an_answer_with_no_quota_shows_that_there_is_none(task):
    fed(task, {"type": "result", "subtype": "success", "is_error": True, "result": "Not logged in"})
    assert task.recorder.quota is None
    fed(task, REPORTED)
    assert task.recorder.quota.windows == {}
