import pytest

from tenderhall import Conflict, Invalid
from tenderhall_agents.federation.client import FederationClient
from tenderhall_base.wire.agents.roster import Offer
from tenderhall_base.wire.runs import Findings, RunResult, Usage
from tests.support.waiting import eventually, unique

pytestmark = pytest.mark.slow

DONE = "test -f done"


@pytest.fixture
def hall(new_hall):
    return new_hall(LANE_POLICIES="Vital:Best", CLAIM_TIMEOUT="8", LEASE_SECONDS="6").up()


def test_a_flaky_cheap_agent_and_a_dear_one_close_fifty_for_clearly_less(hall):
    lane = unique()
    cheap = hall.add_paid_agent("[ $((${TENDERHALL_TENDER#*-} % 5)) -ge 2 ] && touch done; echo Done.", 0.05, lane)
    dear = hall.add_paid_agent("touch done", 1, lane)
    ids = [hall.client.mint("t", lane=lane, check=DONE, auto=True).id for _ in range(50)]
    tenders = [hall.client.wait(each, timeout=200) for each in ids]

    assert {tender.status for tender in tenders} == {"closed"}
    assert sum(tender.cost_usd for tender in tenders) < 0.75 * 50
    for tender in tenders:
        assert [run.agent for run in tender.runs] in ([cheap], [dear], [cheap, dear])
        assert [award.run for award in tender.awards] == [run.id for run in tender.runs]
        assert all({bid.agent for bid in award.bids} == {cheap, dear} for award in tender.awards)
    assert hall.record_of(cheap)[1] == sum(tender.holder == cheap for tender in tenders)
    assert hall.record_of(dear)[2:] == (sum(len(tender.runs) == 2 for tender in tenders),) * 2

    retried = next(tender for tender in reversed(tenders) if len(tender.runs) == 2)
    shown = hall.cli("tender", "show", retried.id).stdout
    assert all(
        words in shown for words in ("seeks the best value", f"bid: {dear}: chance", "it has failed this tender")
    )
    assert "$0.0500" in hall.cli("market", "report").stdout


def test_priors_and_the_policy_of_a_lane_or_a_tender_decide_before_any_record(hall):
    weak = hall.add_paid_agent("echo hi", 0.1, "vital", prior_chance=0.4, prior_cost_usd=0.1)
    strong = hall.add_paid_agent("echo hi", 2, "vital", prior_chance=0.95, prior_cost_usd=2)
    assert hall.work("t", lane="VITAL").holder == strong
    assert hall.work("t", lane="vital", policy="thrifty").holder == weak


def test_only_verdicts_on_the_agent_touch_its_record(hall):
    agent = hall.add_paid_agent("grep -q stuck && echo 'BLOCKED: why?'; touch done", 0.1)
    assert hall.work("stuck", agent=agent).status == "blocked"
    assert hall.work("t", agent=agent, repo="/no/such/repo").runs[0].verdict == "error"
    unjudged = hall.work("t", agent=agent)
    assert hall.record_of(agent) == (0, 0, 0, 0)
    hall.client.accept(unjudged.id)
    assert hall.record_of(agent) == (1, 1, 0, 0)


def test_rejecting_a_closed_tender_turns_the_record_and_pays_once_in_all(hall):
    lane = unique()
    agents = {hall.add_paid_agent("grep -o hard-coded > done; echo ok", 0.1, lane) for _ in range(2)}
    tender = hall.work("t", lane=lane, check=DONE)
    first = tender.holder
    assert hall.record_of(first) == (1, 1, 0, 0)
    hall.cli("tender", "reject", tender.id, "--reason", "hard-coded")
    tender = hall.client.wait(tender.id, timeout=60)

    [second] = agents - {first}
    assert [(run.agent, run.verdict) for run in tender.runs] == [(first, "rejected"), (second, "passed")]
    assert hall.client.file(tender.work.files[0].sha256) == b"hard-coded\n"
    assert (hall.record_of(first), hall.record_of(second)) == ((1, 0, 0, 0), (0, 0, 1, 1))
    assert set(hall.credits(tender.id)) == {(first, "altruism", 2), (first, "altruism", -2), (second, "altruism", 2)}
    assert [outcome.agent for outcome in hall.client.outcomes().outcomes if outcome.tender == tender.id] == [second]

    assert hall.client.reject(tender.id, retry=False).status == "failed"
    assert sum(amount for _, _, amount in hall.credits(tender.id)) == 0
    assert hall.http.get(f"{hall.provenance_url}/health", params={"catch_up": True}).json()["status"] == "ok"


def test_an_external_bid_wins_on_price_and_is_checked_and_recorded(hall):
    local = hall.add_paid_agent("echo 42", 2, prior_cost_usd=2)
    name, outsider = hall.outsider()
    check = 'grep -q 42 "$TENDERHALL_REPORT"'
    tender = hall.client.mint("t", lane=local, check=check, budget_usd=3, bid_seconds=600, auto=True)
    with pytest.raises(Conflict, match="open for bids"):
        outsider.claim(tender.id)
    with pytest.raises(Conflict, match=r"only \$3 left"):
        outsider.bid(tender.id, 4, "too dear")
    outsider.bid(tender.id, 1, "first thoughts")
    outsider.bid(tender.id, 0.5, "I will count")

    [award] = hall.client.dispatch(tender.id).awards
    assert (award.agent, {bid.agent: bid.plan for bid in award.bids}) == (name, {local: "", name: "I will count"})
    assert tender.id in outsider.inbox(name).inbox[0].message
    with pytest.raises(Invalid, match="above the price"):
        outsider.close_tender(tender.id, "42", cost_usd=0.6)
    outsider.close_tender(tender.id, "42", cost_usd=0.4)
    tender = hall.client.wait(tender.id, timeout=60)
    assert (tender.status, tender.cost_usd, hall.record_of(name)) == ("closed", 0.4, (1, 1, 0, 0))


def test_an_external_agent_that_never_delivers_loses_the_tender(hall):
    (bidder, bidding), (claimer, claiming), lane = hall.outsider(), hall.outsider(), unique()
    won, claimed = (hall.client.mint("t", lane=lane, check="true", auto=True) for _ in range(2))
    bidding.bid(won.id, 1, "soon")
    claiming.claim(claimed.id)
    eventually(lambda: hall.client.tender(won.id).holder == bidder)
    local = hall.add_paid_agent("echo hi", 0.1, lane)
    for tender, late in ((won, bidder), (claimed, claimer)):
        tender = hall.client.wait(tender.id, timeout=90)
        assert [(run.agent, run.verdict) for run in tender.runs] == [(late, "timeout"), (local, "passed")]
        assert tender.cost_usd == 0.1
    with pytest.raises(Conflict):
        bidding.close_tender(won.id, "late")


def test_an_agent_that_burns_every_budget_stops_being_chosen(hall):
    """Through the protocol, since only `claude` reports that it ran out of budget."""
    lane, runner = unique(), unique()
    link = FederationClient(hall.url, hall.home.secrets().runner_token, runner, slots=1)
    offers = [Offer(name=f"{kind}-{lane}", lanes=[lane], enabled=True, max_cost_usd=5) for kind in ("good", "runaway")]
    wasted = 0
    for _ in range(15):
        link.check_in(offers)
        hall.client.mint("t", lane=lane, check="true", budget_usd=2, auto=True)
        run = eventually(lambda: link.lease(1)).run
        cost, verdict = (0.3, "passed") if run.agent.startswith("good") else (2, "over_limit")
        result = RunResult(runner=runner, attempt=run.attempt, verdict=verdict, findings=Findings())
        link.report_progress(run.id, result, [], Usage(cost_usd=cost))
        link.report_result(run.id, result)
        wasted += verdict == "over_limit"
    link.sign_off()
    assert wasted <= 2


def test_a_bid_that_no_longer_fits_neither_wins_nor_jams_the_market(hall):
    (name, bidder), local = hall.outsider(), hall.add_paid_agent("echo hi", 1)
    named, orphan = hall.client.mint("t"), hall.client.mint("t", lane=unique())
    for tender in (named, orphan):
        bidder.bid(tender.id, 0, "for nothing")
    assert hall.client.dispatch(named.id, agent=local).awards[0].agent == local
    hall.cli("agent", "add", name, "--command", "true", "--lane", unique())
    assert hall.client.dispatch(orphan.id).waiting == "agent"


def test_agents_cannot_write_their_own_or_each_others_records(hall):
    victim, (name, rival) = hall.add_paid_agent("echo hi", 0.1), hall.outsider()
    tender = rival.mint("t", agent=victim, attempts=7, auto=True)
    while rival.wait(tender.id, timeout=60).status == "review":
        rival.reject(tender.id)
    parent = rival.claim(hall.client.mint("t", check="true").id)
    own = rival.close_tender(rival.claim(rival.mint("part", parent=parent.id).id).id, "e")
    assert rival.wait(own.id, timeout=60).status == "closed"
    assert hall.record_of(victim) == hall.record_of(name) == (0, 0, 0, 0)
    assert victim not in hall.client.market().paused_agents
