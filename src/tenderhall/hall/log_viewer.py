"""The logs of a hall's parts, from its files and from its containers."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from tenderhall.config import hall_parts
from tenderhall.config.home import Home
from tenderhall.hall import log_rotation
from tenderhall.hall.compose import containers, docker
from tenderhall_base.errors import Invalid
from tenderhall_base.logs import entry_in

Show = Callable[[str, str], None]

_ONLY_CONTAINERS = ("neo4j", "ollama")
_ENGINES = (*hall_parts.ENGINES, *_ONLY_CONTAINERS)


@dataclass(frozen=True)
class Wanted:
    part: str = ""  # empty means all parts but the engines
    lines: int | None = None  # how many to show from the end of each log; None means all
    run: str = ""
    request: str = ""

    @property
    def is_filtered(self) -> bool:
        return bool(self.run or self.request)

    def matches(self, line: str) -> bool:
        """Applies the filters. A run may be given by the start of its id, and also matches a message that names it."""
        if not self.is_filtered:
            return True
        if self.run not in line or self.request not in line:
            return False
        entry = entry_in(line)
        run = entry.get("run") or entry.get("request", "")  # a runner's calls for a run carry its id
        names_run = run.startswith(self.run) or f"run {self.run}" in entry.get("message", line)
        return names_run and self.request in ("", entry.get("request"))


def copy(home: Home, wanted: Wanted, show: Show, *, follow: bool) -> bool:
    """Shows the wanted lines, in order of time if they are filtered. Returns whether there is any log."""
    is_compose = containers.mode_of(home) == "compose"
    known = (hall_parts.SUPERVISOR, *hall_parts.PARTS, *(_ONLY_CONTAINERS if is_compose else ()))
    if wanted.part and wanted.part not in known:
        raise Invalid(f"there is no part {wanted.part!r}; choose from {', '.join(known)}")
    parts = [name for name in known if (name == wanted.part if wanted.part else name not in _ENGINES)]
    past = {name: deque[str](maxlen=wanted.lines) for name in parts}

    def from_containers(lines: int | None, take: Show, *, follow: bool) -> None:
        for name, line in docker.log_lines(home, wanted.part, lines, follow=follow):
            if name in parts and wanted.matches(line):
                take(name, line)

    has_containers = is_compose and wanted.part not in hall_parts.ON_THE_HOST
    if has_containers:
        lines = None if wanted.is_filtered else wanted.lines
        from_containers(lines, lambda name, line: past[name].append(line), follow=False)
    positions = {name: _read_past(home, name, wanted, past[name]) for name in parts if home.log(name).exists()}
    found = [(name, line) for name in parts for line in past[name]]
    for name, line in sorted(found, key=lambda row: entry_in(row[1]).get("ts", "")) if wanted.is_filtered else found:
        show(name, line)
    if follow and has_containers and not positions:
        from_containers(0, show, follow=True)
    elif follow and positions:
        if has_containers:
            threading.Thread(target=lambda: from_containers(0, show, follow=True), daemon=True).start()
        _follow_files(home, positions, wanted, show)
    return is_compose or bool(positions)


def _read_past(home: Home, part: str, wanted: Wanted, found: deque[str]) -> int:
    """Adds a part's wanted lines to `found`, and returns the position of the log's end."""
    newer, end = log_rotation.lines_after(home.log(part), 0)
    older = log_rotation.older(home.log(part))
    if older.exists() and (wanted.is_filtered or wanted.lines is None or len(newer) < wanted.lines):
        found.extend(filter(wanted.matches, log_rotation.lines_after(older, 0)[0]))
    found.extend(filter(wanted.matches, newer))
    return end


def _follow_files(home: Home, positions: dict[str, int], wanted: Wanted, show: Show) -> None:
    while True:
        time.sleep(0.3)
        for name, start in positions.items():
            lines, positions[name] = log_rotation.lines_after(home.log(name), start)
            for line in filter(wanted.matches, lines):
                show(name, line)
