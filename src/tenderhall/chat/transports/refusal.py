"""A server's refusal, which stands for a while, since servers lock out those who keep asking."""

import time

from tenderhall_base.errors import Unavailable

AFTER_A_BAD_LOGIN = 300


class Refusal:
    def __init__(self) -> None:
        self._cause, self._until = "", 0.0

    def note(self, cause: str, seconds: float) -> Unavailable:
        self._cause, self._until = cause, time.time() + seconds
        return Unavailable(cause)

    def require_none(self) -> None:
        if time.time() < self._until:
            raise Unavailable(self._cause)
