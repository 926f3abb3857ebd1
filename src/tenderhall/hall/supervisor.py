"""The process that starts a hall's parts in order, restarts one that dies, and stops them all."""

import logging
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from pydantic_core import to_json

from tenderhall.config import hall_parts
from tenderhall.config.home import Home
from tenderhall.hall import log_rotation, status
from tenderhall.hall.part_configs import Plan
from tenderhall.hall.processes import python_part, spawn
from tenderhall_base.errors import HallError
from tenderhall_base.files_and_disk import is_disk_full
from tenderhall_base.processes import DRAIN_SIGNAL
from tenderhall_base.text import clip

START_PATIENCE = 90.0
_TICK = 0.5
_LONGEST_PAUSE = 30.0

log = logging.getLogger(__name__)


@dataclass
class _Part:
    name: str
    argv: Callable[[], list[str]]
    config: bytes = field(repr=False)
    unready: Callable[[], str] | None = None  # None if the hall starts without waiting for it
    process: subprocess.Popen[bytes] | None = None
    started: float = 0
    pause: float = 0
    awaits_room: bool = False


class Supervisor:
    def __init__(self, plan: Plan, stopping: threading.Event, draining: threading.Event) -> None:
        self._home = Home(plan.home)
        self._stopping, self._draining = stopping, draining

        def service(name: str, config: object) -> _Part:
            unready = partial(status.silence, plan.address.url(name), plan.federation.hall)
            return _Part(name, partial(python_part, name), to_json(config), unready)

        def unawaited(name: str, config: object) -> _Part:
            return _Part(name, partial(python_part, name), to_json(config))

        # Memory loads while MongoDB elects itself, so that it is there for the first run.
        first = [_Part("mongodb", plan.mongod.command, b"", plan.mongod.unready)] if plan.mongod else []
        if memory := plan.memory:
            first += [_Part("postgres", memory.postgres.command, b"")] if memory.postgres else []
            first += [unawaited("memory-core", memory.core), unawaited("memory-search", memory.search)]
        self._stages = [
            first,
            [service("federation", plan.federation), service("provenance", plan.provenance)],
            [unawaited("runner", plan.runner), *([unawaited("chat", plan.chat)] if plan.chat else [])],
        ]
        if plan.address.is_compose:
            self._stages = [[part for part in stage if part.name in hall_parts.ON_THE_HOST] for stage in self._stages]
        self._parts = [part for stage in self._stages for part in stage]

    def run(self) -> int:
        try:
            for stage in self._stages:
                for part in stage:
                    self._start(part)
                for part in stage:
                    self._await_ready(part)
            while not (self._stopping.wait(_TICK) or self._is_drained()):
                for part in self._parts:
                    self._revive(part)
                self._bound_logs()
        except HallError as error:
            log.error("%s", error)
            return 1
        finally:
            for part in reversed(self._parts):
                hall_parts.end(self._home, part.name)
                if part.process:
                    part.process.terminate()  # in case its mark could not be read
                    part.process.wait()
        return 0

    def _is_drained(self) -> bool:
        """Passes a drain on to the runner, which then takes no more work, and exits when it has none."""
        runner = next(part.process for part in self._parts if part.name == "runner")
        if self._draining.is_set() and runner and runner.poll() is None:
            runner.send_signal(DRAIN_SIGNAL)
            return False
        return self._draining.is_set()

    def _start(self, part: _Part) -> None:
        part.started = time.monotonic()
        try:
            part.process = spawn(self._home, part.name, part.argv(), part.config)
        except (OSError, HallError) as error:
            if part.unready and not part.process:
                raise HallError(f"cannot start {part.name}: {error}") from error
            log.error("cannot start %s: %s", part.name, error)
            with suppress(OSError), self._home.log(part.name).open("a", encoding="utf-8") as own_log:
                own_log.write(f"cannot start: {error}\n")  # `doctor` sends the reader to this log

    def _await_ready(self, part: _Part) -> None:
        while part.unready and part.process and (lacking := part.unready()) and not self._stopping.wait(0.05):
            if part.process.poll() is not None:
                lines = "\n".join(clip(line, 800) for line in log_rotation.ending(self._home.log(part.name), 8))
                raise HallError(
                    f"{part.name} exited with {part.process.returncode} as it started. Its log ends:\n{lines}"
                )
            if time.monotonic() - part.started > START_PATIENCE:
                raise HallError(f"{part.name} was not ready after {START_PATIENCE:g} s: {lacking}")

    def _bound_logs(self) -> None:
        for name in (hall_parts.SUPERVISOR, *(part.name for part in self._parts)):
            try:
                log_rotation.rotate_if_large(self._home.log(name))
            except OSError as error:
                log.error("cannot keep the older log of %s: %s", name, error)

    def _revive(self, part: _Part) -> None:
        """Restarts a dead part: at once after a long life, else after a doubling pause. Engines wait for disk space."""
        if part.process and part.process.poll() is None:
            return
        lived = time.monotonic() - part.started
        if part.name in hall_parts.ENGINES and is_disk_full(self._home.path):
            part.awaits_room = True
        elif part.awaits_room:
            log.warning("%s was down while the disk was full; starting it again", part.name)  # the log has room again
            part.awaits_room = False
            self._start(part)
        elif lived > part.pause:
            log.warning("%s exited with %s; starting it again", part.name, part.process and part.process.returncode)
            part.pause = 0 if lived > 2 * _LONGEST_PAUSE else min(2 * part.pause + 1, _LONGEST_PAUSE)
            self._start(part)
