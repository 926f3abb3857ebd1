import json

import pytest

from tests.support.hall import ROOT

AWKWARD = ["say \"hi\", 'you' \\ $(touch x) `id` %s *", "--help", '", "from": "another', "two\nlines 😀"]


@pytest.fixture
def hall(module_hall):
    return module_hall


def script(hall, name, *args, **options):
    return hall.run(ROOT / "scripts" / name, *args, **options)


@pytest.mark.parametrize("text", AWKWARD)
def test_any_quoting_arrives_whole(hall, text):
    assert json.loads(script(hall, "post.sh", "poster", text).stdout)["status"] == "posted"
    [post] = json.loads(script(hall, "board.sh", 1).stdout)["messages"]
    assert (post["from"], post["message"]) == ("poster", text)
    tender = json.loads(script(hall, "tender.sh", text, "some lane", text).stdout)
    assert (tender["status"], tender["title"], tender["lane"], tender["acceptance"]) == (
        "minted",
        text,
        "some lane",
        text,
    )
    assert text in script(hall, "dispatch.sh", hall.add_agent("cat"), text).stdout


@pytest.mark.parametrize(
    "command", [("post.sh", "a", "m"), ("tender.sh", "t"), ("dispatch.sh", "a", "p"), ("../verify.sh",), ("board.sh",)]
)
def test_a_failure_exits_non_zero(hall, command):
    done = script(hall, *command, ok=False, FEDERATION_URL="http://127.0.0.1:1")
    assert "no answer from" in done.stdout + done.stderr
    if command != ("board.sh",):
        done = script(hall, *command, ok=False, FEDERATION_TOKEN="wrong")
        assert "not valid" in done.stdout + done.stderr


def test_dispatch_exits_with_the_result(hall):
    good, bad = hall.add_agent("echo fine"), hall.add_agent("echo all done; exit 1")
    tender = hall.client.mint("t", lane=bad, check="true", attempts=1)
    script(hall, "dispatch.sh", tender.id, ok=False)
    assert script(hall, "dispatch.sh", good, tender.id).stdout == "fine\n"
    assert [run.verdict for run in hall.client.tender(tender.id).runs] == ["crashed", "passed"]
    assert "already closed" in script(hall, "dispatch.sh", tender.id, ok=False).stderr
    assert "it is external" in script(hall, "dispatch.sh", hall.outsider()[0], "p", ok=False).stderr
    assert "usage" in script(hall, "dispatch.sh", ok=False).stderr


def test_verify_passes_and_leaves_nothing(hall):
    hall.client.mint("so that there is something to export")
    before = hall.client.events().head
    assert hall.run(ROOT / "verify.sh").stdout.endswith("PASS=8 FAIL=0\n")
    assert hall.client.events().head == before


def test_the_demo_catches_a_look_alike_then_passes_for_nothing_and_can_be_repeated(hall):
    for _ in range(2):
        told = script(hall, "demo.sh").stderr
        assert "scripted" in told and "its tests pass without the change too" in told
        tender = hall.client.tender(hall.client.tenders().tenders[0].id)
        assert [run.verdict for run in tender.runs] == ["rejected", "passed"]
        assert {run.agent for run in tender.runs} == {"scripted-1", "scripted-2"}
        assert (tender.status, tender.cost_usd) == ("closed", 0)
    assert not any(name.startswith("scripted") for name in hall.agents.folders())
