"""Runners' check-ins, and their leases on runs."""

from tenderhall_base.errors import Conflict, Forbidden
from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.wire.agents.roster import CheckIn, Lease, LeaseReply, Present, Session
from tenderhall_base.wire.common import Done
from tenderhall_base.wire.events.payloads import RunnerChanged
from tenderhall_base.wire.runs import Holder, Run
from tenderhall_constitution import roles
from tenderhall_federation.commands import closing_and_retries, run_results
from tenderhall_federation.council import turns
from tenderhall_federation.identity import parked_accounts, roster, tokens
from tenderhall_federation.market import runs
from tenderhall_federation.market.lanes_and_runners import is_paused
from tenderhall_federation.messages import inbox
from tenderhall_federation.runners import senses, transcripts
from tenderhall_federation.state import projects, queries
from tenderhall_federation.state.queries import StoredRun
from tenderhall_federation.storage.caller_permissions import Caller
from tenderhall_federation.storage.transaction import Tx, from_now, not_yet, past
from tenderhall_federation.trials import stored, trial_runs

_REPLACED_KEPT = 5
# Only that host has the files that a person is to get, or has worked on.
_NEEDS_ITS_HOST = {"kind": {"$in": ["attach", "check"]}, "continuation.cause": "suspension"}


async def stay_present(db: Database, caller: Caller, runner: str, request: CheckIn, lease_seconds: float) -> bool:
    """Renews the runner's presence in a single write. Returns False if it has lapsed, or the check-in differs."""
    presence = {"health": {"$literal": request.health.model_dump()}, **_alive_for(lease_seconds)}
    same = {"_id": runner, "terms": _terms(caller, request), **not_yet("alive_until")}
    return await db["runners"].renew(same, [{"$set": presence}])


def _terms(caller: Caller, request: CheckIn) -> str:
    return tokens.digest(f"{caller.guest} {caller.agents} {request.model_dump_json(exclude={'health'})}")


def _alive_for(seconds: float) -> Doc:
    return {"seen": "$$NOW", "alive_until": from_now(seconds)}


async def check_in(tx: Tx, runner: str, request: CheckIn, lease_seconds: float) -> Present:
    before = await tx.db["runners"].one({"_id": runner}) or {}
    _require_entitled(tx.caller, runner, request, before)
    restarted = before.get("session") != request.session
    presence = request.model_dump() | {"is_guest": bool(tx.caller.guest), "terms": _terms(tx.caller, request)}
    if restarted and before:
        presence["replaced"] = [before["session"], *before.get("replaced", [])][:_REPLACED_KEPT]
    stored = {name: {"$literal": value} for name, value in presence.items()} | {"joined": "$$NOW"}
    await tx.db["runners"].update({"_id": runner}, [{"$set": stored | _alive_for(lease_seconds)}], upsert=True)
    agents = presence["agents"]
    if restarted or before.get("agents") != agents or before.get("is_draining", False) != request.is_draining:
        if not request.is_draining:
            await roster.note_offers(tx, runner, request.agents)
        tx.emit(RunnerChanged(type="runner.offered", runner=runner, agents=agents))
    tx.notify(parked_accounts.MARKET_TOPIC, queries.queue_topic(runner))
    if any(before.get(name) != presence[name] for name in ("answers", "settings")):
        tx.notify(roster.ANSWERS_TOPIC)
    if restarted:
        await parked_accounts.retry_soon(tx, [roles.with_its_model(each, tx.rules.charter) for each in request.agents])
        await _lose_runs_of(tx, runner, "its runner died")
    return Present(seconds=lease_seconds)


def _require_entitled(caller: Caller, runner: str, request: CheckIn, before: Doc) -> None:
    if request.session in before.get("replaced", []):  # The two would keep taking each other's runs away.
        raise Conflict(f"another process has since joined as the runner {runner}; each needs a name of its own")
    if not caller.guest:
        return
    if before and not before.get("is_guest"):
        raise Conflict(f"{runner} is the name of the hall's own runner; ask for a token under another name")
    if strangers := [offer.name for offer in request.agents if offer.name not in caller.agents]:
        raise Forbidden(f"this token may run only {', '.join(caller.agents)}, not {', '.join(strangers)}")


async def sign_off(tx: Tx, runner: str, request: Session) -> Done:
    await dismiss(tx, {"_id": runner, "session": request.session}, "its runner was stopped")
    return Done(status="gone")


async def dismiss(tx: Tx, which: Doc, reason: str) -> bool:
    if not await tx.db["runners"].delete(which):
        return False
    tx.emit(RunnerChanged(type="runner.left", runner=which["_id"]))
    tx.notify(parked_accounts.MARKET_TOPIC, queries.queue_topic(which["_id"]))
    await _lose_runs_of(tx, which["_id"], reason)
    return True


async def _lose_runs_of(tx: Tx, runner: str, reason: str) -> None:
    for run in await queries.runs_where(tx.db, {"state": "running", "runner": runner}):
        await run_results.lose(tx, run, reason)
    await turns.lose(tx, {"runner": runner}, reason)


async def presence(db: Database, runner: str, request: Session) -> Doc:
    present = await db["runners"].one({"_id": runner, "session": request.session})
    if present is None:
        raise Conflict(f"runner {runner} has not checked in with this session")
    return present


async def next_run(db: Database, runner: str, request: Session) -> Doc | None:
    present = await presence(db, runner, request)
    agents = [offer["name"] for offer in present["agents"] if offer["enabled"]]
    ours: list[Doc] = [{"host": runner, "agent": {"$in": agents}}]
    if not present.get("is_draining"):
        hosts = [runner] if present.get("is_guest") else [runner, ""]
        ours.append({"host": {"$in": hosts}, "kind": {"$nin": [*queries.BY_AN_AGENT, "merge"]}})
    queued = await db["runs"].one({"state": "queued", "$or": ours}, [("stamp", 1)])
    return None if queued and await is_paused(db) else queued


async def take(tx: Tx, runner: str, request: Session, lease_seconds: float, token: str) -> LeaseReply:
    """Leases the next run. `token` speaks as its agent until it ends, and is kept out of the stored reply."""
    queued = await next_run(tx.db, runner, request)
    if queued is None:
        return LeaseReply(lease=None)
    run = Run.model_validate(queued)
    access = {"token": tokens.digest(token)} if run.kind in queries.BY_AN_AGENT else {}
    return LeaseReply(lease=await grant(tx, run, runner, lease_seconds, **access))


async def grant(tx: Tx, run: Run, runner: str, lease_seconds: float, **fields: object) -> Lease:
    place = {"runner": runner, "is_on_a_guest": bool(tx.caller.guest)}
    if run.is_of_a_trial:
        return await _of_a_trial(tx, await runs.start(tx, run, lease_seconds, **place, **fields), lease_seconds)
    summary = await queries.summary(tx.db, run.tender)
    gets_mail = run.kind == "work" and not summary.peer  # Its report could hand the mail to the peer.
    mail = await inbox.for_prompt(tx.db, run.agent, summary.answers) if gets_mail else []
    await runs.start(tx, run, lease_seconds, mail=[each.id for each in mail], **place, **fields)
    tender = await queries.with_runs(tx.db, summary)
    earlier = [await queries.tender(tx.db, before) for before in tender.after]
    return Lease(
        run=tender.runs[-1],
        tender=tender,
        project=await projects.of(tx.db, summary),
        earlier=earlier,
        teamwork=[await queries.run(tx.db, each) for each in (summary.team.shown if summary.team else [])],
        mail=mail,
        recap=await transcripts.recap(tx.db, run),
        charter=tx.rules.charter.text,
        senses=await senses.senses(tx.db, tx.rules, run.agent, summary),
        seconds=lease_seconds,
    )


async def _of_a_trial(tx: Tx, run: StoredRun, lease_seconds: float) -> Lease:
    trial = await stored.read(tx.db, run.tender)
    tender, order = trial_runs.order_for(trial, run)
    return Lease(
        run=Run.model_validate(run.model_dump()),
        tender=tender,
        project=trial.terms,
        earlier=[],
        trial=order,
        mail=[],
        charter=tx.rules.charter.text,
        senses=await senses.senses(tx.db, tx.rules, run.agent, None),
        seconds=lease_seconds,
    )


async def renew(tx: Tx, run_id: str, holder: Holder, lease_seconds: float) -> Done:
    await run_results.held(tx.db, run_id, holder)
    await tx.db["runs"].update({"_id": run_id}, [{"$set": {"lease_until": from_now(lease_seconds)}}])
    return Done(status="held")


async def overdue(db: Database) -> Doc:
    """Returns a query for runs whose lease has run out, or that wait for a runner which will not take them."""
    waiting_well: list[Doc] = [{"host": "", "kind": {"$nin": queries.BY_AN_AGENT}}, _NEEDS_ITS_HOST]
    hosts = await queries.hosts_with_queued_runs(db)
    for runner, offers in (await roster.live_runners(db, hosts) if hosts else {}).items():
        theirs = [
            {"agent": {"$in": [offer.name for offer in offers if offer.enabled]}},
            {"kind": {"$in": queries.BY_THE_HALL}},
        ]
        waiting_well.append({"host": runner, "$or": theirs})
    stranded = {"state": "queued", "host": {"$in": list(hosts)}, "$nor": waiting_well}
    return {"$or": [{"state": "running", **past("lease_until")}, stranded]}


async def take_back(tx: Tx, run: StoredRun) -> None:
    if run.state != "queued":
        reason = "its runner stopped answering" if run.runner else "It was not handed in in time."
        await run_results.lose(tx, run, reason)
    elif run.kind in queries.BY_THE_HALL:
        await tx.db["runs"].update({"_id": run.id}, {"$set": {"host": ""}})
        tx.notify(queries.QUEUE_TOPIC)
    else:
        await closing_and_retries.withdraw(tx, run, f"the runner {run.host} does not offer {run.agent} any more")
