"""What the hall's polls of a real Gitea cost, and whom they trust with a token that is no admin's."""

from functools import partial

import pytest

from tests.support.forges import NO_POLLS, Forged, polling_by_hand
from tests.support.gitea import GiteaRepository, Relay
from tests.support.waiting import eventually, unique

NOBODY = {"agent": "", "lane": "nobody"}


@pytest.mark.parametrize("count", [55, pytest.param(500, marks=pytest.mark.long)])
def test_a_quiet_poll_takes_at_most_3_requests(new_hall, gitea, count):
    with Relay(gitea) as relay:
        hall = new_hall(**NO_POLLS, FORGE_TOKENS=f"{relay.url}={gitea.token()}").up()
        shop = Forged(hall, partial(GiteaRepository, gitea, through=relay.url), defaults=NOBODY)
        pull = shop.proposed(lane=shop.agent.name).pull_request
        shop.remote.status(pull.head, "success")
        numbers = [shop.remote.issue() for _ in range(count)]
        with polling_by_hand(hall) as poll:

            def requests_of_a_poll():
                relay.requests.clear()
                poll(shop.project)
                return len(relay.requests)

            hall.client.edit_project(shop.project, label="agent")
            poll(shop.project)
            assert [each.issue.number for each in shop.tenders()[1:]] == numbers
            # What has changed in the last two seconds is listed again.
            eventually(lambda: requests_of_a_poll() and relay.onward.get(relay.requests[0].split()[1]).json() == [])
            assert max(requests_of_a_poll() for _ in range(12)) <= 3

            shop.remote.set_state(numbers[0], "closed")
            later = shop.remote.issue()
            poll(shop.project)
            assert (shop.tenders()[1].status, shop.tenders()[-1].issue.number) == ("cancelled", later)


def test_a_token_that_is_no_admins_trusts_only_whom_gitea_vouches_for(new_hall, gitea):
    hall = new_hall(**NO_POLLS, FORGE_TOKENS=f"{gitea.url}={gitea.token('writer')}").up()
    gitea.client("owner").post("/orgs", json={"username": (company := unique())})
    reasons = []
    for owner in ("owner", company):
        shop = Forged(hall, partial(GiteaRepository, gitea, owner=owner), defaults=NOBODY)
        shop.remote.issue(labeller="writer"), shop.remote.issue(labeller="owner")
        reasons += [each.reason for each in hall.client.import_issues(label="agent", project=shop.project)]
    assert reasons[:3] == ["", "", ""] and "only a token of one of the repository's admins" in reasons[3]
