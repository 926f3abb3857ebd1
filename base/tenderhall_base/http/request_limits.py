"""Limits on the size and rate of requests. Each copy of a service counts in its own memory, not in a database."""

import contextlib
import math
from collections.abc import Iterator
from time import monotonic

from tenderhall_base.errors import too_many

BURST, PER_SECOND = 5_000, 20
BYTES_OF_A_WRITE = 10_000
MEMORIES_OF_A_WRITE = 10
AT_ONCE = 16
MAX_BODY_BYTES = MAX_HEAD_BYTES = 2**20


class Allowances:
    """How much each agent may still write, with all its tokens and runs together."""

    def __init__(self) -> None:
        self._left: dict[str, tuple[float, float]] = {}  # Each pair is the writes left and when that was.

    def spend(self, agent: str, size: int, writes: int = 1) -> None:
        """Charges the agent for a write, or refuses it at no charge. A large body counts as several writes."""
        now, cost = monotonic(), writes + size // BYTES_OF_A_WRITE
        left, then = self._left.get(agent, (BURST, now))
        left = min(BURST, left + (now - then) * PER_SECOND)
        if left < cost:
            limit = f"{BURST:,} writes and then {PER_SECOND} a second; each {BYTES_OF_A_WRITE:,} bytes count as one"
            raise too_many(math.ceil((cost - left) / PER_SECOND), f"{agent} is past an agent's limit of {limit}")
        self._left[agent] = left - cost, now


class Queue:
    """The slow requests of one service. They take turns, so one more in a long line would only time out."""

    def __init__(self) -> None:
        self._length = 0

    @property
    def is_full(self) -> bool:
        return self._length >= AT_ONCE

    @contextlib.contextmanager
    def joined(self, *, is_operator: bool) -> Iterator[None]:
        if self.is_full and not is_operator:
            raise too_many(5, f"{AT_ONCE} slow requests are under way, which is the most")
        self._length += 1
        try:
            yield
        finally:
            self._length -= 1
