from fastapi import APIRouter

from tenderhall_base.wire.agents.senses import Senses
from tenderhall_base.wire.common import Name
from tenderhall_base.wire.gates import Approval, Approvals, ApprovalState, CharterInForce
from tenderhall_base.wire.tenders import Remark
from tenderhall_federation.commands import held_messages
from tenderhall_federation.identity import roster
from tenderhall_federation.routes.dependencies import OPEN_READ, Cursor, Known, Limit, OperatorCommand, TheHall
from tenderhall_federation.runners import senses
from tenderhall_federation.state import approvals

router = APIRouter(tags=["constitution"])


@router.get("/constitution", dependencies=OPEN_READ)
async def read_charter(hall: TheHall, version: Name = "") -> CharterInForce:
    """Returns the charter in force, or an earlier version."""
    await hall.charter.refresh()
    return await hall.charter.read(version)


@router.get("/approvals")
async def list_approvals(
    hall: TheHall, caller: Known, state: ApprovalState | None = None, limit: Limit = 50, cursor: Cursor = None
) -> Approvals:
    caller.must_be("", "list approvals")
    return await approvals.listing(hall.db, state or "", limit, cursor)


@router.post("/approvals/{approval_id}/approve")
async def approve_once(command: OperatorCommand, approval_id: Name, body: Remark | None = None) -> Approval:
    return await command(Approval, lambda tx: held_messages.answer(tx, approval_id, "approved", body or Remark()))


@router.post("/approvals/{approval_id}/deny")
async def deny(command: OperatorCommand, approval_id: Name, body: Remark | None = None) -> Approval:
    return await command(Approval, lambda tx: held_messages.answer(tx, approval_id, "denied", body or Remark()))


@router.get("/agents/{name}/senses")
async def read_senses(hall: TheHall, caller: Known, name: Name) -> Senses:
    agent = await roster.known(hall.db, name)
    caller.must_be(agent, "read these senses")
    return await senses.senses(hall.db, hall.store.rules, agent, None)
