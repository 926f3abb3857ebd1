"""Each release's backup restores, and reads as it did in the hall that made it."""

import json

import pytest

from tests.compatibility.making_a_backup import BACKUPS, read
from tests.support import memory, tools
from tests.support.waiting import eventually

RELEASES = sorted({"0.1.0", *(path.name for path in BACKUPS.iterdir())})


def as_much_as(expected, found):
    """Without the fields that later releases have added."""
    if isinstance(expected, dict) and isinstance(found, dict):
        return {key: as_much_as(expected[key], found[key]) for key in expected if key in found}
    if isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        return list(map(as_much_as, expected, found))
    return found


@pytest.mark.parametrize("release", RELEASES)
def test_it_restores_reads_as_it_did_and_goes_on_working(new_hall, release):
    tools.memory()
    # However old the backup has become, nothing in it expires.
    hall = new_hall(MEMORY_ENABLED="true", TRANSCRIPT_RETENTION_DAYS="0", MEMORY_RETENTION_DAYS="36500").up()
    expected = json.loads((BACKUPS / release / "expected.json").read_text())
    hall.cli("restore", BACKUPS / release / "hall.zip")
    memory.await_idle(hall)
    memory.ok(hall.search.post("/index"))
    for request, reply in expected["replies"].items():
        found = read(hall, request)
        if request == "federation /schedules":
            found["schedules"] = [each for each in found["schedules"] if each["name"] != "librarian"]
        assert as_much_as(reply, found) == reply, request

    hall.client.resume()
    eventually(lambda: "scribe" in [agent["name"] for agent in hall.status()["agents"]])
    number = len(hall.client.tenders().tenders) + 1
    tender = hall.work("Write the notes again", lane="docs", check="test -f notes.md")
    assert (tender.id, tender.status) == (f"TENDER-{number}", "closed")
    hall.cli("audit", "verify", "--head", expected["head"]["head"])
