"""Decisions, entities and relations that were recorded directly."""

import json
import re
import uuid
from collections.abc import Iterator

from tenderhall_base.wire.events.log import Event
from tenderhall_base.wire.events.payloads import DecisionMade, EntitiesIngested
from tenderhall_base.wire.provenance import Decision
from tenderhall_provenance.mapping.common import agent_named, decided, known, new_node, on, ref, subjects_of
from tenderhall_provenance.nodes import CLASSES, Node, Prov, Ref


def _cause(name: str) -> Ref:
    if re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", name):
        return Ref("decision", name)
    if re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", name.removeprefix("commit:")):
        return Ref("commit", name.removeprefix("commit:"))
    if re.fullmatch(r"COUNCIL-[0-9]{1,18}", name):
        return Ref("council", name)
    key = Ref.of(name)
    is_key = key.name and key.kind != "commit" and {"prov:Entity", "prov:Activity"} & set(CLASSES.get(key.kind, ()))
    return known(name) or (key if is_key else Ref("entity", name))


@on(DecisionMade)
def _decision(event: Event, data: DecisionMade) -> Iterator[Node]:
    decision = decided(event, **data.model_dump(include=set(Decision.model_fields)))
    decision.index["document"] = f"decisions/{data.id}"
    decision.index["tender"] = next((name for name in subjects_of(event, data) if "TENDER" in name), "")
    decision.link(Prov.INFLUENCED_BY, *map(known, data.entities), *(_cause(name) for name in data.causes if name))
    yield decision.link(Prov.GENERATED_BY, ref("run", data.run))


@on(EntitiesIngested)
def _ingested(event: Event, data: EntitiesIngested) -> Iterator[Node]:
    for place, each in enumerate(data.nodes):
        kind, content = each.type or "entity", each.content or each.id
        shown = {"type": kind, "content": content, "properties": each.properties}
        entity = Node(Ref("entity", each.id), index={"type": kind, "shown": json.dumps(shown)})
        description = new_node(event, "description", f"{event.seq}/{place}", content).copy_from(data, "source")
        description.say("th:type", kind).say("th:properties", json.dumps(each.properties, sort_keys=True))
        yield entity
        yield description.link("prov:specializationOf", entity.ref).link(Prov.ATTRIBUTED_TO, agent_named(event.actor))
    for edge in data.edges:
        name = uuid.uuid5(uuid.NAMESPACE_URL, json.dumps(edge.model_dump(), sort_keys=True))
        relation = Node(Ref("relation", name.hex), index={"relates": edge.type}).copy_from(edge, "type", "weight")
        relation.say("th:properties", json.dumps(edge.properties, sort_keys=True))
        yield relation.link("th:from", Ref("entity", edge.source)).link("th:to", Ref("entity", edge.target))
