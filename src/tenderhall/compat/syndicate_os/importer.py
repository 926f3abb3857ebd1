"""The import of a syndicate-os folder into a hall."""

from collections.abc import Iterator
from pathlib import Path

from tenderhall.api.memory import MemoryClient
from tenderhall.client import Client
from tenderhall.compat.syndicate_os import federation_files, memory_files, paths, semantica_files
from tenderhall.compat.syndicate_os.federation_files import Placed
from tenderhall.compat.syndicate_os.paths import Folder
from tenderhall.compat.syndicate_os.report import Report
from tenderhall.config.location import Location
from tenderhall_base.errors import HallError, Unavailable
from tenderhall_base.http.client import Connection
from tenderhall_base.wire.operations.imports import MAX_RECORDS, Batch, OldTender, Results, tender_number

_BATCH_CHARACTERS = 500_000


def read(folder: Folder) -> list[Placed]:
    return [*federation_files.records(folder), *semantica_files.records(folder)]


def bring_over(root: Path, location: Location) -> Report:
    """Imports a folder without changing it. Each batch is one transaction, so a broken import can be run again."""
    folder = paths.survey(root, report := Report())
    records = read(folder)
    try:
        _send(records, Connection(location.federation_url, location.token), report)
        if location.memory_core_url and folder.memory_files:
            agents = Client(location.federation_url, location.token).health().agents or []
            memory_files.store(folder, agents, MemoryClient(location))
    except Unavailable as error:
        raise HallError(f"the import broke off: {error}. Run it again; it takes nothing twice") from error
    for path in [] if location.memory_core_url else folder.memory_files:
        report.skip(folder.shown(path), "memory is switched off, or its address is not known; import again later")
    return report


def _send(records: list[Placed], federation: Connection, report: Report) -> None:
    highest = max((tender_number(record.id) for _, record in records if isinstance(record, OldTender)), default=0)
    for some in _batches(records):
        batch = Batch(records=[record for _, record in some], highest_tender=highest)
        results = federation.post("/import/records", Results, batch).results
        for (where, record), result in zip(some, results, strict=True):
            tally = report.tally(record.kind)
            tally.imported += result.state == "imported"
            tally.known += result.state == "known"
            if result.note:
                (report.skip if result.state == "skipped" else report.note)(where, result.note)


def _batches(records: list[Placed]) -> Iterator[list[Placed]]:
    batch, size = [], 0
    for placed in records:
        batch.append(placed)
        size += len(placed[1].model_dump_json())
        if len(batch) == MAX_RECORDS or size > _BATCH_CHARACTERS or placed is records[-1]:
            yield batch
            batch, size = [], 0
