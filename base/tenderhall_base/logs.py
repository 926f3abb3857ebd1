"""Logging. Each line is a JSON object that names its request and run, and holds no secret."""

import contextlib
import json
import logging
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from tenderhall_base.redaction import scrub
from tenderhall_base.text import clean, clip

REQUEST_HEADER = "X-Request-Id"
IDS = ("request", "run")

_LONGEST_TEXT = 16_000
_ids: ContextVar[dict[str, str] | None] = ContextVar("ids", default=None)

log = logging.getLogger(__name__)


@contextlib.contextmanager
def about(request: str, run: str = "") -> Iterator[None]:
    ids = {"request": request, "run": run}
    earlier = _ids.set(ids)
    try:
        yield
    finally:
        ids.clear()  # A task that was started in this block may live on and serve other requests.
        _ids.reset(earlier)


def note_run(run: str) -> None:
    """Adds the run to the current log context, for when only the request's token names it."""
    if run and (ids := _ids.get()):
        ids["run"] = run


def onward_headers() -> dict[str, str]:
    """Returns the headers that pass the current request's id on to another service."""
    return {REQUEST_HEADER: ids["request"]} if (ids := _ids.get()) else {}


def begin(part: str, secrets: Iterable[str]) -> None:
    """Sends the log, and uncaught errors, to stderr. A terminal gets plain text in place of JSON."""
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(part, secrets, is_plain=sys.stderr.isatty()))
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.getLogger("httpx").setLevel(logging.WARNING)
    logging.captureWarnings(True)
    # FastAPI causes this warning and hides it, but not for a model that is built on first use, as ours are.
    warnings.filterwarnings("ignore", "The 'alias' attribute with value 'body' ")
    sys.excepthook = lambda _, error, __: log.critical("%s broke", part, exc_info=error)
    threading.excepthook = lambda failure: log.error("a thread broke", exc_info=failure.exc_value)


class Formatter(logging.Formatter):
    def __init__(self, part: str, secrets: Iterable[str], *, is_plain: bool = False) -> None:
        super().__init__()
        self._part, self._secrets, self._is_plain = part, sorted(set(secrets), key=len, reverse=True), is_plain

    def format(self, record: logging.LogRecord) -> str:
        """Formats a record. Its `fields` are not searched for secrets, so they must be numbers and fixed words."""
        entry = {
            "ts": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "part": self._part,
            "logger": record.name,
            "message": self._safe(record.getMessage()),
            **{name: clean(value, self._secrets) for name, value in (_ids.get() or {}).items() if value},
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["error"] = self._safe(self.formatException(record.exc_info))
        return in_words(entry) if self._is_plain else json.dumps(entry)

    def _safe(self, text: str) -> str:
        return clip(scrub(clean(text, self._secrets)), _LONGEST_TEXT)


def entry_in(line: str) -> dict[str, Any]:
    """Parses a log line. Returns {} for a line in another format, such as an engine's or an earlier release's."""
    if not line.startswith('{"ts"'):
        return {}
    try:
        entry: dict[str, Any] = json.loads(line)
        datetime.fromisoformat(entry["ts"]).astimezone()
        texts = [entry["level"], entry["message"], *(entry.get(name, "") for name in IDS)]
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        return {}
    return entry if all(isinstance(each, str) for each in texts) else {}


def in_words(entry: dict[str, Any]) -> str:
    when = datetime.fromisoformat(entry["ts"]).astimezone()
    named = {entry[name]: name for name in IDS if name in entry and entry[name] not in entry["message"]}
    ids = "".join(f" [{name} {value}]" for value, name in named.items())
    line = f"{when:%Y-%m-%d %H:%M:%S} {entry['level'].upper()} {entry['message']}{ids}"
    return f"{line}\n{entry['error']}" if "error" in entry else line


def readable(line: str) -> str:
    return in_words(entry) if (entry := entry_in(line)) else line
