"""A reader that gets every whole record out of a JSON or JSONL file, however it is damaged."""

import bisect
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tenderhall.compat.syndicate_os.report import Report
from tenderhall_base.errors import Invalid

Fields = dict[str, Any]

_OBJECT = re.compile(r'\{\s*"')
_NAME_BEFORE = re.compile(r'("(?:[^"\\\n]|\\.)*")\s*:\s*\Z')
_SOMETHING = re.compile(r"\S")


def _keeping_repeats(pairs: list[tuple[str, Any]]) -> Fields:
    fields: Fields = {}
    for name, value in pairs:
        while name in fields:  # an id that was used twice; names are stripped when they are read
            name += " "
        fields[name] = value
    return fields


_decoder = json.JSONDecoder(object_pairs_hook=_keeping_repeats, parse_constant=lambda _: None)


@dataclass(frozen=True)
class Found:
    where: str
    fields: Fields
    name: str = ""  # its key in the parent object


class Source:
    def __init__(self, path: Path, name: str, report: Report) -> None:
        self.name, self._report = name, report
        try:
            raw, self.modified = path.read_bytes(), datetime.fromtimestamp(path.stat().st_mtime, UTC)
        except OSError as error:
            raise Invalid(f"cannot read {path}: {error.strerror}") from error
        self.text = raw.decode(json.detect_encoding(raw), "replace").replace("\r\n", "\n").replace("\r", "\n")
        self._line_ends = [end.start() for end in re.finditer("\n", self.text)]
        if (bad := self.text.find("\ufffd")) >= 0:
            report.note(self._where(bad), "bytes that are not UTF-8 were replaced with U+FFFD")

    def _where(self, position: int) -> str:
        return f"{self.name}, line {bisect.bisect_left(self._line_ends, position) + 1}"

    def lines(self, *marks: str) -> Iterator[Found]:
        """Yields each object that has one of the fields `marks`, even if it is glued to a torn line."""
        done = 0
        if not self.text.strip():
            self._report.skip(self.name, "it is empty")
        for start, end, fields in self._objects(marks):
            self._skip_between(done, start)
            done = end
            yield Found(self._where(start), fields)
        self._skip_between(done, len(self.text))

    def _skip_between(self, start: int, end: int) -> None:
        for line in re.compile(r"[^\s\[\],][^\n]*").finditer(self.text, start, end):
            self._report.skip(self._where(line.start()), f"it is torn, or no record: {line[0][:60]!r}")

    def entries(self, *marks: str, under: tuple[str, ...] = ()) -> Iterator[Found]:
        """Yields the records in the file's first object or array, or in its members that `under` names."""
        if not (first := _SOMETHING.search(self.text.replace("\x00", " "))):
            return self._report.skip(self.name, "it is empty")
        try:
            value, end = _decoder.raw_decode(self.text, first.start())
        except (ValueError, RecursionError) as error:
            where = self._where(getattr(error, "pos", 0))
            self._report.skip(where, "the file is torn here, or no JSON; only its whole records were taken")
            for start, _, fields in self._objects(marks):
                yield Found(self._where(start), fields, self._name_before(start))
            return None
        if stray := _SOMETHING.search(self.text, end):
            self._report.skip(self._where(stray.start()), "stray bytes follow the end of the JSON")
        parts = {name: value.get(name) for name in under} if under and isinstance(value, dict) else {"entries": value}
        for part, each in parts.items():
            yield from self._within(each, part, marks)
        return None

    def _within(self, value: object, part: str, marks: tuple[str, ...]) -> Iterator[Found]:
        if not isinstance(value, dict | list):
            return self._report.skip(self.name, f"it holds no {part}")
        for name, fields in value.items() if isinstance(value, dict) else enumerate(value, 1):
            where = f"{self.name}, {name.strip()[:60]!r}" if isinstance(name, str) else f"{self.name}, {part} {name}"
            if isinstance(fields, dict) and fields.keys() & marks:
                yield Found(where, fields, name if isinstance(name, str) else "")
            else:
                self._report.skip(where, f"it has no {' or '.join(marks)}")
        return None

    def _objects(self, marks: tuple[str, ...]) -> Iterator[tuple[int, int, Fields]]:
        position = 0
        while opening := _OBJECT.search(self.text, position):
            position = opening.start() + 1
            try:
                fields, end = _decoder.raw_decode(self.text, opening.start())
            except (ValueError, RecursionError):
                continue
            if fields.keys() & marks:
                position = end
                yield opening.start(), end, fields

    def _name_before(self, position: int) -> str:
        quoted = _NAME_BEFORE.search(self.text[max(0, position - 1_000) : position])
        try:
            return str(json.loads(quoted[1])) if quoted else ""
        except ValueError:
            return ""
