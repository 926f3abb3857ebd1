from fastapi import APIRouter, Response

from tenderhall_base.wire.agents.trials import NewTrial, Trial, Trials
from tenderhall_base.wire.common import Name
from tenderhall_federation.routes.dependencies import After, Cursor, Limit, Operator, OperatorCommand, TheHall, Wait
from tenderhall_federation.state import projects
from tenderhall_federation.trials import results, start_and_end, stored

router = APIRouter(tags=["trials"])


@router.post("/projects/{name}/trials")
async def start_trial(command: OperatorCommand, name: Name, body: NewTrial) -> Trial:
    """Tries agents on the project's own past fixes. The same request again joins a trial that is still under way."""
    return await command(Trial, lambda tx: start_and_end.start(tx, name, body))


@router.get("/projects/{name}/trials")
async def list_trials(hall: TheHall, _: Operator, name: Name, limit: Limit = 50, cursor: Cursor = None) -> Trials:
    return await stored.listing(hall.db, (await projects.read(hall.db, name)).name, limit, cursor)


@router.get("/trials/{trial_id}")
async def read_trial(hall: TheHall, _: Operator, trial_id: Name, after: After = 0, wait: Wait = 0) -> Trial:
    """Returns a trial. With `wait`, it waits until the trial has ended or its `step` is past `after`."""
    return await hall.store.signals.until(
        projects.TOPIC, lambda: results.read(hall.db, trial_id), lambda seen: seen.settled or seen.step > after, wait
    )


@router.get("/trials/{trial_id}/csv", response_class=Response)
async def read_trial_as_csv(hall: TheHall, _: Operator, trial_id: Name) -> Response:
    """Returns its results as the table that `tenderhall market replay` reads."""
    trial = await results.read(hall.db, trial_id)
    download = {"Content-Disposition": f'attachment; filename="{trial.id.lower()}.csv"'}
    return Response(trial.as_csv(), media_type="text/csv", headers=download)


@router.post("/trials/{trial_id}/cancel")
async def cancel_trial(command: OperatorCommand, trial_id: Name) -> Trial:
    """Stops a trial. Its results so far still seed the project's records."""
    return await command(Trial, lambda tx: start_and_end.cancel(tx, trial_id))
