"""Tenders, their holders and hand-made edges, as a graph."""

from tenderhall_base.errors import Invalid
from tenderhall_base.stores.mongo import Collection, Database, Doc
from tenderhall_base.text import timestamp
from tenderhall_base.wire.board import Edge, Graph, GraphEdge, GraphNode, NewEdge, Node
from tenderhall_base.wire.common import Done
from tenderhall_base.wire.events.payloads import EdgeAdded
from tenderhall_base.wire.tenders import TenderSummary
from tenderhall_federation.storage.pagination import page
from tenderhall_federation.storage.schema import NEW_STAMP
from tenderhall_federation.storage.transaction import Tx

_EXHAUSTED = "end"


async def add_edge(tx: Tx, edge: NewEdge) -> Done:
    await tx.db["edges"].insert({**edge.model_dump(), "ts": timestamp(), "stamp": NEW_STAMP})
    tx.emit(EdgeAdded(**edge.model_dump()))
    return Done(status="added")


async def view(db: Database, limit: int, cursor: str | None) -> Graph:
    """The cursor holds two positions, one among the tenders and one among the hand-made edges."""
    tender_cursor, colon, edge_cursor = (cursor or ":").partition(":")
    if not colon:
        raise Invalid("cursor must be the `next` value of an earlier page")
    tender_docs, tender_cursor = await _rest(db["tenders"], limit, tender_cursor, "number")
    edge_docs, edge_cursor = await _rest(db["edges"], limit, edge_cursor, "stamp")
    tenders = [TenderSummary.model_validate(doc) for doc in reversed(tender_docs)]
    held = [tender for tender in tenders if tender.holder]

    nodes = [Node(id=t.id, label=f"{t.id} · {t.title[:40]}", type="tender", status=t.status) for t in tenders]
    nodes += [Node(id=name, label=name, type="agent") for name in dict.fromkeys(t.holder for t in held)]
    edges = [Edge(source=t.id, target=t.holder, label="awarded" if t.awarded_to else "claimed") for t in held]
    edges += [Edge.model_validate(doc) for doc in reversed(edge_docs)]
    return Graph(
        nodes=[GraphNode(data=node) for node in nodes],
        edges=[GraphEdge(data=edge) for edge in edges],
        next=None if tender_cursor == edge_cursor == _EXHAUSTED else f"{tender_cursor}:{edge_cursor}",
    )


async def _rest(collection: Collection, limit: int, cursor: str, key: str) -> tuple[list[Doc], str]:
    if cursor == _EXHAUSTED:
        return [], _EXHAUSTED
    docs, following = await page(collection, {}, limit, cursor, key)
    return docs, following or _EXHAUSTED
