"""Results wait on disk until federation has taken them, so that neither side's crash loses one."""

import logging
import threading
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, TypeAdapter, ValidationError

from tenderhall_agents.federation.client import FederationClient
from tenderhall_base.errors import Conflict, HallError, Unauthorized, Unavailable
from tenderhall_base.files_and_disk import read_text, remove_tree, write_text
from tenderhall_base.stores import format_versions
from tenderhall_base.wire.agents.chat_models import Answer
from tenderhall_base.wire.quota import QuotaReading
from tenderhall_base.wire.runs import Entry, RunResult, Usage

FORMAT_VERSION = 1

_RESULT_FILE = "parcel.json"
_RETRY_SECONDS = 1.0

log = logging.getLogger(__name__)


class SpooledResult(BaseModel):
    format: Literal[1] = 1
    result: RunResult
    entries: list[Entry]
    usage: Usage
    quota: QuotaReading | None = None


class Reply(BaseModel):
    """The answer to a turn of the council."""

    format: Literal[1] = 1
    answer: Answer


def require_readable(root: Path) -> None:
    for path in sorted(root.glob(f"*/{_RESULT_FILE}")):
        format_versions.require_readable_file(path, FORMAT_VERSION)


class Spool:
    def __init__(self, root: Path, refused: Path, client: FederationClient, stopping: threading.Event) -> None:
        self._root, self._refused, self._client, self._stopping = root, refused, client, stopping

    def outbox(self, run: str) -> Path:
        return self._root / run / "files"

    def send(self, run: str, spooled: SpooledResult | Reply) -> bool:
        """Returns whether federation has taken the result, and needs the run's workspace no more."""
        try:
            write_text(self._root / run / _RESULT_FILE, spooled.model_dump_json())
        except OSError as error:
            log.error("the result of run %s is only in memory: %s", run, error)
        return self._deliver(run, spooled)

    def send_leftovers(self) -> None:
        require_readable(self._root)
        for folder in sorted(self._root.glob("*")):
            if not (folder / _RESULT_FILE).exists():
                remove_tree(folder)
                continue
            try:
                text = read_text(folder / _RESULT_FILE)
                spooled = TypeAdapter[SpooledResult | Reply](SpooledResult | Reply).validate_json(text)
            except (ValidationError, HallError) as error:
                self._set_aside(folder.name, error)
            else:
                self._deliver(folder.name, spooled)

    def _deliver(self, run: str, spooled: SpooledResult | Reply) -> bool:
        is_settled = False
        while True:
            try:
                is_settled = self._hand_in(run, spooled)
            except Conflict as error:
                log.info("the result of run %s is no longer wanted: %s", run, error)
            except (Unavailable, Unauthorized) as error:
                log.warning("the result of run %s waits: %s", run, error)
                if self._stopping.wait(_RETRY_SECONDS):
                    return False
                continue
            except HallError as error:
                self._set_aside(run, error)
            remove_tree(self._root / run)
            return is_settled

    def _hand_in(self, run: str, spooled: SpooledResult | Reply) -> bool:
        if isinstance(spooled, Reply):
            self._client.report_answer(run, spooled.answer)
            return True
        self._client.report_progress(run, spooled.result, spooled.entries, spooled.usage, spooled.quota, is_final=True)
        for file in self.outbox(run).glob("*"):
            self._client.store_file(file.name, file.read_bytes())
        return not self._client.report_result(run, spooled.result).keeps_files

    def _set_aside(self, run: str, error: Exception) -> None:
        place = self._refused / f"{run}.result"
        log.error("the result of run %s cannot be delivered, and is kept in %s: %s", run, place, error)
        if (self._root / run).exists():
            place.parent.mkdir(exist_ok=True)
            (self._root / run).rename(place)
