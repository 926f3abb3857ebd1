"""The event log, decisions, and the health of the services."""

import json
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from tenderhall_base.wire.common import MAX_TEXT, Line, Model, Name, Request, Text


class Event(Model):
    seq: int
    type: str
    ts: str
    actor: str
    data: dict[str, Any]


class Events(Model):
    events: list[Event]
    head: int = Field(description="The number of the newest event.")


class NewDecision(Request):
    scenario: Annotated[Text, Field(min_length=1)]
    category: Name = "decision"
    reasoning: Text = ""
    outcome: Text = ""
    confidence: Annotated[float, Field(ge=0, le=1)] = 0.9
    decision_maker: Name = ""
    entities: Annotated[list[Line], Field(max_length=200)] = []
    metadata: dict[str, Any] = {}

    @field_validator("metadata")
    @classmethod
    def _is_small_plain_json(cls, metadata: dict[str, Any]) -> dict[str, Any]:
        if len(json.dumps(metadata, allow_nan=False)) > MAX_TEXT:
            raise ValueError(f"must be at most {MAX_TEXT} characters of JSON")
        return metadata


class Export(Request):
    format: Name = "turtle"


class Chain(Model):
    valid: bool
    total_entries: int
    broken_links: list[int]


class DecisionRecorded(Model):
    status: Literal["recorded"] = "recorded"
    decision_id: str
    provenance: Chain | None = Field(default=None, description="Null while provenance is down; it catches up later.")


class FederationHealth(Model):
    """What MongoDB could not tell is null, not zero."""

    ok: bool = False
    hall: str
    semantica: bool = Field(description="Whether the provenance service is healthy.")
    mongodb: bool = False
    agents: list[str] | None = None
    runners: list[str] | None = None
    tenders: int | None = None
    posts: int | None = None
    ts: str


class ProvenanceHealth(Model):
    status: Literal["ok", "degraded"]
    hall: str
    problem: str
    lag: int = Field(description="Events that federation was last seen to have and that are not recorded yet.")
    parked: list[int] = Field(description="Events that could not be turned into PROV-O.")
    provenance: Chain
