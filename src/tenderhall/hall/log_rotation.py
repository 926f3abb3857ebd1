"""The rotation of a part's log between two files, and the reading of their ends."""

import os
import re
import shutil
from pathlib import Path

from tenderhall_base.logs import readable

LARGEST_LOG = 20 * 2**20

_FRAMES = re.compile(r"Traceback \(most recent call last\):\n(  .*\n)*")


def older(log: Path) -> Path:
    return log.with_suffix(".log.1")


def rotate_if_large(log: Path) -> None:
    """Rotates by copying, since the writer keeps the log open. A line written between copy and cut is lost."""
    if log.exists() and log.stat().st_size > LARGEST_LOG:
        with log.open("rb") as full, older(log).open("wb", buffering=0) as copy:
            try:
                shutil.copyfileobj(full, copy)
            finally:  # the log must shrink even if a full disk stops the copy
                os.truncate(log, 0)


def lines_after(log: Path, start: int) -> tuple[list[str], int]:
    """Returns the whole lines after the position `start`, and the position of their end."""
    with log.open("rb") as stream:
        start = stream.seek(start if start <= log.stat().st_size else 0)
        whole, newline, _ = stream.read().rpartition(b"\n")
    return whole.decode(errors="replace").split("\n") if newline else [], start + len(whole + newline)


def ending(log: Path, lines: int, start: int = 0) -> list[str]:
    """Returns the log's last lines for an error message, with each traceback cut down to its cause."""
    return [_FRAMES.sub("", readable(line)).rstrip() for line in lines_after(log, start)[0][-lines:]]
