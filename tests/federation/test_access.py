import re

import pytest
from pymongo import MongoClient
from pymongo.errors import OperationFailure

from tenderhall import Client, Forbidden, Invalid, Unauthorized
from tests.support.hall import unique
from tests.support.stores import database


def routes(hall, method):
    paths = hall.http.get("/openapi.json").json()["paths"]
    return [re.sub(r"\{\w+\}", "x", path) for path, methods in paths.items() if method in methods]


@pytest.mark.parametrize("token", ["", "wrong"])
def test_every_write_needs_a_valid_token(hall, token):
    writes = [*routes(hall, "post"), "/runner/hosts/x/lease", "/runner/runs/x/result"]
    assert len(writes) > 15
    for path in writes:
        assert hall.http_as(token).post(path, json={}).status_code == 401, path


def test_each_kind_of_token_does_only_its_own_job(hall):
    secrets = hall.home.secrets()
    agent_token = hall.client.issue_token(unique())
    for token in (secrets.runner_token, secrets.provenance_token):
        assert hall.http_as(token).post("/post", json={"from": "x", "message": "m"}).status_code == 403
    for token in (agent_token, hall.token):
        assert hall.http_as(token).post("/runner/hosts/x/lease", json={"session": "s"}).status_code == 403
    for path in ("/agents/x/tokens", "/sign-in-links", "/resume"):
        assert hall.http_as(agent_token).post(path).status_code == 403


def test_an_agent_speaks_only_as_itself(hall):
    (name, agent), (other, _) = hall.outsider(), hall.outsider()
    tender = hall.client.mint("t")
    for impersonation in (
        lambda: agent.post("m", sender=other),
        lambda: agent.post("m", sender="operator"),
        lambda: agent.send(other, "m", sender=other),
        lambda: agent.mint("t", by=other),
        lambda: agent.claim(tender.id, other),
        lambda: agent.ack("m", agent=other),
        lambda: agent.inbox(other),
        lambda: agent.inbox("operator"),
        lambda: agent.mark_read(hall.client.send(other, "m").id),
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


def test_transcripts_are_for_the_operator_and_their_agent(hall):
    name = hall.add_agent("echo private")
    [run] = hall.work("t", agent=name).runs
    assert Client(hall.url, hall.client.issue_token(name)).transcript(run.id).entries
    with pytest.raises(Forbidden):
        hall.outsider()[1].transcript(run.id)
    with pytest.raises(Unauthorized):
        Client(hall.url).transcript(run.id)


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
    with database(hall, "federation") as db:
        assert db.tokens.count_documents({"name": name}) == 1
        assert all(first not in str(list(db[each].find())) for each in db.list_collection_names())

    second = hall.cli("agent", "token", name, "--revoke-others").stdout.strip()
    assert [hall.http_as(token).get("/whoami").status_code for token in (first, second)] == [401, 200]
    with pytest.raises(Invalid):
        hall.client.issue_token("Operator")


def test_mongodb_needs_credentials(hall):
    port = hall.home.address().ports["mongodb"]
    with MongoClient("127.0.0.1", port, directConnection=True) as stranger, pytest.raises(OperationFailure):
        stranger.tenderhall_federation.posts.find_one()
    with database(hall, "provenance") as db, pytest.raises(OperationFailure):
        db.client.tenderhall_federation.posts.find_one()


def test_a_sign_in_link_works_once_and_only_reads(hall):
    secret = unique("note")
    hall.client.send("operator", secret)
    link = hall.cli("open").stdout.strip()
    browser, stranger = hall.http_as(""), hall.http_as("")
    signed_in = browser.get(link, follow_redirects=True)
    assert "HttpOnly" in signed_in.history[0].headers["set-cookie"]
    assert secret in signed_in.text
    assert browser.post("/post", json={"from": "x", "message": "m"}).status_code == 401
    assert stranger.get(link).status_code == 401
    assert secret not in stranger.get("/").text


def test_other_sites_cannot_read_by_default(hall):
    assert "access-control-allow-origin" not in hall.http.get("/board", headers={"Origin": "http://a.invalid"}).headers


def test_with_open_reads_off_every_read_needs_a_token(new_hall):
    hall = new_hall(OPEN_READS="false", CORS_ORIGINS="*").up()
    stranger = hall.http_as("")
    for path in {*routes(hall, "get"), "/"} - {"/health"}:
        assert stranger.get(path).status_code == 401, path
    assert stranger.get("/health").json()["agents"] is None
    assert stranger.post(f"{hall.provenance_url}/export").status_code == 401
    for path in (
        "/nodes",
        "/stats",
        "/audit",
        "/why/x",
        "/trace_chain/x",
        "/find_similar?scenario=x",
        "/sparql?query=x",
    ):
        assert stranger.get(hall.provenance_url + path).status_code == 401, path
    assert hall.http_as("wrong").post(f"{hall.provenance_url}/export").status_code == 401
    assert hall.http.get("/board", headers={"Origin": "http://a.invalid"}).headers["access-control-allow-origin"] == "*"
    assert "FAIL=0" in hall.cli("verify").stdout
