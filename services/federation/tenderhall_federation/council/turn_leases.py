"""Leases of queued turns to hosts. A turn is routed, and its cost reserved, in the same transaction."""

from dataclasses import dataclass

from tenderhall_base.stores.mongo import Database
from tenderhall_base.wire.agents.chat_models import ChatModel, TurnReply
from tenderhall_council import turn_requests
from tenderhall_council.model_router import NoRoute
from tenderhall_council.turn_requests import Call
from tenderhall_federation.config import Rules
from tenderhall_federation.council import available_models, sessions, turns
from tenderhall_federation.council.sessions import Sitting, StoredTurn
from tenderhall_federation.identity import roster
from tenderhall_federation.market import budgets
from tenderhall_federation.market.budgets import Amount, Pot
from tenderhall_federation.market.lanes_and_runners import AWARD_LOCK, survey
from tenderhall_federation.state import queries
from tenderhall_federation.storage.transaction import Tx, from_now

_LOOKED_AT = 100


@dataclass(frozen=True)
class Taker:
    """A runner, or else the command that makes one session's calls itself."""

    runner: str = ""
    session: str = ""


@dataclass(frozen=True)
class Next:
    turn: StoredTurn
    call: Call | NoRoute
    pots: list[Pot]


async def next_for(db: Database, rules: Rules, taker: Taker) -> Next | None:
    """Returns the oldest turn that the taker can call now, or that nobody can. It writes nothing."""
    own = {"session": taker.session} if taker.session else {}
    queued = await db["turns"].find({"state": "queued", **own}, [("stamp", 1)], _LOOKED_AT)
    if not queued or (market := await survey(db, rules)).is_paused:
        return None
    offered = await available_models.by_runner(db, rules.charter)
    for session_id in dict.fromkeys(doc["session"] for doc in queued):
        sitting = await sessions.sitting(db, session_id)
        if sitting.plan.own_models is not None and taker.session:
            hosts = [await available_models.on_offer(db, rules.charter, sitting.plan.own_models)]
        elif sitting.plan.own_models is None and taker.runner in offered:
            hosts = [offered[taker.runner], *(found for name, found in offered.items() if name != taker.runner)]
        else:
            continue
        for turn in (each for each in sitting.live if each.state == "queued"):
            found = await _routed(db, rules, sitting, turn, hosts)
            if found is None:
                continue
            if isinstance(found.call, NoRoute) or await _is_free(db, found.call, found.pots, market.reserved):
                return found
    return None


async def _routed(
    db: Database, rules: Rules, sitting: Sitting, turn: StoredTurn, hosts: list[list[ChatModel]]
) -> Next | None:
    """Routes the turn on the first of the hosts. Returns None if only another host can call it."""
    session, due = sitting.session, sitting.minutes.due_at(turn)
    if due is None:
        return Next(turn, NoRoute("it is no longer due"), [])
    own = Pot(f"council:{session.id}", f"the budget of {session.id}", budgets.limit_of(session.budget_usd, None))
    shared, held = [budgets.hall_pot(rules)], Amount()
    if sitting.within:
        shared += await budgets.tender_pots(db, rules, await queries.summary(db, sitting.within))
        if (run := await queries.live_run(db, sitting.within)) is None:
            return Next(turn, NoRoute("the run that convened it has ended"), [])
        held = Amount(run.limit_usd, run.limit_tokens)  # The run waits for the session, which must not wait for it.
    if (named := due.seat.model or sitting.plan.model) and (agent := (await roster.working_offers(db)).get(named)):
        shared.append(budgets.agent_pot(agent))
    own_room, shared_room = await budgets.room_in(db, [own]), (await budgets.room_in(db, shared)).minus(held)
    room = min(own_room.usd, shared_room.usd), shared_room.tokens
    call, *others = (turn_requests.call_for(sitting.plan, due, turn, sitting.turns, each, *room) for each in hosts)
    if isinstance(call, NoRoute) and any(isinstance(each, Call) for each in others):
        return None
    if isinstance(call, NoRoute) and call.is_for_money and shared_room.usd < own_room.usd:
        call = NoRoute(f"{call.reason} (a daily budget or its tender's, not the session's own)")
    return Next(turn, call, [own, *shared])


async def _is_free(db: Database, call: Call, pots: list[Pot], reserved: dict[str, Amount]) -> bool:
    spent = await budgets.spent_from(db, (pot.key for pot in pots))
    free = [pot.limit.minus(spent[pot.key]).minus(reserved.get(pot.key, Amount())) for pot in pots]
    route = call.route
    return all(route.most_usd <= max(each.usd, 0) and route.most_tokens <= max(each.tokens, 0) for each in free)


async def take(tx: Tx, taker: Taker, lease_seconds: float) -> TurnReply:
    found = await next_for(tx.db, tx.rules, taker)
    if found is None:
        return TurnReply(cue=None)
    turn, call = found.turn, found.call
    if isinstance(call, NoRoute):
        await turns.end(tx, turn, turn_requests.abandoned(turn, call.reason))
        await turns.advance(tx, turn.session)
        return TurnReply(cue=None)
    await tx.db["market"].update(AWARD_LOCK, {"$inc": {"awards": 1}}, upsert=True)
    held = {"limit_usd": call.route.most_usd, "limit_tokens": call.route.most_tokens, "runner": taker.runner}
    fields = call.turn.model_dump() | held | {"pots": [pot.key for pot in found.pots]}
    taken = {name: {"$literal": value} for name, value in fields.items()} | {"lease_until": from_now(lease_seconds)}
    await tx.db["turns"].update({"_id": turn.id}, [{"$set": taken}])
    await sessions.change(tx, turn.session)
    return TurnReply(cue=call.cue.model_copy(update={"seconds": lease_seconds}))
