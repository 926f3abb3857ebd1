"""A smoke test of a running hall. It leaves nothing behind: its one write is a transaction that changes nothing."""

from collections.abc import Callable, Iterator

from tenderhall.client import Client
from tenderhall.config.location import Location
from tenderhall_base.errors import HallError, Unauthorized
from tenderhall_base.http.client import Connection
from tenderhall_base.wire.memory.memories import MemoryHealth, Recalled
from tenderhall_base.wire.memory.search import Found
from tenderhall_base.wire.provenance import Export, ProvenanceHealth

_NO_SUCH_MAIL = "M-0"


def _expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise HallError(otherwise)


def probes(location: Location) -> Iterator[tuple[str, str]]:
    """Yields each probe's name with the reason why it failed, which is empty if it passed."""
    hall = Client(location.federation_url, location.token)
    provenance = Connection(location.provenance_url, location.token)

    def refuses_strangers() -> None:
        try:
            Client(location.federation_url).mark_read(_NO_SUCH_MAIL)
        except Unauthorized:
            return
        raise HallError("a write with no token was accepted")

    def provenance_is_level() -> None:
        health = provenance.get("/health", ProvenanceHealth, catch_up=True)
        _expect(health.status == "ok", health.problem)
        _expect(health.hall == hall.health().hall, "it belongs to another hall")

    def exports_tenders() -> None:
        newest = hall.tenders(limit=1).tenders
        turtle = provenance.send("POST", "/export", Export(tender=newest[0].id if newest else "")).text
        _expect(all(tender.id in turtle for tender in newest), "the newest tender is not in the export")

    def memory_recalls() -> None:
        core = Connection(location.memory_core_url, location.token)
        core.get("/agents/all/recall", Recalled, q="a test")
        health = core.get("/health", MemoryHealth)
        _expect(health.status == "ok", health.problem)

    def memory_searches() -> None:
        Connection(location.memory_search_url, location.token).get("/search", Found, q="a test")

    checks: dict[str, Callable[[], object]] = {
        "federation and MongoDB answer": hall.health,
        "a write with no token is refused": refuses_strangers,
        "the token can write": lambda: hall.mark_read(_NO_SUCH_MAIL),
        "board and threads can be read": lambda: (hall.board(limit=5), hall.threads(limit=5)),
        "tenders, outcomes and scoreboard can be read": lambda: (hall.tenders(), hall.outcomes(), hall.scoreboard()),
        "a runner is present": lambda: _expect(hall.roster().runners, "none has checked in"),
        "provenance follows the event log": provenance_is_level,
        "provenance exports PROV-O": exports_tenders,
    }
    if location.memory_core_url:
        checks["memory-core recalls"] = memory_recalls
    if location.memory_search_url:
        checks["memory-search searches"] = memory_searches
    for name, check in checks.items():
        try:
            check()
        except HallError as error:
            yield name, str(error)
        else:
            yield name, ""
