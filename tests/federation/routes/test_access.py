"""What a token may say and learn. Which routes it reaches is in tests/input/access.toml."""

import pytest
from pymongo import MongoClient
from pymongo.errors import OperationFailure

from tenderhall import Client, Forbidden, Invalid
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


def test_mail_is_not_in_the_open_event_log(hall):
    start = hall.client.events().head
    hall.client.send(hall.outsider()[0], "for your eyes only")
    log = Client(hall.url).events(after=start).model_dump_json()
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


def test_a_sign_in_link_works_once_and_its_cookie_alone_only_reads(hall):
    secret = unique("note")
    hall.client.send("operator", secret)
    link = hall.cli("open").stdout.strip()
    browser, stranger = hall.http_as(""), hall.http_as("")
    signed_in = browser.get(link, follow_redirects=True)
    assert "HttpOnly" in signed_in.history[0].headers["set-cookie"]
    assert "Sign out" in signed_in.text
    assert secret in browser.get("/ui/inbox").text
    assert browser.post("/post", json={"from": "x", "message": "m"}).status_code == 401
    assert stranger.get(link).status_code == 401
    assert secret not in stranger.get("/").text + stranger.get("/ui/inbox").text
