"""A hall counts each landed tender once, and says what it cost."""

import pytest

from tests.agents.run.calc import let_time_pass, merged
from tests.support.repo import Repo
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


def test_a_tender_counts_once_however_often_it_lands_and_not_while_it_is_reverted(new_hall, tmp_path):
    hall, repo = new_hall().up(), Repo(tmp_path / "repo", {"README": "hi\n"})
    agent = hall.add_paid_agent("echo $TENDERHALL_ATTEMPT > n", 0.5)
    tender = hall.work("t", agent=agent, repo=repo.path, check="test -f n", proof="check")
    assert "until a tender has landed" in hall.cli("market", "report").stdout

    merged(hall, tender)
    tender = merged(hall, hall.client.wait(hall.client.revise(tender.id, "Again.").id, timeout=120))
    assert "$1.0000 for 1 landed tender(s), $1.0000 each" in hall.cli("market", "report").stdout
    page = hall.http.get("/ui/agents").text
    assert "$1.00 each" in page and f"about $1.00 each, with {agent}" in page

    for landed in (0, 1):
        repo.git("revert", "--no-edit", "HEAD")
        let_time_pass(hall, tender)
        eventually(lambda landed=landed: hall.client.market().landing_cost.landed == landed)
