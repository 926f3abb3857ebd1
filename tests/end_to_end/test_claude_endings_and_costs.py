"""How the real `claude` ends, whom that affects, and what it costs."""

import pytest

from tenderhall_council.price_library import price
from tests.support.council import convene, turns_of
from tests.support.model import bash, call, delegate, refuse, report, say
from tests.support.waiting import eventually

CACHED = {"usage": {"cache_read_input_tokens": 70_000, "cache_creation_input_tokens": 9_900}}
IN_TURN = {"run_in_background": False}


@pytest.fixture(scope="module")
def hall(claude_hall):
    return claude_hall


@pytest.fixture
def agent(hall):
    name = hall.add_agent(None, "--model", "sonnet")
    hall.agents.change(name, {"allowed_tools": ["Agent", "Bash"]})
    return name


def entries(hall, run, kind):
    return [entry.text for entry in hall.client.transcript(run.id).entries if entry.kind == kind]


@pytest.mark.defaults
def test_a_refusal_or_running_out_of_room_affects_only_that_tender(hall, model, agent):
    endings = [
        (say("No") | {"stop": "refusal"}, "refused"),
        (say("So") | {"stop": "max_tokens"}, "blocked"),
        (refuse(400, "prompt is too long: 1200000 tokens > 1000000 maximum"), "blocked"),
    ]
    for step, verdict in endings:
        tender = hall.work(model.script([step]).title, agent=agent, check="true")
        assert (tender.status, [run.verdict for run in tender.runs]) == ("blocked", [verdict])
        assert hall.client.roster().parked == []
    assert hall.work(model.script([report()]).title, agent=agent, check="true").status == "closed"


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("You're out of extra usage. Add more at claude.ai/settings/usage and keep going.", "billing"),
        ("This organization has been disabled.", "login"),
    ],
)
@pytest.mark.defaults
def test_an_account_that_is_turned_away_with_400_is_parked(hall, model, agent, message, cause):
    script = model.script([refuse(400, message)], [report()])
    tender = hall.client.mint(script.title, agent=agent, check="true", attempts=1, auto=True)
    assert [each.cause for each in eventually(lambda: hall.client.roster().parked)] == [cause]
    hall.cli("resume")
    assert [run.verdict for run in hall.client.wait(tender.id, timeout=90).runs] == ["parked", "passed"]


@pytest.mark.defaults
def test_a_killed_run_is_priced_by_kind_of_token_and_shows_what_it_is_charged(hall, model, agent):
    before = hall.client.market().today[0].spent_usd
    script = model.script([bash("kill -9 $PPID") | CACHED])
    tender = hall.work(script.title, agent=agent, attempts=1)
    [run], sonnet = tender.runs, price("sonnet")
    read = (100 * sonnet.input + 70_000 * sonnet.cache_read + 9_900 * sonnet.cache_write) / 1e6
    assert (run.verdict, run.input_tokens) == ("crashed", 80_000)
    assert read < tender.cost_usd < read + 0.001
    assert hall.client.market().today[0].spent_usd - before == pytest.approx(tender.cost_usd, abs=1e-5)


@pytest.mark.defaults
def test_the_cost_shows_while_it_runs_and_claudes_own_figure_replaces_it(hall, model, agent):
    hall.agents.change(agent, {"model": "a-gateways-own-name"})
    script = model.script([bash("until test -e go; do sleep 0.1; done") | CACHED, report()])
    tender = hall.client.mint(script.title, agent=agent, check="true", auto=True)
    estimate = eventually(lambda: hall.client.tender(tender.id).cost_usd)
    [run] = hall.client.tender(tender.id).runs
    eventually(lambda: any("until" in text for text in entries(hall, run, "tool")))
    (hall.home.sessions / run.id / "work" / "go").touch()
    tender = hall.client.wait(tender.id, timeout=90)
    assert 0 < tender.cost_usd < estimate
    assert (tender.runs[0].input_tokens, tender.runs[0].output_tokens) == (80_100, 40)


@pytest.mark.defaults
def test_a_council_answer_that_is_cut_costs_one_call_and_keeps_its_text(hall, model):
    script = model.script([say("The first half of") | {"stop": "max_tokens"}])
    session = convene(hall, "ask", script.title, members=["nyx"], channel="cut")
    [turn] = turns_of(hall, session["id"])
    assert (turn["text"], turn["is_cut"], turn["output_tokens"]) == ("The first half of", True, 20)
    assert [len(requests) for requests in script.sessions.values()] == [1]


@pytest.mark.defaults
def test_subagents_are_told_apart_and_counted_and_the_last_result_is_the_report(hall, model, agent):
    first = delegate(bash("echo one; exit 3") | CACHED, say("BLOCKED: first helper"), **IN_TURN)
    second = delegate(bash("until test -e go; do sleep 0.1; done; echo two"), say("BLOCKED: second helper"))
    script = model.script([first, second, report("Early."), report("Late.")])
    tender = hall.client.mint(script.title, agent=agent, check="true", auto=True)
    [run] = eventually(lambda: hall.client.tender(tender.id).runs)
    eventually(lambda: any("Early." in text for text in entries(hall, run, "tool")))
    (hall.home.sessions / run.id / "work" / "go").touch()
    [run] = hall.client.wait(tender.id, timeout=90).runs
    assert (run.verdict, run.report, run.denials) == ("passed", "Late.", [])
    assert (run.input_tokens, run.output_tokens) == (79_900 + 8 * 100, 8 * 20)
    calls = sorted(text.partition(" {")[0] for text in entries(hall, run, "tool"))
    assert calls == ["Agent", "Agent", "StructuredOutput", "StructuredOutput", "[subagent 1] Bash", "[subagent 2] Bash"]
    assert "[subagent 2] two" in entries(hall, run, "result")
    assert "[subagent 2] BLOCKED: second helper" in entries(hall, run, "text")


@pytest.mark.defaults
def test_a_subagent_is_stopped_at_the_runs_limit_and_its_words_are_no_report(hall, model, agent):
    talker = delegate(say("A helper's words"), **IN_TURN)
    spender = delegate(*[bash("ls") | CACHED] * 2, bash("sleep 600") | CACHED, **IN_TURN)
    tender = hall.work(model.script([talker, spender]).title, agent=agent, budget_tokens=200_000)
    [run] = tender.runs
    assert (run.verdict, run.report) == ("over_limit", ""), run.reason
    assert 200_000 < run.tokens < 500_000 and run.cost_usd > 0
    assert any(text.endswith("] A helper's words") for text in entries(hall, run, "text"))


def test_a_server_that_is_left_in_the_background_does_not_hold_the_run(hall, model, agent):
    script = model.script([call("Bash", command="sleep 600", run_in_background=True), report()])
    [run] = hall.work(script.title, agent=agent, check="true").runs
    assert (run.verdict, run.report) == ("passed", "Done.")
    assert any("background commands are stopped" in text for text in entries(hall, run, "note"))
