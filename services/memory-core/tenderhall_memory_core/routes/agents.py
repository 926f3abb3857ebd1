from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Request

from tenderhall_base.http.server import SLOW, Asked, IdempotencyKey, count_write
from tenderhall_base.wire.memory.memories import (
    AgentMemory,
    Awake,
    Chat,
    ChatReply,
    Kind,
    Memories,
    Mode,
    Moment,
    Neighbourhood,
    NewMemories,
    Recalled,
    Remember,
    Signal,
    Sleep,
    Slept,
    Stored,
    Wake,
)
from tenderhall_memory_core import memories, minds
from tenderhall_memory_core.graph import view
from tenderhall_memory_core.recall import search
from tenderhall_memory_core.routes.dependencies import BY_OPERATOR, Caller, Reader, Service, Writer, whose
from tenderhall_memory_core.sleep import lessons
from tenderhall_memory_core.wake import conversation, selection

router = APIRouter(tags=["agents"])

_MEMORIES_OF_A_WRITE = 10


@router.post("/agents/{name}/memories")
async def store_memories(
    request: Request,
    service: Service,
    caller: Caller,
    agent: Writer,
    body: NewMemories,
    idempotency_key: IdempotencyKey = None,
) -> Stored:
    """Stores them as given. They can be found when this returns."""
    await count_write(request, caller.role, caller.name, 1 + len(body.memories) // _MEMORIES_OF_A_WRITE)
    return await memories.store(service.core, caller, agent, body.memories, idempotency_key)


@router.post("/agents/{name}/remember")
async def remember(
    request: Request,
    service: Service,
    caller: Caller,
    agent: Writer,
    body: Remember,
    idempotency_key: IdempotencyKey = None,
) -> Stored:
    """Stores one claim, unless it is known. A fact supersedes the one that it updates."""
    await count_write(request, caller.role, caller.name)
    return await memories.remember(service.core, caller, agent, body, idempotency_key)


@router.get("/agents/{name}/memories")
async def list_memories(
    service: Service,
    agent: Reader,
    archived: bool = False,
    limit: Annotated[int, Query(ge=1, le=1_000)] = 100,
    cursor: str | None = None,
) -> Memories:
    """The oldest first."""
    return await memories.page(service.core, agent, archived, limit, cursor)


@router.get("/agents/{name}/recall")
async def recall(
    service: Service,
    agent: Reader,
    q: Asked,
    k: Annotated[int, Query(ge=1, le=200)] = 10,
    mode: Mode = "fast",
    kind: Annotated[list[Kind] | None, Query()] = None,
    now: Annotated[Moment | None, Query(description='What "last week" and freshness count from.')] = None,
    also: Annotated[list[Signal] | None, Query(description="Signals to rank by, beside the default ones.")] = None,
    without: Annotated[list[Signal] | None, Query()] = None,
) -> Recalled:
    """Among the agent's own memories and the shared ones. It changes nothing."""
    signals = (service.core.signals | set(also or ())) - set(without or ())
    query = await minds.query_of(service.core, agent, q, signals)
    return await search.recall(service.core, replace(query, kinds=kind or query.kinds, now=now or query.now), k, mode)


@router.post("/agents/{name}/wake")
async def wake(service: Service, caller: Caller, agent: Reader, body: Wake | None = None) -> Awake:
    """The preamble for a task. With no cue, the newest memories."""
    await service.upkeep.settle()
    return await selection.wake(service.core, agent, body or Wake(), caller.run)


@router.post("/agents/{name}/sleep", dependencies=BY_OPERATOR)
async def sleep(service: Service, agent: Writer, body: Sleep, idempotency_key: IdempotencyKey = None) -> Slept:
    """Learns from a session outside the hall. Only the operator can say how it ended."""
    return await lessons.sleep_now(service.core, agent, body, idempotency_key)


@router.get("/agents/{name}/status")
async def read_status(service: Service, agent: Reader) -> AgentMemory:
    return await memories.status(service.core, agent)


@router.get("/agents/{name}/graph", include_in_schema=False)
async def view_graph(
    service: Service,
    agent: Reader,
    around: Annotated[list[str] | None, Query(max_length=50)] = None,
    community: str = "",
) -> Neighbourhood:
    """For federation's explorer."""
    return await view.view(service.core, agent, around or [], community)


@router.post("/chat", dependencies=SLOW)
async def chat(service: Service, caller: Caller, body: Chat) -> ChatReply:
    return await conversation.chat(service.core, whose(caller, body.agent), body)
