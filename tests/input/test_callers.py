"""Every route of every service, for every kind of caller."""

import pytest

from tests.input.table import CALLERS, KNOWN, ROWS


def check(stage, row, let_in, refused):
    """The first who is let in sends the very request that the others were refused, so it had no other fault."""
    request = row.request(stage)
    got = {caller: row.send(stage, caller, *request).status_code for caller in refused}
    due = {caller: 404 if caller == row.hidden_from else row.refusal if caller in KNOWN else 401 for caller in refused}
    assert got == due
    for n, caller in enumerate(let_in):
        if n and (row.method != "GET" or row.route == "GET /sign-in"):
            request = row.request(stage)
        response = row.send(stage, caller, *request)
        assert response.status_code in ([row.answers] if row.answers else [200, 303]), (caller, response.text)
    stage.undo(row.route)


def test_each_route_has_a_row_and_each_row_a_route(stage):
    assert {(row.service, row.route) for row in ROWS} == set(stage.routes)


@pytest.mark.parametrize("row", ROWS, ids=str)
def test_who_is_let_in(stage, row):
    check(stage, row, row.let_in(), [caller for caller in CALLERS if caller not in row.let_in()])


@pytest.mark.parametrize("row", [row for row in ROWS if "none" in row.let_in()], ids=str)
def test_who_is_let_in_with_open_reads_off(private_stage, row):
    let_in = row.let_in(open_reads=False)
    check(private_stage, row, let_in, [caller for caller in CALLERS if caller not in let_in])


def test_a_private_hall_tells_a_stranger_nothing_in_its_health_and_still_verifies(private_stage):
    assert private_stage.http("none").get("/health").json()["agents"] is None
    assert private_stage.http("none", "provenance").get("/health").json()["graph"]["node_types"] == {}
    assert "FAIL=0" in private_stage.hall.cli("verify").stdout


def test_other_sites_may_read_only_if_cors_origins_says_so(stage, private_stage):
    replies = [each.hall.http.get("/board", headers={"Origin": "http://a.invalid"}) for each in (stage, private_stage)]
    assert [reply.headers.get("access-control-allow-origin") for reply in replies] == [None, "*"]
