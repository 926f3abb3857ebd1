"""The hall's own polls, against a stand-in that holds each call and each reply to GitHub's OpenAPI schema."""

import pytest

from tenderhall import HallError
from tests.support.forges import FIX, NO_POLLS, Forged, polling_by_hand
from tests.support.github import NAME, TOKEN, GitHub, limited_for
from tests.support.github_schema import Call, model
from tests.support.waiting import eventually

LOG = "2026-01-01T00:00:00.1234567Z \x1b[31mFAILED test_on_windows\x1b[0m\n##[error]Exit code 1.\nCleaning up.\n"
NOBODY = {"agent": "", "lane": "nobody"}


@pytest.fixture
def github(tmp_path):
    with GitHub(tmp_path) as server:
        yield server


def signed_in(new_hall, github, **settings):
    hall = new_hall(**settings)
    hall.home.make()
    (hall.home.path / ".env").write_text(f"FORGE_TOKENS={github.url}={TOKEN}\n")
    return hall.up()


def test_the_schema_refuses_what_github_does_not_have():
    pulls = f"/repos/{NAME}/pulls"
    for query, body in [
        ({"page_size": "1"}, {"head": "a", "base": "b"}),
        ({}, {"head": "a"}),
        ({}, {"head": "a", "base": "b", "is_draft": True}),
    ]:
        with pytest.raises(AssertionError):
            Call("POST", pulls, query, body)
    with pytest.raises(AssertionError, match="does not fit"):
        Call("GET", f"{pulls}/1", {}, None).require_reply(200, model("pull-request", number="one"))


def test_a_labelled_issue_lands_through_a_draft_a_review_and_a_failed_job(new_hall, github):
    hall = signed_in(new_hall, github, FORGE_POLL_SECONDS="1")
    scripts = [FIX, "touch reviewed", "touch mended"]
    shop = Forged(hall, github.holding, scripts, defaults={"review": True}, label="agent", pull_requests=True)
    github.issue(labeller="triager"), github.issue(labeller="github-actions[bot]")
    github.comment(number := github.issue(), "A stale bot's remark.", by="stale[bot]")
    name = eventually(shop.tenders)[0].id
    pull = shop.once(name, lambda tender: tender.pull_request and tender.pull_request.number).pull_request
    assert github.items[pull.number]["draft"] and "bot's remark" not in shop.agent.prompts[0]

    github.review(pull.number, "Not sent yet.", [("calc.py", 1, "Nor this.")], state="PENDING")
    github.review(pull.number, "Review it.", [("calc.py", 2, "Name this.")])
    pull = shop.once(name, lambda tender: tender.pull_request.head != pull.head).pull_request
    assert "calc.py:2" in shop.agent.prompts[1] and "Nor this" not in shop.agent.prompts[1]

    github.status(pull.head, "success")
    github.job(pull.head, "failure", LOG)
    shop.once(name, lambda tender: tender.pull_request.head != pull.head)
    told = shop.agent.prompts[2]
    assert "    FAILED test_on_windows\n" in told and "One test failed" in told and "Cleaning up" not in told
    assert github.log_requests and not any("authorization" in map(str.lower, each) for each in github.log_requests)

    hall.client.accept(name)
    eventually(lambda: not github.items[pull.number]["draft"])
    github.merge(pull.number)
    tender = shop.once(name, lambda tender: tender.merged)
    assert (tender.merged, tender.status) == (github.git("rev-parse", "main"), "closed")
    assert github.git("ls-tree", "--name-only", "main").split() == ["calc.py", "mended", "reviewed", "test_calc.py"]
    assert (github.items[number]["state"], len(shop.tenders()), len(shop.agent.prompts)) == ("closed", 1, 3)


def test_a_quiet_poll_of_500_issues_takes_at_most_3_requests_and_still_finds_a_deletion(new_hall, github):
    hall = signed_in(new_hall, github, **NO_POLLS)
    shop = Forged(hall, github.holding, defaults=NOBODY)
    pull = shop.proposed(lane=shop.agent.name).pull_request
    numbers = [github.issue(f"Issue {n}") for n in range(500)]
    for item in github.items.values():
        item["updated"] = "2026-01-01T00:00:00Z"
    with polling_by_hand(hall) as poll:
        hall.client.edit_project(shop.project, label="agent")
        poll(shop.project)
        assert [each.issue.number for each in shop.tenders()[1:]] == numbers

        github.items[numbers[1]]["is_deleted"] = True
        poll(shop.project)
        for _ in range(18):
            github.requests.clear()
            poll(shop.project)
            if len(github.requests) > 3 or ("GET /repos/{owner}/{repo}/issues", 304) not in github.requests:
                pytest.fail(f"a quiet poll made {github.requests}")
        assert [each.issue.number for each in shop.tenders() if each.status == "blocked"] == [numbers[1]]
        assert hall.client.tender(shop.tenders()[0].id).pull_request == pull


def test_an_expired_token_an_outage_and_a_rate_limit_each_give_one_need_and_lose_nothing(new_hall, github):
    hall = signed_in(new_hall, github, **NO_POLLS)
    shop = Forged(hall, github.holding, defaults=NOBODY, label="agent")
    shop.sync()
    github.token = "a-newer-token"
    with pytest.raises(HallError, match="refuses the token, which may have expired"):
        shop.sync()
    with polling_by_hand(hall) as poll:

        def needs_after_a_poll():
            poll(shop.project)
            return [(each["key"], each["detail"]) for each in shop.needs("forge")]

        github.issue()
        ((key, detail),) = needs_after_a_poll()
        assert needs_after_a_poll() == [(key, detail)] and TOKEN not in detail
        (hall.home.path / ".env").write_text(f"FORGE_TOKENS={github.url}={github.token}\n")
        assert needs_after_a_poll() == [] and len(shop.tenders()) == 1

        github.issue()
        github.refusal = 502, {"message": "Server Error"}, {}
        first, second, third, fourth = (needs_after_a_poll() for _ in range(4))
        assert first == second == [] and third == fourth and "HTTP 502" in third[0][1]
        github.refusal = None
        assert needs_after_a_poll() == [] and len(shop.tenders()) == 2

        github.refusal = limited_for(600)
        poll(shop.project)
        github.refusal = None
        github.requests.clear()
        poll(shop.project)
        assert github.requests == [] and hall.client.project(shop.project).forge.fault == "rate_limit"


def test_a_token_that_may_not_read_checks_says_so_and_still_follows_comments(new_hall, github):
    github.check_runs = None
    shop = Forged(signed_in(new_hall, github, **NO_POLLS), github.holding, [FIX, "touch reviewed"])
    pull = (tender := shop.proposed()).pull_request
    github.comment(pull.number, "Review it.")

    assert shop.at_rest(tender.id).pull_request.head != pull.head
    (need,) = shop.needs()
    assert "may not read checks" in need["detail"]
    with polling_by_hand(shop.hall) as poll:
        poll(shop.project), poll(shop.project)
    assert shop.needs() == [need]
