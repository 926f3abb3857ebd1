"""The award policy played over a table of known results. It sees only its trial and what it awarded."""

import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev

from pydantic import BaseModel, Field

from tenderhall_base.errors import Invalid
from tenderhall_base.wire.market import Policy
from tenderhall_federation.market import fixed_orders
from tenderhall_federation.market.estimates import Record, Result, Stages, Tally, estimates, from_trial
from tenderhall_federation.market.policy import Bidder, choose


@dataclass(frozen=True)
class Task:
    lane: str
    results: Mapping[str, Result]  # by agent; one with no result does not bid


class Figures(BaseModel):
    solved: float
    cost_per_task: float
    agent: str | None = Field(default=None, exclude_if=lambda agent: agent is None)


class FixedOrder(Figures):
    order: list[str] = Field(description="Empty if fleets or tenders are drawn, since each draw then has its own.")
    longest: int = Field(description="The most agents that an order could have.")


class Trial(BaseModel):
    tasks: int
    cost_usd: float = Field(description="Of one whole trial. No `cost_per_task` includes it.")
    without: Figures = Field(description="The market on the same fleets and tenders, with no trial.")


class Replay(Figures):
    solved_sd: float = Field(description="Between orders.")
    cost_per_task_sd: float
    attempts_per_task: float
    wrongly_passed: float
    best_single: Figures
    cheapest: Figures
    random: Figures
    best_order: FixedOrder = Field(description="The cheapest that solves as much as the market, or comes closest.")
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
    fleet: tuple[int, int] = Field(description="The fewest and the most agents in a fleet.")
    tenders: int | None = Field(description="Null if each fleet got every task that its trial did not use.")
    trial: Trial | None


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
class _Draw:
    """One hall's agents and work. Its tasks have only those agents' results."""

    seed: str
    agents: list[str]
    tenders: list[Task]
    trial: list[Task]


def _draw(tasks: Sequence[Task], seed: str, fleet: tuple[int, int], tenders: int | None, trial: int) -> _Draw:
    """The tenders come first, so that a seed gives the same ones with a trial of any size."""
    dice = random.Random(seed)
    agents = sorted(dice.sample(_agents_in(tasks), dice.randint(*fleet)))
    usable = [
        Task(task.lane, results)
        for task in dice.sample(tasks, len(tasks))
        if (results := {agent: task.results[agent] for agent in agents if agent in task.results})
    ]
    if len(usable) < (tenders or 1) + trial:
        whose = "" if len(usable) == len(tasks) else f" with a result of {' or '.join(agents)}"
        wanted = f"{tenders or 1} tender(s)" + (f" and a trial of {trial} other task(s)" if trial else "")
        raise Invalid(f"the table has only {len(usable)} task(s){whose}, which is too few for {wanted}")
    count = tenders or len(usable) - trial
    return _Draw(seed, agents, usable[:count], usable[count : count + trial])


def _agents_in(tasks: Sequence[Task]) -> list[str]:
    return sorted({agent for task in tasks for agent in task.results})


@dataclass(frozen=True)
class _Round:
    figures: Figures
    attempts: float
    wrongly_passed: float
    awards: Counter[str]


Pick = Callable[[Task, list[str], Mapping[str, Record], random.Random], str]


def _play(draw: _Draw, pick: Pick, prices: _Prices, attempts: int, false_pass: float) -> _Round:
    dice = random.Random(f"{draw.seed}/awards")
    records = {agent: Record() for agent in draw.agents}
    for lane in sorted({task.lane for task in draw.trial}):
        for agent, stages in from_trial([task.results for task in draw.trial if task.lane == lane]).items():
            records[agent].add(lane, stages)
    solved = wrongly_passed = cost = 0.0
    awards: Counter[str] = Counter()
    for task in draw.tenders:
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
    count = len(draw.tenders)
    figures = Figures(solved=solved / count, cost_per_task=cost / count)
    return _Round(figures, awards.total() / count, wrongly_passed / count, awards)


@dataclass(frozen=True)
class _Hindsight:
    best_single: Figures
    cheapest: Figures
    best_order: FixedOrder
    ceiling: float


def _in_hindsight(tasks: Sequence[Task], prices: _Prices, solved: float, longest: int) -> _Hindsight:
    def alone(agent: str) -> Figures:
        entered = [task for task in tasks if agent in task.results]
        return Figures(
            agent=agent,
            solved=sum(task.results[agent].resolved for task in entered) / len(tasks),
            cost_per_task=fmean(prices.of(task, agent) for task in entered),
        )

    singles = [alone(agent) for agent in _agents_in(tasks)]
    priced = [
        {agent: Result(result.resolved, prices.of(task, agent)) for agent, result in task.results.items()}
        for task in tasks
    ]
    order = fixed_orders.best(priced, round(solved * len(tasks), 6), longest)
    return _Hindsight(
        best_single=max(singles, key=lambda single: (single.solved, -single.cost_per_task)),
        cheapest=min(singles, key=lambda single: (single.cost_per_task, -single.solved)),
        best_order=FixedOrder(
            solved=order.solved / len(tasks),
            cost_per_task=order.usd / len(tasks),
            order=list(order.agents),
            longest=longest,
        ),
        ceiling=fmean(any(result.resolved for result in task.results.values()) for task in tasks),
    )


def _mean_hindsight(draws: Sequence[_Hindsight]) -> _Hindsight:
    orders = [each.best_order for each in draws]
    return _Hindsight(
        best_single=_mean([each.best_single for each in draws]),
        cheapest=_mean([each.cheapest for each in draws]),
        best_order=FixedOrder(**dict(_mean(orders)), order=[], longest=orders[0].longest),
        ceiling=fmean(each.ceiling for each in draws),
    )


def replay(
    tasks: Sequence[Task],
    *,
    policy: Policy,
    attempts: int,
    orders: int,
    false_pass: float,
    seed: int,
    fleet: tuple[int, int] | None = None,
    tenders: int | None = None,
    trial: int = 0,
) -> Replay:
    """Returns the means over `orders` draws. By default, each has all the agents and all the tasks, shuffled."""
    prices, agents = _Prices(tasks), len(_agents_in(tasks))
    fewest, most = fleet or (agents, agents)
    if fewest > agents:
        raise Invalid(f"the table has only {agents} agent(s), which is too few for a fleet of {fewest}")
    fleet = fewest, min(most, agents)
    longest = fixed_orders.longest(fleet[1], attempts)
    is_whole = fewest == agents and tenders in (None, len(tasks)) and not trial

    def by_policy(task: Task, tried: list[str], records: Mapping[str, Record], dice: random.Random) -> str:
        bids = estimates({agent: records[agent] for agent in task.results}, task.lane, is_retry=bool(tried))
        bidders = [Bidder(agent, estimate, tried.count(agent)) for agent, estimate in bids.items()]
        return choose(bidders, policy, len(tried), attempts, dice.getrandbits(32)).winner.name

    def by_lot(task: Task, tried: list[str], _: Mapping[str, Record], dice: random.Random) -> str:
        return dice.choice([agent for agent in task.results if agent not in tried])

    market, lottery, untried, trial_costs, hindsights = [], [], [], [], []
    for order in range(orders):
        draw = _draw(tasks, f"{seed}/{order}", fleet, tenders, trial)
        market.append(_play(draw, by_policy, prices, attempts, false_pass))
        lottery.append(_play(draw, by_lot, prices, attempts, false_pass).figures)
        if trial:
            untried.append(_play(replace(draw, trial=[]), by_policy, prices, attempts, false_pass).figures)
            trial_costs.append(sum(prices.of(task, agent) for task in draw.trial for agent in task.results))
        if not is_whole:
            hindsights.append(_in_hindsight(draw.tenders, prices, market[-1].figures.solved, longest))

    figures = [each.figures for each in market]
    mean, awards = _mean(figures), sum((each.awards for each in market), Counter[str]())
    hindsight = _in_hindsight(tasks, prices, mean.solved, longest) if is_whole else _mean_hindsight(hindsights)
    return Replay(
        **dict(mean),
        **vars(hindsight),
        solved_sd=stdev(each.solved for each in figures) if orders > 1 else 0,
        cost_per_task_sd=stdev(each.cost_per_task for each in figures) if orders > 1 else 0,
        attempts_per_task=fmean(each.attempts for each in market),
        wrongly_passed=fmean(each.wrongly_passed for each in market),
        random=_mean(lottery),
        awards={agent: count / awards.total() for agent, count in awards.most_common()},
        tasks=len(tasks),
        agents=agents,
        unknown_costs=sum(result.usd is None for task in tasks for result in task.results.values()),
        policy=policy,
        attempts=attempts,
        orders=orders,
        false_pass=false_pass,
        seed=seed,
        fleet=fleet,
        tenders=tenders,
        trial=Trial(tasks=trial, cost_usd=fmean(trial_costs), without=_mean(untried)) if trial else None,
    )


def _mean(figures: Sequence[Figures]) -> Figures:
    return Figures(
        solved=fmean(each.solved for each in figures), cost_per_task=fmean(each.cost_per_task for each in figures)
    )
