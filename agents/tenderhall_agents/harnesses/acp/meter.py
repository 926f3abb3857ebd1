"""The tokens and the cost that an agent tells over ACP, where the hall has no log of its own to read."""

from pydantic import BaseModel

from tenderhall_agents.harnesses.adapter import Turn
from tenderhall_agents.harnesses.clis.common import Json

_COUNTS = ("inputTokens", "totalTokens", "cachedReadTokens")


class Totals(BaseModel):
    cost_usd: float = 0
    tokens: list[int] = [0, 0, 0]  # These are in the order of `_COUNTS`.


class Meter:
    def __init__(self, turn: Turn, before: Totals) -> None:
        """`before` is what a resumed session had used. Its totals may count on from there, or start again."""
        self._turn, self._before = turn, before.model_copy()
        self.totals = before.model_copy()
        self._of_the_turns = [0, 0, 0]
        self._context = self._guessed = 0

    def take_update(self, update: Json) -> None:
        self._context = update["used"]
        if (cost := update.get("cost")) and cost["currency"] == "USD" and 0 <= cost["amount"] < float("inf"):
            self.totals.cost_usd = cost["amount"]
            if cost["amount"] < self._before.cost_usd:
                self._before.cost_usd = 0
        if told := update.get("cumulativeUsage"):
            self.totals.tokens = _counts_in(told)
            if self.totals.tokens[1] < self._before.tokens[1]:
                self._before.tokens = [0, 0, 0]
        self._count()

    def take_tool_call(self) -> None:
        """Most agents tell their tokens only at the end. Until then, each call is taken to read the whole context."""
        self._guessed += self._context
        self._count()

    def take_end_of_turn(self, usage: Json | None) -> None:
        self._of_the_turns = [sum(both) for both in zip(self._of_the_turns, _counts_in(usage or {}), strict=True)]
        self._guessed = 0
        self._count()

    def _count(self) -> None:
        running = [max(now - before, 0) for now, before in zip(self.totals.tokens, self._before.tokens, strict=True)]
        read, total, cached = max(running, self._of_the_turns, key=lambda counts: counts[1])
        guessed = 0 if running[1] else self._guessed
        cost = self.totals.cost_usd - self._before.cost_usd
        self._turn.count(read + guessed, max(total - read, 0), cost, cached_tokens=cached)


def _counts_in(usage: Json) -> list[int]:
    """A count that is missing or no count is 0. Tokens that are not said to be input get the price of output."""
    return [count if isinstance(count := usage.get(name), int) and count > 0 else 0 for name in _COUNTS]
