"""The routes of syndicate-os's Semantica bridge. Writes go through federation's event log, so a rebuild keeps them."""

import sys
from importlib.metadata import version
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from tenderhall_base.errors import HallError, Unavailable
from tenderhall_base.http.client import Reply, call, identify
from tenderhall_base.http.server import Asked, IdempotencyKey, PresentedToken
from tenderhall_base.wire import provenance as wire
from tenderhall_base.wire.common import Done, Line, Name, valid
from tenderhall_provenance import similar_decisions, stored_graph, traces
from tenderhall_provenance.nodes import Ref
from tenderhall_provenance.routes.dependencies import BY_SERVICE, READ, Parts, Service

router = APIRouter(tags=["syndicate-os"])

_VERSION = version("tenderhall")


@router.get("/health")
async def read_health(service: Service, token: PresentedToken, catch_up: bool = False) -> wire.ProvenanceHealth:
    if catch_up:
        await service.follower.catch_up()
    chain, parked = await service.auditor.chain(), await service.journal.parked()
    problem = (
        service.follower.problem
        or ("" if chain.valid else f"the hash chain is broken at record {chain.broken_links[0]}")
        or (f"event {parked[0]} could not be described; the log has the cause" if parked else "")
    )
    graph = await stored_graph.stats(service.journal.db)
    if not service.config.open_reads:
        try:
            await identify(service.federation, token)
        except HallError:  # This route needs no token, but users chose some of these names.
            graph.node_types = graph.edge_types = {}
    return wire.ProvenanceHealth(
        status="degraded" if problem else "ok",
        hall=service.config.hall,
        problem=problem,
        lag=max(0, service.follower.head - chain.total_entries),
        parked=parked,
        provenance=chain,
        graph=graph,
        semantica_version=_VERSION,
        bridge_uptime_seconds=service.uptime,
        python=sys.version,
    )


async def _forward(
    service: Parts, path: str, reply: type[Reply], body: BaseModel, token: str, key: str | None
) -> Reply:
    """Passes a write on to federation with the caller's token, never with the service's own."""
    answer = await call(service.federation, path, reply, body, token, once=key)
    await service.follower.catch_up()
    return answer


@router.post("/record_decision")
async def record_decision(
    service: Service, token: PresentedToken, body: wire.DirectDecision, idempotency_key: IdempotencyKey = None
) -> wire.DecisionRecorded:
    caller = await identify(service.federation, token)
    told = {"metadata": body.metadata | ({"dissent": body.dissent} if body.dissent else {})}
    maker = body.decision_maker or ("system" if caller.role == "operator" else "")
    new = valid(wire.NewDecision, **body.model_dump() | told | {"decision_maker": maker})
    recorded = await _forward(service, "/semantica/record", wire.DecisionRecorded, new, token, idempotency_key)
    return recorded.model_copy(update={"provenance": await service.auditor.chain()})


@router.post("/causes", dependencies=BY_SERVICE, include_in_schema=False)
async def find_causes(service: Service, body: wire.Causes) -> wire.Causes:
    """Returns the full id of each cause. Federation asks this before it records a decision."""
    await service.follower.catch_up()
    if service.follower.problem:  # A cause that is missing here may still be in the event log.
        raise Unavailable(service.follower.problem)
    return wire.Causes(ids=[Ref.of((await stored_graph.find(service.journal.db, name))["_id"]).id for name in body.ids])


@router.post("/ingest_entities")
async def ingest_entities(
    service: Service, token: PresentedToken, body: wire.Ingestion, idempotency_key: IdempotencyKey = None
) -> wire.Ingested:
    await identify(service.federation, token)
    await _forward(service, "/semantica/ingest", Done, body, token, idempotency_key)
    graph = await stored_graph.stats(service.journal.db)
    return wire.Ingested(source=body.source, added_nodes=len(body.nodes), added_edges=len(body.edges), graph=graph)


@router.get("/nodes", dependencies=READ)
async def list_nodes(
    service: Service,
    node_type: Name = "",
    limit: Annotated[int, Query(ge=1, le=1_000)] = 1_000,
    cursor: str | None = None,
) -> wire.Nodes:
    return await stored_graph.page(service.journal.db, node_type, limit, cursor)


@router.get("/find_similar", dependencies=READ)
async def find_similar(
    service: Service,
    scenario: Asked,
    category: Name | None = None,
    max_results: Annotated[int, Query(ge=1, le=50)] = 10,
    min_similarity: Annotated[float, Query(ge=0, le=1)] = 0,
) -> wire.Precedents:
    db = service.journal.db
    return await similar_decisions.find(db, service.memory, scenario, category, max_results, min_similarity)


@router.get("/trace_chain/{decision_id:path}", dependencies=READ)
async def trace_chain(
    service: Service, decision_id: Line, max_steps: Annotated[int, Query(ge=1, le=20)] = 5
) -> wire.Trace:
    """Traces the causes of a decision, a tender, a commit, a memory, or any id that a trace shows."""
    return await traces.trace(service.journal.db, decision_id, max_steps)


@router.get("/stats", dependencies=READ)
async def read_stats(service: Service) -> wire.Stats:
    graph = await stored_graph.stats(service.journal.db)
    return wire.Stats(
        graph=graph,
        provenance={
            "total_entries": await service.journal.position(),
            "entity_types": graph.node_types,
            "unique_sources": graph.node_types.get("decision_maker", 0),
        },
        graph_summary={
            "nodes": graph.node_count,
            "edges": graph.edge_count,
            **graph.model_dump(include={"node_types", "edge_types"}),
        },
        bridge_uptime_seconds=service.uptime,
    )
