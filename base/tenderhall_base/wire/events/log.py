"""The event log as it is stored, sent and hashed. `payloads.py` gives each event's data its type."""

from typing import Any

from pydantic import Field

from tenderhall_base.wire.common import Model


class Event(Model):
    seq: int
    type: str
    ts: str
    actor: str
    data: dict[str, Any]


class Events(Model):
    events: list[Event]
    head: int = Field(description="The number of the newest event.")
