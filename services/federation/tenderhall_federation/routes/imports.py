"""The route for `tenderhall import`."""

from fastapi import APIRouter

from tenderhall_base.wire.operations.imports import Batch, Results
from tenderhall_federation.imports import batches
from tenderhall_federation.routes.dependencies import OperatorCommand

router = APIRouter(prefix="/import", include_in_schema=False)


@router.post("/records")
async def take_records(command: OperatorCommand, body: Batch) -> Results:
    return await command(Results, lambda tx: batches.take(tx, body))
