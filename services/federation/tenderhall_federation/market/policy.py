"""The choice of the winning bid: a pure function of the bids and a seed, shared by the live market and its replay.

A bid scores its chance times what a success is worth, less its cost. Early on a success is worth little, since a
failure can be tried again, so good value wins. On the last attempt it is worth a lot, so strength wins. Worth is
measured in the bidders' own prices, so nothing here depends on a currency or a kind of task.
"""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from tenderhall_base.wire.market import Policy
from tenderhall_federation.market.estimates import Estimate, bound

# For each step of escalation: the worth of a success in average runs, beyond the cheapest known way to get one.
_WORTH: dict[Policy, tuple[float, float, float]] = {
    "thrifty": (0, 0.5, 4),
    "balanced": (1, 2.5, 20),
    "best": (100, 100, 100),
}
# How many standard errors of doubt count in a bid's favour. Exploring is cheapest while attempts remain.
_OPTIMISM = (2.5, 1, 0.5)
_COST_OPTIMISM = 0.25
_UNPRICED_OPTIMISM = 1
_JITTER = 0.15
_AIMS = ("the best value", "a stronger agent", "the strongest agent worth its price")


@dataclass(frozen=True, slots=True)
class Bidder:
    name: str
    estimate: Estimate
    failures: int = 0  # on this tender
    altruism: float = 0


@dataclass(frozen=True, slots=True)
class Choice:
    winner: Bidder
    scores: dict[str, float]  # of those who were in the running
    aim: str
    explores: bool
    tie_broken_by: Literal["", "altruism", "lot"]


def choose(bidders: Sequence[Bidder], policy: Policy, failures: int, attempts: int, seed: int) -> Choice:
    """Whoever has failed this tender gets it again only when every bidder has."""
    fewest = min(bidder.failures for bidder in bidders)
    running = sorted((bidder for bidder in bidders if bidder.failures == fewest), key=lambda bidder: bidder.name)
    last = len(_OPTIMISM) - 1
    step = last if policy == "best" else min(last, max(failures, last + 1 - (attempts - failures)))

    priced = [(usd, bidder.estimate.chance) for bidder in bidders if (usd := bidder.estimate.usd) is not None]
    average = (fmean(usd for usd, _ in priced) if priced else 0) or 1
    cheapest_success = min((usd / chance for usd, chance in priced), default=0)
    worth = cheapest_success + average * _WORTH[policy][step]

    def score(estimate: Estimate, boldness: float) -> float:
        if estimate.usd is None:
            usd = average * math.exp(-boldness * _UNPRICED_OPTIMISM)
        else:
            usd = estimate.usd * math.exp(-boldness * _COST_OPTIMISM / math.sqrt(estimate.usd_weight))
        return bound(estimate.chance, estimate.weight, boldness * _OPTIMISM[step]) * worth - usd

    dice = random.Random(seed)
    # Bidders that the record cannot tell apart get one score, and so tie.
    distinct = dict.fromkeys(bidder.estimate for bidder in running)
    by_estimate = {estimate: score(estimate, dice.gauss(1, _JITTER)) for estimate in distinct}
    best = max(by_estimate, key=lambda estimate: by_estimate[estimate])
    tied = [bidder for bidder in running if bidder.estimate == best]
    most = max(bidder.altruism for bidder in tied)
    finalists = [bidder for bidder in tied if bidder.altruism == most]
    return Choice(
        winner=dice.choice(finalists),
        scores={bidder.name: by_estimate[bidder.estimate] for bidder in running},
        aim=_AIMS[step],
        explores=score(best, 0) < max(score(estimate, 0) for estimate in by_estimate),
        tie_broken_by="lot" if len(finalists) > 1 else "altruism" if len(tied) > 1 else "",
    )
