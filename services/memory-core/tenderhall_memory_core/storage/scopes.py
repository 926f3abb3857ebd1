"""The scope of a memory, which is the project that it belongs to."""

from collections.abc import Sequence

from tenderhall_base import repository_addresses
from tenderhall_base.errors import Unavailable
from tenderhall_base.wire.agents.roster import Identity
from tenderhall_base.wire.memory.memories import EVERYWHERE, NO_PROJECT
from tenderhall_memory_core.storage.postgres import Row, Session

# These are the scopes that someone may read. None stands for all of them.
Scopes = Sequence[str] | None


def at(repo: str, folder: str = "") -> str:
    if repository_addresses.is_url(repo) and "#" in repo:  # This is a location already.
        return repo
    return repository_addresses.location(repo, folder) if repo else NO_PROJECT


def taught_for(repo: str) -> str:
    return at(repo) if repo else EVERYWHERE


def includes(scopes: Scopes, scope: str) -> bool:
    return scopes is None or scope in scopes


async def tender_of(db: Session, run: Identity) -> Row:
    if tender := await db.row("runs.tender", id=run.tender):
        return tender
    raise Unavailable(f"memory has not heard of {run.tender} yet, so it cannot tell its project; try again")


async def of_work(db: Session, caller: Identity, repo: str) -> list[str]:
    """Returns the scopes for a task in `repo`. A run's are its tender's, and a folder's include its repository's."""
    own = (await tender_of(db, caller))["scope"] if caller.tender else at(repo)
    whole = await db.value("runs.repo_of", scope=own) if own != NO_PROJECT else None
    return [EVERYWHERE, own, *([at(whole)] if whole else [])]
