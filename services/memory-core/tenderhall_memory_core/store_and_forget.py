"""The operations by which people and agents store, list, forget and restore memories."""

import hashlib
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime

from tenderhall_base.errors import Forbidden, Invalid, NotFound
from tenderhall_base.wire.agents.roster import Identity
from tenderhall_base.wire.memory.memories import AgentMemory, Community, Memories, Memory, NewMemory, Remember, Stored
from tenderhall_memory_core import mind_access
from tenderhall_memory_core.context import Core
from tenderhall_memory_core.duplicates import absorb
from tenderhall_memory_core.storage import memory_rows
from tenderhall_memory_core.storage.kinds import EVERYONE, REMEMBERED, STANDING, id_of, number_of, readers_for, shown
from tenderhall_memory_core.storage.memory_rows import Draft
from tenderhall_memory_core.storage.postgres import Row, Session
from tenderhall_memory_core.storage.vector_spaces import Embedded

Keep = Callable[[Session, Sequence[Draft], Embedded], Awaitable[tuple[list[int], list[int]]]]


async def store(core: Core, caller: Identity, agent: str, memories: Sequence[NewMemory], once: str | None) -> Stored:
    """Stores memories as they are given, skipping only exact repeats."""
    now, drafts, said = datetime.now(UTC), [], Counter[tuple[str, str]]()
    for new in memories:
        occasion = new.at.isoformat() if new.at else ""
        if new.thread and not new.ref:  # In a conversation, a second "Yes." is a turn of its own.
            said[new.thread, new.text] += 1
            occasion = f"{(new.at or now).isoformat()} {said[new.thread, new.text]}"
        fields = new.model_dump(include={"text", "subject", "author", "thread", "ref", "valence"})
        kind = new.kind or ("thread" if new.thread else "fact")
        drafts.append(Draft(agent, agent, kind, at=new.at or now, occasion=occasion, **fields))
    return await _keep(core, caller, drafts, memory_rows.add, once and repr((agent, memories, once)))


async def remember(core: Core, caller: Identity, agent: str, new: Remember, once: str | None) -> Stored:
    """Stores a claim as sleep would: merged with its near-duplicate, or superseding the fact that it updates."""
    draft = Draft(agent, agent, new.kind or ("fact" if new.subject else "lesson"), new.text, subject=new.subject)
    return await _keep(core, caller, [draft], absorb, once and repr((agent, new, once)))


async def _keep(core: Core, caller: Identity, drafts: Sequence[Draft], keep: Keep, once: str | None) -> Stored:
    if caller.run:
        await _tie_to_run(core, caller, drafts)
    embedded = await core.spaces.embed([draft.indexed for draft in drafts])
    request = once and hashlib.sha256(once.encode()).hexdigest()
    async with core.db.write() as db:
        if request and (earlier := await db.value("index.earlier_reply", request=request)):
            return Stored.model_validate_json(earlier)
        ids, added = await keep(db, drafts, embedded)
        stored = Stored(
            ids=list(map(id_of, ids)),
            added=len(added),
            superseded=list(map(id_of, await db.column("index.superseded_by", ids=added))),
            problem=embedded.problem and f"{embedded.problem}; what has no vector is found by its words meanwhile",
        )
        if request:
            await db.rows("index.keep_reply", request=request, reply=stored.model_dump_json())
    core.background.nudge()
    return stored


async def _tie_to_run(core: Core, caller: Identity, drafts: Sequence[Draft]) -> None:
    """Marks the drafts with the caller's run, so that they are withdrawn if that run fails."""
    async with core.db.read() as db:
        tender = await db.row("runs.tender", id=caller.tender) or {"lane": "", "repo": ""}
    for draft in drafts:
        if draft.kind in STANDING:
            raise Forbidden("a run cannot store identity or procedures, which go into every prompt; store a lesson")
        draft.run, draft.tender, draft.lane, draft.repo = caller.run, caller.tender, tender["lane"], tender["repo"]


async def page(core: Core, agent: str, archived: bool, limit: int, cursor: str | None) -> Memories:
    if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) <= 18):
        raise Invalid("cursor must be the `next` value of the page before")
    statement = "index.shared_page" if agent == EVERYONE else "index.page"
    async with core.db.read() as db:
        wanted = {"agent": agent, "kinds": REMEMBERED, "archived": archived}
        rows = await db.rows(statement, after=int(cursor or 0), limit=limit + 1, **wanted)
    following = str(rows[limit - 1]["id"]) if len(rows) > limit else None
    return Memories(memories=[shown(row) for row in rows[:limit]], next=following)


async def _readable(db: Session, caller: Identity, memory_id: str) -> Row:
    """Returns a memory's row. Another agent's private memory is reported as absent."""
    row = await db.row("index.by_id", ids=[number_of(memory_id)])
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
        await memory_rows.take_back(db, row["id"], "forgotten")
        if erase:
            await memory_rows.erase(db, [row["id"], *([row["replaced_by"]] if row["state"] == "consolidated" else [])])
    if erase and core.projection:
        core.projection.doubt()
    core.background.nudge()
    return shown(row | {"state": "forgotten", "replaced_by": None})


async def restore(core: Core, caller: Identity, memory_id: str) -> Memory:
    async with core.db.write() as db:
        memory = await memory_rows.restore(db, (await _readable(db, caller, memory_id))["id"])
        rivals = [other for other in await db.column("index.same_subject", id=memory) if other != memory]
        await memory_rows.archive(db, rivals, "superseded", memory)
        (row,) = await db.rows("index.pin", id=memory)
    core.background.nudge()
    return shown(row)


async def status(core: Core, agent: str) -> AgentMemory:
    async with core.db.read() as db:
        census = await db.rows("index.census", agent=agent, kinds=REMEMBERED)
        shared = await db.rows("recall.shelves", readers=[EVERYONE], kinds=REMEMBERED, terms=[])
        communities = await db.rows("graph.largest_communities", readers=readers_for(agent))
        mind = await mind_access.load(db, agent)
    affect, _, narrative = mind_access.outlook(core, mind)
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
