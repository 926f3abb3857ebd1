"""What people and agents do to memories themselves: store, list, forget and restore."""

from collections.abc import Sequence
from datetime import UTC, datetime

from tenderhall_base.errors import Forbidden, Invalid, NotFound
from tenderhall_base.wire.memory import AgentMemory, Community, Memories, Memory, NewMemory, Remember, Stored
from tenderhall_base.wire.roster import Identity
from tenderhall_memory_core import minds, shelving
from tenderhall_memory_core.absorbing import absorb
from tenderhall_memory_core.core import Core
from tenderhall_memory_core.kinds import EVERYONE, REMEMBERED, id_of, number_of, readers_for, shown
from tenderhall_memory_core.postgres import Row, Session
from tenderhall_memory_core.shelving import Draft
from tenderhall_memory_core.spaces import Embedded


async def _origin(core: Core, caller: Identity) -> Row:
    """What is stored during a run stands or falls with that run."""
    if not caller.run:
        return {}
    async with core.db.read() as db:
        tender = await db.row("runs.tender", id=caller.tender) or {}
    return {"run": caller.run, "tender": caller.tender, "lane": tender.get("lane", ""), "repo": tender.get("repo", "")}


def _stored(core: Core, ids: Sequence[int], added: Sequence[int], embedded: Embedded) -> Stored:
    core.chores.nudge()
    problem = embedded.problem and f"{embedded.problem}; what has no vector is found by its words, and embedded later"
    return Stored(ids=[id_of(memory) for memory in ids], added=len(added), problem=problem)


async def store(core: Core, caller: Identity, agent: str, memories: Sequence[NewMemory]) -> Stored:
    """As given: only an exact repeat is not stored again."""
    origin, now = await _origin(core, caller), datetime.now(UTC)
    drafts = [
        Draft(
            reader=agent,
            agent=agent,
            kind=new.kind or ("thread" if new.thread else "fact"),
            at=new.at or now,
            occasion=new.at.isoformat() if new.at else "",
            **new.model_dump(include={"text", "subject", "author", "thread", "ref", "valence"}),
            **origin,
        )
        for new in memories
    ]
    embedded = await core.spaces.embed([draft.indexed for draft in drafts])
    async with core.db.write() as db:
        ids, added = await shelving.shelve(db, drafts, embedded)
    return _stored(core, ids, added, embedded)


async def remember(core: Core, caller: Identity, agent: str, new: Remember) -> Stored:
    """As sleep would: merged with its near-duplicate, or superseding the fact that it updates."""
    kind = new.kind or ("fact" if new.subject else "lesson")
    draft = Draft(
        reader=agent, agent=agent, kind=kind, text=new.text, subject=new.subject, **await _origin(core, caller)
    )
    embedded = await core.spaces.embed([draft.indexed])
    async with core.db.write() as db:
        ids, added = await absorb(db, [draft], embedded)
    return _stored(core, ids, added, embedded)


async def page(core: Core, agent: str, archived: bool, limit: int, cursor: str | None) -> Memories:
    if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) <= 18):
        raise Invalid("cursor must be the `next` value of the page before")
    statement = "shelving.shared_page" if agent == EVERYONE else "shelving.page"
    async with core.db.read() as db:
        wanted = {"agent": agent, "kinds": REMEMBERED, "archived": archived}
        rows = await db.rows(statement, after=int(cursor or 0), limit=limit + 1, **wanted)
    following = str(rows[limit - 1]["id"]) if len(rows) > limit else None
    return Memories(memories=[shown(row) for row in rows[:limit]], next=following)


async def _readable(db: Session, caller: Identity, memory_id: str) -> Row:
    """Another agent's private memory is as good as absent."""
    row = await db.row("shelving.by_id", ids=[number_of(memory_id)])
    is_allowed = row and (caller.role == "operator" or row["reader"] in readers_for(caller.name))
    if not (row and is_allowed and row["kind"] in REMEMBERED):
        raise NotFound(f"there is no memory {memory_id[:100]}")
    return row


async def read(core: Core, caller: Identity, memory_id: str) -> Memory:
    async with core.db.read() as db:
        return shown(await _readable(db, caller, memory_id))


async def forget(core: Core, caller: Identity, memory_id: str, *, erase: bool) -> Memory:
    async with core.db.write() as db:
        row = await _readable(db, caller, memory_id)
        if caller.role != "operator" and (erase or row["reader"] == EVERYONE):
            raise Forbidden("only the operator may erase a memory, or forget a shared one")
        await shelving.take_back(db, row["id"], "forgotten")
        if erase:
            await shelving.erase(db, [row["id"], *([row["replaced_by"]] if row["state"] == "consolidated" else [])])
    if erase and core.projection:
        core.projection.doubt()
    core.chores.nudge()
    return shown(row | {"state": "forgotten", "replaced_by": None})


async def restore(core: Core, caller: Identity, memory_id: str) -> Memory:
    async with core.db.write() as db:
        memory = await shelving.restore(db, (await _readable(db, caller, memory_id))["id"])
        await db.rows("shelving.add_sources", ids=[memory], runs=[""])  # a person wants it, so it never fades again
        (row,) = await db.rows("shelving.by_id", ids=[memory])
    core.chores.nudge()
    return shown(row)


async def status(core: Core, agent: str) -> AgentMemory:
    async with core.db.read() as db:
        census = await db.rows("shelving.census", agent=agent, kinds=REMEMBERED)
        shared = await db.rows("recall.shelves", readers=[EVERYONE], kinds=REMEMBERED, terms=[])
        communities = await db.rows("graph.largest_communities", readers=readers_for(agent))
        mind = await minds.load(db, agent)
    affect, _, narrative = minds.outlook(core, mind)
    return AgentMemory(
        agent=agent,
        sessions=mind.sessions,
        memories={row["kind"]: row["count"] for row in census if row["active"]},
        shared=sum(shelf["memories"] for shelf in shared),
        archived=sum(row["count"] for row in census if not row["active"]),
        communities=[Community(**row) for row in communities],
        affect=affect,
        goals=mind.goals if core.has("goals") else [],
        narrative=narrative,
    )
