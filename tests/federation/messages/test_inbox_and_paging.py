import pytest

from tests.support.waiting import unique


@pytest.fixture
def hall(module_hall):
    return module_hall


def pages(http, path, rows, **query):
    found = []
    while True:
        page = http.get(path, params=query).json()
        found += page[rows]
        if not page["next"]:
            return found
        query["cursor"] = page["next"]


@pytest.mark.parametrize("limit", [1, 3, 4, 200])
def test_unread_mail_comes_first_however_much_is_read(hall, limit):
    name, agent = hall.outsider()
    ids = [hall.client.send(name, str(n)).id for n in range(7)]
    for mail_id in ids[3:]:
        agent.mark_read(mail_id)
    mail = [row for row in pages(hall.http, "/inbox", "inbox", agent=name, limit=limit) if row["to"] == name]
    assert [(row["message"], row["read"]) for row in mail] == [(str(n), n >= 3) for n in (2, 1, 0, 6, 5, 4, 3)]


def test_each_agent_reads_a_broadcast_for_itself(hall):
    (first_name, first), (second_name, second) = hall.outsider(), hall.outsider()
    sent = hall.client.send("ALL", "hear ye")
    assert first.mark_read(sent.id).status == "read"
    assert [mail.read for mail in first.inbox(first_name).inbox if mail.id == sent.id] == [True]
    assert [mail.read for mail in second.inbox(second_name).inbox if mail.id == sent.id] == [False]


@pytest.mark.parametrize(
    ("path", "rows"),
    [
        ("/board", "messages"),
        ("/tenders", "tenders"),
        ("/outcomes", "outcomes"),
        ("/ledger", "entries"),
        ("/scoreboard", "scoreboard"),
        ("/agents", "agents"),
        ("/graph", "edges"),
    ],
)
def test_small_pages_hold_what_large_ones_do(hall, path, rows):
    for _ in range(8):
        hall.client.close_tender(hall.client.claim(hall.client.mint("t").id, unique()).id, "e")
        hall.http.post("/graph/edge", json={"source": unique(), "target": "b"})
    small, large = (sorted(map(str, pages(hall.http, path, rows, limit=limit))) for limit in (7, 500))
    assert small == large
    assert len(set(small)) == len(small) >= 8
    assert hall.http.get(path, params={"cursor": "nonsense"}).status_code == 422
