import pytest

from tenderhall import Conflict, Forbidden, Invalid, NotFound
from tests.support.repo import CHECK, FIXED, GUTTED_TEST, WRONG
from tests.support.waiting import eventually, unique


def test_a_closed_tender_stays_closed(hall):
    client = hall.client
    tender = client.mint("t")
    with pytest.raises(Conflict):
        client.close_tender(tender.id, "e")
    client.claim(tender.id, unique())
    with pytest.raises(Conflict, match="tender already claimed"):
        client.claim(tender.id, unique())
    assert hall.http.post(f"/tenders/{tender.id}/close", json={"evidence": " "}).status_code == 422
    client.close_tender(tender.id, "e")
    for action in ("claim", "award", "close", "accept", "cancel", "dispatch", "approve"):
        assert hall.http.post(f"/tenders/{tender.id}/{action}", json={"agent": "x", "evidence": "e"}).status_code == 409
    assert len(hall.credits(tender.id)) == 1


def test_a_close_that_fails_halfway_leaves_no_trace(hall, request):
    tender = hall.client.claim(hall.client.mint("t").id, unique())
    head = hall.client.events().head
    with hall.database("federation") as db:  # the post is the last write of a close
        db.posts.create_index("mission_id", name="trap", unique=True, partialFilterExpression={"mission_id": tender.id})
        request.addfinalizer(lambda: "trap" in db.posts.index_information() and db.posts.drop_index("trap"))
    hall.client.post("in the way", mission_id=tender.id)

    assert hall.http.post(f"/tenders/{tender.id}/close", json={"evidence": "e"}).status_code == 503
    assert (hall.client.tender(tender.id).status, hall.credits(tender.id)) == ("claimed", [])
    assert tender.id not in [outcome.tender for outcome in hall.client.outcomes().outcomes]
    assert [event.type for event in hall.client.events(after=head).events if tender.id in str(event.data)] == [
        "post.created"
    ]


def test_a_stranger_cannot_take_the_holders_credit(hall):
    holder, (stranger_name, stranger) = unique(), hall.outsider()
    tender = hall.client.claim(hall.client.mint("t").id, holder)
    with pytest.raises(Forbidden):
        stranger.close_tender(tender.id, "mine")
    hall.http.post(f"/tenders/{tender.id}/close", json={"evidence": "e", "agent": stranger_name})
    assert hall.credits(tender.id) == [(holder, "altruism", 2.0)]


def test_the_holders_word_only_submits_and_nobody_reviews_their_own_work(hall):
    name, agent = hall.outsider()
    tender = agent.close_tender(agent.claim(agent.mint("my own").id).id, "trust me")
    assert (tender.status, hall.credits(tender.id)) == ("review", [])
    with pytest.raises(Forbidden):
        agent.accept(tender.id)
    with pytest.raises(Conflict):
        agent.close_tender(tender.id, "really")

    assert "trust me" in hall.client.accept(tender.id).evidence
    [score] = [score for score in hall.client.scoreboard().scoreboard if score.agent == name]
    assert (score.altruism, score.own, score.net_giver) == (0, 1, False)


@pytest.mark.parametrize(
    ("files", "verdict", "status"),
    [
        ({"calc.py": FIXED}, "passed", "closed"),
        ({"calc.py": WRONG}, "check_failed", "minted"),
        ({"test_calc.py": GUTTED_TEST}, "tampered", "minted"),
        (None, "no_change", "minted"),
    ],
)
def test_a_holders_branch_goes_through_the_check(hall, repo, files, verdict, status):
    _, agent = hall.outsider()
    tender = agent.claim(hall.client.mint("t", repo=repo.path, base="main", check=CHECK).id)
    if files:
        repo.git("switch", "-qc", "mine")
        repo.commit(files)
    agent.close_tender(tender.id, "done", branch="mine")
    eventually(lambda: agent.tender(tender.id).status != "claimed")
    tender = agent.tender(tender.id)
    assert (tender.status, [(run.kind, run.verdict) for run in tender.runs]) == (status, [("check", verdict)])


def test_acks_cannot_be_farmed(hall):
    name, agent = hall.outsider()
    mission, own = unique(), unique()
    hall.client.send(name, "go", mission_id=mission)
    agent.post("my own mission", mission_id=own)
    for each in [mission] * 20 + [own, unique(), ""]:
        agent.ack(each)
    assert hall.http.get("/altruism").json()[name]["altruism"] == 0.5


def test_a_rejection_is_retried_with_its_reason_until_the_attempts_are_used(hall):
    agent = hall.add_agent("grep -o 'too terse' | head -1; echo draft")
    tender = hall.work("t", lane=agent, attempts=2)
    hall.cli("tender", "reject", tender.id, "--reason", "too terse")
    tender = hall.client.wait(tender.id, timeout=60)
    assert [(run.verdict, run.report) for run in tender.runs] == [
        ("rejected", "draft\n"),
        ("review", "too terse\ndraft\n"),
    ]
    assert hall.client.reject(tender.id).status == "failed"
    assert hall.alerts(f"{tender.id} failed")

    hall.cli("dispatch", tender.id)
    hall.cli("tender", "accept", tender.id)
    assert hall.client.tender(tender.id).runs[-1].verdict == "accepted"
    assert hall.credits(tender.id) == [(agent, "altruism", 2.0)]


def test_a_tender_waits_for_an_agent_of_its_lane(hall):
    lane = unique("Lane")
    tender = hall.client.mint("t", lane=lane, check="true", auto=True)
    assert (tender.status, tender.runs) == ("minted", [])
    assert lane in tender.note
    agent = hall.add_agent("echo hi", lane=lane.upper())
    assert hall.client.wait(tender.id, timeout=60).holder == agent

    hall.cli("agent", "off", agent)
    tender = hall.client.mint("t", lane=lane, check="true", auto=True)
    assert tender.status == "minted"
    hall.cli("agent", "on", agent)
    assert hall.client.wait(tender.id, timeout=60).status == "closed"


def test_a_misspelt_agent_is_an_error_with_a_hint(hall):
    name, _ = hall.outsider()
    for action in (lambda: hall.client.mint("t", agent=name[:-1]), lambda: hall.client.send(name[:-1], "m")):
        with pytest.raises(NotFound, match=f"did you mean {name}"):
            action()


def test_after_waits_for_the_earlier_tender_and_blocks_if_that_dies(hall):
    agent = hall.add_agent("grep -o 'the answer is 42' | head -1")
    first, doomed = hall.client.mint("first"), hall.client.mint("doomed")
    second = hall.client.mint("second", lane=agent, after=[first.id], auto=True)
    third = hall.client.mint("third", lane=agent, after=[doomed.id], auto=True)
    assert (second.status, second.note) == ("minted", f"waiting for {first.id} to close")
    with pytest.raises(Conflict):
        hall.client.claim(second.id, unique())

    hall.client.close_tender(hall.client.claim(first.id, unique()).id, "the answer is 42")
    hall.client.cancel(doomed.id)
    assert hall.client.wait(second.id, timeout=60).runs[0].report == "the answer is 42\n"
    assert hall.client.wait(third.id, timeout=60).status == "blocked"
    with pytest.raises(NotFound):
        hall.client.mint("t", after=["TENDER-999999"])


@pytest.mark.parametrize(
    "fields", [{"attempts": 0}, {"budget_usd": 0}, {"budget_usd": float("nan")}, {"check": "  "}, {"protect": ["x"]}]
)
def test_senseless_terms_are_refused(hall, fields):
    with pytest.raises(Invalid, match=next(iter(fields))):
        hall.client.mint("t", **fields)
