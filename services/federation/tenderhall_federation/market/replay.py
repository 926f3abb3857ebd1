"""The award policy played over a table of known results. It starts with no history and sees only what it awarded."""

import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from pydantic import BaseModel, Field

from tenderhall_base.wire.market import Policy
from tenderhall_federation.market.estimates import Record, Result, Stages, Tally, estimates
from tenderhall_federation.market.policy import Bidder, choose


@dataclass(frozen=True)
class Task:
    lane: str
    results: Mapping[str, Result]  # by agent; one with no result does not bid


class Figures(BaseModel):
    solved: float
    cost_per_task: float
    agent: str | None = Field(default=None, exclude_if=lambda agent: agent is None)


class Replay(Figures):
    solved_sd: float = Field(description="Between orders.")
    cost_per_task_sd: float
    attempts_per_task: float
    wrongly_passed: float
    best_single: Figures
    cheapest: Figures
    random: Figures
    ceiling: float = Field(description="The share of tasks that any agent solved.")
    awards: dict[str, float] = Field(description="Each agent's share of the awards.")
    tasks: int
    agents: int
    unknown_costs: int
    policy: Policy
    attempts: int
    orders: int
    false_pass: float
    seed: int


class _Prices:
    """An unknown cost is charged at the mean of the most similar known ones."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        known: dict[tuple[str | None, str | None], list[float]] = {}
        for task in tasks:
            for agent, result in task.results.items():
                if result.usd is not None:
                    for key in self._similar(agent, task.lane):
                        known.setdefault(key, []).append(result.usd)
        self._means = {key: fmean(costs) for key, costs in known.items()}

    @staticmethod
    def _similar(agent: str, lane: str) -> list[tuple[str | None, str | None]]:
        return [(agent, lane), (agent, None), (None, lane), (None, None)]

    def of(self, task: Task, agent: str) -> float:
        if (usd := task.results[agent].usd) is not None:
            return usd
        return next(self._means[key] for key in self._similar(agent, task.lane) if key in self._means)


@dataclass(frozen=True)
class _Round:
    solved: float
    cost: float
    wrongly_passed: float
    awards: Counter[str]


Pick = Callable[[Task, list[str], Mapping[str, Record], random.Random], str]


def replay(
    tasks: Sequence[Task], *, policy: Policy, attempts: int, orders: int, false_pass: float, seed: int
) -> Replay:
    prices = _Prices(tasks)
    agents = sorted({agent for task in tasks for agent in task.results})

    def by_policy(task: Task, tried: list[str], records: Mapping[str, Record], dice: random.Random) -> str:
        bids = estimates({agent: records[agent] for agent in task.results}, task.lane, is_retry=bool(tried))
        bidders = [Bidder(agent, estimate, tried.count(agent)) for agent, estimate in bids.items()]
        return choose(bidders, policy, len(tried), attempts, dice.getrandbits(32)).winner.name

    def by_lot(task: Task, tried: list[str], _: Mapping[str, Record], dice: random.Random) -> str:
        return dice.choice([agent for agent in task.results if agent not in tried])

    def play(pick: Pick, order: int) -> _Round:
        dice = random.Random(f"{seed}/{order}")
        records = {agent: Record() for agent in agents}
        solved = wrongly_passed = cost = 0.0
        awards: Counter[str] = Counter()
        for task in dice.sample(tasks, len(tasks)):
            tried: list[str] = []
            # The table has one run of each agent, so a second would only repeat it.
            while len(tried) < min(attempts, len(task.results)):
                agent = pick(task, tried, records, dice)
                result = task.results[agent]
                passed = result.resolved or dice.random() < false_pass
                seen = Tally(tries=1, wins=passed, priced=result.usd is not None, usd=result.usd or 0)
                records[agent].add(task.lane, Stages.of(seen, is_retry=bool(tried)))
                cost += prices.of(task, agent)
                tried.append(agent)
                if passed:
                    solved += result.resolved
                    wrongly_passed += not result.resolved
                    break
            awards.update(tried)
        return _Round(solved / len(tasks), cost / len(tasks), wrongly_passed / len(tasks), awards)

    def alone(agent: str) -> Figures:
        entered = [task for task in tasks if agent in task.results]
        return Figures(
            agent=agent,
            solved=sum(task.results[agent].resolved for task in entered) / len(tasks),
            cost_per_task=fmean(prices.of(task, agent) for task in entered),
        )

    market, lottery = ([play(pick, order) for order in range(orders)] for pick in (by_policy, by_lot))
    singles = [alone(agent) for agent in agents]
    awards = sum((each.awards for each in market), Counter[str]())
    return Replay(
        **dict(_mean(market)),
        solved_sd=stdev(each.solved for each in market) if orders > 1 else 0,
        cost_per_task_sd=stdev(each.cost for each in market) if orders > 1 else 0,
        attempts_per_task=awards.total() / orders / len(tasks),
        wrongly_passed=fmean(each.wrongly_passed for each in market),
        best_single=max(singles, key=lambda single: (single.solved, -single.cost_per_task)),
        cheapest=min(singles, key=lambda single: (single.cost_per_task, -single.solved)),
        random=_mean(lottery),
        ceiling=fmean(any(result.resolved for result in task.results.values()) for task in tasks),
        awards={agent: count / awards.total() for agent, count in awards.most_common()},
        tasks=len(tasks),
        agents=len(agents),
        unknown_costs=sum(result.usd is None for task in tasks for result in task.results.values()),
        policy=policy,
        attempts=attempts,
        orders=orders,
        false_pass=false_pass,
        seed=seed,
    )


def _mean(rounds: list[_Round]) -> Figures:
    return Figures(solved=fmean(each.solved for each in rounds), cost_per_task=fmean(each.cost for each in rounds))
