"""A transcript's entries as the steps that a reader follows."""

import json
import re
from dataclasses import dataclass

from tenderhall_base.text import clip, headline, visible
from tenderhall_base.wire.runs import Entry

_LONGEST = 20_000
_CALL = re.compile(r"((?:\[subagent \d+\] )?[^ ]*) ?(.*)", re.DOTALL)
_TELLING_ARGUMENTS = ("command", "file_path", "pattern", "url", "query", "title", "description", "message", "text")


@dataclass(frozen=True)
class Step:
    entry: Entry
    name: str
    gist: str
    text: str


def of(entries: list[Entry]) -> list[Step]:
    """Returns the steps without the rulings that let something pass, which provenance has."""
    return [_step(entry) for entry in entries if not (entry.ruling and entry.ruling.passes)]


def _step(entry: Entry) -> Step:
    text = clip(entry.text, _LONGEST)
    if entry.kind != "tool":
        return Step(entry, entry.kind, headline(text, 160), text)
    name, rest = _CALL.findall(entry.text)[0]
    try:
        arguments = {key: _spelled(value) for key, value in json.loads(rest).items()}
    except (ValueError, AttributeError, RecursionError):  # cut short, or from another harness
        return Step(entry, name[:100], headline(rest, 160), visible(text))
    gist = next((arguments[key] for key in _TELLING_ARGUMENTS if key in arguments), "")
    listed = "\n".join(f"{key}:{chr(10) if chr(10) in value else ' '}{value}" for key, value in arguments.items())
    return Step(entry, name[:100], visible(headline(gist, 160)), visible(clip(listed, _LONGEST)))


def _spelled(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
