from fastapi import APIRouter

from tenderhall_base.wire.common import Name
from tenderhall_base.wire.syncs import NewSync, Sync
from tenderhall_federation.forge import syncs
from tenderhall_federation.routes.dependencies import Operator, OperatorCommand, TheHall, Wait

router = APIRouter(prefix="/syncs", tags=["projects"])


@router.post("")
async def request_sync(command: OperatorCommand, body: NewSync) -> Sync:
    """Has a project's forge polled now, and imports the issues that are named or have the label."""
    return await command(Sync, lambda tx: syncs.request(tx, body))


@router.get("/{sync_id}")
async def read_sync(hall: TheHall, _: Operator, sync_id: Name, wait: Wait = 0) -> Sync:
    """Returns a sync. With `wait`, it waits until that is done or has failed."""
    return await hall.store.signals.until(
        syncs.TOPIC, lambda: syncs.read(hall.db, sync_id), lambda seen: seen.state != "running", wait
    )
