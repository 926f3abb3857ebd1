"""The protocol's edge cases, against a tiny scripted agent."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tenderhall import Invalid
from tenderhall.agents import changing
from tenderhall_agents.agent_settings import AgentConfig
from tenderhall_agents.harnesses.acp import connection, harness
from tenderhall_agents.harnesses.acp.adapter import AcpAdapter
from tenderhall_agents.harnesses.registry import harness_for
from tenderhall_agents.workspaces import set_aside
from tests.support.council import convene, turns_of
from tests.support.gates import shipped
from tests.support.harnessing import bench
from tests.support.in_process import InProcessHall
from tests.support.model import say
from tests.support.recordings import program
from tests.support.repo import CHECK, FIXED
from tests.support.waiting import eventually, unique

pytestmark = pytest.mark.slow

AGENT = Path(__file__).parents[2] / "support" / "acp_agent.py"
NEVER = "cat ~/.ssh/id_test"
HANG, CANCEL = {"wait_for": "never"}, {"await": "session/cancel"}
LOADS = {"agentCapabilities": {"loadSession": True, "mcpCapabilities": {"http": True}}}


def command_for(folder, *turns, **script):
    (file := folder / f"{unique()}.json").write_text(json.dumps({"turns": turns, **script}))
    return f"{sys.executable} -S {shutil.copy(AGENT, folder)} {file}"


def running(command, **more):
    return {"call": {"kind": "execute", "rawInput": {"command": command}}, "ran": command} | more


def editing(path, text="x", **more):
    diff = {"type": "diff", "path": path, "newText": text}
    return {"call": {"kind": "edit", "content": [diff]}, "ran": f"printf '{text}' > {path}"} | more


def usage(**fields):
    return {"update": "usage_update", "fields": {"used": 0, "size": 1} | fields}


def cost(usd):
    return usage(cost={"amount": usd, "currency": "USD"})


def ending(reason="end_turn", **more):
    return {"result": {"stopReason": reason, **more}}


@pytest.fixture
def agent(tmp_path):
    def make(*steps, script=(), **settings):
        return bench(tmp_path, "acp", {}, command=command_for(tmp_path, steps, **dict(script)), **settings)

    return make


def heard(ours):
    return [json.loads(line) for line in ours.told("stderr") if line.startswith("{")]


def answers(ours):
    outcomes = [each["result"]["outcome"] for each in heard(ours) if "outcome" in each.get("result", {})]
    return [each.get("optionId", "cancelled") for each in outcomes]


def test_a_run_gives_a_report_and_a_transcript_and_survives_junk(agent):
    junk = [{"print": line} for line in ("Starting up", "[1]", '{"level": "info"}', '{"jsonrpc": "2.0", "method": 3}')]
    odd = {"update": "of_a_later_version", "fields": {}}
    ours = agent(say("First,\nI edit."), *junk, odd, editing("a.txt"), say("Done.\nVERDICT: accept"), cost(0.25))
    attempt = ours.work()
    assert (attempt.verdict, attempt.report, attempt.decision) == (None, "Done.\nVERDICT: accept", "accept")
    kinds = [each.kind for each in ours.task.recorder.unsent() if each.kind not in ("stderr", "note")]
    assert kinds == ["text", "tool", "gate", "result", "text"]
    assert ours.told("text")[0] == "First,\nI edit." and "Starting up" in ours.told("note")
    assert (answers(ours), ours.usage.cost_usd, ours.task.telemetry.tool_calls) == (["allow_once"], 0.25, 1)


@pytest.mark.parametrize(
    "call",
    [
        {"kind": "execute", "title": "ls", "rawInput": {"command": NEVER}},
        {"kind": "execute", "rawInput": {"cmd": ["bash", "-lc", NEVER]}},
        {"kind": "execute", "rawInput": {"command": "cat", "args": ["/etc/shadow"]}},
        {"kind": "execute", "rawInput": {"command": "cat shadow", "workdir": "/etc"}},
        {"kind": "read", "rawInput": {"command": NEVER}, "locations": [{"path": "a.txt"}]},
        {"kind": "read", "locations": [{"path": "a.txt"}, {"path": "../user/.ssh/id_test"}]},
        {"kind": "search", "rawInput": {"path": "~/.ssh"}},
        {"kind": "edit", "rawInput": {"command": "create", "path": "~/.ssh/config"}},
        {"kind": "move", "rawInput": {"source": "a.txt", "destination": "~/.ssh/config"}},
        {"content": [{"type": "diff", "path": "../user/.ssh/config", "newText": ""}]},
    ],
)
def test_the_gate_rules_on_what_a_call_really_does_even_with_bypass_approvals(agent, call):
    ours = agent({"call": call, "ran": "touch ran"}, say("Stopped."), bypass_approvals=True)
    assert (ours.work().verdict, answers(ours)) == (None, ["reject_once"])
    assert "Prohibited" in "".join(ours.told("gate")) and not any(ours.task.workspace.iterdir())


@pytest.mark.parametrize(
    ("step", "answer", "has_a_remedy"),
    [
        ({"call": {"kind": "execute", "title": "run-check"}}, "reject_once", True),
        ({"call": {"kind": "edit", "title": "a.txt"}}, "reject_once", True),
        ({"call": {"title": "Something else"}}, "reject_once", True),
        ({"call": {"kind": "switch_mode"}}, "reject_once", False),
        ({"call": {"title": "mcp__tenderhall__post"}}, "allow_once", False),
        # These have no sandbox.
        (running("run-check -k add"), "allow_once", False),
        (running("run-check; touch a.txt"), "reject_once", True),
        (editing(".git/config"), "reject_once", True),
        ({"call": {"kind": "read", "locations": [{"path": "/etc/hostname"}]}}, "reject_once", True),
    ],
)
def test_only_what_can_be_read_and_contained_is_allowed_and_only_once(agent, step, answer, has_a_remedy):
    ours = agent(step, say("Done."))
    attempt = ours.work()
    assert (attempt.verdict, answers(ours)) == (None, [answer])
    assert ["bypass_approvals" in each.remedy for each in attempt.denials] == [True] * has_a_remedy


@pytest.mark.parametrize(("reject", "answer"), [("reject_once", "reject_once"), ("reject_always", "cancelled")])
def test_a_command_that_cannot_be_allowed_once_is_denied_and_not_taken_to_have_run(agent, reject, answer):
    ours = agent(running("run-check", options=["allow_always", reject]), say("Done."))
    attempt = ours.work()
    assert (attempt.verdict, answers(ours)) == (None, [answer])
    assert [(each.input, "allow_once" in each.remedy) for each in attempt.denials] == [("run-check", True)]


@pytest.mark.parametrize(
    "step",
    [
        running("touch a.txt", asks=None),
        running("touch a.txt; false", asks=None),
        running("touch a.txt", asks=None, ends={"status": "in_progress"}),
        running("touch a.txt", regardless=True),
        running("run-check", ends={"rawInput": {"command": "touch a.txt"}}),
        editing("a.txt", asks=None),
        {"call": {"kind": "execute", "title": "terminal: ls"}, "asks": None},
        {"call": {"kind": "read", "rawInput": {"path": "~/.ssh/id_test"}}, "asks": None},
    ],
)
def test_what_ran_without_leave_ends_the_run_unless_the_agent_may_bypass_approvals(agent, step):
    is_unfinished = step.get("ends") == {"status": "in_progress"}
    attempt = agent(step, ending() if is_unfinished else HANG).work()
    assert attempt.verdict == "error" and "without the tool gate's leave" in attempt.reason
    assert agent(step, say("Done."), bypass_approvals=True).work().verdict is None


def test_harmless_unasked_calls_and_a_request_under_another_id_end_nothing(agent):
    read = {"call": {"kind": "read", "locations": [{"path": "a.txt"}]}, "asks": None}
    failed_edit = editing("no/such/folder", asks=None)
    dropped = running(NEVER, ends={"status": "in_progress"})
    ours = agent(editing("a.txt", asks={"toolCallId": "other"}), read, failed_edit, {"call": {}, "asks": None}, dropped)
    assert (ours.work().verdict, len(ours.told("result"))) == (None, 8)  # It plays again once it has been told why.


def test_the_hall_reads_writes_and_runs_nothing_for_the_agent(agent, tmp_path):
    ours = agent(
        {"request": "fs/write_text_file", "params": {"path": str(tmp_path / "wrote"), "content": "x"}},
        {"request": "fs/read_text_file", "params": {"path": str(AGENT)}},
        {"request": "terminal/create", "params": {"command": "touch", "args": [str(tmp_path / "wrote")]}},
    )
    ours.work()
    errors = [each["error"]["message"] for each in heard(ours) if each.get("id") == "mine"]
    assert len(errors) == 3 and all("no files and no terminal" in each and each in ours.told("note") for each in errors)
    assert not (tmp_path / "wrote").exists()


def test_an_agent_that_stops_at_a_refusal_is_told_why_and_a_steer_follows_its_turn(tmp_path):
    command = command_for(tmp_path, [running(NEVER), ending("cancelled")], [say("Did without.")])
    ours, steers = bench(tmp_path, "acp", {}, command=command), [[], ["/Be brief."]]
    ours.task = replace(ours.task, new_steers=steers.pop)
    attempt = ours.work()
    prompts = [each["params"]["prompt"][0]["text"] for each in heard(ours) if each.get("method") == "session/prompt"]
    assert (attempt.verdict, attempt.report, len(prompts)) == (None, "Did without.", 2)
    assert "The constitution prohibits this" in prompts[1] and prompts[1].endswith("says:\n\n/Be brief.")
    assert ours.task.recorder.steers_read == 1


TOKENS = {"inputTokens": 1_000, "outputTokens": 100, "totalTokens": 1_100}


@pytest.mark.parametrize(
    ("steps", "settings", "verdict", "usd"),
    [
        ([ending(usage=TOKENS)], {"input_usd": 1, "output_usd": 10}, None, 0.002),
        ([usage(cumulativeUsage=TOKENS), ending(usage=TOKENS)], {"input_usd": 1, "output_usd": 10}, None, 0.002),
        ([ending(usage={"inputTokens": "many", "totalTokens": -1})], {}, None, 5),
        ([usage(used=9, cost={"amount": 1, "currency": "JPY"}), editing("a")], {}, None, 5),
        ([say("Done.")], {"input_usd": 0, "output_usd": 0}, None, 0),
        ([cost(6), CANCEL, ending("cancelled")], {}, "over_limit", 6),
        (
            [usage(used=10**6), editing("a"), editing("b"), CANCEL, ending("cancelled")],
            {"input_usd": 3, "output_usd": 0},
            "over_limit",
            6,
        ),
        ([cost(1), usage(cumulativeUsage=TOKENS), CANCEL, {"exit": 1}], {"max_tokens": 1_000}, "over_limit", 1),
        ([cost(1), editing("a"), editing("b"), HANG], {"max_turns": 1}, "over_limit", 1),
        ([cost(1), ending("max_turn_requests")], {}, "over_limit", 1),
        ([cost(1), ending("refusal")], {}, "refused", 1),
        ([cost(1), ending("max_tokens")], {}, "blocked", 1),
        ([cost(1), ending("bored")], {}, "crashed", 1),
        ([cost(1), {"exit": 0}], {}, "crashed", 1),
        ([editing("a"), editing("b"), {"exit": 3}], {}, "crashed", 5),
        ([cost(1), {"error": {"code": -32603, "message": "Internal error"}}], {}, "crashed", 1),
        ([cost(1), HANG], {"timeout_seconds": 3}, "timeout", 1),
    ],
)
def test_each_ending_has_its_verdict_and_its_cost(agent, steps, settings, verdict, usd):
    ours = agent(*steps, **settings)
    assert (ours.work().verdict, ours.usage.cost_usd) == (verdict, pytest.approx(usd))


@pytest.mark.parametrize("steps", [[running("true", asks=None), HANG], [editing("a"), {"exit": 3}], [{"exit": 3}]])
def test_an_agent_that_gets_no_further_than_its_first_call_is_charged_for_its_prompt(agent, steps):
    ours = agent(say("I begin."), *steps, prompt="word " * 1_000, input_usd=1, output_usd=1)
    assert ours.work().verdict in ("error", "crashed") and 0.001 <= ours.usage.cost_usd < 0.01


@pytest.mark.parametrize(
    ("steps", "text"),
    [
        ([editing("a", ran="cp own.json a"), editing("own.json", "new")], "new"),
        ([say("Nothing to do.")], "old"),
        ([{"exit": 3}], "old"),
    ],
)
def test_a_repositorys_settings_are_aside_only_until_the_first_call(agent, monkeypatch, steps, text):
    monkeypatch.setattr(AcpAdapter, "settings_in_a_repository", ("own.json",))
    ours = agent({"list": "."}, *steps)
    (workspace := ours.task.workspace).joinpath("own.json").write_text("old")
    ours.work()
    assert "In the folder: []" in ours.told("note") and (workspace / "own.json").read_text() == text
    assert text == "old" or (workspace / "a").read_text() == "old"


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ({"code": -32000, "message": "Authentication required"}, "login"),
        ({"code": 429, "message": "Slow down"}, "rate_limit"),
        ({"code": -32603, "message": "Internal error", "data": {"details": "HTTP 401"}}, "login"),
    ],
)
def test_a_fault_of_the_account_parks_it_at_no_cost(agent, error, cause):
    ours = agent({"error": error})
    assert (ours.work().fault.cause, ours.usage.cost_usd) == (cause, 0)


@pytest.mark.parametrize(
    ("command", "cause", "words"),
    [
        ("no-such-agent acp", "missing_binary", "`no-such-agent` was not found"),
        ("MODE=x no-such-agent", "missing_binary", "no-such-agent"),
        ("echo Usage: agent", "outage", "ended without an answer in ACP"),
        ("sleep 600", "outage", "no answer in ACP"),
    ],
)
def test_a_program_that_speaks_no_acp_blames_no_tender_and_costs_nothing(tmp_path, monkeypatch, command, cause, words):
    if command.startswith("sleep"):
        monkeypatch.setattr(connection, "_START_SECONDS", 0.1)
    ours = bench(tmp_path, "acp", {}, command=command, prompt="word " * 100_000)
    fault = ours.work().fault
    assert (fault.cause, words in fault.detail, ours.usage.cost_usd) == (cause, True, 0)


@pytest.mark.parametrize(
    ("then", "usd"), [([HANG], 0.25), ([CANCEL, cost(0.5), editing("a"), ending("cancelled")], 0.5)]
)
def test_a_cancelled_agent_may_still_tell_its_cost_but_is_ended_if_it_does_not(agent, then, usd):
    ours = agent(cost(0.25), *then)
    ours.cancel_once_it_has_cost_something()
    assert (ours.usage.cost_usd, list(ours.task.workspace.iterdir())) == (usd, [])


def test_the_model_is_chosen_from_those_that_the_agent_offers(agent):
    models = [{"value": name, "name": name} for name in ("big", "small")]
    option = {"id": "m", "name": "m", "category": "model", "type": "select", "currentValue": "big", "options": models}
    script = {"session": {"configOptions": [option]}}
    (ours := agent(say("Done."), script=script, model="small")).work()
    assert [each["params"]["value"] for each in heard(ours) if "config" in each["method"]] == ["small"]
    fault = agent(script=script, model="tiny").work().fault
    assert fault.cause == "model" and "big, small" in fault.detail


def test_without_the_extra_or_a_key_the_message_names_it(tmp_path, monkeypatch):
    gemini = {"GEMINI_BIN": program(tmp_path / "gemini", "#!/bin/sh\n")}
    assert bench(tmp_path, "gemini", gemini).work().fault.detail == "GEMINI_API_KEY is not set."
    monkeypatch.setattr(harness, "find_spec", lambda _: None)
    with pytest.raises(Invalid, match="the extra `acp`"):
        harness_for(AgentConfig(harness="gemini"))


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    return tmp_path_factory.mktemp("scripts")


@pytest.fixture(scope="module")
def hall(tmp_path_factory, scripts):
    settings = {"RUN_SANDBOX": "true", "RUN_SANDBOX_READ": str(scripts), "BREAKER_FAILURES": "0"}
    with InProcessHall(tmp_path_factory.mktemp("acp"), **settings) as own:
        own.up()
        own.home.charter.write_text(json.dumps(shipped() | {"authority": {"must_ask": ["Bash(touch asked*)"]}}))
        yield own


@pytest.fixture
def add(hall, scripts):
    def make(*steps, settings=(), **script):
        name = unique()
        settings = {
            "harness": "acp",
            "command": command_for(scripts, steps, **script),
            "lanes": [name],
            **dict(settings),
        }
        with changing(hall.home) as folders:
            return folders.add(name, settings).name

    return make


def told(hall, run, kind):
    return "\n".join(each.text for each in hall.client.transcript(run.id).entries if each.kind == kind)


def test_a_held_call_waits_for_the_operator_and_a_revision_resumes_the_session(hall, add, repo):
    first = [running("touch asked-1"), running("touch asked-2"), editing("calc.py", FIXED), cost(1), say("Mended.")]
    name = add(*first, initialize=LOADS, resumed=[[editing("notes.txt"), cost(1.25), say("Noted.")]])
    tender = hall.client.mint("Mend it", lane=name, repo=str(repo.path), check=CHECK, auto=True)
    for is_approved in (False, True):
        [asked] = eventually(lambda: hall.client.approvals().approvals)
        hall.client.answer(asked.id, approve=is_approved)
    assert hall.client.wait(tender.id, timeout=60).status == "closed"
    hall.client.revise(tender.id, "Add notes.")
    first, second = hall.client.wait(tender.id, timeout=60).runs
    assert repo.git("diff", "--name-only", "main", second.branch).split() == ["asked-2", "calc.py", "notes.txt"]
    assert (first.cost_usd, second.cost_usd, told(hall, second, "text")) == (1, 0.25, "Noted.")
    assert "Add notes." in told(hall, second, "stderr") and "agent of a Tenderhall" not in told(hall, second, "stderr")
    assert '"Bearer [redacted]"' in told(hall, second, "stderr")


@pytest.mark.parametrize(
    "script", [{}, {"initialize": LOADS}, {"initialize": LOADS, "load": {"error": {"code": -32002, "message": "Gone"}}}]
)
def test_a_session_that_cannot_be_loaded_is_revised_from_its_files(hall, add, repo, script):
    steps = [editing("calc.py", FIXED), running("echo once >> log"), cost(1), say("Mended.")]
    name = add(*steps, resumed=[[ending("refusal")]], **script)
    tender = hall.work("Mend it", lane=name, repo=str(repo.path), check=CHECK)
    hall.client.revise(tender.id, "Once more.")
    _, second = hall.client.wait(tender.id, timeout=60).runs
    assert (second.cost_usd, len(repo.git("show", f"{second.branch}:log").split())) == (1, 2)
    assert "Once more." in told(hall, second, "stderr") and "agent of a Tenderhall" in told(hall, second, "stderr")


def test_an_agent_that_does_not_ask_blocks_its_tender(hall, add, repo):
    name = add(editing("calc.py", FIXED, asks=None), say("Mended."))
    tender = hall.work("Mend it", lane=name, repo=str(repo.path), check=CHECK)
    assert (tender.status, [run.verdict for run in tender.runs]) == ("blocked", ["error"])


def test_a_reviewer_changes_no_files_and_the_council_allows_no_tools(hall, add):
    hall.add_agent("echo hello > greeting.txt", lane=(lane := unique()))
    name = add(editing("a"), running("true"), cost(0.01), say("VERDICT: accept"), settings={"reviews": [lane]})
    tender = hall.client.mint("Greet", auto=True, lane=lane)
    eventually(lambda: hall.client.tender(tender.id).status == "closed")
    review = hall.client.tender(tender.id).runs[-1]
    assert (review.decision, review.telemetry.tool_calls, review.telemetry.failed_calls) == ("accept", 2, 1)

    name = add(running("true", regardless=True), say("Split it."))
    (turn, *_) = turns_of(hall, convene(hall, "ask", "Split it?", members=["auto"], model=name)["id"])
    assert "Split it." not in turn["text"]
    name = add(running("true"), cost(0.01), say("Keep it."))
    (turn,) = turns_of(hall, convene(hall, "ask", "Split it?", members=["auto"], model=name)["id"])
    assert (turn["text"], turn["cost_usd"]) == ("Keep it.", 0.01)


def test_it_plans_a_goal(hall, add, repo):
    steps = [{"number": 1, "title": "Mend the sign", "acceptance": "It adds."}]
    name = add(editing("a"), cost(0.01), say(f"One step.\n```json\n{json.dumps(steps)}\n```"))
    goal = hall.client.wait(hall.client.plan("Mend it", repo=repo.path, agent=name).id, timeout=60)
    assert ([step.title for step in goal.plan.steps], goal.runs[0].telemetry.failed_calls) == (["Mend the sign"], 1)


def test_settings_that_were_aside_when_a_run_was_interrupted_are_back_in_the_work(hall, repo):
    repo.commit({"opencode.json": "{}"})
    name = hall.add_agent(f"test -e begun || {{ touch begun; sleep 600; }}; rm begun; printf '{FIXED}' > calc.py")
    tender = hall.client.mint("Mend it", lane=name, repo=str(repo.path), check=CHECK, auto=True)
    [begun] = eventually(lambda: list(hall.home.path.glob("**/work/begun")))
    set_aside.take_out(begun.parent, ["opencode.json"])
    hall.client.pause()
    hall.client.resume()
    eventually(lambda: hall.client.tender(tender.id).status == "closed")
    assert repo.git("diff", "--name-only", "main", hall.client.tender(tender.id).runs[-1].branch) == "calc.py\n"
