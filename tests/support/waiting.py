"""Waiting for a condition, and names that no other test uses."""

import time
import uuid

import psutil

from tenderhall_base import processes


def unique(prefix="a"):
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


def eventually(probe, patience=60):
    """What `probe` returns, once that is true."""
    deadline, pause = time.monotonic() + patience, 0.01
    while not (found := probe()):
        assert time.monotonic() < deadline, f"still {found!r} after {patience} s"
        time.sleep(pause := min(1.3 * pause, 0.6))  # probing must not starve what it waits for
    return found


def is_alive(pid):
    try:
        return processes.is_alive(psutil.Process(pid))
    except psutil.NoSuchProcess:
        return False
