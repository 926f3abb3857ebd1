"""The needs of guests' work whose second proof does not start, since the hall's own runner is away or has no slot."""

from tenderhall_base.stores.mongo import Database
from tenderhall_base.text import headline, timestamp_in
from tenderhall_base.wire.operations.status import Need
from tenderhall_federation.commands import second_proofs
from tenderhall_federation.identity.roster import RUNNERS_TAKING_WORK
from tenderhall_federation.market.lanes_and_runners import is_paused
from tenderhall_federation.state import queries, versions

_USUAL_WAIT_MINUTES = 15
_AWAY = "The hall's own runner is stopped, lost or out of disk space. `tenderhall status` says which."
_FULL = f"The hall's own runner has had no free slot for {_USUAL_WAIT_MINUTES} minutes. MAX_RUNS gives it more."


async def listing(db: Database, limit: int) -> list[Need]:
    """A pause is a need of its own, and explains the wait."""
    waiting = {"state": "queued", "host": "", "proves": {"$gt": ""}}
    proofs = await db["runs"].find(waiting, [("stamp", 1)], limit, only=["tender", "proves"])
    if not proofs or await is_paused(db):
        return []
    is_present = await db["runners"].count({**RUNNERS_TAKING_WORK, "is_guest": {"$ne": True}}, 1)
    needs = []
    for proof in reversed(proofs):
        tender, work = await queries.summary(db, proof["tender"]), await queries.run(db, proof["proves"])
        if is_present and tender.updated > timestamp_in(-60 * _USUAL_WAIT_MINUTES):
            continue
        detail = f"The work from the guest {work.runner} waits for its second proof. {_FULL if is_present else _AWAY}"
        way_around = second_proofs.way_around(tender) if tender.project else ""
        needs.append(
            Need(
                kind="blocked",
                id=tender.id,
                key=f"blocked/{tender.id}/{work.id}",
                title=headline(tender.title, 200),
                detail=f"{detail} It then goes on by itself. {way_around}".strip(),
                tender=tender.id,
                since=work.ended,
                command="tenderhall status",
                action="recheck",
                versions={tender.id: versions.of_tender(tender)},
            )
        )
    return needs
