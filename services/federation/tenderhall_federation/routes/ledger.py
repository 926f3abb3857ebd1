from fastapi import APIRouter

from tenderhall_base.wire.ledger import Ack, Acked, Balance, Ledger, Outcomes, OutcomeStats, Scoreboard
from tenderhall_federation.routes.dependencies import OPEN_READ, Cursor, Limit, MemberCommand, TheHall
from tenderhall_federation.state import ledger, outcomes

router = APIRouter(tags=["credit and outcomes"])


@router.post("/ack")
async def ack(command: MemberCommand, body: Ack) -> Acked:
    return await command(Acked, lambda tx: ledger.ack(tx, body))


@router.get("/altruism", dependencies=OPEN_READ)
async def read_balances(hall: TheHall) -> dict[str, Balance]:
    return await ledger.balances(hall.db)


@router.get("/scoreboard", dependencies=OPEN_READ)
async def read_scoreboard(hall: TheHall, limit: Limit = 1_000, cursor: Cursor = None) -> Scoreboard:
    return await ledger.scoreboard(hall.db, limit, cursor)


@router.get("/ledger", dependencies=OPEN_READ)
async def read_ledger(hall: TheHall, agent: str = "", limit: Limit = 50, cursor: Cursor = None) -> Ledger:
    return await ledger.entries(hall.db, agent, limit, cursor)


@router.get("/outcomes", dependencies=OPEN_READ)
async def read_outcomes(hall: TheHall, limit: Limit = 50, cursor: Cursor = None) -> Outcomes:
    return await outcomes.latest(hall.db, limit, cursor)


@router.get("/outcomes/stats", dependencies=OPEN_READ)
async def read_outcome_stats(hall: TheHall) -> OutcomeStats:
    return await outcomes.stats(hall.db)
