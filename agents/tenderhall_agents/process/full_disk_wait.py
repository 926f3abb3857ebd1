"""Checks for a full disk, so that no agent is blamed for what that breaks."""

import logging
import threading
import time
from pathlib import Path

from tenderhall_agents.process.spawner import Stopped
from tenderhall_base.errors import Unavailable
from tenderhall_base.files_and_disk import is_disk_full

_TICK = 0.25
_PATIENCE = 600

log = logging.getLogger(__name__)


def await_room(folder: Path, stop: threading.Event) -> bool:
    """Waits until the disk has room. Returns whether it had to wait."""
    if not is_disk_full(folder):
        return False
    log.warning("waiting for room on the disk that holds %s", folder)
    deadline = time.monotonic() + _PATIENCE
    while is_disk_full(folder):
        if stop.wait(_TICK):
            raise Stopped
        if time.monotonic() > deadline:
            raise Unavailable(f"the disk that holds {folder} has been full for {_PATIENCE // 60} minutes")
    return True


class DiskWatch:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._last_full = -1.0

    def is_full(self) -> bool:
        if is_full := is_disk_full(self._folder):
            self._last_full = time.monotonic()
        return is_full

    def watch(self, stopping: threading.Event) -> None:
        """Polls the disk. A program that fails often removes what it wrote, so one look after a run is not enough."""
        while not stopping.wait(_TICK):
            self.is_full()

    def was_full_since(self, moment: float) -> bool:
        return self.is_full() or self._last_full >= moment
