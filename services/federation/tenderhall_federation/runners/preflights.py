"""Preflights, in which a runner tries a project's set-up and check once and reports as it goes."""

import re
import secrets

from tenderhall_base.errors import Conflict
from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.wire.common import Done
from tenderhall_base.wire.events.payloads import ProjectChanged
from tenderhall_base.wire.projects import NewProject, Preflight, PreflightReply, PreflightReport, Project
from tenderhall_federation.commands import failing_checks
from tenderhall_federation.identity.roster import RUNNERS_TAKING_WORK
from tenderhall_federation.state import projects
from tenderhall_federation.storage.transaction import Tx, from_now, past

TOPIC = "preflights"
_LINES_KEPT = 1_000
# A try whose runner has stopped reporting is made again.
_WAITING = {"$or": [{"state": "queued"}, {"state": "running", **past("lease_until")}]}


async def request(tx: Tx, new: NewProject) -> Project:
    present = await tx.db["runners"].find(RUNNERS_TAKING_WORK, only=["is_guest"])
    if not any(_suits(runner, present, new.repo, new.runner) for runner in present):
        whom = f"the runner {new.runner} is not" if new.runner else "no runner that reaches the repository is"
        raise Conflict(f"{whom} present to try the project; `tenderhall runner list` shows the runners")
    tx.notify(TOPIC)
    return await projects.add(tx, new)


def _suits(runner: Doc, present: list[Doc], repo: str, wanted: str) -> bool:
    """A guest learns the project's variables, so it is asked only by name, or where the hall has no runner."""
    if wanted:
        return bool(runner["_id"] == wanted)
    return not runner.get("is_guest") or (all(each.get("is_guest") for each in present) and not repo.startswith("/"))


async def is_any_waiting(db: Database) -> bool:
    return bool(await db["projects"].count(_WAITING, 1))


async def next_for(db: Database, runner: str) -> Doc | None:
    waiting = await db["projects"].find(_WAITING, [("updated", 1)])
    present = await db["runners"].find(RUNNERS_TAKING_WORK, only=["is_guest"]) if waiting else []
    own = [each for each in present if each["_id"] == runner]
    return next((doc for doc in waiting if own and _suits(own[0], present, doc["repo"], doc["host"])), None)


async def take(tx: Tx, runner: str, seconds: float) -> PreflightReply:
    if (doc := await next_for(tx.db, runner)) is None:
        return PreflightReply(preflight=None)
    ticket = secrets.token_hex(6)
    project = await projects.change(tx, doc["_id"], state="running", runner=runner, ticket=ticket, log=[], log_length=0)
    await _renew(tx, project.name, seconds)
    return PreflightReply(preflight=Preflight(project=project, ticket=ticket, seconds=seconds))


async def report(tx: Tx, runner: str, name: str, news: PreflightReport, seconds: float) -> Done:
    doc = await tx.db["projects"].one({"_id": name, "state": "running", "runner": runner, "ticket": news.ticket})
    if doc is None:
        raise Conflict(f"this try of the project {name} is no longer wanted")
    project = Project.model_validate(doc)
    await _renew(tx, name, seconds)
    if (unseen := news.length - project.log_length) > 0:  # Lines are sent again after a lost reply.
        log = [*project.log, *news.lines[-unseen:]][-_LINES_KEPT:]
        await projects.change(tx, name, log=log, log_length=news.length)
    if news.is_ready is None:
        return Done(status="running")
    if news.found:
        await projects.take_findings(tx, project, news.found)
    # A commit is no branch, so a project that was added on a detached HEAD gets no base.
    is_branch = news.found and not re.fullmatch("[0-9a-f]{40,64}", news.found.base)
    base = project.base or (news.found.base if news.found and is_branch else "")
    state = "ready" if news.is_ready else "failing"
    await projects.change(tx, name, state=state, note=news.note, base=base)
    tx.emit(ProjectChanged(type="project.tried", project=name, state=state))
    if news.is_ready:
        await failing_checks.release(tx, {"project": name})
    return Done(status=state)


async def _renew(tx: Tx, name: str, seconds: float) -> None:
    await tx.db["projects"].update({"_id": name}, [{"$set": {"lease_until": from_now(seconds)}}])
