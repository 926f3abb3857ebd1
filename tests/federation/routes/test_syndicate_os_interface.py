"""A program written for syndicate-os finds the same routes, fields and arithmetic."""

import re

import httpx
import pytest

from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

POST = {"id", "from", "to", "message", "tags", "mission_id", "reply_to", "ts"}
TENDER = {"id", "title", "lane", "item", "acceptance", "created_by", "status", "claimed_by", "awarded_to", "evidence"}
TIMESTAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}\+00:00"


@pytest.fixture
def own_hall(new_hall):
    return new_hall(DISPATCH_TIMEOUT="12").up()


@pytest.fixture
def old(own_hall):
    """Calls as an old client does, and expects 200."""

    def request(path, body=None):
        method, headers = "GET" if body is None else "POST", {"X-Syndicate-Token": own_hall.token}
        response = httpx.request(method, own_hall.url + path, json=body, headers=headers, timeout=60, trust_env=False)
        assert response.status_code == 200, response.text
        return response.json()

    return request


def test_a_tender_from_mint_to_scoreboard(old):
    minted = old("/tenders", {"title": "Audit the gate", "lane": "security", "by": "ada", "unknown": 1})
    assert minted == {"status": "minted", "id": "TENDER-1"}
    assert old("/tenders/TENDER-1/claim", {"agent": "bo"}) == {"status": "claimed", "id": "TENDER-1"}
    graph = old("/graph")
    node = {"id": "TENDER-1", "label": "TENDER-1 · Audit the gate", "type": "tender", "status": "claimed"}
    assert {"data": node} in graph["nodes"]
    assert graph["edges"] == [{"data": {"source": "TENDER-1", "target": "bo", "label": "claimed"}}]
    assert old("/tenders/TENDER-1/award", {"agent": "bo", "by": "ada"}) == {"status": "awarded", "id": "TENDER-1"}
    assert old("/tenders/TENDER-1/close", {"evidence": "x" * 5000}) == {"status": "closed", "id": "TENDER-1"}

    assert old("/scoreboard")["scoreboard"] == [
        {"agent": "bo", "altruism": 2.0, "self": 0.0, "fitness": 2.0, "net_giver": True, "events": 1},
        {"agent": "ada", "altruism": 1.5, "self": 0.0, "fitness": 1.5, "net_giver": True, "events": 2},
    ]
    balance = old("/altruism")["ada"]
    assert (set(balance), set(balance["last"])) == (
        {"altruism", "self", "events", "last"},
        {"amount", "kind", "note", "ts"},
    )
    [outcome] = old("/outcomes")["outcomes"]
    assert (outcome["tender"], outcome["agent"], len(outcome["evidence"])) == ("TENDER-1", "bo", 2000)
    assert old("/outcomes/stats") == {"total": 1, "by_agent": {"bo": 1}}
    [tender] = old("/tenders?status=closed")["tenders"]
    assert set(tender) >= TENDER
    assert re.fullmatch(TIMESTAMP, tender["created"])
    assert old("/tenders?status=nonsense")["count"] == 0


def test_board_and_threads(old):
    root = old("/post", {"from": "ada", "message": "root", "tags": ["t"], "to": ""})
    assert root["status"] == "posted"
    assert re.fullmatch("[0-9a-f]{12}", root["id"])
    old("/post", {"from_": "bo", "message": "reply", "reply_to": root["id"]})
    old("/post", {"from": "bo", "message": "stray", "reply_to": "nope"})

    board = old("/board?limit=2")
    assert [post["message"] for post in board["messages"]] == ["stray", "reply"]
    assert set(board["messages"][0]) == POST
    assert len(old("/board?limit=0")["messages"]) == board["count"]
    assert len(old("/board?limit=-1")["messages"]) == board["count"] - 1

    first, second = old("/board/threads?limit=2")["threads"]  # the root is older than the window
    assert (first["message"], first["to"], first["replies"][0]["from"]) == ("root", "board", "bo")
    assert set(second) == set(first["replies"][0]) == POST


def test_mail_acks_edges_and_decisions(old):
    old("/post", {"from": "cy", "message": "here"})
    sent = old("/send", {"from": "ada", "to": "cy", "message": "hello", "mission_id": "m1"})
    assert sent["status"] == "sent"
    assert re.fullmatch(r"M-\d{13}", sent["id"])
    assert [old("/inbox/read", {"id": sent["id"]})["status"] for _ in range(2)] == ["read", "noop"]
    [mail] = old("/inbox?agent=cy")["inbox"]
    assert set(mail) >= {"id", "from", "to", "message", "mission_id", "ts", "read"}
    assert mail["read"]
    assert old("/ack", {"agent": "cy", "mission_id": "m1"}) == {"status": "acked", "agent": "cy"}
    assert old("/graph/edge", {"source": "a", "target": "b"}) == {"status": "added"}
    assert {"data": {"source": "a", "target": "b", "label": "relates"}} in old("/graph")["edges"]

    first, second = (old("/semantica/record", {"scenario": "only the defaults"}) for _ in range(2))
    assert (first["status"], first["provenance"]["valid"], first["provenance"]["broken_links"]) == (
        "recorded",
        True,
        [],
    )
    assert second["provenance"]["total_entries"] == first["provenance"]["total_entries"] + 1

    health = old("/health")
    assert (health["ok"], health["semantica"], health["mongodb"]) == (True, True, True)
    assert (health["posts"], health["tenders"]) == (old("/board")["count"], old("/tenders")["count"])
    assert "cy" in health["agents"]


def test_dispatch_answers_in_its_old_shape_with_the_tender(old, own_hall):
    agent = own_hall.add_agent("grep -o 'sing a song' | head -1; echo grumble >&2")
    reply = old("/dispatch", {"agent": agent, "prompt": "sing a song"})
    tender = old(f"/tenders/{reply.pop('tender')}")
    assert reply == {"agent": agent, "ok": True, "returncode": 0, "output": "sing a song\n", "stderr": "grumble\n"}
    assert (tender["title"], tender["status"]) == ("sing a song", "review")

    failed = old("/dispatch", {"agent": own_hall.add_agent("exit 3"), "prompt": "p"})
    assert (failed["ok"], failed["returncode"]) == (False, 3)
    assert own_hall.http.post("/dispatch", json={"agent": "nobody", "prompt": "p"}).status_code == 404


def test_a_dispatch_that_times_out_says_so_and_stops(old, own_hall):
    reply = old("/dispatch", {"agent": own_hall.add_agent("sleep 600"), "prompt": "p"})
    assert (reply["ok"], reply["error"]) == (False, "timeout after 12 s")
    assert old(f"/tenders/{reply['tender']}")["status"] == "cancelled"
    eventually(lambda: not any(own_hall.home.work.iterdir()))


def test_error_conventions(own_hall):
    http = own_hall.http
    assert httpx.post(own_hall.url + "/post", json={}, trust_env=False).status_code == 401  # before validation
    invalid = http.post("/post", json={"from": "ada", "message": 5})
    assert (invalid.status_code, set(invalid.json()["detail"][0])) == (422, {"type", "loc", "msg", "input"})
    assert http.post("/post", data={"from": "ada", "message": "m"}).status_code == 422
    assert http.post("/tenders/TENDER-999/claim", json={"agent": "bo"}).status_code == 404
    assert (http.get("/nope").status_code, http.get("/post").status_code) == (404, 405)


def test_every_json_route_has_a_typed_reply(old):
    for path, methods in old("/openapi.json")["paths"].items():
        for operation in methods.values():
            content = operation["responses"]["200"].get("content")
            if not (path.startswith(("/files/", "/metrics")) or path.endswith("/csv")):
                assert "$ref" in str(content["application/json"]["schema"]), path
