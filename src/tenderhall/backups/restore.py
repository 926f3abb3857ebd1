"""The restore of a backup into a hall that is running and empty."""

from pathlib import Path

from tenderhall.backups import archive, home_files
from tenderhall.backups.archive import Reader
from tenderhall.backups.backup import Summary
from tenderhall.backups.stores import FEDERATION, MEMORY, PROVENANCE, Stores
from tenderhall.config.home import Home
from tenderhall.config.location import Location
from tenderhall_base.errors import Conflict, HallError, Invalid
from tenderhall_base.wire.common import Done
from tenderhall_base.wire.operations.backups import PREFIX, Origin, Readiness, Reopened
from tenderhall_base.wire.provenance import Audit


class Restored(Summary):
    interrupted: list[str]
    agent_tokens: int
    set_aside: str
    is_audited: bool


def check(path: Path) -> Summary:
    with archive.reading(path) as backup:
        backup.verify()
        home_files.members(backup)
        return Summary.of(path, backup.manifest)


def restore(home: Home, location: Location, path: Path, *, without_memory: bool = False) -> Restored:
    summary, stores = check(path), Stores.at(location)
    with archive.reading(path) as backup:
        summary.has_memory &= not without_memory
        _require_ready(home, stores, backup, with_memory=summary.has_memory)
        stores[FEDERATION].post(f"{PREFIX}/begin", Done)
        try:
            _load(stores, backup, with_memory=summary.has_memory)
            set_aside = home_files.restore(home, backup)
            origin = Origin(hall=summary.hall, taken=summary.taken)
            reopened = stores[FEDERATION].post(f"{PREFIX}/finish", Reopened, origin)
        except (HallError, OSError) as error:
            raise HallError(f"the restore did not finish: {error}. Run it again; the hall waits for that") from error
    if problem := _audit(stores):
        summary.warnings.append(f"the audit did not pass: {problem}")
    if stores.state.has_memory and not summary.has_memory:
        summary.warnings.append("no memories were restored; the agents learn what they can from the event log")
    return Restored(**dict(summary), **dict(reopened), set_aside=str(set_aside or ""), is_audited=not problem)


def _require_ready(home: Home, stores: Stores, backup: Reader, *, with_memory: bool) -> None:
    """Checks all that can be known beforehand, so that a refusal changes nothing."""
    ready: dict[str, Readiness] = {FEDERATION: stores.state}
    for store in [PROVENANCE, MEMORY] if stores.state.has_memory else [PROVENANCE]:
        ready[store] = stores[store].get(f"{PREFIX}/readiness", Readiness, restore=stores.state.restore)
    if held := [each for store in ready.values() for each in store.holds]:
        raise Conflict(
            f"this hall is not empty ({', '.join(held)}), so nothing was restored. Start one in a new home, with"
            " `export TENDERHALL_HOME=NEW_FOLDER` and `tenderhall up`, and restore into that"
        )
    if with_memory and MEMORY not in ready:
        raise Conflict(
            "the backup holds memories, but this hall's memory is switched off. Start it with MEMORY_ENABLED=true, or"
            " leave them out with --without-memory"
        )
    release = backup.manifest.release
    for store, contents in backup.manifest.stores.items():
        if store not in (FEDERATION, PROVENANCE, MEMORY) or (store in ready and contents.format > ready[store].format):
            raise Invalid(f"the backup's {store} is from the newer release {release}; upgrade Tenderhall")
    if home_files.members(backup) and not stores.live_in(home):
        raise Conflict(f"{home.path} is not this hall's home, where the agents must go; restore on the hall's own host")


def _load(stores: Stores, backup: Reader, *, with_memory: bool) -> None:
    for store in [FEDERATION, PROVENANCE, MEMORY] if with_memory else [FEDERATION, PROVENANCE]:
        stores[store].upload(f"{PREFIX}/load", backup.chunks(archive.member_of(store)))
    if stores.state.has_memory and not with_memory:  # memory's position is still in the empty hall's event log
        stores[MEMORY].post(f"{PREFIX}/load", Done, nothing=True)


def _audit(stores: Stores) -> str:
    try:
        audit = stores[PROVENANCE].get("/audit", Audit)
    except HallError as error:
        return str(error)
    return audit.problem or audit.unchecked
