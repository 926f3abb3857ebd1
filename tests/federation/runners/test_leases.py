"""The claiming protocol, with the test as a second runner where it must misbehave."""

import os
import signal
import time

import pytest

from tenderhall import Conflict, Invalid
from tenderhall_agents.federation.client import FederationClient
from tenderhall_base.wire.agents.roster import Offer
from tenderhall_base.wire.runs import Findings, RunResult
from tests.support.waiting import eventually, unique

LEASE_SECONDS = 5


@pytest.fixture
def hall(new_hall):
    return new_hall(LEASE_SECONDS=str(LEASE_SECONDS), MAX_RUNS="2").up()


class SecondRunner:
    def __init__(self, hall):
        self.name = unique()
        self.link = FederationClient(hall.url, hall.home.secrets().runner_token, self.name, slots=1)

    def lease(self):
        self.link.check_in([Offer(name=self.name, lanes=[self.name], enabled=True, account=self.name)])
        return self.link.lease(1)

    def finish(self, run, verdict="passed", attempt=None):
        result = RunResult(runner=self.name, attempt=attempt or run.attempt, verdict=verdict, findings=Findings())
        self.link.report_result(run.id, result)


def test_an_expired_lease_frees_the_tender_and_the_late_result_is_refused(hall):
    runner = SecondRunner(hall)
    tender = hall.client.mint("t", lane=runner.name, check="true", attempts=1, auto=True)
    first = eventually(runner.lease).run
    second = eventually(runner.lease).run
    assert (first.attempt, second.attempt) == (1, 2)
    for stale in (lambda: runner.finish(first), lambda: runner.finish(second, attempt=1)):
        with pytest.raises(Conflict):
            stale()
    runner.finish(second)
    assert [run.verdict for run in hall.client.tender(tender.id).runs] == ["lost", "passed"]


def test_work_that_keeps_being_lost_is_blocked(hall):
    runner = SecondRunner(hall)
    tender = hall.client.mint("t", lane=runner.name, auto=True)
    run = eventually(runner.lease).run
    with pytest.raises(Invalid):
        runner.finish(run, "passed")  # there is no check to have passed
    runner.finish(run, "lost")
    for _ in range(2):
        runner.finish(eventually(runner.lease).run, "lost")
    assert hall.client.tender(tender.id).status == "blocked"


def test_an_award_to_a_runner_that_vanishes_is_taken_back(hall):
    runner = SecondRunner(hall)
    runner.lease()
    tender = hall.client.mint("t", lane=runner.name, auto=True)
    assert tender.status == "awarded"
    eventually(lambda: hall.client.tender(tender.id).status == "minted")
    assert hall.client.tender(tender.id).runs == []


@pytest.mark.slow
def test_an_agent_that_is_silent_for_three_lease_periods_keeps_its_run(hall):
    tender = hall.work("t", agent=hall.add_agent(f"sleep {3 * LEASE_SECONDS + 1}; echo done"), check="true")
    assert [run.verdict for run in tender.runs] == ["passed"]


def gated_agent(hall, folder):
    return hall.add_agent(f"touch {folder}/$TENDERHALL_TENDER; until [ -e {folder}/go ]; do sleep 0.1; done; echo ok")


def test_several_runs_go_at_once_up_to_the_limit(hall, tmp_path):
    agent = gated_agent(hall, tmp_path)
    tenders = [hall.client.mint("t", agent=agent, check="true", auto=True) for _ in range(3)]
    eventually(lambda: len(list(tmp_path.iterdir())) == 2)
    time.sleep(1)
    assert {path.name for path in tmp_path.iterdir()} == {tender.id for tender in tenders[:2]}
    (tmp_path / "go").touch()
    assert [hall.client.wait(tender.id, timeout=60).status for tender in tenders] == ["closed"] * 3


def test_a_result_outlives_both_federation_and_its_runner(new_system_hall, tmp_path):
    hall = new_system_hall(LEASE_SECONDS=str(LEASE_SECONDS)).up()
    tender = hall.client.mint("t", agent=gated_agent(hall, tmp_path), check="true", auto=True)
    eventually((tmp_path / tender.id).exists)
    os.kill(hall.pid("supervisor"), signal.SIGSTOP)  # or it would restart federation
    hall.kill("federation")
    (tmp_path / "go").touch()
    eventually(lambda: list(hall.home.path.glob("spool/*/parcel.json")))
    hall.kill("supervisor", "runner")

    hall.up(LEASE_SECONDS="60")  # the runner gets one lease period to come back
    tender = hall.client.wait(tender.id, timeout=60)
    assert [(run.verdict, run.report) for run in tender.runs] == [("passed", "ok\n")]
    eventually(lambda: not list(hall.home.path.glob("spool/*")))
