"""A decision's causes must be on record, whichever way it comes in."""

import pytest

from tests.support.mcp import Refused, tools_of
from tests.support.provenance import trace
from tests.support.waiting import unique


def decisions_since(hall, start):
    return [event.data for event in hall.client.events(after=start).events if event.type == "decision.recorded"]


def test_a_cause_that_is_not_on_record_is_refused_by_name(hall):
    known, unknown, start = hall.client.mint("t").id, unique(), hall.client.events().head
    decision = {"scenario": "s", "reasoning": "r", "outcome": "o", "causes": [known, unknown]}
    for path in ("/semantica/record", f"{hall.provenance_url}/record_decision"):
        response = hall.http.post(path, json=decision)
        assert (response.status_code, response.json()["detail"]) == (404, f"provenance has no record of {unknown}")
    with pytest.raises(Refused, match=f"no record of {unknown}"):
        tools_of(hall, hall.client.issue_token(unique()))("record_decision", **decision)
    assert decisions_since(hall, start) == []


def test_a_cause_that_was_just_made_is_found_and_spelt_out(hall):
    start, tender = hall.client.events().head, hall.client.mint("t").id
    reply = hall.http.post("/semantica/record", json={"scenario": "s", "causes": [f" {tender.lower()}", ""]}).json()
    assert reply["unchecked_causes"] == []
    assert [each["causes"] for each in decisions_since(hall, start)] == [[tender]]
    assert trace(hall, reply["decision_id"])[tender] == 1
