"""A guest's work becomes a pull request once the hall has proven it, and goes on from what people push there."""

import pytest

from tests.support.forges import FIX
from tests.support.guest import Guest

pytestmark = pytest.mark.long


def test_a_guests_work_and_its_revision_reach_the_pull_request(on_gitea, tmp_path):
    shop = on_gitea(pull_requests=True)
    with Guest(tmp_path / "guest", shop.hall) as guest:
        agent = guest.add_agent(f"{FIX}; echo $TENDERHALL_ATTEMPT > n")
        guest.admit().join()
        tender = shop.at_rest(shop.client.mint("Fix", project=shop.project, agent=agent, auto=True).id)
        pull = tender.pull_request
        assert tender.work.proven_by and "**Verdict:** Proven" in shop.remote.pull(pull.number)["body"]
        shop.remote.push(pull.branch, "theirs", "x")
        shop.remote.comment(pull.number, "Again.", by="owner")
        tender = shop.at_rest(tender.id)
    assert (tender.status, tender.work.attempt, tender.work.runner) == ("closed", 2, guest.name)
    assert tender.work.proven_by and tender.pull_request.work == tender.work.id
    assert [shop.remote.file(name, pull.branch) for name in ("n", "theirs")] == ["2\n", "x"]
    assert (len(shop.hall.credits(tender.id)), shop.hall.record_of(agent)) == (1, (1, 1, 0, 0))
