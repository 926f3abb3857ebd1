"""Fixed orders of agents, known in hindsight. Every task goes to the same agents in turn, until one solves it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tenderhall_federation.market.estimates import Result

_MOST_SETS = 25_000  # of agents, so that the search ends within seconds


@dataclass(frozen=True, slots=True)
class Order:
    agents: tuple[str, ...]
    solved: int
    usd: float


def longest(agents: int, attempts: int) -> int:
    """Returns how many agents an order may have: one for each attempt, unless that is too many to search."""
    length = min(agents, attempts)
    while length > 1 and sum(math.comb(agents, size) for size in range(1, length + 1)) > _MOST_SETS:
        length -= 1
    return length


def best(tasks: Sequence[Mapping[str, Result]], solved: float, length: int) -> Order:
    """Returns the cheapest order that solves this many tasks. If none does, it is the cheapest that comes closest."""
    return min(_orders(tasks, length), key=lambda order: (-min(order.solved, solved), order.usd, -order.solved))


def _orders(tasks: Sequence[Mapping[str, Result]], length: int) -> list[Order]:
    """A set of agents solves the same tasks in any order, so only its cheapest order is kept and extended."""
    agents = sorted({agent for task in tasks for agent in task})
    wins = {agent: {n for n, task in enumerate(tasks) if agent in task and task[agent].resolved} for agent in agents}
    costs = {agent: [(task[agent].usd or 0) if agent in task else 0 for task in tasks] for agent in agents}
    found: list[Order] = []
    shorter = [Order((), 0, 0)]
    for _ in range(length):
        cheapest: dict[frozenset[str], Order] = {}
        for order in shorter:
            left = set(range(len(tasks))).difference(*(wins[agent] for agent in order.agents))
            for agent in (agent for agent in agents if agent not in order.agents):
                usd = order.usd + sum(costs[agent][n] for n in left)
                members = frozenset((*order.agents, agent))
                if members not in cheapest or usd < cheapest[members].usd:
                    cheapest[members] = Order((*order.agents, agent), order.solved + len(left & wins[agent]), usd)
        shorter = list(cheapest.values())
        found += shorter
    return found
