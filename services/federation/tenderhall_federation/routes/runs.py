from fastapi import APIRouter, Response

from tenderhall_base.wire.runs import Sha256, Transcript
from tenderhall_federation.routes.dependencies import After, Known, Limit, TheHall, Wait
from tenderhall_federation.runners import transcripts
from tenderhall_federation.state import queries
from tenderhall_federation.storage import files

router = APIRouter(tags=["runs"])


@router.get("/runs/{run_id}/transcript")
async def read_transcript(
    hall: TheHall, caller: Known, run_id: str, after: After = 0, limit: Limit = 200, wait: Wait = 0
) -> Transcript:
    caller.must_be((await queries.run(hall.db, run_id)).agent, "read this transcript")
    return await transcripts.read(hall.store, run_id, after, limit, wait)


@router.get("/files/{sha256}", response_class=Response)
async def read_file(hall: TheHall, _: Known, sha256: Sha256) -> Response:
    download = {"Content-Disposition": "attachment", "X-Content-Type-Options": "nosniff"}
    return Response(await files.content(hall.db, sha256), media_type="application/octet-stream", headers=download)
