"""The commands that start, resume and stop a session."""

from tenderhall_base.errors import Conflict, Forbidden
from tenderhall_base.wire.common import Receipt
from tenderhall_base.wire.council import NewSession, Resumption
from tenderhall_council import engine, planning
from tenderhall_federation import screening
from tenderhall_federation.council import channels, concluding, entries, models, sessions, turns
from tenderhall_federation.council.preparing import Prepared
from tenderhall_federation.council.sessions import Sitting
from tenderhall_federation.store import Tx

MAX_RUNNING_FOR_AN_AGENT = 3


async def convene(tx: Tx, request: NewSession, prepared: Prepared) -> Receipt:
    plan = prepared.plan
    wording = "\n\n".join([plan.topic, *(each.lens for each in request.advisors)])
    if not screening.lets_through(tx, "input", "topic", wording, ""):
        return Receipt(status="refused", id="")
    await _admit(tx)
    if request.queued:
        await entries.remove(tx, "topic", request.queued)
    session = planning.session_for(
        plan, await sessions.new_id(tx), request.channel, tx.caller.name, prepared.budget_usd
    )
    session.notes = prepared.notes
    await sessions.insert(tx, session, plan)
    await turns.advance(tx, session.id)
    return Receipt(status="convened", id=session.id)


async def _admit(tx: Tx) -> None:
    if not tx.caller.is_operator:
        # Requests of one agent all write this, so none can miss another's session.
        await tx.db["market"].update({"_id": f"convener:{tx.caller.name}"}, {"$inc": {"sessions": 1}}, upsert=True)
        if await tx.db["councils"].count({"state": "running", "by": tx.caller.name}) >= MAX_RUNNING_FOR_AN_AGENT:
            raise Conflict(f"{tx.caller.name} has {MAX_RUNNING_FOR_AN_AGENT} sessions running, which is the most")


async def _steered(tx: Tx, session_id: str) -> Sitting:
    session = await sessions.read(tx.db, session_id, tx.caller)
    if session.tender:
        raise Conflict(f"{session.id} is the team of {session.tender}; cancel or dispatch that tender instead")
    return await sessions.sitting(tx.db, session.id)


async def resume(tx: Tx, session_id: str, request: Resumption, *, local_only: bool) -> Receipt:
    """Asks again for what failed, and for nothing that was answered."""
    sitting = await _steered(tx, session_id)
    session, plan = sitting.session, sitting.plan
    if session.state not in ("failed", "cancelled"):
        raise Conflict(f"{session.id} is {session.state}; only a failed or cancelled session can be resumed")
    if not tx.caller.is_operator and (request != Resumption() or session.state == "cancelled"):
        raise Forbidden("only the operator may resume a cancelled session, or change a session's budget or models")
    await _admit(tx)
    plan.local_only |= local_only or (await channels.read(tx.db, session.channel)).local_only
    plan.own_models = request.own_models
    if request.model is not None:
        planning.force(
            plan, request.model, "the session", await models.on_offer(tx.db, tx.rules.charter, plan.own_models)
        )
    await sessions.keep_plan(tx, session.id, plan)
    again = engine.to_ask_again(sitting.minutes, sitting.turns)
    await tx.db["turns"].update_each([({"_id": turn.id}, {"$set": {"is_retracted": True}}) for turn in again])
    budget = session.budget_usd if request.budget_usd is None else request.budget_usd
    fresh = {
        "state": "running",
        "error": "",
        "ended": "",
        "findings": [],
        "cut": [],
        "failures": [],
        "local_only": plan.local_only,
    }
    await sessions.change(tx, session.id, budget_usd=budget, has_own_models=plan.own_models is not None, **fresh)
    tx.emit("council.resumed", id=session.id, budget_usd=budget)
    await turns.advance(tx, session.id)
    return Receipt(status="resumed", id=session.id)


async def cancel(tx: Tx, session_id: str) -> Receipt:
    sitting = await _steered(tx, session_id)
    if sitting.session.state != "running":
        raise Conflict(f"{sitting.session.id} is already {sitting.session.state}")
    for turn in sitting.live:
        await turns.take_back(tx, turn, "the session was cancelled", is_retracted=True)
    await concluding.stop(tx, sitting.session.id, "cancelled", f"{tx.caller.name} cancelled it")
    return Receipt(status="cancelled", id=sitting.session.id)
