"""The protocol between federation and the hosts that call the council's models. It is internal."""

from typing import Annotated

from fastapi import APIRouter, Depends

from tenderhall_base.wire.agents.chat_models import Answer, TurnReply
from tenderhall_base.wire.common import Done, Name
from tenderhall_federation.council import sessions, turn_leases, turns
from tenderhall_federation.council.sessions import TURNS_TOPIC
from tenderhall_federation.council.turn_leases import Taker
from tenderhall_federation.routes import dependencies as deps

router = APIRouter(prefix="/runner", include_in_schema=False)


async def _own_turn(hall: deps.TheHall, caller: deps.Known, turn_id: Name) -> str:
    if caller.guest:
        caller.must_be_runner((await turns.read(hall.db, turn_id)).runner)
    return turn_id


OwnTurn = Annotated[str, Depends(_own_turn)]


async def _cue(hall: deps.AppState, command: deps.Command, taker: Taker, wait: float) -> TurnReply:
    if not await command.finds_work(TURNS_TOPIC, lambda: turn_leases.next_for(hall.db, hall.store.rules, taker), wait):
        return TurnReply(cue=None)
    return await command(TurnReply, lambda tx: turn_leases.take(tx, taker, hall.config.lease_seconds))


@router.post("/hosts/{runner}/cue")
async def cue_runner(
    hall: deps.TheHall, command: deps.RunnerCommand, runner: deps.OwnName, wait: deps.Wait = 0
) -> TurnReply:
    return await _cue(hall, command, Taker(runner=runner), wait)


@router.post("/councils/{session_id}/cue")
async def cue_convener(
    hall: deps.TheHall, command: deps.OperatorCommand, session_id: Name, wait: deps.Wait = 0
) -> TurnReply:
    await sessions.note_attendance(hall.db, session_id)
    return await _cue(hall, command, Taker(session=session_id), min(wait, hall.config.lease_seconds / 3))


@router.post("/turns/{turn_id}/renew")
async def renew(hall: deps.TheHall, command: deps.HostCommand, turn_id: OwnTurn, wait: deps.Wait = 0) -> Done:
    """Renews the lease and holds the request open, so that a cancel reaches the host at once as a 409."""
    await command.repeatable(lambda tx: turns.renew(tx, turn_id, hall.config.lease_seconds))
    await hall.store.signals.until(turns.topic(turn_id), lambda: turns.held(hall.db, turn_id), lambda _: False, wait)
    return Done(status="held")


@router.post("/turns/{turn_id}/answer")
async def answer(command: deps.HostCommand, turn_id: OwnTurn, body: Answer) -> Done:
    return await command(Done, lambda tx: turns.take_answer(tx, turn_id, body))
