from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import APIRouter, Query

from tenderhall_base.wire.common import Receipt
from tenderhall_base.wire.market import NewBid
from tenderhall_base.wire.tenders import (
    Amendment,
    Award,
    Claim,
    Close,
    Dispatch,
    Dispatched,
    DispatchTender,
    Merge,
    NewTender,
    Reasons,
    Rejection,
    Remark,
    Tender,
    Tenders,
)
from tenderhall_federation.commands import amendments, merges, new_tenders, rechecks, refusals, reviews, tenders
from tenderhall_federation.council import commands, teams
from tenderhall_federation.operations import needs
from tenderhall_federation.routes.dependencies import (
    OPEN_READ,
    Cursor,
    Limit,
    MemberCommand,
    OperatorCommand,
    TheHall,
    Wait,
)
from tenderhall_federation.state import lifecycle, queries
from tenderhall_federation.storage.transaction import Tx

router = APIRouter(tags=["tenders"])

Work = Callable[[Tx], Awaitable[Receipt]]
NeedKey = Annotated[str, Query(max_length=200, description="A `key` from /needs. If that need is gone, this gets 409.")]


def _answering(need: str, tender_id: str, work: Work) -> Work:
    async def guarded(tx: Tx) -> Receipt:
        await needs.require(tx.db, tender_id, need)
        return await work(tx)

    return guarded if need else work


@router.post("/tenders")
async def mint(hall: TheHall, command: MemberCommand, body: NewTender) -> Receipt:
    if team := body.team:
        return await command(Receipt, lambda tx: teams.mint(tx, body, team, commands.library(hall.config)))
    return await command(Receipt, lambda tx: new_tenders.mint(tx, body))


@router.get("/tenders", dependencies=OPEN_READ)
async def list_tenders(hall: TheHall, status: str = "", limit: Limit = 1_000, cursor: Cursor = None) -> Tenders:
    return await queries.listing(hall.db, status, limit, cursor)


@router.get("/tenders/{tender_id}", dependencies=OPEN_READ)
async def read_tender(hall: TheHall, tender_id: str, wait: Wait = 0) -> Tender:
    """With `wait`, as soon as nothing more will happen to it without a person."""

    async def look() -> Tender:  # one snapshot, so that the status and the runs agree
        return await hall.db.read(lambda db: queries.tender(db, tender_id))

    return await hall.store.signals.until(lifecycle.topic(tender_id.upper()), look, lambda seen: seen.settled, wait)


@router.post("/tenders/{tender_id}/bids")
async def bid(command: MemberCommand, tender_id: str, body: NewBid) -> Receipt:
    return await command(Receipt, lambda tx: tenders.bid(tx, tender_id, body))


@router.post("/tenders/{tender_id}/claim")
async def claim(command: MemberCommand, tender_id: str, body: Claim) -> Receipt:
    return await command(Receipt, lambda tx: tenders.claim(tx, tender_id, body))


@router.post("/tenders/{tender_id}/award")
async def award(command: MemberCommand, tender_id: str, body: Award) -> Receipt:
    return await command(Receipt, lambda tx: tenders.award(tx, tender_id, body))


@router.post("/tenders/{tender_id}/close")
async def close(command: MemberCommand, tender_id: str, body: Close) -> Receipt:
    """With the operator's token it closes. With the holder's it submits the work to the check or to review."""
    return await command(Receipt, lambda tx: tenders.close(tx, tender_id, body))


@router.post("/tenders/{tender_id}/accept")
async def accept(command: MemberCommand, tender_id: str, body: Remark | None = None, need: NeedKey = "") -> Receipt:
    return await command(
        Receipt, _answering(need, tender_id, lambda tx: reviews.accept(tx, tender_id, body or Remark()))
    )


@router.post("/tenders/{tender_id}/reject")
async def reject(command: MemberCommand, tender_id: str, body: Rejection | None = None, need: NeedKey = "") -> Receipt:
    """Work in review, or with the operator's token also closed work."""
    return await command(
        Receipt, _answering(need, tender_id, lambda tx: reviews.reject(tx, tender_id, body or Rejection()))
    )


@router.post("/tenders/{tender_id}/amend")
async def amend(command: MemberCommand, tender_id: str, body: Amendment) -> Receipt:
    return await command(Receipt, lambda tx: amendments.amend(tx, tender_id, body))


@router.post("/tenders/{tender_id}/approve")
async def approve(command: OperatorCommand, tender_id: str, need: NeedKey = "") -> Receipt:
    return await command(Receipt, _answering(need, tender_id, lambda tx: amendments.approve(tx, tender_id)))


@router.post("/tenders/{tender_id}/refuse")
async def refuse(command: MemberCommand, tender_id: str, body: Reasons) -> Receipt:
    return await command(Receipt, lambda tx: refusals.refuse(tx, tender_id, body))


@router.post("/tenders/{tender_id}/override")
async def override(command: OperatorCommand, tender_id: str, body: Reasons) -> Receipt:
    """Overrides an agent's refusal, or the input gate."""
    return await command(Receipt, lambda tx: refusals.override(tx, tender_id, body))


@router.post("/tenders/{tender_id}/merge")
async def merge(command: OperatorCommand, tender_id: str, body: Merge | None = None) -> Receipt:
    """Queues the merge. Its result is the tender's next run."""
    return await command(Receipt, lambda tx: merges.request(tx, tender_id, body or Merge()))


@router.post("/tenders/{tender_id}/recheck")
async def recheck(command: OperatorCommand, tender_id: str) -> Receipt:
    """Has its stored work judged again, with no agent run. Its result is the tender's next run."""
    return await command(Receipt, lambda tx: rechecks.request(tx, tender_id))


@router.post("/tenders/{tender_id}/cancel")
async def cancel(command: MemberCommand, tender_id: str, body: Remark | None = None, need: NeedKey = "") -> Receipt:
    return await command(
        Receipt, _answering(need, tender_id, lambda tx: tenders.cancel(tx, tender_id, body or Remark()))
    )


@router.post("/tenders/{tender_id}/dispatch")
async def dispatch_tender(command: MemberCommand, tender_id: str, body: DispatchTender | None = None) -> Receipt:
    return await command(Receipt, lambda tx: tenders.dispatch(tx, tender_id, body or DispatchTender()))


@router.post("/dispatch")
async def dispatch(hall: TheHall, command: MemberCommand, body: Dispatch) -> Dispatched:
    """Mints a tender for the prompt, and answers when its one attempt has ended."""
    minted = await command(Receipt, lambda tx: tenders.mint_for_prompt(tx, body))
    return await tenders.outcome(hall.store, minted.id, hall.config.dispatch_timeout)
