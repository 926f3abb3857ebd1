"""Estimates of an agent's chance and cost on the next tender, from its verified record.

A thin record leans on a broader one: a lane of a project on the agent's other work, its retries on its first tries, and
a new agent on its prior or else on its rivals.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

# How many runs each broader source is worth, at most.
_RIVALS = 4
_PRIOR = 10
_OTHER_WORK = 15
_FAR_COST, _NEAR_COST = 0.25, 5  # Costs differ far more between kinds of work than chances do.
_FIRST_TRIES = 30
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
    cells: dict[tuple[str, str], Stages] = field(default_factory=dict)  # by lane and project
    prior_chance: float | None = None
    prior_usd: float | None = None

    def add(self, lane: str, stages: Stages, project: str = "") -> None:
        self.overall += stages
        self.cells[lane, project] = self.cells.get((lane, project), Stages()) + stages

    def by_nearness(self, lane: str, project: str) -> list[Stages]:
        """Returns its runs in three groups: those with neither this lane nor this project, with one, and with both."""
        groups = [Stages(), Stages(), Stages()]
        for cell, stages in self.cells.items():
            is_near = cell[0] == lane or (project and cell[1] == project)
            groups[2 if cell == (lane, project) else 1 if is_near else 0] += stages
        return groups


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


def estimates(records: Mapping[str, Record], lane: str, project: str = "", *, is_retry: bool) -> dict[str, Estimate]:
    overall = [record.overall for record in records.values()]
    usual_odds = _pooled_odds([each.first for each in overall])
    harder_by = _pooled_odds([each.retry for each in overall]) / usual_odds
    groups = {name: record.by_nearness(lane, project) for name, record in records.items()}
    costs = {name: _cost(record.prior_usd, groups[name]) for name, record in records.items()}
    prices = [math.log(usd) for usd, _ in costs.values() if usd]
    usual_price = math.exp(fmean(prices)) if prices else 0

    found = {}
    for name, record in records.items():
        usd, usd_weight = costs[name]
        if record.prior_chance is not None:
            belief = (record.prior_chance, float(_PRIOR))
        elif is_retry and usd is not None and usual_price:
            dearness = min(max(usd / usual_price, 1 / _MOST_TELLING_PRICE), _MOST_TELLING_PRICE)
            belief = (_chance(usual_odds * dearness**_PRICE_HINT), _RIVALS)
        else:
            belief = (_chance(usual_odds), _RIVALS)
        chance, weight = _informed(*belief, [each.first for each in groups[name]])
        if is_retry:
            belief = (_chance(chance / (1 - chance) * harder_by), min(weight, _FIRST_TRIES))
            retries = [each.retry + each.like_retry for each in groups[name]]
            chance, weight = _informed(*belief, retries)
        found[name] = Estimate(chance, weight, usd, usd_weight)
    return found


def bound(chance: float, runs: float, errors: float) -> float:
    """Returns Wilson's bound on a chance, so many standard errors above it. It stays between 0 and 1."""
    shift = errors**2 / runs
    reach = errors * math.sqrt((chance * (1 - chance) + shift / 4) / runs)
    return (chance + shift / 2 + reach) / (1 + shift)


def _pooled_odds(tallies: Sequence[Tally]) -> float:
    wins = sum(tally.wins for tally in tallies)
    return (wins + 1) / (sum(tally.tries for tally in tallies) - wins + 1)


def _chance(odds: float) -> float:
    return odds / (1 + odds)


def _informed(chance: float, weight: float, tallies: Sequence[Tally]) -> tuple[float, float]:
    """Each tally is nearer to the tender than the last, so all that came before it is worth only so many runs."""
    for place, tally in enumerate(tallies):
        weight = min(weight, _OTHER_WORK) if place else weight
        chance, weight = (chance * weight + tally.wins) / (weight + tally.tries), weight + tally.tries
    return chance, weight


def _cost(prior_usd: float | None, groups: Sequence[Stages]) -> tuple[float | None, float]:
    usd, runs = prior_usd or 0, float(prior_usd is not None)
    for stages, most in zip(groups, (_FAR_COST, _NEAR_COST, math.inf), strict=True):
        if priced := stages.first.priced + stages.retry.priced:
            usd = (usd * runs + stages.first.usd + stages.retry.usd) / (runs + priced)
            runs = min(runs + priced, most)
    return (max(usd, 0) if runs else None), runs
