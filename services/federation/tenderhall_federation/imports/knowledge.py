"""Old decisions, entities and edges."""

from tenderhall_base.wire.events.payloads import DecisionMade, EdgeAdded, EntitiesIngested
from tenderhall_base.wire.operations.imports import SOURCE, OldDecision, OldEdge, OldEntity, OldRelation, Result
from tenderhall_federation.governance.decisions import scrubbed
from tenderhall_federation.imports.marks import Past


async def take_decision(past: Past, old: OldDecision) -> Result:
    entities = [await past.tender_named(name) for name in old.decision.entities]
    told = old.decision.model_dump() | {"id": old.id, "entities": entities}
    past.emit(DecisionMade(**scrubbed(told), run="", tender=""))
    return Result()


async def take_entity(past: Past, old: OldEntity) -> Result:
    past.emit(EntitiesIngested(nodes=[scrubbed(old.entity.model_dump())], edges=[], source=SOURCE))
    return Result()


async def take_relation(past: Past, old: OldRelation) -> Result:
    past.emit(EntitiesIngested(nodes=[], edges=[scrubbed(old.relation.model_dump())], source=SOURCE))
    return Result()


async def take_edge(past: Past, old: OldEdge) -> Result:
    ends = {"source": await past.tender_named(old.source), "target": await past.tender_named(old.target)}
    await past.tx.db["edges"].insert({**ends, "label": old.label, "ts": past.ts, "stamp": await past.stamp("edges")})
    past.emit(EdgeAdded(**ends, label=old.label))
    return Result()
