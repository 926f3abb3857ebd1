"""The runners' side of the protocol: checking in, taking a run, and keeping hold of it."""

from tenderhall_base.errors import Conflict
from tenderhall_base.mongo import Database, Doc
from tenderhall_base.wire.common import Done
from tenderhall_base.wire.roster import CheckIn, Lease, LeaseReply, Present, Session
from tenderhall_base.wire.runs import Holder, Run
from tenderhall_constitution import offices
from tenderhall_federation import accounts, inbox, records, results, roster, runs, tokens
from tenderhall_federation.market.survey import is_paused
from tenderhall_federation.perception import sensorium
from tenderhall_federation.store import Tx, from_now


async def check_in(tx: Tx, runner: str, request: CheckIn, lease_seconds: float) -> Present:
    before = await tx.db["runners"].one({"_id": runner}) or {}
    agents = [offer.model_dump() for offer in request.agents]
    presence = {"session": {"$literal": request.session}, "agents": {"$literal": agents}, "slots": request.slots}
    await tx.db["runners"].update(
        {"_id": runner}, [{"$set": {**presence, "alive_until": from_now(lease_seconds)}}], upsert=True
    )
    restarted = before.get("session") != request.session
    if restarted or before.get("agents") != agents:
        for offer in request.agents:
            await roster.enrol(tx, offer.name)
        tx.emit("runner.offered", runner=runner, agents=agents)
        tx.notify(accounts.MARKET_TOPIC, records.QUEUE_TOPIC)
    if restarted:
        await accounts.retry_soon(tx, [offices.with_its_model(offer, tx.rules.charter) for offer in request.agents])
        await _lose_runs_of(tx, runner, "its runner died")
    return Present(seconds=lease_seconds)


async def sign_off(tx: Tx, runner: str, request: Session) -> Done:
    if await tx.db["runners"].delete({"_id": runner, "session": request.session}):
        tx.emit("runner.left", runner=runner)
        tx.notify(accounts.MARKET_TOPIC)
        await _lose_runs_of(tx, runner, "its runner was stopped")
    return Done(status="gone")


async def _lose_runs_of(tx: Tx, runner: str, reason: str) -> None:
    for run in await records.runs_where(tx.db, {"state": "running", "runner": runner}):
        await results.lose(tx, run, reason)


async def next_run(db: Database, runner: str, request: Session) -> Doc | None:
    present = await db["runners"].one({"_id": runner, "session": request.session})
    if present is None:
        raise Conflict(f"runner {runner} has not checked in with this session")
    agents = [offer["name"] for offer in present["agents"] if offer["enabled"]]
    ours = [{"agent": {"$in": agents}}, {"kind": {"$nin": records.BY_AN_AGENT}}]
    queued = await db["runs"].one({"state": "queued", "$or": ours}, [("stamp", 1)])
    return None if queued and await is_paused(db) else queued


async def take(tx: Tx, runner: str, request: Session, lease_seconds: float, token: str) -> LeaseReply:
    """`token` will speak as the run's agent until the run ends. It is not in the reply, which may be stored."""
    queued = await next_run(tx.db, runner, request)
    if queued is None:
        return LeaseReply(lease=None)
    run = Run.model_validate(queued)
    summary = await records.summary(tx.db, run.tender)
    mail = await inbox.for_prompt(tx.db, run.agent, summary.answers) if run.kind == "work" else []
    access = {"token": tokens.digest(token)} if run.kind in records.BY_AN_AGENT else {}
    await runs.start(tx, run, lease_seconds, runner=runner, mail=[each.id for each in mail], **access)
    tender = await records.with_runs(tx.db, summary)
    earlier = [await records.tender(tx.db, before) for before in tender.after]
    if run.kind == "merge":  # it also lands what those came after
        earlier = await records.with_their_predecessors(tx.db, earlier)
    lease = Lease(
        run=tender.runs[-1],
        tender=tender,
        earlier=earlier,
        mail=mail,
        charter=tx.rules.charter.text,
        senses=await sensorium.senses(tx.db, tx.rules, run.agent, summary),
        seconds=lease_seconds,
    )
    return LeaseReply(lease=lease)


async def renew(tx: Tx, run_id: str, holder: Holder, lease_seconds: float) -> Done:
    await results.held(tx.db, run_id, holder)
    await tx.db["runs"].update({"_id": run_id}, [{"$set": {"lease_until": from_now(lease_seconds)}}])
    return Done(status="held")
