"""The graph as it is stored for lookups: one document for each node, and counts. All of it follows from the records."""

import json
import re
from collections import Counter

from pymongo import IndexModel

from tenderhall_base.errors import Invalid, NotFound
from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.text import headline
from tenderhall_base.wire.provenance import Decision, GraphStats, Nodes, ShownNode
from tenderhall_provenance.nodes import Facts, Node, Ref

COLLECTIONS = {
    "nodes": [
        IndexModel("id"),
        IndexModel([("type", 1), ("_id", 1)]),
        IndexModel([("tender", 1), ("seq", 1)], sparse=True),
        IndexModel("links.to"),
        IndexModel("document", sparse=True),
        IndexModel([("words", "text")], default_language="none"),
    ],
    "counts": [],
}

# These are syndicate-os's names for the types.
_NODE_TYPES = {"agent": "decision_maker"}
_EDGE_TYPES = {"th:belongsTo": "belongs_to", "th:involves": "involves"}


def node_in(doc: Doc) -> Node:
    links = dict.fromkeys((each["p"], each["to"]) for each in doc["links"])
    values = dict.fromkeys((each["p"], each["v"]) for each in doc["values"])
    return Node(Ref.of(doc["_id"]), links, values, {key: doc[key] for key in doc.keys() - {"_id", "links", "values"}})


def _stored(node: Node) -> Doc:
    return {
        "id": node.ref.id,
        "type": _NODE_TYPES.get(node.ref.kind, node.ref.kind),
        **node.index,
        "label": headline(next((str(text) for name, text in node.values if name == "rdfs:label"), node.ref.id), 200),
        "links": [{"p": predicate, "to": target} for predicate, target in node.links],
        "values": [{"p": predicate, "v": value} for predicate, value in node.values],
    }


def _counted(ref: Ref, doc: Doc) -> Counter[tuple[str, str]]:
    if ref.kind == "relation":
        return Counter([("edge", doc.get("relates", ""))])
    names = _EDGE_TYPES | ({"prov:wasAttributedTo": "made_by"} if ref.kind == "decision" else {})
    edges = [("edge", names.get(each["p"], each["p"].partition(":")[2])) for each in doc["links"]]
    return Counter([("node", doc["type"]), *edges])


async def absorb(db: Database, facts: Facts) -> None:
    known = {doc.pop("_id"): doc for doc in await db["nodes"].find({"_id": {"$in": list(facts)}})}
    new, changed, counts = [], [], Counter[tuple[str, str]]()
    for key, node in facts.items():
        if before := known.get(key):
            earlier = node_in({"_id": key, **before})
            node = Node(node.ref, earlier.links | node.links, earlier.values | node.values, earlier.index | node.index)
            counts.subtract(_counted(node.ref, before))
        counts.update(_counted(node.ref, doc := _stored(node)))
        if not before:
            new.append({"_id": key, **doc})
        elif doc != before:
            changed.append(({"_id": key}, {"$set": doc}))
    if new:
        await db["nodes"].insert(*new)
    await db["nodes"].update_each(changed)
    steps = [({"_id": f"{what}:{name}"}, {"$inc": {"n": step}}) for (what, name), step in counts.items() if step]
    await db["counts"].update_each(steps, upsert=True)


async def stats(db: Database) -> GraphStats:
    counts: dict[str, dict[str, int]] = {"node": {}, "edge": {}}
    for doc in await db["counts"].find({"n": {"$gt": 0}}, [("_id", 1)]):
        what, _, name = doc["_id"].partition(":")
        counts[what][name] = doc["n"]
    nodes, edges = sum(counts["node"].values()), sum(counts["edge"].values())
    density = edges / (nodes * (nodes - 1)) if nodes > 1 else 0
    return GraphStats(
        node_count=nodes, edge_count=edges, node_types=counts["node"], edge_types=counts["edge"], density=density
    )


async def find(db: Database, name: str) -> Doc:
    """Finds a node by its id, by a run's id, or by the start of a commit's hash."""
    name = name.strip()
    spellings = [name, name.upper(), f"run:{name.lower()}"]
    found = await db["nodes"].find({"id": {"$in": spellings}}, limit=10)
    digits = name.lower().removeprefix("commit:")
    if all(doc["_id"].startswith("entity:") for doc in found) and re.fullmatch("[0-9a-f]{4,}", digits):
        commits = await db["nodes"].find({"_id": {"$gte": f"commit:{digits}", "$lt": f"commit:{digits}g"}}, limit=2)
        if len(commits) > 1:
            raise Invalid(f"several commits start with {digits}; give more of it")
        found += commits
    if not found:
        raise NotFound(f"provenance has no record of {name[:100]}")
    return min(found, key=lambda doc: doc["_id"].startswith("entity:"))


def _shown(doc: Doc) -> ShownNode:
    if "shown" in doc:
        return ShownNode(id=doc["id"], **json.loads(doc["shown"]))
    if "decision" in doc:
        decision = Decision.model_validate_json(doc["decision"])
        own = {"category", "outcome", "confidence", "timestamp", "scenario", "decision_maker", "reasoning"}
        properties = decision.metadata | decision.model_dump(include=own)
    else:
        properties = {each["p"].partition(":")[2]: each["v"] for each in doc["values"] if each["p"] != "rdfs:label"}
    content = properties.get("scenario") or doc["label"]
    return ShownNode(id=doc["id"], type=doc["type"], content=content, properties=properties)


async def page(db: Database, node_type: str, limit: int, cursor: str | None) -> Nodes:
    query: Doc = {"type": node_type} if node_type else {"relates": {"$exists": False}}
    if cursor:
        if not (last := await db["nodes"].one({"_id": cursor})):
            raise Invalid("cursor must be the `next` value of an earlier page")
        query["$or"] = [{"type": {"$gt": last["type"]}}, {"type": last["type"], "_id": {"$gt": cursor}}]
    docs, counts = await db["nodes"].find(query, [("type", 1), ("_id", 1)], limit + 1), await stats(db)
    return Nodes(
        count=counts.node_types.get(node_type, 0) if node_type else counts.node_count,
        nodes=[_shown(doc) for doc in docs[:limit]],
        next=docs[limit - 1]["_id"] if len(docs) > limit else None,
    )
