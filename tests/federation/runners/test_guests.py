"""Runners on other hosts: what their tokens allow, which work they get, and how they leave."""

import json

import pytest

from tenderhall import Conflict, Forbidden
from tenderhall.api.operator import OperatorClient
from tenderhall_agents.federation.client import FederationClient
from tenderhall_base.wire.agents.chat_models import Answer
from tenderhall_base.wire.agents.roster import Offer
from tenderhall_base.wire.runs import Findings, RunResult, Usage
from tests.support.guest import Guest
from tests.support.hall import ROOT
from tests.support.waiting import eventually, unique

pytestmark = pytest.mark.slow


@pytest.fixture
def guest(hall, tmp_path):
    with Guest(tmp_path / "guest", hall, RUN_SANDBOX_WRITE=str(tmp_path)) as made:
        yield made


@pytest.fixture
def by_hand(hall):
    """Makes guests that the test drives itself."""
    desk, names = OperatorClient(hall.url, hall.token), []

    def make(agent=None, lane=None):
        names.append(name := unique("host"))
        offer = Offer(name=agent or name, lanes=[lane or name], enabled=True, account=name)
        token = desk.admit(name, [offer.name]).token
        link = FederationClient(hall.url, token, name, slots=50)
        link.check_in([offer])
        link.name, link.offer, link.token = name, offer, token
        return link

    yield make
    for name in names:
        desk.revoke(name)


def gated_agent(guest, folder):
    return guest.add_agent(f"touch {folder}/started; until [ -e {folder}/go ]; do sleep 0.1; done; echo ok")


def test_a_guest_joins_works_with_its_agents_alone_and_drains(hall, guest, tmp_path):
    agent, other = gated_agent(guest, tmp_path), guest.add_agent("true")
    guest.token = hall.cli("runner", "token", guest.name, "--agent", f"{agent.upper()},unmade").stdout.strip()
    assert guest.seen().state == "away"
    guest.join()
    [listed] = [
        each
        for each in json.loads(hall.cli("runner", "list", "--json").stdout)["runners"]
        if each["name"] == guest.name
    ]
    assert [offer["name"] for offer in listed["agents"]] == [agent]
    assert listed["health"]["free_disk_bytes"] > 0
    assert "unmade" in listed["problem"]
    assert other in guest.output
    preflight = {
        "CONTROL_HOST": "127.0.0.1",
        "FEDERATION_PORT": hall.url.rpartition(":")[2],
        "RUNNER_TOKEN": guest.token,
    }
    examined = guest.run(ROOT / "scripts/cluster-preflight.sh", ok=None, **preflight).stdout
    assert f"admits it as {guest.name}" in examined and "agent add unmade" in examined
    assert "TENDERHALL_HOME" in guest.cli("runner", ok=False, FEDERATION_URL=hall.url, RUNNER_TOKEN=guest.token).stderr

    first = hall.client.mint("t", agent=agent, check="true", auto=True)
    eventually((tmp_path / "started").exists)
    guest.process.terminate()
    eventually(lambda: guest.seen().state == "draining")
    assert guest.seen().running == 1
    second = hall.client.mint("t", agent=agent, check="true", auto=True)
    assert second.status == "minted"
    (tmp_path / "go").touch()
    assert guest.process.wait(60) == 0
    work = hall.client.wait(first.id, timeout=120).work
    assert (work.attempt, work.verdict, work.runner) == (1, "passed", guest.name)
    assert (guest.seen().state, hall.client.tender(second.id).runs) == ("away", [])
    assert guest.token not in guest.output
    hall.client.cancel(second.id)


def test_a_drain_that_runs_out_of_time_suspends_the_work_and_revoking_ends_a_runner(hall, guest, tmp_path):
    guest.env["DRAIN_TIMEOUT"] = "0.2"
    agent = gated_agent(guest, tmp_path)
    guest.admit().join()
    tender = hall.client.mint("t", agent=agent, check="true", auto=True)
    eventually((tmp_path / "started").exists)
    guest.process.terminate()
    assert guest.process.wait(60) == 0
    assert [run.verdict for run in hall.client.tender(tender.id).runs] == ["suspended"]

    (tmp_path / "started").unlink()
    guest.join()
    eventually((tmp_path / "started").exists)
    hall.cli("runner", "revoke", guest.name)
    assert [run.verdict for run in hall.client.tender(tender.id).runs] == ["suspended", "lost"]
    guest.agents.change(tender.agent, {"max_tokens": 5_000})  # so that it checks in now
    assert guest.process.wait(60) == 1
    assert "turned this runner away" in guest.output
    hall.client.cancel(tender.id)


def test_only_a_runners_token_joins(hall, guest):
    for token in (hall.token, hall.client.issue_token(unique()), "made-up"):
        assert "tenderhall runner token" in guest.cli("runner", "--url", hall.url, "--token", token, ok=False).stderr
    with pytest.raises(Conflict, match="own runner"):
        guest.desk.admit(guest.desk.runners()[0].name, ["x"])


def test_a_guests_token_reaches_nothing_of_others(hall, by_hand):
    ours, theirs = by_hand(), by_hand()
    tender = hall.client.mint("t", lane=theirs.name, check="true", auto=True)
    assert ours.lease(0) is None
    run = eventually(lambda: theirs.lease(1)).run
    result = RunResult(runner=theirs.name, attempt=run.attempt, verdict="passed", findings=Findings())
    posing = FederationClient(hall.url, ours.token, theirs.name, slots=1)
    for trespass in (
        lambda: ours.check_in([theirs.offer]),
        lambda: posing.check_in([ours.offer]),
        lambda: posing.lease(0),
        lambda: posing.cue(0),
        lambda: posing.agent_orders(0),
        posing.sign_off,
        lambda: ours.renew(run.id, result, 0),
        lambda: ours.report_progress(run.id, result, [], Usage(cost_usd=9)),
        lambda: ours.report_result(run.id, result),
    ):
        with pytest.raises(Forbidden):
            trespass()
    http = hall.http_as(ours.token)
    for path in (
        "/runners",
        "/needs",
        f"/runs/{run.id}/transcript",
        f"/inbox?agent={ours.name}",
        "/runner/memory/health",
    ):
        assert http.get(path).status_code == 403, path
    for path in ("/tenders", f"/runners/{ours.name}/token", f"/runner/runs/{run.id}/approvals"):
        assert http.post(path, json={"title": "t", "agents": ["x"]}).status_code == 403, path
    theirs.report_result(run.id, result)
    assert hall.client.tender(tender.id).cost_usd == 0


def test_a_guest_hears_only_the_council_turns_of_its_agents(hall, by_hand):
    ours, theirs = by_hand(), by_hand()
    session = hall.http.post("/council/sessions", json={"format": "ask", "topic": "Why?", "model": theirs.name}).json()[
        "id"
    ]
    assert ours.cue(0) is None
    cue = eventually(lambda: theirs.cue(1))
    for trespass in (lambda: ours.renew_turn(cue.turn, 0), lambda: ours.report_answer(cue.turn, Answer(text="x"))):
        with pytest.raises(Forbidden):
            trespass()
    hall.http.post(f"/council/sessions/{session}/cancel")


def test_of_two_processes_with_one_token_the_later_stays(hall, by_hand):
    earlier = by_hand()
    later = FederationClient(hall.url, earlier.token, earlier.name, slots=1)
    later.check_in([earlier.offer])
    with pytest.raises(Conflict, match="another process"):
        earlier.check_in([earlier.offer])
    assert later.lease(0) is None


def test_a_path_stays_on_the_halls_host_and_other_work_goes_to_the_freest_runner(hall, by_hand, repo):
    agent = hall.add_agent("touch made")
    twin, rival = by_hand(agent, agent), by_hand(lane=agent)
    hall.add_agent("true")  # which waits until the hall's own runner, and not its twin, offers all that is here
    on_a_path = hall.work("t", lane=agent, repo=repo.path, check="test -f made")
    assert [(run.verdict, run.runner) for run in on_a_path.runs] == [
        ("passed", OperatorClient(hall.url, hall.token).runners()[0].name)
    ]
    assert [bid.agent for bid in on_a_path.awards[0].bids] == [agent]

    anywhere = hall.client.mint("t", agent=agent, check="true", auto=True)
    assert eventually(lambda: twin.lease(1)).tender.id == anywhere.id
    chosen = hall.client.mint("t", agent=rival.name, repo=repo.path, auto=True)
    assert eventually(lambda: rival.lease(1)).tender.id == chosen.id
    for tender in (anywhere, chosen):
        hall.client.cancel(tender.id)


@pytest.mark.parametrize("by_another_copy", [False, True])
def test_a_waiting_runner_is_turned_away_once_its_token_is_revoked(hall, by_another_copy):
    name = unique()
    token = hall.http.post(f"/runners/{name}/token", json={"agents": [unique()]}).json()["token"]
    with hall.http_as(token) as runner:
        assert runner.get(f"/runner/hosts/{name}/bell").status_code == 200
        assert runner.get("/runner/hosts/another/bell").status_code == 403
        if by_another_copy:
            with hall.database("federation") as db:
                db.tokens.delete_one({"kind": "runner", "name": name})
            assert (
                runner.post(
                    f"/runner/hosts/{name}/check-in", json={"session": "s", "agents": [], "slots": 1}
                ).status_code
                == 401
            )
            eventually(lambda: runner.get(f"/runner/hosts/{name}/bell").status_code != 200)
        else:
            hall.cli("runner", "revoke", name)
        assert runner.get(f"/runner/hosts/{name}/bell").status_code == 401
