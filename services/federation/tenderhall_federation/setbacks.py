"""Handing a tender that cannot go on to a person."""

from typing import Any

from tenderhall_base.wire.common import HALL
from tenderhall_base.wire.tenders import TenderSummary, Waiting, way_on
from tenderhall_federation import board, inbox
from tenderhall_federation.lifecycle import move
from tenderhall_federation.store import Tx


async def fail(tx: Tx, tender: TenderSummary, reason: str, run: str = "", **changes: Any) -> None:
    await move(tx, tender, "failed", run, note=reason, **changes)
    if tender.is_team_part:  # its team hears of it, and goes on
        return
    message = f"{tender.id} failed: {tender.title}\n\n{reason}"
    await board.announce(tx, HALL, message, tender.id, "failed")
    await inbox.alert_operator(tx, message, tender.id)


async def block(tx: Tx, tender: TenderSummary, reason: str, run: str = "", waiting: Waiting = "") -> None:
    await move(tx, tender, "blocked", run, note=reason, waiting=waiting)
    if tender.is_team_part:
        return
    advice = f"Go on with `{way_on(tender.id, waiting)}`, or `tenderhall tender cancel {tender.id}`."
    await inbox.alert_operator(tx, f"{tender.id} is blocked: {tender.title}\n\n{reason}\n\n{advice}", tender.id)
