"""The health of each part of the hall."""

import asyncio

import httpx
from pymongo.errors import PyMongoError

from tenderhall_base.wire.memory.memories import MemoryHealth
from tenderhall_base.wire.memory.search import SearchHealth
from tenderhall_federation.operations import health
from tenderhall_federation.operations.health import RUNNER, State, Vital
from tenderhall_federation.routes.dependencies import AppState
from tenderhall_federation.runners import fleet


async def of(hall: AppState) -> list[Vital]:
    found = await asyncio.gather(_own(hall), _provenance(hall), _memory(hall.memory), _search(hall.search))
    return [vital for some in found for vital in some]


def _silent(part: str, name: str) -> Vital:
    return Vital(part, "down", f"It does not answer. See `tenderhall logs {name}`.")


def _judged(part: str, problem: str) -> Vital:
    return Vital(part, "degraded" if problem else "ok", problem)


async def _own(hall: AppState) -> list[Vital]:
    try:
        runners = await fleet.listing(hall.db)
    except PyMongoError:
        return [Vital("Federation", "ok"), Vital("MongoDB", "down", "It does not answer.")]
    absent = Vital(RUNNER, "down", "None has checked in, so no agent can work. See `tenderhall logs runner`.")
    known = []
    for runner in runners:
        if runner.state == "lost":
            known.append(Vital(f"{RUNNER} {runner.name}", "down", runner.problem))
        elif runner.state != "away":
            known.append(_judged(f"{RUNNER} {runner.name}", runner.problem))
    return [_judged("Federation", hall.charter.problem), Vital("MongoDB", "ok"), *(known or [absent])]


async def _provenance(hall: AppState) -> list[Vital]:
    found = await health.of_provenance(hall.provenance)
    return [_judged("Provenance", found.problem) if found else _silent("Provenance", "provenance")]


async def _memory(peer: httpx.AsyncClient | None) -> list[Vital]:
    if peer is None:
        return [Vital("Memory", "off")]
    if (found := await health.of_peer(peer, MemoryHealth)) is None:
        return [_silent("Memory", "memory-core")]
    neo4j: dict[str, State] = {"off": "off", "down": "down"}
    return [
        _judged("Memory", found.problem),
        Vital("PostgreSQL", "ok" if found.postgres else "down"),
        Vital("Neo4j", neo4j.get(found.neo4j, "ok")),
    ]


async def _search(peer: httpx.AsyncClient | None) -> list[Vital]:
    if peer is None:
        return []
    if (found := await health.of_peer(peer, SearchHealth)) is None:
        return [_silent("Search", "memory-search")]
    return [_judged("Search", found.problem), Vital("Ollama", "ok" if found.ollama else "off")]
