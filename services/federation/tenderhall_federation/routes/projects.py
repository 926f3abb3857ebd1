from typing import Annotated

from fastapi import APIRouter, Depends

from tenderhall_base.wire.common import Done, Name
from tenderhall_base.wire.projects import NewProject, Project, ProjectChanges, Projects
from tenderhall_federation.commands import failing_checks
from tenderhall_federation.routes.dependencies import After, Command, Operator, OperatorCommand, Seen, TheHall, Wait
from tenderhall_federation.runners import preflights
from tenderhall_federation.state import projects
from tenderhall_federation.storage.transaction import Tx
from tenderhall_federation.trials import start_and_end

router = APIRouter(prefix="/projects", tags=["projects"])


async def _as_seen(command: OperatorCommand, name: Name, seen: Seen = "") -> Command:
    return command.as_seen(f"the project {name}", seen, lambda db: projects.read(db, name))


Decision = Annotated[Command, Depends(_as_seen)]


@router.get("")
async def list_projects(hall: TheHall, _: Operator) -> Projects:
    return await projects.listing(hall.db)


@router.post("")
async def add_project(command: OperatorCommand, body: NewProject) -> Project:
    """Adds a project, and has a runner try its set-up and check. Its `state` then becomes `ready` or `failing`."""
    return await command(Project, lambda tx: preflights.request(tx, body))


@router.get("/{name}")
async def read_project(hall: TheHall, _: Operator, name: Name, after: After = 0, wait: Wait = 0) -> Project:
    """Returns a project. With `wait`, it waits until its try has ended or has printed more than `after` lines."""
    return await hall.store.signals.until(
        projects.TOPIC, lambda: projects.read(hall.db, name), lambda seen: seen.settled or seen.log_length > after, wait
    )


@router.post("/{name}/edit")
async def edit_project(command: Decision, name: Name, body: ProjectChanges) -> Project:
    """Changes a project. Tenders that were held for a failing check go on."""

    async def edit(tx: Tx) -> Project:
        project = await projects.edit(tx, name, body)
        await failing_checks.release(tx, {"project": name})
        return project

    return await command(Project, edit)


@router.post("/{name}/remove")
async def remove_project(command: Decision, name: Name) -> Done:
    async def remove(tx: Tx) -> Done:
        done = await projects.remove(tx, name)
        await start_and_end.forget_project(tx, name)
        return done

    return await command(Done, remove)
