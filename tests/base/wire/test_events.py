import json
import zipfile

import bson
import pytest

from tenderhall_base.wire.events.log import Event
from tenderhall_base.wire.events.payloads import AgentChanged, payload_of
from tests.compatibility.making_a_backup import BACKUPS


def events_in(backup):
    with zipfile.ZipFile(backup) as opened:
        [dump] = [name for name in opened.namelist() if "federation" in name]
        frames = [frame for frame in bson.decode_all(opened.read(dump)) if frame.get("table") == "events"]
    docs = [doc for frame in frames for doc in bson.decode_all(frame["data"])]
    return [Event(**doc | {"data": json.loads(doc["data"])}) for doc in docs]


def event(kind, **data):
    return Event(seq=1, type=kind, ts="2026-01-01T00:00:00+00:00", actor="operator", data=data)


@pytest.mark.parametrize("backup", sorted(BACKUPS.glob("*/hall.zip")), ids=lambda path: path.parent.name)
def test_every_released_event_is_read_whole(backup):
    events = events_in(backup)
    assert events and [payload_of(each).as_stored() for each in events] == [each.data for each in events]


def test_a_reader_passes_over_what_a_later_release_adds():
    assert payload_of(event("agent.dreamt", agent="ann")) is None
    assert payload_of(event("agent.enrolled", agent="ann", mood="fine")).agent == "ann"


def test_a_writer_cannot_misspell_or_leave_out_a_field():
    for fields in ({"agent": "ann", "failure": 3}, {}):
        with pytest.raises(ValueError, match=r"failure|agent"):
            AgentChanged(type="agent.paused", **fields)
