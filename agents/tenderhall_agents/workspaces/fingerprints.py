"""Fingerprints that tell whether anything in a folder has been touched."""

import hashlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path


def walk(path: str | Path) -> Iterator[tuple[str, os.stat_result]]:
    waiting = [os.fspath(path)]
    while waiting:
        status = os.lstat(each := waiting.pop())
        yield each, status
        if stat.S_ISDIR(status.st_mode):
            waiting += [f"{each}/{name}" for name in sorted(os.listdir(each))]  # noqa: PTH208


def seal(folder: Path) -> str:
    """Returns a hash of the folder's ctimes, since no program can change a file without moving its ctime."""
    return hashlib.sha256(repr([(path, status.st_ctime_ns) for path, status in walk(folder)]).encode()).hexdigest()
