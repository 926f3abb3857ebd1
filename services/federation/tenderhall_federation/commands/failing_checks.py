"""Checks that fail through no fault of the work. They must blame no agent, nor be paid for again and again."""

import hashlib

from tenderhall_base.stores.mongo import Doc
from tenderhall_base.text import headline
from tenderhall_base.wire.events.payloads import RunRejudged
from tenderhall_base.wire.projects import Baseline, Leave
from tenderhall_base.wire.runs import Findings
from tenderhall_base.wire.tenders import Status, TenderSummary
from tenderhall_base.wire.verdicts import Verdict
from tenderhall_base.wire.waiting_reasons import next_command
from tenderhall_federation.identity.parked_accounts import MARKET_TOPIC
from tenderhall_federation.market import failing_check_queue, runs
from tenderhall_federation.market.failing_check_queue import BROKEN, CLEARED, TRIED
from tenderhall_federation.state import lifecycle, projects, queries
from tenderhall_federation.state.queries import StoredRun
from tenderhall_federation.storage.transaction import Tx

_HELD = {"waiting": "baseline"}


async def take_baseline(tx: Tx, run: StoredRun, news: Baseline) -> Leave:
    tender = await queries.summary(tx.db, run.tender)
    # The second proof runs with the project's set-up and check on the tender's base, so a guest must not choose them.
    is_doubted = await projects.doubts(tx.db, tender, run)
    if is_doubted and not run.is_attempt:
        return Leave(may_start=True)
    if not is_doubted and (project := await projects.find(tx.db, tender.project)):
        await projects.take_findings(tx, project, news.found)
    place = [tender.project or tender.repo, news.commit, news.check, news.found.setup]
    if tender.peer:  # Its tasks take turns among themselves, so that they never hold another's tenders.
        place.append(tender.peer)
    key = hashlib.sha256(repr(place).encode()).hexdigest()[:24] if news.failure else ""
    terms = {"base": tender.base or news.found.base} | ({} if tender.has_own_check else {"check": news.check})
    tender = await lifecycle.change(tx, tender, baseline=key, **({} if is_doubted else terms))
    if not key or run.kind != "work" or tender.is_team_part:
        return Leave(may_start=True)
    known = {"state": TRIED, "tender": tender.id, "project": tender.project, "failure": news.failure}
    doc = await tx.db["baselines"].update({"_id": key}, {"$setOnInsert": known, "$inc": {"met": 1}}, upsert=True)
    assert doc is not None
    prober = await failing_check_queue.prober_ahead_of(tx.db, tender)
    if not (prober or doc["state"] == BROKEN):
        await failing_check_queue.take_turn(tx, tender)
        return Leave(may_start=True)
    why = f"waiting {failing_check_queue.waiting_for(prober)}" if prober else _seems_broken(doc)
    await runs.end(tx, run, Verdict.CANCELLED, Findings(reason=f"no agent was started: {why}"), was_held=True)
    await lifecycle.move(tx, tender, "released" if prober else "blocked", run.id, note=why, **_HELD)
    return Leave(may_start=False)


async def weigh(tx: Tx, tender: TenderSummary, run: StoredRun, verdict: Verdict, findings: Findings) -> bool:
    """Returns whether this failure is excused. The base excuses none, once an attempt's result has differed from it."""
    if lacks_a_host(verdict, findings):
        return True
    if not (_was_judged(verdict, findings) and run.is_attempt and tender.baseline):
        return False
    earlier = await _judged_attempts(tx, tender)
    if not findings.proof or findings.proof.fails_as_base:
        return verdict != Verdict.REVIEW and all(each.is_excused for each in earlier)
    for each in (each for each in earlier if each.is_excused):
        await runs.revise(tx, each.id, {"$set": {"is_excused": False}})
        tx.emit(RunRejudged(type="run.counted", id=each.id, tender=tender.id, verdict=each.verdict, reason=each.reason))
    if verdict == Verdict.PASSED or findings.checked:
        await tx.db["baselines"].update({"_id": tender.baseline}, {"$set": {"state": CLEARED}})
        await reopen_held(tx, {"baseline": tender.baseline})
    return False


def lacks_a_host(verdict: Verdict | None, findings: Findings) -> bool:
    return verdict == Verdict.CHECK_FAILED and bool(findings.proof and findings.proof.refused_hosts)


async def await_the_host(tx: Tx, tender: TenderSummary, reason: str, run: str) -> None:
    """Another attempt would be paid for only to meet the same refusal."""
    advice = (
        f"Once you have allowed it, `{next_command(tender.id, 'recheck')}` judges this work again at no cost."
        f" Otherwise `{next_command(tender.id, 'dispatch')}` has an agent try again."
    )
    await lifecycle.block(tx, tender, f"{reason}\n{advice}", run, "host")


def _was_judged(verdict: Verdict | None, findings: Findings) -> bool:
    """Work that changes nothing fails just as the base does, with no need to run it."""
    return (findings.proof is not None and not lacks_a_host(verdict, findings)) or verdict == Verdict.NO_CHANGE


async def _judged_attempts(tx: Tx, tender: TenderSummary) -> list[StoredRun]:
    return [each for each in await queries.runs_where(tx.db, {"tender": tender.id}) if _was_judged(each.verdict, each)]


async def after_failure(tx: Tx, tender: TenderSummary) -> str:
    """Holds other tenders if the last attempt has failed and the check seems broken. Returns advice on that."""
    if not tender.baseline or tender.failures + 1 < tender.attempts:
        return ""
    judged = await _judged_attempts(tx, tender)
    if not (judged and all(each.is_excused for each in judged)):
        return ""
    broken = {"$set": {"state": BROKEN, "tender": tender.id}}
    if (doc := await tx.db["baselines"].update({"_id": tender.baseline, "state": TRIED}, broken)) is None:
        return ""
    for held in await tx.db["tenders"].find({**_HELD, "baseline": tender.baseline, "status": Status.MINTED}):
        await lifecycle.move(tx, TenderSummary.model_validate(held), "blocked", note=_seems_broken(doc), **_HELD)
    return (
        f"\n\nEvery attempt failed just as the base does, so the check may be broken. They count in no record, and"
        f" other tenders with this check are held. On the base: {doc['failure'].strip()}\n\n{_how_to_mend(doc)}"
        f" `tenderhall tender recheck {tender.id}` then judges this work again at no cost."
    )


async def release(tx: Tx, which: Doc) -> None:
    """Lets held tenders try again, since the operator has fixed something."""
    keys = [doc["_id"] for doc in await tx.db["baselines"].find({**which, "state": BROKEN}, only=["_id"])]
    await tx.db["baselines"].delete({"_id": {"$in": keys}})
    await reopen_held(tx, which)


async def reopen_held(tx: Tx, which: Doc) -> None:
    for doc in await tx.db["tenders"].find({**_HELD, **which}):
        if not await queries.live_run(tx.db, doc["_id"]):
            await lifecycle.move(tx, TenderSummary.model_validate(doc), "reopened", baseline="")
    tx.notify(MARKET_TOPIC)


def _seems_broken(doc: Doc) -> str:
    cause = f"its check fails on the base, and no attempt at {doc['tender']} changed that."
    return f"{cause} {headline(doc['failure'], 300)}\n{_how_to_mend(doc)}"


def _how_to_mend(doc: Doc) -> str:
    return (
        f"Mend it with `tenderhall project edit {doc['project'] or 'NAME'} --setup CMD` or `--check CMD`, or with"
        " `tenderhall tender edit ID --check CMD`. If you mend the repository or the host, run `tenderhall resume`."
    )
