"""The start and end of a stored run. Its cost and verdict are booked in the same transaction."""

import secrets
from typing import Any

from tenderhall_base.stores.mongo import Doc
from tenderhall_base.text import timestamp
from tenderhall_base.wire.events.payloads import RunEnded, RunStarted
from tenderhall_base.wire.runs import NO_ATTEMPTS, Findings, Run, RunKind
from tenderhall_base.wire.tenders import TenderSummary
from tenderhall_base.wire.verdicts import FAULTS, Verdict
from tenderhall_federation.identity.parked_accounts import MARKET_TOPIC
from tenderhall_federation.market import behaviour_observer, breaker, budgets, track_record
from tenderhall_federation.state import approvals, projects, queries
from tenderhall_federation.state.queries import StoredRun
from tenderhall_federation.storage.schema import NEW_STAMP
from tenderhall_federation.storage.transaction import Tx, from_now


def as_attempt_at(tender: TenderSummary, agent: str) -> dict[str, Any]:
    """Returns the fields that put a run in its agent's record. Mail, teams, plans, conflicts and its own do not.

    Nor does a peer's task, or a peer could ruin an agent's name with tasks that cannot be done.
    """
    is_apart = tender.answers or tender.team or tender.plan or agent == tender.created_by or tender.is_resolving
    return {
        "lane": "" if is_apart or tender.peer else tender.lane.casefold(),
        "project": tender.project,
        "is_retry": tender.failures > 0,
    }


async def queue(tx: Tx, tender_id: str, agent: str, kind: RunKind, **fields: Any) -> StoredRun:
    new = StoredRun(**fields, id=secrets.token_hex(6), tender=tender_id, agent=agent, kind=kind, state="queued")
    await tx.db["runs"].insert({"_id": new.id, **new.model_dump(), "live": True, "stamp": NEW_STAMP})
    if kind not in ("external", "merge"):
        tx.notify(queries.queue_topic(new.host))
    return new


async def start(tx: Tx, run: Run, seconds: float, **fields: Any) -> StoredRun:
    """Marks the run as running. It is taken back unless it is renewed or ended within `seconds`."""
    counted = {"tender": run.tender, "kind": {"$nin": NO_ATTEMPTS}, "was_held": {"$ne": True}}
    attempts = 1 if run.is_of_a_trial else await tx.db["runs"].count(counted)
    fields |= {"state": "running", "attempt": attempts, "started": run.started or timestamp()}
    fields["charter"] = tx.rules.charter.digest
    taken = {name: {"$literal": value} for name, value in fields.items()} | {"lease_until": from_now(seconds)}
    started = StoredRun.model_validate(await tx.db["runs"].update({"_id": run.id}, [{"$set": taken}]))
    told = {"id", "tender", "agent", "kind", "attempt", "runner", "started", "limit_usd", "limit_tokens", "charter"}
    told |= {"is_on_a_guest", "proves"}
    if run.is_of_a_trial:
        tx.notify(projects.TOPIC)
    elif not run.started:  # external work starts again as its check
        assignment = run.id if run.is_attempt else ""
        if run.kind == "check":  # the work was claimed or awarded with no run
            assignment = (await tx.db["tenders"].one({"_id": run.tender}) or {}).get("assignment", "")
        tx.emit(RunStarted(assignment=assignment, **started.model_dump(include=told)))
    return started


async def end(tx: Tx, run: Run, verdict: Verdict, findings: Findings, **fields: Any) -> None:
    """A run that never started leaves no record."""
    tx.notify(MARKET_TOPIC)  # its slot and what was reserved for it are free
    if not run.started:
        await tx.db["runs"].delete({"_id": run.id})
        return
    ending = {**findings.model_dump(), "verdict": verdict, "state": "ended", "live": False, "ended": timestamp()}
    record = {} if "guest_verdict" in fields else await _take_over_the_record(tx, run, verdict)  # `judge` does that.
    ended = await revise(tx, run.id, {"$set": ending | record | fields})
    tx.notify(queries.run_topic(run.id))
    if run.is_of_a_trial:  # With no event, it reaches neither memory nor provenance.
        tx.notify(projects.TOPIC)
        return
    tx.emit(RunEnded(**ended.model_dump(include=set(Run.model_fields))))
    await approvals.withdraw_calls_of(tx, run.id)
    await breaker.observe(tx, ended)
    if run.kind not in queries.BY_THE_HALL and not ended.awaits_its_proof:
        await behaviour_observer.observe(tx, run.agent, run.tender)


async def judge(tx: Tx, run_id: str, verdict: Verdict, findings: Findings, **fields: Any) -> StoredRun:
    """Books the verdict of a run that ended before its second proof."""
    record = await _take_over_the_record(tx, await queries.run(tx.db, run_id), verdict)
    judged = await revise(tx, run_id, {"$set": findings.model_dump() | {"verdict": verdict} | record | fields})
    await breaker.observe(tx, judged)
    await behaviour_observer.observe(tx, judged.agent, judged.tender)
    return judged


async def _take_over_the_record(tx: Tx, run: Run, verdict: Verdict) -> Doc:
    """An agent's runs that go on from each other are one try, with their cost added up. A failure stays its own."""
    if not (run.continuation and run.kind == "work") or verdict in FAULTS:
        return {}
    if (await queries.summary(tx.db, run.tender)).is_resolving:  # It takes that place only once it has succeeded.
        return {}
    usd, tokens, link = 0.0, 0, run.continuation
    for earlier in await queries.runs_before(tx.db, link):
        is_apart = earlier.kind == "work" and (earlier.agent != run.agent or track_record.is_failure(earlier))
        if is_apart or (link.has_landed and earlier.commit):
            break
        await revise(tx, earlier.id, {"$set": {"lane": ""}})
        usd, tokens, link = usd + earlier.cost_usd, tokens + earlier.tokens, earlier.continuation or link
    return {"carried": (usd, tokens)}


async def stop(tx: Tx, tender_id: str, reason: str) -> None:
    if run := await queries.live_run(tx.db, tender_id):
        await end(tx, run, Verdict.CANCELLED, Findings(reason=reason))


async def revise(tx: Tx, run_id: str, change: Doc) -> StoredRun:
    """Changes a run's cost or verdict, and with it the budgets and the record."""
    if "lane" in change.get("$set", {}):  # What was booked has to leave the lane that it was booked in.
        await tx.db["runs"].update({"_id": run_id}, {"$set": {"tallied": await track_record.unbook(tx, run_id)}})
    run = StoredRun.model_validate(await tx.db["runs"].update({"_id": run_id}, change))
    if run.state == "ended":
        booked = {"charged": await budgets.charge(tx, run), "tallied": await track_record.book(tx, run)}
        await tx.db["runs"].update({"_id": run_id}, {"$set": booked})
    return run
