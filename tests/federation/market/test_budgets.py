import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tenderhall import Conflict, Forbidden
from tenderhall.config.settings import Settings
from tenderhall.hall.part_configs import limits_from
from tenderhall_federation.config import Rules
from tests.support.gates import charter_with
from tests.support.waiting import eventually, is_alive


def spending(hall, scope="hall"):
    return next(row for row in hall.client.market().today if row.scope == scope)


@pytest.mark.defaults
def test_the_default_daily_budget_stops_an_agents_token_with_one_alert(new_hall):
    hall = new_hall().up()
    worker, (_, poster) = hall.add_paid_agent("echo done", 5), hall.outsider()
    for _ in range(20):
        poster.mint("t", agent=worker, auto=True)
    eventually(lambda: [each.waiting for each in hall.client.tenders(status="minted").tenders] == ["budget"] * 10)
    assert spending(hall).spent_usd == 50
    [alert] = hall.alerts("budget")
    assert "$50.00, is spent" in alert.message and "DAILY_BUDGET_USD" in alert.message
    assert "of $50.00" in hall.http.get("/").text
    assert re.search(r"in dollars</td>\s*<td>50", hall.http.get("/ui/constitution").text)


@pytest.mark.parametrize(
    ("setting", "in_the_charter", "in_force"),
    [("", None, 50), ("", 200, 200), ("80", None, 80), ("80", 200, 80), ("None", None, None), ("off", 200, 200)],
)
def test_the_operator_raises_or_lifts_the_daily_budget(setting, in_the_charter, in_force):
    limits = limits_from(Settings.model_validate({"DAILY_BUDGET_USD": setting} if setting else {}))
    assert Rules.under(limits, charter_with(budgets={"daily_usd": in_the_charter})).daily_usd == in_force


def test_ten_parallel_awards_cannot_overdraw_the_day(new_hall, tmp_path):
    hall, gate = new_hall(DAILY_BUDGET_USD="3", MAX_RUNS="16").up(), tmp_path / "gate"
    agent = hall.add_paid_agent(f"until [ -e '{gate}' ]; do sleep 0.1; done", 1, max_cost_usd=1)
    with ThreadPoolExecutor(10) as pool:
        ids = list(pool.map(lambda _: hall.client.mint("t", agent=agent, check="true", auto=True).id, range(10)))
    assert (hall.client.tenders(status="awarded").count, spending(hall).reserved_usd) == (3, 3)

    gate.touch()
    eventually(lambda: sum(hall.client.tender(each).waiting == "budget" for each in ids) == 7)
    assert (hall.client.tenders(status="closed").count, spending(hall).spent_usd, spending(hall).reserved_usd) == (
        3,
        3,
        0,
    )
    assert len(hall.alerts("today's budget, $3.00, is spent")) == 1
    with pytest.raises(Conflict, match="is spent"):
        hall.client.award(hall.client.tenders(status="minted").tenders[0].id, agent)
    hall.cli("demo")  # its agents spend nothing

    hall.down()
    hall.up(DAILY_BUDGET_USD="4.5")
    eventually(lambda: hall.alerts() and hall.client.tenders(status="minted").count == 6)
    eventually(lambda: "has $0.5 left" in hall.client.tenders(status="minted").tenders[0].note)
    assert spending(hall).spent_usd == 4


@pytest.mark.parametrize("budget", [{"budget_usd": 1}, {"budget_tokens": 250}])
def test_a_tender_starts_no_run_that_it_cannot_pay_for(hall, budget):
    agent = hall.add_paid_agent('echo "$TENDERHALL_BUDGET_USD $TENDERHALL_BUDGET_TOKENS"; touch x', 0.4)
    tender = hall.work("t", agent=agent, check="false", attempts=9, **budget)
    limits = [float(run.report.split()["budget_tokens" in budget]) for run in tender.runs]
    assert (tender.status, limits) == ("failed", [1, 0.6] if "budget_usd" in budget else [250, 150])
    assert "and a run needs about" in tender.note
    with pytest.raises(Conflict, match="higher one"):
        hall.client.dispatch(tender.id)
    hall.cli("tender", "edit", tender.id, "--budget", "1.3", "--budget-tokens", "999")
    assert len(hall.client.wait(hall.client.dispatch(tender.id).id, timeout=60).runs) == 3


@pytest.mark.parametrize("limit", [{"daily_budget_usd": 0.2}, {"daily_budget_tokens": 200}])
def test_an_agent_past_its_daily_budget_leaves_the_work_to_others(hall, limit):
    cheap = hall.add_paid_agent("echo hi", 0.1, prior_cost_usd=0.1, **limit)
    dear = hall.add_paid_agent("echo hi", 3, cheap, prior_cost_usd=3)
    tenders = [hall.work("t", lane=cheap, check="true") for _ in range(3)]
    assert [tender.holder for tender in tenders] == [cheap, cheap, dear]
    assert any("budget for today" in bid.passed_over for bid in tenders[-1].awards[0].bids)


def test_a_cost_that_cannot_be_read_is_not_taken_for_none(hall):
    tender = hall.work("t", agent=hall.add_agent("""echo '{"cost": 9}' > "$TENDERHALL_USAGE"; echo hi"""))
    assert (tender.status, "cost_usd" in tender.note) == ("blocked", True)


def test_three_paid_runs_with_no_progress_pause_the_agent(hall, tmp_path):
    agent = hall.add_paid_agent(f"test -e '{tmp_path}/mended'", 0.1)
    tender = hall.client.mint("t", agent=agent, check="true", attempts=9, auto=True)
    eventually(lambda: "breaker" in hall.client.tender(tender.id).note)
    assert [run.verdict for run in hall.client.tender(tender.id).runs] == ["crashed"] * 3
    assert len(hall.alerts(f"{agent} is paused")) == 1
    assert f"tenderhall resume {agent}" in hall.cli("doctor", ok=None).stdout

    (tmp_path / "mended").touch()
    assert agent in hall.cli("resume", agent).stdout
    assert hall.client.wait(tender.id, timeout=60).status == "closed"


def test_pause_stops_everything_across_a_restart_and_costs_no_attempt(new_hall, tmp_path):
    hall, pid = new_hall().up(), tmp_path / "pid"
    agent = hall.add_paid_agent(f"[ -e '{pid}' ] || {{ echo $$ > '{pid}'; sleep 600; }}", 0.1)
    running = hall.client.mint("t", agent=agent, check="true", attempts=1, auto=True)
    process = int(eventually(lambda: pid.exists() and pid.read_text()))
    assert running.id in hall.cli("pause").stdout
    eventually(lambda: not is_alive(process))

    hall.down()
    waiting = hall.up().client.mint("t", agent=agent, check="true", auto=True)
    assert (waiting.waiting, waiting.runs, "paused" in hall.cli("status").stdout) == ("pause", [], True)
    with pytest.raises(Conflict, match="paused"):
        hall.outsider()[1].claim(hall.client.mint("t").id)
    hall.cli("resume")
    assert [run.verdict for run in hall.client.wait(running.id, timeout=60).runs] == ["suspended", "passed"]
    assert hall.client.wait(waiting.id, timeout=60).status == "closed"
    assert hall.record_of(agent) == (2, 2, 0, 0)


def test_spending_above_the_threshold_waits_for_the_operator(new_hall):
    hall = new_hall(APPROVAL_THRESHOLD_USD="2").up()
    agent, (_, poster) = hall.add_paid_agent("echo 'BLOCKED: more?'", 0.1), hall.outsider()
    assert hall.work("t", agent=agent, budget_usd=2).runs
    assert hall.work("no budget, so three runs of $5", agent=agent).waiting == "approval"

    tender = poster.mint("t", agent=agent, budget_usd=3, auto=True)
    assert (tender.status, len(hall.alerts(f"tender approve {tender.id}"))) == ("blocked", 1)
    with pytest.raises(Forbidden):
        poster.approve(tender.id)
    assert poster.dispatch(tender.id).runs == []
    hall.cli("tender", "approve", tender.id)
    assert len(hall.client.wait(tender.id, timeout=60).runs) == 1
    assert poster.dispatch(tender.id, budget_usd=30).waiting == "approval"


def test_a_cancelled_run_is_charged_what_it_had_reported(hall, tmp_path):
    agent = hall.add_paid_agent(f"touch '{tmp_path}/started'; sleep 600", 0.9)
    tender = hall.client.mint("t", agent=agent, auto=True)
    eventually((tmp_path / "started").exists)
    hall.client.cancel(tender.id)
    eventually(lambda: [row.spent_usd for row in hall.client.market().today if row.scope == agent] == [0.9])


def test_a_fault_that_keeps_coming_after_money_was_spent_blocks_the_tender(hall):
    agent = hall.add_paid_agent("no-such-program", 1)
    tender = hall.client.mint("t", agent=agent, attempts=1, auto=True)
    eventually(lambda: hall.client.resume() and hall.client.tender(tender.id).status == "blocked")
    assert (hall.client.tender(tender.id).cost_usd, hall.record_of(agent)) == (3, (0, 0, 0, 0))
