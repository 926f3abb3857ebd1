"""Orders for the upkeep of repositories. A tender's `upkeep_at` says when a runner should next look at its one."""

from datetime import UTC, datetime, timedelta

from tenderhall_base.repository_addresses import is_url
from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.text import timestamp
from tenderhall_base.wire.common import Done
from tenderhall_base.wire.tenders import Status, Tender
from tenderhall_base.wire.upkeep import MAX_TENDERS, Branches, Landed, Upkeep, UpkeepReply, UpkeepReport
from tenderhall_base.wire.verdicts import Verdict
from tenderhall_federation.identity.roster import RUNNERS_TAKING_WORK
from tenderhall_federation.market.lanes_and_runners import is_paused
from tenderhall_federation.runners import reverts
from tenderhall_federation.state import lifecycle, queries, tender_actions
from tenderhall_federation.storage.transaction import Tx

TOPIC = "upkeep"
_PERIOD = timedelta(minutes=15)
# After so long with no change, a tender's work is no longer watched, and a failed tidying is not tried again.
_HORIZON = timedelta(days=90)
_HAS_LANDED = {"$or": [{"merged": {"$gt": ""}}, {"reverted": {"$gt": ""}}]}
_FIELDS = ["repo", "updated", "merged", "reverted"]


def _due() -> Doc:
    return {"upkeep_at": {"$lte": timestamp()}}


async def is_any_due(db: Database) -> bool:
    return bool(await db["tenders"].count(_due(), 1))


async def due_for(db: Database, runner: str) -> list[Doc]:
    """Returns the due tenders of one repository."""
    due = await db["tenders"].find(_due(), [("upkeep_at", 1)], MAX_TENDERS, only=_FIELDS)
    own = [] if not due or await is_paused(db) else await _for(db, runner, due)
    return [doc for doc in own if doc["repo"] == own[0]["repo"]]


async def _for(db: Database, runner: str, tenders: list[Doc]) -> list[Doc]:
    """Returns the tenders that are this runner's to look after, each with whether it reaches their repository.

    A guest looks after the work that only it has judged, and is believed on no other. The hall's own runner stands in
    for one that left.
    """
    present = {doc["_id"]: doc for doc in await db["runners"].find(RUNNERS_TAKING_WORK, only=["is_guest"])}
    if runner not in present:
        return []
    worked = {"tender": {"$in": [doc["_id"] for doc in tenders]}, "runner": {"$gt": ""}}
    runs = await db["runs"].find(
        worked, [("stamp", 1)], only=["tender", "runner", "is_on_a_guest", "proven_by", "kind"]
    )
    last = {run["tender"]: run for run in runs if run["kind"] in ("work", "check")}
    is_guest, own = present[runner].get("is_guest"), []
    stands_in = not is_guest or all(each.get("is_guest") for each in present.values())
    for doc in tenders:
        run = last.get(doc["_id"], {})
        guest = run["runner"] if run.get("is_on_a_guest") and not run.get("proven_by") else ""
        if guest == runner or (stands_in and guest not in present):
            is_in_reach = guest == runner or is_url(doc["repo"]) or not (guest or is_guest)
            own.append(doc | {"is_in_reach": is_in_reach, "is_believed": bool(guest) or not is_guest})
    return own


async def take(tx: Tx, runner: str) -> UpkeepReply:
    if not (due := await due_for(tx.db, runner)):
        return UpkeepReply(upkeep=None)
    now, repo = datetime.now(UTC), due[0]["repo"]
    again, horizon = timestamp(now + _PERIOD), timestamp(now - _HORIZON)
    recent = {"repo": repo, "updated": {"$gt": horizon}, **_HAS_LANDED}
    found = await tx.db["tenders"].find(recent, [("updated", -1)], MAX_TENDERS, only=_FIELDS)
    watched = [doc["_id"] for doc in await _for(tx.db, runner, found) if doc["is_in_reach"]]
    # The report clears the times that equal its ticket. The last tender to land gets another, so the watch goes on.
    await _mark(tx, [doc["_id"] for doc in due], {"$unset": {"upkeep_at": ""}})
    await _mark(tx, [doc["_id"] for doc in due if doc["updated"] > horizon], {"$set": {"upkeep_at": again}})
    await _mark(tx, watched[:1], {"$set": {"upkeep_at": timestamp(now + _PERIOD + timedelta(seconds=1))}})
    tenders = [await queries.tender(tx.db, doc["_id"]) for doc in due if doc["is_in_reach"]]
    branches, landed = list(map(_branches, tenders)), await _landed(tx.db, watched)
    if not (landed or any(each.runs for each in branches)):
        await _mark(tx, [each.id for each in tenders], {"$unset": {"upkeep_at": ""}})
        return UpkeepReply(upkeep=None)
    return UpkeepReply(upkeep=Upkeep(repo=repo, ticket=again, branches=branches, landed=landed))


async def _mark(tx: Tx, tenders: list[str], change: Doc, **which: str) -> None:
    if tenders:
        await tx.db["tenders"].update_all({"_id": {"$in": tenders}, **which}, change)


def _branches(tender: Tender) -> Branches:
    """Only work that waits for a second proof, a review or a merge has a real branch."""
    is_skipped = tender.landing and tender.landing.state == "skipped"
    waits = tender.status in (Status.REVIEW, Status.CLOSED) and not (tender.merged or is_skipped)
    ended = [run for run in tender.runs if run.state == "ended"]
    commits = [run.commit for run in ended if run.commit]
    work = tender.work if waits else tender_actions.unproven(tender) if tender.status in lifecycle.OPEN else None
    wanted = work.branch if work else ""
    return Branches(tender=tender.id, runs=[run.id for run in ended], commits=commits, wanted=wanted)


async def _landed(db: Database, tenders: list[str]) -> list[Landed]:
    """Returns each tender's last landing, the oldest first. A merge that found the work there has made no commit."""
    merges = {"tender": {"$in": tenders}, "kind": "merge", "verdict": Verdict.MERGED}
    runs = await db["runs"].find(merges, [("ended", 1), ("stamp", 1)], only=list(Landed.model_fields))
    last = {run["tender"]: run for run in runs if run["commit"] != run["base"]}
    return [Landed.model_validate(run) for run in runs if last.get(run["tender"]) is run]


async def report(tx: Tx, runner: str, news: UpkeepReport) -> Done:
    named = {"_id": {"$in": [*news.tidied, *(fate.tender for fate in news.fates)]}}
    found = await _for(tx.db, runner, await tx.db["tenders"].find(named, only=_FIELDS))
    own = {doc["_id"]: doc for doc in found if doc["is_in_reach"]}
    # A tender that has changed meanwhile has another time by now, and stays due.
    await _mark(tx, [name for name in news.tidied if name in own], {"$unset": {"upkeep_at": ""}}, upkeep_at=news.ticket)
    for fate in (each for each in news.fates if each.tender in own and own[each.tender]["is_believed"]):
        if bool(fate.reverted_by) != bool(own[fate.tender].get("reverted")):
            await reverts.follow(tx, await queries.tender(tx.db, fate.tender), fate)
    return Done(status="noted")
