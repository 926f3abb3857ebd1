"""The hall's MCP tools, through the official client."""

import pytest

from tenderhall import Client, Forbidden, Unauthorized
from tests.support.mcp import Refused, offered_to, tools_of
from tests.support.waiting import eventually


def member(hall):
    name, _ = hall.outsider()
    return name, tools_of(hall, hall.client.issue_token(name))


def test_board_and_mail(hall):
    (name, use), (other, other_uses) = member(hall), member(hall)
    use("post", message="nul \x00 <b>")
    assert {"from": name, "message": "nul \ufffd <b>"}.items() <= use("read_board")["messages"][0].items()
    sent = use("send_mail", to=other, message="hello")
    assert [(mail["id"], mail["read"]) for mail in other_uses("read_mail", limit=1)["inbox"]] == [(sent["id"], False)]
    assert other_uses("mark_read", mail_id=sent["id"])["status"] == "read"
    with pytest.raises(Refused, match=f"did you mean {other}"):
        use("send_mail", to=other[:-1], message="hello")


def test_mint_bid_claim_and_submit(hall):
    (_, poster), (name, worker) = member(hall), member(hall)
    with pytest.raises(Refused, match="only the operator"):
        poster("mint", title="t", check="true")
    with pytest.raises(Refused, match="budget_usd"):
        poster("mint", title="t", budget_usd=-1)
    won, claimed = (poster("mint", title="t", lane=name)["id"] for _ in range(2))
    assert claimed in [tender["id"] for tender in worker("list_tenders", status="minted")["tenders"]]
    worker("bid", tender_id=won, price_usd=1, plan="carefully")
    worker("claim", tender_id=claimed)
    eventually(lambda: worker("read_tender", tender_id=won)["status"] == "awarded")
    assert [worker("submit", tender_id=each, evidence="e")["status"] for each in (won, claimed)] == ["review"] * 2


def test_a_runs_token_is_narrow_and_ends_with_the_run(hall, tmp_path):
    saved = tmp_path / "token"
    agent = hall.add_agent(
        f"""echo "$TENDERHALL_RUN_TOKEN" | tee '{saved}'; while [ -e '{saved}' ]; do sleep 0.1; done"""
    )
    unrelated = hall.client.mint("t", by=agent)
    tender = hall.client.mint("t", agent=agent, auto=True)
    token = eventually(lambda: saved.exists() and saved.read_text().strip())
    in_run = Client(hall.url, token)

    child = tools_of(hall, token)("mint", title="part", lane="nobody's")["id"]
    assert in_run.cancel(child).ancestors == [tender.id]
    for overreach in (
        lambda: in_run.cancel(unrelated.id),
        lambda: in_run.mint("t", parent=unrelated.id),
        in_run.resume,
    ):
        with pytest.raises(Forbidden):
            overreach()

    saved.unlink()
    assert hall.client.wait(tender.id, timeout=60).runs[0].report == "[redacted]\n"
    with pytest.raises(Unauthorized, match="ended with its run"):
        in_run.post("too late")
    assert hall.http_as(token).post("/mcp", json={}).status_code == 401


def test_a_run_is_offered_only_the_tools_that_it_can_use(new_hall, tmp_path):
    hall, saved = new_hall(SUB_TENDER_DEPTH="1").up(), tmp_path / "token"
    waits = f"""echo "$TENDERHALL_RUN_TOKEN" | tee '{saved}'; while [ -e '{saved}' ]; do sleep 0.1; done"""
    agent, reviewer = (
        hall.add_agent(waits, lane="reviewed"),
        hall.add_paid_agent(waits, 0, lanes=[], reviews=["reviewed"]),
    )

    def next_token():
        return eventually(lambda: saved.exists() and saved.read_text().strip())

    parent = hall.client.mint("t", agent=agent, auto=True, lane="reviewed")
    token = next_token()
    first, whole = offered_to(hall, token), offered_to(hall, hall.client.issue_token(agent))
    unusable = {"bid", "claim", "submit", "refuse", "recall", "remember", "my_runs", "inspect_run", "mark_read"}
    assert set(whole) - set(first) == unusable
    assert ["check" in tools["mint"].input_schema["properties"] for tools in (whole, first)] == [True, False]
    child = tools_of(hall, token)("mint", title="part", lane="nobody's")["id"]

    saved.unlink()
    token = next_token()
    assert hall.http_as(token).get("/whoami").json()["name"] == reviewer
    assert set(first) - set(offered_to(hall, token)) == {"mint"}
    saved.unlink()
    hall.client.wait(parent.id, timeout=60)

    hall.client.send(agent, "hello")
    hall.client.dispatch(child, agent=agent)
    assert set(offered_to(hall, next_token())) ^ set(first) == {"mint", "my_runs", "inspect_run", "mark_read"}
    saved.unlink()
