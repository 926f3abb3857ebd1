"""The projects, each with its settings and its last try, and the results of their syncs."""

from fastapi import Response

from tenderhall_base.stores.mongo import Database
from tenderhall_base.wire.agents.trials import NewTrial, Trial, TrialSummary
from tenderhall_base.wire.common import Name
from tenderhall_base.wire.tenders import DEFAULT_GOAL_USD
from tenderhall_federation.forge import syncs
from tenderhall_federation.routes.dependencies import Cursor
from tenderhall_federation.state import projects
from tenderhall_federation.storage.pagination import slice_of
from tenderhall_federation.trials import results, stored
from tenderhall_federation.web import form_suggestions, trial_chart
from tenderhall_federation.web.layout import Private, new_router

router = new_router()

_PAGE, _TRIALS = 60, 10


@router.get("/ui/projects")
async def read_projects(view: Private, cursor: Cursor = None) -> Response:
    listed, following = slice_of((await projects.listing(view.db)).projects, _PAGE, cursor)
    return await view.page("project_list.html", projects=listed, cursor=cursor, next=following)


@router.get("/ui/projects/{name}")
async def read_project(view: Private, name: Name, cursor: Cursor = None) -> Response:
    project = await projects.read(view.db, name)
    agents = await form_suggestions.agents(view.hall)
    is_new = not await view.db["tenders"].count({"project": {"$eq": project.name, "$gt": ""}}, 1)
    trials = await stored.listing(view.db, project.name, _TRIALS, cursor)
    shown = await _worth_showing(view.db, trials.trials)
    return await view.page(
        "project_detail.html",
        project=project,
        agents=agents,
        goal_usd=DEFAULT_GOAL_USD,
        is_new=is_new,
        trial=shown,
        chart=shown and trial_chart.of(shown.standings),
        trials=trials,
        cursor=cursor,
        usual_trial=NewTrial(),
    )


async def _worth_showing(db: Database, trials: list[TrialSummary]) -> Trial | None:
    """A trial that has ended with no result does not hide the results of an earlier one."""
    for each in trials:
        if (trial := await results.read(db, each.id)).results or not trial.settled:
            return trial
    return None


@router.get("/ui/syncs/{sync_id}")
async def read_sync(view: Private, sync_id: Name) -> Response:
    return await view.page("sync.html", sync=await syncs.read(view.db, sync_id))
