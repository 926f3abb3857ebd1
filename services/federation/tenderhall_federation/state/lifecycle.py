"""A tender's states and transitions. Every change of status goes through `move`."""

import secrets
from typing import Any, Literal

from tenderhall_base.errors import Conflict
from tenderhall_base.stores.mongo import Doc
from tenderhall_base.text import timestamp
from tenderhall_base.wire.common import HALL
from tenderhall_base.wire.events.payloads import TenderMoved
from tenderhall_base.wire.tenders import Status, TenderSummary
from tenderhall_base.wire.waiting_reasons import WAITS, Waiting, next_command
from tenderhall_federation.identity.parked_accounts import MARKET_TOPIC
from tenderhall_federation.messages import board, inbox
from tenderhall_federation.storage import totals
from tenderhall_federation.storage.transaction import Tx

Move = Literal[
    "claimed", "awarded", "submitted", "released", "reopened", "blocked", "closed", "revived", "failed", "cancelled",
    "rechecked", "planned",
]  # fmt: skip

MINTED, CLAIMED, AWARDED = Status.MINTED, Status.CLAIMED, Status.AWARDED
REVIEW, BLOCKED = Status.REVIEW, Status.BLOCKED
CLOSED, FAILED, CANCELLED = Status.CLOSED, Status.FAILED, Status.CANCELLED
FORGE_TOPIC = "forge"
OPEN = [MINTED, CLAIMED, AWARDED, REVIEW, BLOCKED]

# fmt: off
TRANSITIONS: dict[Move, tuple[set[Status], Status]] = {
    # move         from                                          to
    "claimed":   ({MINTED},                                      CLAIMED),
    "awarded":   ({MINTED, CLAIMED, AWARDED},                    AWARDED),
    "submitted": ({CLAIMED, AWARDED},                            REVIEW),
    "released":  ({CLAIMED, AWARDED, REVIEW},                    MINTED),
    "reopened":  ({*OPEN, FAILED, CANCELLED},                    MINTED),
    "blocked":   ({MINTED, CLAIMED, AWARDED},                    BLOCKED),
    "closed":    ({CLAIMED, AWARDED, REVIEW, BLOCKED},           CLOSED),
    "revived":   ({CLOSED},                                      AWARDED),  # rejected after all, or to be worked on
    "rechecked": ({REVIEW, BLOCKED, FAILED, CANCELLED},          AWARDED),  # its stored work has a new verdict
    "planned":   ({REVIEW},                                      AWARDED),  # a goal whose tenders are at work
    "failed":    ({MINTED, CLAIMED, AWARDED, REVIEW},            FAILED),
    "cancelled": ({*OPEN, FAILED},                               CANCELLED),  # a plan gives a failed step up
}
# fmt: on

_AFRESH = {"note": "", "waiting": "", "reviewing": False}
_NO_HOLDER = {"claimed_by": "", "awarded_to": "", "awarded_by": "", "rechecked": "", "recheck": ""}


def topic(tender_id: str) -> str:
    return f"tender:{tender_id}"


def require(tender: TenderSummary, step: Move) -> None:
    if tender.waiting == "plan" and step not in ("closed", "failed", "cancelled"):
        raise Conflict(f"{tender.id} is a goal, and the tenders of its plan do its work")
    if tender.status not in TRANSITIONS[step][0]:
        if tender.status == MINTED:
            raise Conflict("tender is only minted; nobody has claimed it or been awarded it")
        raise Conflict(f"tender already {tender.status}")


async def move(tx: Tx, tender: TenderSummary, step: Move, run: str = "", **changes: Any) -> TenderSummary:
    """Changes the tender's status. `run` names the run that the move starts or results from."""
    require(tender, step)
    status = TRANSITIONS[step][1]
    changes = {"status": status, **_AFRESH, **(_NO_HOLDER if status == MINTED else {}), **changes}
    if status in (REVIEW, CLOSED):
        changes["continuation"] = None
    if tender.landing and step in ("revived", "failed", "cancelled"):
        changes["landing"] = None
    if step in ("claimed", "awarded"):  # Provenance must be able to tell which of them an outcome followed.
        changes["assignment"] = run or secrets.token_hex(6)
    if tender.reverted:
        changes["reverted"] = ""
    now = timestamp()
    upkeep = {"upkeep_at": now} if tender.repo and step not in ("claimed", "awarded") else {}
    update: Doc = {"$set": {**changes, **upkeep, "updated": now, "moved": now}}
    if holder := changes.get("awarded_to") or changes.get("claimed_by"):
        update["$addToSet"] = {"holders": holder}
    doc = await tx.db["tenders"].update({"_id": tender.id, "status": tender.status}, update)
    if doc is None:
        raise Conflict(f"{tender.id} changed meanwhile")
    moved = TenderSummary.model_validate(doc)
    count_move(tx, tender.status, status)
    told = {"holder": moved.holder, "title": moved.title, "lane": moved.lane}
    told |= {name: doc.get(name, "") for name in ("assignment", "override", "recheck")}
    told["was_reviewed"] = tx.reviews.get(run, "")
    tx.emit(TenderMoved(type=f"tender.{step}", tender=tender.id, run=run, **told | changes))
    if tender.status in (REVIEW, BLOCKED, FAILED):
        await inbox.settle(tx, tender.id)
    tx.notify(topic(tender.id))
    if moved.settled:
        tx.notify(MARKET_TOPIC)  # other tenders may come after this one
    if moved.live_pull_request:
        await wake_the_forge(tx, moved)
    return moved


async def wake_the_forge(tx: Tx, tender: TenderSummary) -> None:
    """Has the tender's project polled now. The mark is on the tender, so that tenders do not collide on the project."""
    await tx.db["tenders"].update({"_id": tender.id}, {"$set": {"wakes_the_forge": True}})
    tx.notify(FORGE_TOPIC)


def count_move(tx: Tx, before: str, after: str) -> None:
    totals.count(tx, totals.TENDERS, before, -1)
    totals.count(tx, totals.TENDERS, after)


async def change(tx: Tx, tender: TenderSummary, **changes: Any) -> TenderSummary:
    """Changes a tender within its state. The write also makes a command that races with this one collide with it."""
    times = dict.fromkeys(["updated", "upkeep_at"] if tender.repo and tender.settled else ["updated"], timestamp())
    doc = await tx.db["tenders"].update({"_id": tender.id}, {"$set": changes | times})
    tx.notify(topic(tender.id))
    return TenderSummary.model_validate(doc)


async def fail(tx: Tx, tender: TenderSummary, reason: str, run: str = "", **changes: Any) -> None:
    await move(tx, tender, "failed", run, note=reason, **changes)
    if tender.is_team_part:  # its team hears of it, and goes on
        return
    message = f"{tender.id} failed: {tender.public_title}\n\n{reason}"
    await board.announce(tx, HALL, message, tender.id, "failed")
    await inbox.ask_operator(tx, message, tender.id)


async def block(tx: Tx, tender: TenderSummary, reason: str, run: str = "", waiting: Waiting = "") -> None:
    await move(tx, tender, "blocked", run, note=reason, waiting=waiting)
    if tender.is_team_part:
        return
    command = next_command(tender.id, WAITS[waiting].action)
    advice = f"Go on with `{command}`, or `tenderhall tender cancel {tender.id}`."
    await inbox.ask_operator(tx, f"{tender.id} is blocked: {tender.public_title}\n\n{reason}\n\n{advice}", tender.id)
