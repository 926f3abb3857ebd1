from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Request

from tenderhall_base.wire.common import Done, Name
from tenderhall_base.wire.roster import Switch
from tenderhall_base.wire.schedules import NewSchedule, RecurringTender, Schedule, Schedules
from tenderhall_federation.council import preparing
from tenderhall_federation.health import Vital
from tenderhall_federation.routes.access import Cursor, Hall, Limit, Operator, OperatorCommand, TheHall
from tenderhall_federation.schedules import keeping
from tenderhall_federation.schedules.timekeeper import Timekeeper

router = APIRouter(prefix="/schedules", tags=["schedules"])


def timekeeper_of(hall: Hall, vitals: Callable[[], Awaitable[list[Vital]]]) -> Timekeeper:
    library = partial(preparing.library, hall.config)
    return Timekeeper(hall.store, library, vitals, hall.memory, hall.config.tokens["operator"])


async def _timekeeper(request: Request) -> Timekeeper:
    timekeeper: Timekeeper = request.app.state.timekeeper
    return timekeeper


@router.get("")
async def list_schedules(hall: TheHall, _: Operator, limit: Limit = 1_000, cursor: Cursor = None) -> Schedules:
    return await keeping.listing(hall.db, limit, cursor)


@router.post("")
async def save_schedule(hall: TheHall, command: OperatorCommand, body: NewSchedule) -> Schedule:
    if isinstance(body.task, RecurringTender) and body.task.tender.team:
        preparing.library(hall.config).format(body.task.tender.team.format, team=True)
    return await command(Schedule, lambda tx: keeping.save(tx, body))


@router.post("/{name}/switch")
async def switch_schedule(command: OperatorCommand, name: Name, body: Switch) -> Schedule:
    return await command(Schedule, lambda tx: keeping.switch(tx, name, body.enabled))


@router.post("/{name}/run")
async def run_schedule(
    timekeeper: Annotated[Timekeeper, Depends(_timekeeper)], command: OperatorCommand, name: Name
) -> Schedule:
    """Once, now, even if it is off. `last` says what came of it."""
    return await timekeeper.fire_now(name, partial(command, Schedule))


@router.post("/{name}/remove")
async def remove_schedule(command: OperatorCommand, name: Name) -> Done:
    return await command(Done, lambda tx: keeping.remove(tx, name))
