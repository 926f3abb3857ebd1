"""Stored projects. Only the operator changes one; a runner fills in what the operator has not given."""

import posixpath
import re
from itertools import count

from tenderhall_base import repository_addresses
from tenderhall_base.errors import Conflict, Invalid, NotFound, about
from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.text import timestamp
from tenderhall_base.wire.common import Done
from tenderhall_base.wire.events.payloads import ProjectChanged
from tenderhall_base.wire.forge import LIVE
from tenderhall_base.wire.projects import Found, NewProject, Project, ProjectChanges, Projects
from tenderhall_base.wire.runs import Run
from tenderhall_base.wire.tenders import NewTender, Status, TenderSummary
from tenderhall_federation.identity import roster
from tenderhall_federation.state import lifecycle, versions
from tenderhall_federation.storage.transaction import Tx

TOPIC = "projects"
# These tenders may yet be worked on, judged again or merged.
_UNFINISHED = {"status": {"$ne": Status.CANCELLED}, "merged": ""}
_NO_PART_OF_A_TRY = {"defaults", "auto_merge", "trust_guests", "label", "pull_requests", "revisions"}


def _from(doc: Doc | None) -> Project:
    project = Project.model_validate(doc)
    project.version = versions.of(project, "repo", "folder", *ProjectChanges.model_fields)
    return project


async def find(db: Database, name: str) -> Project | None:
    doc = await db["projects"].one({"_id": name}) if name else None
    return _from(doc) if doc else None


async def folder_of(db: Database, name: str) -> str:
    return project.folder if (project := await find(db, name)) else ""


async def of(db: Database, tender: TenderSummary) -> Project | None:
    if tender.project or not tender.repo:
        return await find(db, tender.project)
    former = (await db["tenders"].one({"_id": tender.id}) or {}).get("former_project")
    return Project.model_validate(former) if former else None


async def doubts(db: Database, tender: TenderSummary, run: Run) -> bool:
    """Returns whether the run was on a guest whose word does not count for this tender."""
    return run.is_on_a_guest and not ((project := await of(db, tender)) and project.trust_guests)


async def read(db: Database, name: str) -> Project:
    if project := await find(db, name):
        return project
    raise NotFound(f"there is no project {name[:100]}; `tenderhall project list` shows those that there are")


async def located(db: Database, repo: str) -> Project | None:
    doc = await db["projects"].one({"location": repository_addresses.location(repo)}) if repo else None
    return _from(doc) if doc else None


async def listing(db: Database) -> Projects:
    return Projects(projects=[_from(doc) for doc in await db["projects"].find({}, [("_id", 1)])])


async def at(tx: Tx, repo: str, folder: str = "", name: str = "") -> Project:
    """Returns the project at that location, and adds one if there is none."""
    location = repository_addresses.location(repo, folder)
    doc = await tx.db["projects"].one({"location": location})
    if doc and name not in ("", doc["name"]):
        raise Conflict(f"that is the project {doc['name']} already")
    if doc:
        return Project.model_validate(doc)
    if await find(tx.db, name):
        raise Conflict(f"another project is named {name}")
    project = Project(name=name or await _free_name(tx.db, location), repo=repo, folder=folder, updated=timestamp())
    await tx.db["projects"].insert(
        {"_id": project.name, "location": location, **project.model_dump(exclude={"version"})}
    )
    tx.emit(ProjectChanged(type="project.added", project=project.name, repo=repo, folder=folder))
    tx.notify(TOPIC)
    return project


async def _free_name(db: Database, location: str) -> str:
    last = posixpath.basename(location.replace("#", "/").replace(":", "/").rstrip("/")).removesuffix(".git")
    stem = re.sub(r"[^\w.-]+", "-", last).strip(".-")[:80] or "project"
    alike = await db["projects"].find({"_id": {"$regex": f"^{re.escape(stem)}"}}, only=["_id"])
    names = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
    return next(name for name in names if {"_id": name} not in alike)


async def add(tx: Tx, new: NewProject) -> Project:
    project = await edit(tx, (await at(tx, new.repo, new.folder, new.name)).name, new)
    trying = {"state": "queued", "host": new.runner, "ticket": "", "note": "", "log": [], "log_length": 0}
    return await change(tx, project.name, is_added=True, **trying)


async def edit(tx: Tx, name: str, changes: ProjectChanges) -> Project:
    project = await read(tx.db, name)
    given = changes.model_dump(include=set(ProjectChanges.model_fields))
    given = {field: value for field, value in given.items() if value is not None}
    if changes.defaults and changes.defaults.agent:
        with about("agent"):
            given["defaults"]["agent"] = await roster.present(tx.db, changes.defaults.agent)
    changed = [field for field, value in given.items() if value != project.model_dump()[field]]
    if given.get("auto_merge", project.auto_merge) and given.get("pull_requests", project.pull_requests):
        with about("pull_requests"):
            raise Invalid("work lands either by itself or through pull requests; switch one of the two off")
    if "label" in changed:
        given["poll_at"] = timestamp()
        tx.notify(lifecycle.FORGE_TOPIC)
    if set(changed) - _NO_PART_OF_A_TRY:
        given |= {"state": "untried", "ticket": "", "note": ""}
    guessed = [field for field in project.guessed if field not in given]
    # The event names no value, since anyone may read the log and a variable may be a secret.
    tx.emit(ProjectChanged(type="project.changed", project=name, changed=changed))
    return await change(tx, name, **given, guessed=guessed)


async def remove(tx: Tx, name: str) -> Done:
    project = await read(tx.db, name)
    own = {"project": {"$eq": name, "$gt": ""}}
    if held := await tx.db["tenders"].one({**own, "status": {"$in": lifecycle.OPEN}}):
        raise Conflict(f"{held['_id']} of the project {name} is still {held['status']}; finish or cancel it first")
    if held := await tx.db["tenders"].one({**own, "pull_request.state": {"$in": LIVE}}):
        raise Conflict(f"{held['_id']} of the project {name} still has a pull request; merge, close or skip it first")
    # Another repository may get this name, and must not go out under it.
    if remote := await tx.db["agents"].one({"runner": {"$gt": ""}, "open_projects": name}):
        advice = "take it out of `projects` in that agent's agent.toml first"
        raise Conflict(f"the project {name} is open to the remote agent {remote['_id']}; {advice}")
    await tx.db["projects"].delete({"_id": name})
    await tx.db["peers"].update_all({}, {"$pull": {"projects": name}})  # Another repository may get this name.
    # Work that is not merged yet still needs the set-up with which it was proven.
    kept = project.model_dump(exclude={"log", "note", "version"})
    await tx.db["tenders"].update_all(own | _UNFINISHED, {"$set": {"former_project": kept}})
    await tx.db["tenders"].update_all(own, {"$set": {"project": "", "has_own_check": True}})
    tx.emit(ProjectChanged(type="project.removed", project=project.name))
    tx.notify(TOPIC)
    return Done(status="removed")


async def change(tx: Tx, name: str, **changes: object) -> Project:
    """Changes a project. Its tenders follow its repository, and its check unless they have their own."""
    changed = await tx.db["projects"].update({"_id": name}, {"$set": {**changes, "updated": timestamp()}})
    project = _from(changed)
    own = {"project": {"$eq": name, "$gt": ""}, **_UNFINISHED}
    if "check" in changes:
        # A run is judged by the check that it started with. The next one takes the project's.
        running = [doc["tender"] for doc in await tx.db["runs"].find({"state": "running"}, only=["tender"])]
        following = own | {"has_own_check": False, "_id": {"$nin": running}}
        await tx.db["tenders"].update_all(following, {"$set": {"check": project.check}})
    if "repo" in changes:
        await tx.db["tenders"].update_all(own, {"$set": {"repo": project.repo}})
    tx.notify(TOPIC)
    return project


async def take_findings(tx: Tx, project: Project, found: Found) -> None:
    """A runner cannot move a project, nor change what the operator has given."""
    fields: list[str] = [*project.guessed, "found_hosts"]
    if repository_addresses.location(found.repo, found.folder) == repository_addresses.location(
        project.repo, project.folder
    ):
        fields += ["repo", "folder"]
    changes = {field: getattr(found, field) for field in fields if getattr(found, field) != getattr(project, field)}
    if changes or not project.is_examined:
        await change(tx, project.name, **changes, is_examined=True)


def base_of(project: Project) -> str:
    """Returns the base now, since the user may switch branches later. If it is empty, the first run fixes it."""
    return project.base or repository_addresses.checked_out(project.repo)


async def terms_for(tx: Tx, new: NewTender) -> Doc:
    if not (new.repo or new.project):
        return {}
    project = await read(tx.db, new.project) if new.project else await at(tx, new.repo)
    terms: Doc = {"project": project.name, "repo": project.repo, "base": new.base or base_of(project)}
    if new.inherit_check and not new.check:
        terms |= {"check": project.check, "has_own_check": False}
    for field, value in project.defaults.model_dump().items():
        is_given = field in new.model_fields_set if field in ("lane", "attempts") else getattr(new, field)
        if value and not is_given:
            terms[field] = value
    return terms
