"""Estimates of an agent's chance and cost on the next tender, from its verified record.

A thin record leans on a broader one: a lane on the agent's other lanes, its retries on its first tries, and a new agent
on its prior or else on its rivals.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

# How many runs each broader source is worth, at most.
_RIVALS = 3
_PRIOR = 10
_OTHER_LANES = 15
_OTHER_LANES_COST = 2
_FIRST_TRIES = 10
# On work that has failed once, an agent of twice the usual price is presumed to have 2 ** this times the usual odds.
_PRICE_HINT = 0.6
_MOST_TELLING_PRICE = 10


@dataclass(frozen=True)
class Result:
    resolved: bool
    usd: float | None  # None is unknown, not free


@dataclass(slots=True)
class Tally:
    tries: int = 0
    wins: int = 0
    priced: int = 0  # runs whose cost is known
    usd: float = 0
    tokens: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return self.plus(other, 1)

    def __sub__(self, other: "Tally") -> "Tally":
        return self.plus(other, -1)

    def plus(self, other: "Tally", times: int) -> "Tally":
        return Tally(
            self.tries + times * other.tries,
            self.wins + times * other.wins,
            self.priced + times * other.priced,
            self.usd + times * other.usd,
            self.tokens + times * other.tokens,
        )


@dataclass(slots=True)
class Stages:
    """Tallies of first tries and of retries, kept apart since retries get only work that someone has failed at."""

    first: Tally = field(default_factory=Tally)
    retry: Tally = field(default_factory=Tally)
    # These are a trial's runs on tasks that a rival failed. They are among `first` too, so no total includes them.
    like_retry: Tally = field(default_factory=Tally)

    @staticmethod
    def of(tally: Tally, *, is_retry: bool) -> "Stages":
        return Stages(retry=tally) if is_retry else Stages(first=tally)

    @property
    def total(self) -> Tally:
        return self.first + self.retry

    def __add__(self, other: "Stages") -> "Stages":
        return Stages(self.first + other.first, self.retry + other.retry, self.like_retry + other.like_retry)


@dataclass(slots=True)
class Record:
    overall: Stages = field(default_factory=Stages)
    lanes: dict[str, Stages] = field(default_factory=dict)
    prior_chance: float | None = None
    prior_usd: float | None = None

    def add(self, lane: str, stages: Stages, project: str = "") -> None:
        self.overall += stages
        self.lanes[lane] = self.lanes.get(lane, Stages()) + stages


def from_trial(tasks: Sequence[Mapping[str, Result]]) -> dict[str, Stages]:
    """Returns what a trial adds to each agent's record. `tasks` has the results of each task, by agent."""
    found: dict[str, Stages] = {}
    for results in tasks:
        for agent, result in results.items():
            stages = found.setdefault(agent, Stages())
            stages.first += Tally(1, int(result.resolved), int(result.usd is not None), result.usd or 0)
            if any(not other.resolved for rival, other in results.items() if rival != agent):
                stages.like_retry += Tally(1, int(result.resolved))
    return found


@dataclass(frozen=True, slots=True)
class Estimate:
    chance: float
    weight: float  # how many runs the chance is worth
    usd: float | None
    usd_weight: float


_NO_RUNS = Stages()


def estimates(records: Mapping[str, Record], lane: str, project: str = "", *, is_retry: bool) -> dict[str, Estimate]:
    overall = [record.overall for record in records.values()]
    usual_odds = _pooled_odds([each.first for each in overall])
    harder_by = _pooled_odds([each.retry for each in overall]) / usual_odds
    costs = {name: _cost(record, lane) for name, record in records.items()}
    prices = [math.log(usd) for usd, _ in costs.values() if usd]
    usual_price = math.exp(fmean(prices)) if prices else 0

    found = {}
    for name, record in records.items():
        here, (usd, usd_weight) = record.lanes.get(lane, _NO_RUNS), costs[name]
        if record.prior_chance is not None:
            belief = (record.prior_chance, float(_PRIOR))
        elif is_retry and usd is not None and usual_price:
            dearness = min(max(usd / usual_price, 1 / _MOST_TELLING_PRICE), _MOST_TELLING_PRICE)
            belief = (_chance(usual_odds * dearness**_PRICE_HINT), _RIVALS)
        else:
            belief = (_chance(usual_odds), _RIVALS)
        chance, weight = _informed(*belief, record.overall.first, here.first)
        if is_retry:
            belief = (_chance(chance / (1 - chance) * harder_by), min(weight, _FIRST_TRIES))
            chance, weight = _informed(*belief, record.overall.retry, here.retry)
        found[name] = Estimate(chance, weight, usd, usd_weight)
    return found


def _pooled_odds(tallies: Sequence[Tally]) -> float:
    wins = sum(tally.wins for tally in tallies)
    return (wins + 1) / (sum(tally.tries for tally in tallies) - wins + 1)


def _chance(odds: float) -> float:
    return odds / (1 + odds)


def _informed(chance: float, weight: float, overall: Tally, here: Tally) -> tuple[float, float]:
    elsewhere = overall.tries - here.tries
    chance = (chance * weight + overall.wins - here.wins) / (weight + elsewhere)
    weight = min(weight + elsewhere, _OTHER_LANES)
    return (chance * weight + here.wins) / (weight + here.tries), weight + here.tries


def _cost(record: Record, lane: str) -> tuple[float | None, float]:
    overall, here = record.overall, record.lanes.get(lane, _NO_RUNS)
    runs, usd = here.first.priced + here.retry.priced, here.first.usd + here.retry.usd
    other_runs = overall.first.priced + overall.retry.priced - runs
    other_usd = overall.first.usd + overall.retry.usd - usd
    if record.prior_usd is not None:
        other_runs, other_usd = other_runs + _OTHER_LANES_COST, other_usd + _OTHER_LANES_COST * record.prior_usd
    if lent := min(other_runs, _OTHER_LANES_COST):
        runs, usd = runs + lent, usd + other_usd / other_runs * lent
    return (max(usd / runs, 0) if runs else None), runs
