from fastapi import APIRouter

from tenderhall_base.wire.common import Name
from tenderhall_base.wire.merges import Merges
from tenderhall_base.wire.tenders import MergeQueue
from tenderhall_federation.commands import merge_requests
from tenderhall_federation.routes.dependencies import Operator, OperatorCommand, TheHall

router = APIRouter(prefix="/merges", tags=["tenders"])


@router.get("")
async def list_merges(hall: TheHall, _: Operator, project: Name = "") -> MergeQueue:
    """Lists the closed work that has not landed: what is in a merge queue, and then what is ready for one."""
    return await hall.db.read(lambda db: merge_requests.unlanded(db, project))


@router.post("")
async def merge_several(command: OperatorCommand, body: Merges) -> MergeQueue:
    """Queues tenders, with the earlier ones that they come after. Each one's result is its next run."""
    return await command(MergeQueue, lambda tx: merge_requests.request(tx, body))
