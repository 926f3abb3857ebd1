"""The operator's requests to poll a project's forge at once."""

import secrets
from datetime import UTC, datetime, timedelta

from tenderhall_base.errors import Conflict, Invalid, NotFound
from tenderhall_base.stores.mongo import Database
from tenderhall_base.text import timestamp
from tenderhall_base.wire.projects import Project
from tenderhall_base.wire.syncs import NewSync, Sync
from tenderhall_federation.identity import roster
from tenderhall_federation.state import lifecycle, projects
from tenderhall_federation.storage.transaction import Tx

TOPIC = "syncs"
_KEPT_FOR = timedelta(days=1)


async def request(tx: Tx, new: NewSync) -> Sync:
    project = await _project_for(tx.db, new)
    if not await tx.db["runners"].count({**roster.RUNNERS_TAKING_WORK, "is_guest": False}, 1):
        raise Conflict("the hall's own runner is not present, and only that one speaks to a forge")
    chosen = {"project": project.name, "agent": new.agent and await roster.known(tx.db, new.agent)}
    sync = Sync(**new.model_dump() | chosen, id=secrets.token_hex(6))
    times = {"poll_at": timestamp(), "expires": datetime.now(UTC) + _KEPT_FOR}
    await tx.db["syncs"].insert({"_id": sync.id, **sync.model_dump(), **times})
    tx.notify(lifecycle.FORGE_TOPIC)
    return sync


async def _project_for(db: Database, new: NewSync) -> Project:
    if new.project:
        return await projects.read(db, new.project)
    known = (await projects.listing(db)).projects
    first = "".join(new.issues[:1]).casefold()
    fitting = [each for each in known if each.forge.url and first.startswith(f"{each.forge.url.casefold()}/")] or known
    if not fitting:
        raise Invalid("there is no project yet; run `tenderhall project add` in your clone")
    if fitting[1:]:
        raise Invalid(f"name the project, which may be {', '.join(each.name for each in fitting[:10])}")
    return fitting[0]


async def read(db: Database, sync_id: str) -> Sync:
    if doc := await db["syncs"].one({"_id": sync_id}):
        return Sync.model_validate(doc)
    raise NotFound(f"there is no sync {sync_id[:100]}; each is kept for a day")
