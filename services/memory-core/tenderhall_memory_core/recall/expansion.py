"""One step along the graph: in Neo4j while it is up to date, otherwise in PostgreSQL. Both give the same."""

from collections.abc import Sequence

from tenderhall_memory_core.storage.neo4j import Projection
from tenderhall_memory_core.storage.postgres import Session

_FROM_EACH = 8
# A similar memory is mostly found already by its own vector. The other edges know something that vectors do not.
_WORTH = {"SIMILAR_TO": 0.3, "COLLABORATOR": 0.5}


async def links(projection: Projection | None, db: Session, seeds: Sequence[int]) -> list[tuple[int, int, float]]:
    """Returns each edge's seed, other memory and weight. The caller must filter out what its reader may not see."""
    rows = await projection.around(db, seeds, _FROM_EACH) if projection and seeds else None
    if rows is None:
        rows = await db.rows("graph.around", ids=list(seeds), limit=_FROM_EACH)
    return [(row["seed"], row["other"], row["weight"] * _WORTH.get(row["type"], 1)) for row in rows]
