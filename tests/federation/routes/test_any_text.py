import json

import pytest

from tenderhall_base.http.client import segment
from tests.support.hall import BIN
from tests.support.mcp import tools_of
from tests.support.waiting import unique

NASTY = "nul\x00 half\ud83d <script>alert(1)</script> \"'$(x)`y` {{7*7}} $where \u2028 😀"
STORED = NASTY.replace("\x00", "\ufffd").replace("\ud83d", "\ufffd")
READS = ["/", "/board", "/board/threads", "/tenders", "/graph", "/scoreboard", "/altruism", "/outcomes", "/health"]


@pytest.fixture
def hall(module_hall):
    return module_hall


def post(hall, path, body):
    return hall.http.post(path, content=json.dumps(body), headers={"Content-Type": "application/json"})


def test_any_text_in_any_field_is_stored_and_breaks_no_read(hall):
    fields = ["from", "to", "message", "mission_id", "title", "body", "lane", "item", "acceptance", "by", "agent"]
    body = dict.fromkeys([*fields, "evidence", "source", "target", "label", "scenario", "reasoning"], NASTY)
    body |= {"tags": [NASTY], "entities": [NASTY], "metadata": {NASTY: [NASTY, 10**30], "$set": 1}}
    assert post(hall, "/post", body).status_code == 200
    tender = post(hall, "/tenders", body).json()["id"]
    for path in (
        "/send",
        "/ack",
        "/graph/edge",
        "/semantica/record",
        f"/tenders/{tender}/claim",
        f"/tenders/{tender}/close",
    ):
        assert post(hall, path, body).status_code == 200, path

    for path in [*READS, "/outcomes/stats", "/agents", "/ledger", f"/events?after={hall.client.events().head - 9}"]:
        assert hall.http.get(path).status_code == 200, path
    assert hall.client.tender(tender).title == STORED
    assert hall.client.inbox(STORED).inbox[0].message == STORED
    of_the_tender = [f"/ui/{section}/{tender}" for section in ("tenders", "provenance")]
    for path in ("/", "/ui/board", "/ui/tenders", "/ui/agents", f"/ui/agents/{segment(STORED)}", *of_the_tender):
        page = hall.http.get(path).raise_for_status().text
        assert "&lt;script&gt;" in page, path
        assert "<script>" not in page, path
    for syntax in ("turtle", "json-ld"):
        assert STORED in {str(value) for value in hall.provenance(syntax).objects()}
    assert hall.http.get(f"{hall.provenance_url}/health").json()["provenance"]["valid"]


@pytest.mark.parametrize(
    ("content", "status"),
    [
        (b"{", 422),
        (b"\xff\xfe\xfd", 400),
        (b"[]", 422),
        (b'{"from": NaN, "message": "\\ud83d"}', 422),
        (b'{"from": "a\\nb", "message": ""}', 422),
        (b'{"from": "a", "message": "' + b"x" * 100_001 + b'"}', 422),
        (b'{"from": "a", "message": "m", "x": ' + b"[" * 50 + b"]" * 50 + b"}", 422),
        (b"[" * 100_000, 400),
        (b" " * (2**20 + 1), 413),
    ],
    ids=range(9),
)
def test_bad_bodies_get_a_short_refusal(hall, content, status):
    response = hall.http.post("/post", content=content, headers={"Content-Type": "application/json"})
    assert response.status_code == status
    assert response.json()["detail"]
    assert len(response.content) < 2_000


def test_a_token_pasted_into_a_post_is_blanked(hall):
    hall.client.post(f"mine is {hall.client.issue_token(unique())}!")
    assert hall.client.board(limit=1).messages[0].message == "mine is [redacted]!"


@pytest.mark.defaults
def test_a_writer_is_told_of_blanking_and_only_then(hall):
    url, (name, agent) = "postgres://app:hunter2@db/shop", hall.outsider()  # pragma: allowlist secret
    plain = hall.http.post("/post", json={"from": "operator", "message": "token = next_token_v2 [redacted]"})
    assert "notice" not in plain.json() and "X-Tenderhall-Notice" not in plain.headers
    assert hall.client.board(limit=1).messages[0].message == "token = next_token_v2 [redacted]"
    assert "blanked" in agent.post(f"Use {url}").notice
    assert "blanked" in hall.http.post("/send", json={"from": "operator", "to": name, "message": hall.token}).text
    minted = hall.http.post("/tenders", json={"title": f"Migrate {url}"})
    assert minted.json()["notice"] == minted.headers["X-Tenderhall-Notice"]
    assert "hunter2" not in hall.http.get(f"/tenders/{minted.json()['id']}").text + hall.http.get("/board").text


def test_the_command_line_and_an_agents_tools_tell_of_blanking(hall):
    text = "The password is hunter2hunter2"
    assert (
        "blanked" in hall.run(BIN / "tenderhall", "tender", "cancel", hall.client.mint("t").id, "--reason", text).stderr
    )
    assert "blanked" in hall.run(BIN / "tenderhall", "post", "operator", f"Mine is {hall.token}").stderr
    assert "blanked" in tools_of(hall, hall.client.issue_token(hall.outsider()[0]))("post", message=text)["notice"]
