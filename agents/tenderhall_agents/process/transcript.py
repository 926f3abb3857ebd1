"""A run's transcript and cost, held until federation has them."""

import math
import re
import threading
from collections.abc import Mapping
from typing import Any

from tenderhall_base.redaction import KeyLines, could_be_ordinary, secret_variables, without_keys
from tenderhall_base.text import HALL_SECRET, REDACTED, clean, clip, timestamp
from tenderhall_base.wire.common import MAX_TEXT
from tenderhall_base.wire.gates import Ruling
from tenderhall_base.wire.quota import QuotaReading
from tenderhall_base.wire.runs import Entry, EntryKind, Sources, Usage

EVIDENCE_LIMIT = 50_000
_ENTRY_LIMIT = 16_000
_SHORTEST_PASSWORD = 6
_MAX_ENTRIES = 10_000
_MAX_CHARACTERS = 10_000_000


class Recorder:
    def __init__(self, environment: Mapping[str, str]) -> None:
        variables = secret_variables(environment)
        distinctive = {value for value in variables.values() if not could_be_ordinary(value)}
        self._secrets = sorted(distinctive, key=len, reverse=True)
        # A password such as `postgres` is hidden only after its own name, since elsewhere it is just a word.
        self._after_their_names = [
            re.compile(rf"""(\b{re.escape(name)}["']? ?[=:] ?["']?){re.escape(value)}(?![\w-])""")
            for name, value in variables.items()
            if value not in distinctive and len(value) >= _SHORTEST_PASSWORD
        ]
        self._lock = threading.Lock()
        self._unsent: list[Entry] = []
        self._count = self._characters = 0
        self._full = False
        self.usage = Usage()
        self.quota: QuotaReading | None = None
        self.steers_read = 0

    def without_secrets(self, text: str) -> str:
        for shape in self._after_their_names:
            text = shape.sub(rf"\1{REDACTED}", text)
        return without_keys(clean(text, self._secrets))

    def holds_a_secret(self, text: str) -> bool:
        """Returns whether the text surely holds a secret. A short value or a path may be in ordinary work too."""
        sure = [value for value in self._secrets if len(value) >= 16 and not value.startswith(("/", "~"))]
        return any(value in text for value in sure) or bool(HALL_SECRET.search(text))

    def safe(self, text: str, limit: int = EVIDENCE_LIMIT) -> str:
        """Returns the text fit to leave this host: storable, bounded, and without the host's secrets."""
        return clip(self.without_secrets(text), limit)

    def add(self, kind: EntryKind, text: str, sources: Sources | None = None, *, has_failed: bool = False) -> None:
        if self._full or not text.strip():
            return
        if self._count >= _MAX_ENTRIES or self._characters >= _MAX_CHARACTERS:
            self._full, kind, text = True, "note", "The transcript is full. The run goes on unrecorded."
        self.steers_read += kind == "steer"
        text = self.safe(text, MAX_TEXT if kind in ("system", "prompt") else _ENTRY_LIMIT)
        self._append(kind, text, sources=sources, has_failed=has_failed)

    def add_ruling(self, ruling: Ruling) -> int:
        """Adds a ruling, even when the transcript is full. Returns the entry's number."""
        return self._append("gate", "" if ruling.passes else self.safe(ruling.account), ruling=ruling)

    def _append(self, kind: EntryKind, text: str, **more: Any) -> int:
        with self._lock:
            self._count += 1
            self._characters += len(text)
            entry = Entry(n=self._count, kind=kind, text=text, ts=timestamp(), **more)
            self._unsent.append(entry)
            return self._count

    def unsent(self) -> list[Entry]:
        with self._lock:
            return list(self._unsent)

    def mark_sent(self, count: int) -> None:
        with self._lock:
            del self._unsent[:count]


class Capture:
    """One stream of output: its first lines go to the transcript, and both ends of the whole are kept."""

    def __init__(self, recorder: Recorder, kind: EntryKind, shown: float = math.inf) -> None:
        self._recorder = recorder
        self._left = shown or -1
        self._kind = kind
        self._lines: list[str] = []
        self._size = 0
        self._without_key = KeyLines()

    def __call__(self, line: str) -> None:
        line = self._without_key(line)
        self._left -= 1
        if self._left >= 0:
            self._recorder.add(self._kind, line)
        elif self._left == -1:
            self._recorder.add("note", "It goes on printing. The transcript leaves the rest out.")
        self._lines.append(line + "\n")
        self._size += len(line) + 1
        if self._size > 10 * EVIDENCE_LIMIT:
            self._lines, self._size = [self.text], EVIDENCE_LIMIT

    @property
    def text(self) -> str:
        return self._recorder.safe("".join(self._lines))
