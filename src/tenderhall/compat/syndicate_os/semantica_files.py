"""The graph and the outbox of syndicate-os's Semantica bridge, as records."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime

from tenderhall.compat.syndicate_os.federation_files import Placed, each
from tenderhall.compat.syndicate_os.fields import Entry, as_text, key_of
from tenderhall.compat.syndicate_os.paths import Folder
from tenderhall_base.wire.operations.imports import NOBODY, OldDecision, OldEntity, OldRelation
from tenderhall_base.wire.provenance import Ingestion, NewDecision

_GRAPH = "context-graph.json"
_OUTBOXES = ("decisions-outbox.replayed", "decisions-outbox.jsonl.replayed", "decisions-outbox.jsonl")
_TOLD = ("category", "scenario", "reasoning", "outcome", "decision_maker")
_NOT_METADATA = {*_TOLD, "confidence", "timestamp", "content", "entities"}
# Recording a decision creates these nodes and edges, in a hall as in Semantica.
_IMPLIED_NODES, _IMPLIED_EDGES = ("category", "decision_maker"), ("involves", "belongs_to", "made_by")


def records(folder: Folder) -> Iterator[Placed]:
    parts = folder.entries(_GRAPH, "id", under=("nodes", "edges"))
    nodes = [part for part in parts if "source_id" not in part.fields]
    edges = [part for part in parts if "source_id" in part.fields]
    decided = {as_text(node.fields.get("id")): node for node in nodes if node.fields.get("type") == "decision"}
    involved, relations = defaultdict(list), []
    for edge in edges:
        source, kind = as_text(edge.fields.get("source_id")), edge.fields.get("type")
        if kind not in _IMPLIED_EDGES or source not in decided:
            relations.append(edge)
        elif kind == "involves":
            involved[source].append(as_text(edge.fields.get("target_id")))
    for name, node in decided.items():
        properties = _properties(node)
        metadata = {key: value for key, value in properties.items() if key not in _NOT_METADATA}
        node.fields = {**properties, "id": name, "entities": involved[name], "metadata": metadata}

    in_graph, in_outbox = Counter[str](), Counter[str]()
    yield from each(folder, decided.values(), lambda node: _decision(node, in_graph, node.time("timestamp")))
    # The outbox repeats the graph's decisions, with no id or time. It matters where the graph has lost them.
    keys = {f"{content}:{n}" for content, count in in_graph.items() for n in range(1, count + 1)}
    outbox = [entry for name in _OUTBOXES for entry in folder.lines(name, "scenario")]
    for where, record in each(folder, outbox, lambda entry: _decision(entry, in_outbox, entry.usual_time)):
        if record.key not in keys:
            folder.report.note(where, "the graph has lost this decision, so it bears the outbox's time")
            yield where, record
    named = {name for names in involved.values() for name in names}
    yield from each(folder, [node for node in nodes if _was_ingested(node, decided, named)], _entity)
    yield from each(folder, relations, _relation)


def _properties(entry: Entry) -> dict[str, object]:
    return given if isinstance(given := entry.fields.get("properties"), dict) else {}


def _decision(entry: Entry, seen: Counter[str], at: datetime) -> OldDecision:
    """Reads a decision. Its key comes from its words, and from how many with those words came before it."""
    content = key_of("decisions", *(as_text(entry.fields.get(field)).split() for field in _TOLD))
    seen[content] += 1
    key = f"{content}:{seen[content]}"
    decision = NewDecision(
        **{field: entry.text(field) for field in ("scenario", "reasoning", "outcome")},
        category=entry.name("category") or "decision",
        decision_maker=entry.name("decision_maker") or NOBODY,
        confidence=entry.fields.get("confidence", 0.5),
        entities=entry.names("entities", 200),
        metadata=entry.fields.get("metadata", {}),
    )
    name = entry.name("id") or str(uuid.uuid5(uuid.NAMESPACE_URL, key))
    return OldDecision(key=key, at=at, id=name, decision=decision)


def _was_ingested(node: Entry, decided: dict[str, Entry], named: set[str]) -> bool:
    name, kind = as_text(node.fields.get("id")), node.fields.get("type")
    is_bare = kind == "entity" and all(value == name for value in _properties(node).values())
    return name not in decided and kind not in _IMPLIED_NODES and not (is_bare and name in named)


def _entity(node: Entry) -> OldEntity:
    properties = dict(_properties(node))
    told = {"id": node.fields.get("id"), "type": node.name("type"), "content": properties.pop("content", None)}
    (entity,) = Ingestion.model_validate({"nodes": [told | {"properties": properties}]}).nodes
    return OldEntity(key=key_of("entities", entity.model_dump()), at=node.usual_time, entity=entity)


def _relation(edge: Entry) -> OldRelation:
    told = {"source": edge.fields["source_id"], "target": edge.fields.get("target_id"), "type": edge.name("type")}
    more = {"weight": edge.fields.get("weight", 1), "properties": _properties(edge)}
    (relation,) = Ingestion.model_validate({"edges": [told | more]}).edges
    return OldRelation(key=key_of("relations", relation.model_dump()), at=edge.usual_time, relation=relation)
