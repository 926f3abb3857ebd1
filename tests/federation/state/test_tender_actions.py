"""A tender offers the same actions in every client, and its commands agree with what it offers."""

import re

import pytest

from tenderhall import Conflict
from tenderhall.chat import reply_text
from tenderhall.tui import action_forms
from tests.support.repo import CHECK, FIXED, WRONG
from tests.support.waiting import eventually

DO = {
    "accept": lambda client, name: client.accept(name),
    "reject": lambda client, name: client.reject(name),
    "override": lambda client, name: client.override(name, "It is fine."),
    "dispatch": lambda client, name: client.dispatch(name),
    "merge": lambda client, name: client.merge(name),
    "recheck": lambda client, name: client.recheck(name),
    "revise": lambda client, name: client.revise(name, "Go on."),
    "skip": lambda client, name: client.skip(name),
    "pr": lambda client, name: client.open_pull_request(name, wait=False),
    "cancel": lambda client, name: client.cancel(name),
}
IN_CHAT = {
    "accept": "!approve",
    "reject": "!reject",
    "override": "!override",
    "dispatch": "!retry",
    "cancel": "!cancel",
    "revise": "!revise",
}


@pytest.fixture
def hall(module_hall):
    return module_hall


@pytest.mark.parametrize(
    ("script", "terms", "status", "offered"),
    [
        (f"printf '{FIXED}' > calc.py", {}, "closed", "reject merge recheck edit_check revise attach skip pr"),
        (
            f"printf '{FIXED}' > calc.py",
            {"review": True},
            "review",
            "accept reject recheck cancel edit_check revise attach pr",
        ),
        (f"printf '{WRONG}' > calc.py", {}, "failed", "dispatch recheck amend edit_check revise attach"),
        ("echo 'BLOCKED: which sum?'", {}, "blocked", "dispatch cancel amend edit_check revise attach"),
        ("echo 'REFUSED: I will not.'", {}, "blocked", "override cancel amend edit_check"),
    ],
    ids=["closed", "review", "failed", "blocked", "refused"],
)
def test_every_client_shows_what_federation_allows(hall, repo, script, terms, status, offered):
    tender = hall.work("t", agent=hall.add_agent(script), repo=repo.path, check=CHECK, attempts=1, **terms)
    assert (tender.status, tender.actions) == (status, offered.split())
    decisions = set(tender.actions) & set(DO)

    page = hall.http.get(f"/ui/tenders/{tender.id}").text
    assert set(re.findall(rf"/tenders/{tender.id}/(\w+)", page)) & set(DO) == decisions
    assert {verb.lower().replace("pull request", "pr") for verb in action_forms.on_tender(None, tender)} == decisions
    shown = hall.cli("tender", "show", tender.id).stdout
    assert set(re.findall(rf": tenderhall (?:tender )?(\w+) {tender.id}", shown)) == decisions - {"cancel", "skip"}
    if status != "closed":
        said = reply_text.of_tender(tender, with_work=False)
        assert set(re.findall(r"`(!\w+)", said)) == {IN_CHAT[each] for each in decisions & set(IN_CHAT)}

    for action in DO.keys() - decisions:
        with pytest.raises(Conflict):
            DO[action](hall.client, tender.id)
    DO[tender.actions[0]](hall.client, tender.id)


def test_a_running_tender_can_be_steered_and_a_cancelled_one_taken_up(hall):
    tender = hall.client.mint("t", agent=hall.add_agent("sleep 600"), auto=True)
    assert tender.actions[:3] == ["cancel", "amend", "steer"]
    eventually(lambda: hall.client.tender(tender.id).actions == ["cancel", "amend", "steer", "attach"])
    assert hall.client.cancel(tender.id).actions == ["revise", "attach"]
    assert hall.client.cancel(hall.client.mint("t").id).actions == []
