"""Planning a session. It reads files and asks memory-core, so it comes before the transaction."""

import asyncio
from dataclasses import dataclass

import httpx

from tenderhall_base.calls import call
from tenderhall_base.connection import segment
from tenderhall_base.errors import Forbidden, HallError, Invalid, Unavailable
from tenderhall_base.mongo import Database
from tenderhall_base.text import clip
from tenderhall_base.wire.chat_models import ChatModel
from tenderhall_base.wire.council import NewSession
from tenderhall_base.wire.memory import Awake, Wake
from tenderhall_constitution import gates
from tenderhall_council import planning
from tenderhall_council.library import Library
from tenderhall_council.plan import Plan, Speaker
from tenderhall_federation.callers import Caller
from tenderhall_federation.config import Config, Rules
from tenderhall_federation.council import channels, entries, models

_MEMORIES, _MEMORY_TOKENS, _MEMORY_SECONDS = 5, 1_000, 8


@dataclass(frozen=True)
class Prepared:
    plan: Plan
    models: list[ChatModel]
    budget_usd: float
    notes: list[str]


def library(config: Config, request: NewSession | None = None) -> Library:
    return Library(config.council.folder, config.council.advisors_json, request.advisors if request else [])


async def prepare(db: Database, config: Config, rules: Rules, caller: Caller, request: NewSession) -> Prepared:
    """An agent's session hears nothing of the operator's conversation, and cannot seat another agent."""
    if request.own_models is not None and not caller.is_operator:
        raise Forbidden("only the operator may make a session's calls itself")
    if request.queued and request.topic.strip():
        raise Invalid("give a topic or the number of a queued one, not both")
    topic = await entries.text_of(db, caller, "topic", request.queued) if request.queued else request.topic
    request = request.model_copy(update={"topic": topic, "local_only": request.local_only or config.council.local_only})
    if request.own_models is None and not await models.by_runner(db, rules.charter):
        raise Unavailable("no runner is present to call a model; see `tenderhall status`")
    found = await models.on_offer(db, rules.charter, request.own_models)
    found = [each for each in found if caller.is_operator or each.api != "agent"]
    channel = await channels.read(db, request.channel)
    plan = await asyncio.to_thread(planning.plan_for, request, library(config, request), channel, rules.charter, found)
    plan.rules = await entries.operators_rules(db)
    if caller.is_operator and plan.format.history:
        plan.conversation = await channels.recent(db, channel.name, plan.format.history, local_only=plan.local_only)
    planning.require_history(plan)
    return Prepared(plan, found, budget_for(config, rules, caller, request.budget_usd), [])


def budget_for(config: Config, rules: Rules, caller: Caller, asked: float | None) -> float:
    most = config.council.budget_usd
    if not caller.is_operator:
        most = most if rules.approval_usd is None else min(most, rules.approval_usd)
        if (asked or 0) > most:
            raise Forbidden(f"an agent's session may spend at most ${most:g}")
    return most if asked is None else asked


async def remind(prepared: Prepared, memory: httpx.AsyncClient, token: str, rules: Rules) -> None:
    """Gives each persona what it remembers of the topic. A session goes on without, and says so."""

    async def wake(seat: Speaker) -> None:
        # memory-core may embed a cue on another machine. With none, it gives the newest memories.
        request = Wake(cue="" if prepared.plan.local_only else clip(prepared.plan.topic, 2_000), tokens=_MEMORY_TOKENS)
        awake = await call(memory, f"/agents/{segment(seat.voice)}/wake", Awake, request, token)
        for hit in awake.memories[:_MEMORIES]:
            if gates.rule(rules.charter, "input", "memory", gates.in_text(rules.charter, hit.text)).passes:
                seat.memories.append(f"[{hit.id}] {clip(hit.text, 1_500)}")

    personas = [seat for seat in prepared.plan.seats if seat.cast == "persona"]
    try:
        await asyncio.wait_for(asyncio.gather(*map(wake, personas)), _MEMORY_SECONDS)
    except (HallError, TimeoutError) as error:
        prepared.notes.append(f"The personas have no memories this time: {str(error) or 'memory-core is too slow'}")
