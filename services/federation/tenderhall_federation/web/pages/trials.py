"""A trial's page, with each task's results and one run in full."""

from fastapi import Response

from tenderhall_base.wire.common import Name
from tenderhall_federation.state import queries
from tenderhall_federation.trials import results
from tenderhall_federation.web import trial_chart
from tenderhall_federation.web.layout import Private, new_router

router = new_router()


@router.get("/ui/trials/{trial_id}")
async def read_trial(view: Private, trial_id: Name, run: Name = "") -> Response:
    trial = await results.read(view.db, trial_id)
    cells = {(each.commit, each.agent): each for each in (*trial.unjudged, *trial.results)}
    cell = next((each for each in cells.values() if each.run == run), None)
    chosen = await queries.run(view.db, run) if cell else None
    chart = trial_chart.of(trial.standings)
    return await view.page("trial_detail.html", trial=trial, chart=chart, cells=cells, cell=cell, run=chosen)
