"""The routes on which runners take and report the upkeep of repositories."""

from fastapi import APIRouter

from tenderhall_base.wire.common import Done
from tenderhall_base.wire.upkeep import UpkeepReply, UpkeepReport
from tenderhall_federation.routes.dependencies import OwnName, RunnerCommand, TheHall, Wait
from tenderhall_federation.runners import upkeep_orders

router = APIRouter(prefix="/runner", include_in_schema=False)


@router.post("/hosts/{runner}/upkeep")
async def take_upkeep(hall: TheHall, command: RunnerCommand, runner: OwnName, wait: Wait = 0) -> UpkeepReply:
    if not await command.finds_work(upkeep_orders.TOPIC, lambda: upkeep_orders.due_for(hall.db, runner), wait):
        return UpkeepReply(upkeep=None)
    return await command(UpkeepReply, lambda tx: upkeep_orders.take(tx, runner))


@router.post("/hosts/{runner}/upkeep/report")
async def report_upkeep(command: RunnerCommand, runner: OwnName, body: UpkeepReport) -> Done:
    return await command.repeatable(lambda tx: upkeep_orders.report(tx, runner, body))
