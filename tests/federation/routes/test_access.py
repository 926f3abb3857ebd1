"""What a token may say and learn. Which routes it reaches is in tests/input/access.toml."""

import html
import re

import pytest
from pymongo import MongoClient
from pymongo.errors import OperationFailure

from tenderhall import Forbidden, Invalid
from tests.support.waiting import unique


def test_an_agent_cannot_act_for_the_operator(hall):
    name, agent = hall.outsider()
    tender = hall.client.mint("t")
    for impersonation in (
        lambda: agent.post("m", sender="operator"),
        lambda: agent.inbox("operator"),
        lambda: agent.award(tender.id, name),
        lambda: agent.cancel(tender.id),
        lambda: agent.dispatch(tender.id),
    ):
        with pytest.raises(Forbidden):
            impersonation()
    assert agent.mint("t").created_by == name


@pytest.mark.parametrize("field", [{"check": "true"}, {"repo": "/tmp"}])
def test_only_the_operator_names_a_repository_or_a_check(hall, field):
    with pytest.raises(Forbidden, match="only the operator"):
        hall.outsider()[1].mint("t", **field)


def test_mail_is_not_in_the_event_log(hall):
    start = hall.client.events().head
    hall.client.send(hall.outsider()[0], "for your eyes only")
    log = hall.outsider()[1].events(after=start).model_dump_json()
    assert "mail.sent" in log
    assert "your eyes" not in log


def test_tokens_are_stored_only_as_hashes_and_can_be_revoked(hall):
    name, key = unique(), {"Idempotency-Key": unique()}
    first, again = (hall.http.post(f"/agents/{name}/tokens", headers=key).json()["token"] for _ in range(2))
    assert first == again
    with hall.database("federation") as db:
        assert db.tokens.count_documents({"name": name}) == 1
        assert all(first not in str(list(db[each].find())) for each in db.list_collection_names())

    second = hall.cli("agent", "token", name, "--revoke-others").stdout.strip()
    assert [hall.http_as(token).get("/whoami").status_code for token in (first, second)] == [401, 200]
    with pytest.raises(Invalid):
        hall.client.issue_token("Operator")


def test_mongodb_needs_credentials(system_hall):
    hall = system_hall
    port = hall.home.address().ports["mongodb"]
    with MongoClient("127.0.0.1", port, directConnection=True) as stranger, pytest.raises(OperationFailure):
        stranger.tenderhall_federation.posts.find_one()
    with hall.database("provenance") as db, pytest.raises(OperationFailure):
        db.client.tenderhall_federation.posts.find_one()


@pytest.mark.defaults
def test_reads_need_a_token_and_a_visitor_is_told_how_to_sign_in(hall):
    tender = hall.client.mint("t").id
    for service, paths in {
        "federation": ["/board", f"/tenders/{tender}", "/events", "/metrics", "/", f"/ui/tenders/{tender}"],
        "provenance": ["/nodes", f"/why/{tender}", "/metrics"],
    }.items():
        stranger, operator = hall.http_as("", service), hall.http_as(hall.token, service)
        for path in paths:
            refusal = stranger.get(path)
            assert (refusal.status_code, operator.get(path).status_code) == (401, 200), path
            assert "tenderhall open" in refusal.text
    assert hall.http_as("").get("/health").json()["tenders"] is None and hall.client.health().tenders


def test_a_sign_in_link_works_once(hall):
    link = hall.cli("open").stdout.strip()
    browser = hall.signed_in(link)
    assert "Sign out" in browser.get("/").text
    assert hall.http_as("").get(link).status_code == 401
    del browser.headers["X-Page-Key"]
    assert browser.get(link).headers["location"] == "/"


@pytest.mark.defaults
def test_a_server_that_gets_the_browsers_cookie_reads_nothing(hall):
    secret, browser = unique("note"), hall.signed_in()
    hall.client.send("operator", secret)
    tender = hall.work(secret, agent=hall.add_agent(f"echo {secret} | tee made.txt"))
    page, run = f"/ui/tenders/{tender.id}", tender.runs[0].id
    download = html.unescape(re.search('href="(/files/[^"]+)"', browser.get(page).text)[1])
    file, _, files_pass = download.partition("?")
    paths = [page, "/ui/inbox", f"/ui/runs/{run}/transcript", f"/ui/exports/{tender.id}", f"/tenders/{tender.id}", file]
    assert all(secret in browser.get(path).text for path in paths)

    key = browser.headers.pop("X-Page-Key")
    for path in [*paths, "/ui/events", "/ui/memory", "/events"]:
        assert browser.get(path).status_code == 401, path
        as_by_a_link = browser.get(path, headers={"Accept": "text/html"}).text
        assert secret not in as_by_a_link and key not in as_by_a_link
    # A download's link opens that one file, and only together with the cookie.
    assert secret in browser.get(download).text
    assert (browser.get(f"{page}?{files_pass}").status_code, hall.http_as("").get(download).status_code) == (401, 401)
