from fastapi import APIRouter

from tenderhall_base.wire.market import MarketReport, Pause, Paused, Resume, Resumed
from tenderhall_federation.market import report
from tenderhall_federation.operations import pauses
from tenderhall_federation.routes.dependencies import OPEN_READ, OperatorCommand, TheHall

router = APIRouter(tags=["market"])


@router.get("/market", dependencies=OPEN_READ)
async def read_report(hall: TheHall) -> MarketReport:
    return await hall.db.read(lambda db: report.of(db, hall.store.rules))


@router.post("/pause")
async def pause(command: OperatorCommand, body: Pause | None = None) -> Paused:
    return await command(Paused, lambda tx: pauses.pause(tx, body or Pause()))


@router.post("/resume")
async def resume(command: OperatorCommand, body: Resume | None = None) -> Resumed:
    """Ends the hall's pause, resets the breakers, and tries parked accounts again."""
    return await command(Resumed, lambda tx: pauses.resume(tx, body or Resume()))
