"""The event log, decisions, and the health of the services."""

import json
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from tenderhall_base.wire.common import MAX_TEXT, Line, Model, Name, Request, Text
from tenderhall_base.wire.memory.memories import MemoryId


def _small_plain_json(values: dict[str, Any]) -> dict[str, Any]:
    if len(json.dumps(values, allow_nan=False)) > MAX_TEXT:
        raise ValueError(f"must be at most {MAX_TEXT} characters of JSON")
    return values


Properties = Annotated[dict[str, Any], BeforeValidator(lambda given: given or {}), AfterValidator(_small_plain_json)]
Names = Annotated[list[Line], BeforeValidator(lambda given: given or []), Field(max_length=200)]
EntityId = Annotated[str, Field(min_length=1, max_length=500)]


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
    entities: Names = Field([], description="A tender or memory among them counts as a cause.")
    causes: Names = Field([], description="Ids of decisions, or of anything else that a trace shows.")
    metadata: Properties = {}


class NewEntity(Model):
    id: EntityId
    type: Name = "entity"
    content: Text | None = None
    properties: Properties = {}


class NewRelation(Model):
    source: EntityId
    target: EntityId
    type: Name = "related_to"
    weight: Annotated[float, Field(allow_inf_nan=False)] = 1.0
    properties: Properties = {}


class Ingestion(Request):
    nodes: Annotated[list[NewEntity], Field(max_length=1_000)] = []
    edges: Annotated[list[NewRelation], Field(max_length=1_000)] = []
    source: Name = "syndicate"


class LearnedMemory(Model):
    id: MemoryId
    kind: Name
    is_new: bool = Field(description="False if another had said it before.")


class Learned(Request):
    run: Line = Field(description="Work that was handed in with no run is named for its tender.")
    tender: Name
    agent: Name
    memories: Annotated[list[LearnedMemory], Field(max_length=1_000)]


class Chain(Model):
    valid: bool
    total_entries: int
    broken_links: list[int]


class DecisionRecorded(Model):
    status: Literal["recorded"] = "recorded"
    decision_id: str
    provenance: Chain | None = Field(default=None, description="Null while provenance is down; it catches up later.")
    unchecked_causes: list[str] = Field(default=[], description="Recorded as given, since provenance was down.")


class Causes(Request):
    ids: Names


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
    closed: str = Field(default="", description="Why it takes no commands, during a restore.")
    charter_problem: str = Field(default="", description="Why the charter's file is not the one in force.")
    ts: str


class GraphStats(Model):
    node_count: int
    edge_count: int
    node_types: dict[str, int]
    edge_types: dict[str, int]
    density: float


class ProvenanceHealth(Model):
    status: Literal["ok", "degraded"]
    hall: str
    problem: str
    lag: int = Field(description="Events that federation was last seen to have and that are not recorded yet.")
    parked: list[int] = Field(description="Events that could not be turned into PROV-O.")
    provenance: Chain
    graph: GraphStats
    semantica_version: str = Field(description="This service's version, under the name that syndicate-os gave it.")
    bridge_uptime_seconds: int
    python: str
