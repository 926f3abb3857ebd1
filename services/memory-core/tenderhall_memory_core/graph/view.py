"""A part of an agent's graph that is small enough to draw."""

from tenderhall_base.wire.memory.memories import Gathering, Link, Neighbourhood
from tenderhall_memory_core.context import Core
from tenderhall_memory_core.storage.kinds import REMEMBERED, id_of, number_of, readers_for, shown
from tenderhall_memory_core.storage.postgres import Session

_MEMORIES, _LINKS, _LINKS_OF_EACH = 60, 300, 8


async def view(core: Core, agent: str, around: list[str], community: str) -> Neighbourhood:
    """Returns one memory's community, or some memories and their neighbours, or else the newest memories."""
    readers = readers_for(agent)
    async with core.db.read() as db:
        if community:
            wanted = await db.column("graph.fellows", id=number_of(community), limit=_MEMORIES)
        elif around:
            wanted = await _with_neighbours(db, [number_of(each) for each in around])
        else:
            wanted = await db.column("graph.newest", readers=readers, kinds=REMEMBERED, limit=_MEMORIES)
        found = await db.rows("index.by_id", ids=wanted)
        readable = [row for row in found if row["reader"] in readers and row["kind"] in REMEMBERED]
        rows = [row for row in readable if row["state"] == "active" or id_of(row["id"]) in around][:_MEMORIES]
        ids = [row["id"] for row in rows]
        links = await db.rows("graph.among", ids=ids, limit=_LINKS)
        communities = await db.rows("graph.gatherings", ids=ids, readers=readers)
    return Neighbourhood(
        memories=[shown(row) for row in rows],
        links=[Link(**row | {"source": id_of(row["source"]), "target": id_of(row["target"])}) for row in links],
        communities=[
            Gathering(**row | {"centre": id_of(row["centre"]), "members": list(map(id_of, row["members"]))})
            for row in communities
        ],
    )


async def _with_neighbours(db: Session, seeds: list[int]) -> list[int]:
    """Adds the seeds' neighbours. A single seed also brings its neighbours' neighbours."""
    found = list(seeds)
    for _ in range(2 if len(seeds) == 1 else 1):
        found += [row["other"] for row in await db.rows("graph.around", ids=found, limit=_LINKS_OF_EACH)]
    return list(dict.fromkeys(found))
