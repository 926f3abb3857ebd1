"""Bids, awards, records and spending."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from tenderhall_base.money import exact_dollars
from tenderhall_base.wire.common import Dollars, Model, Name, Request

Policy = Literal["thrifty", "balanced", "best"]


class NewBid(Request):
    agent: Name = ""
    price_usd: Dollars = Field(description="The most that the work will cost.")
    plan: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2_000)]


class OpenBid(Model):
    """A bid from an external agent."""

    agent: str
    price_usd: float
    plan: str


class Bid(Model):
    """A bid as the market weighed it."""

    agent: str
    chance: float
    cost_usd: float | None = Field(description="Null while no run of the agent has shown it.")
    tries: int = Field(description="Its verified runs, in all lanes and projects, trials included.")
    wins: int | None = Field(
        default=None,
        exclude_if=lambda wins: wins is None,
        description="How many of those passed. Absent from an earlier release's award.",
    )
    plan: str = ""
    score: float | None = None
    passed_over: str = Field(default="", description="Why it could not win, if it has no score.")


class AwardRecord(Model):
    agent: str
    run: str
    reason: str
    policy: Policy
    seed: int
    bids: list[Bid]
    ts: str


class Pause(Request):
    drain: bool = Field(default=False, description="Let the runs that have started finish.")


class Paused(Model):
    stopped: list[str] = Field(description="The tenders whose runs were stopped.")


class Resume(Request):
    agent: Name = Field(default="", description="Only reset this agent's breaker, or try this parked account.")


class Resumed(Model):
    was_paused: bool = False
    accounts: list[str] = []
    agents: list[str] = []


class LaneRecord(Model):
    agent: str
    model: str
    lane: str
    project: str = ""
    is_trial: bool = Field(default=False, description="The runs were a trial's. Each counts once, as a first try.")
    first_tries: int = 0
    first_wins: int = 0
    retries: int = 0
    retry_wins: int = 0
    cost_per_run: float | None = None


class Spending(Model):
    scope: str
    spent_usd: float
    reserved_usd: float
    limit_usd: float | None
    spent_tokens: int
    reserved_tokens: int
    limit_tokens: int | None


class DearestAlone(Model):
    """An estimate: the dearest agent runs once on each tender, is never retried, and lands as many as the hall has."""

    agent: str
    model: str
    cost_per_run: float
    runs: int = Field(description="How many runs that cost is the mean of. With none, it comes from its prior.")
    first_tries: int = Field(description="In all agents' records, without trials. It gets one run for each.")
    usd_each: float = Field(description="For each landed tender.")


class LandingCost(Model):
    landed: int = Field(default=0, description="The tenders whose work has reached a branch, and is not reverted.")
    spent_usd: float = Field(default=0, description="All spending but that on trials, whether or not its work landed.")
    trials_usd: float = 0
    usd_each: float | None = Field(default=None, description="Null until a tender has landed.")
    dearest_alone: DearestAlone | None = None

    @property
    def how_estimated(self) -> str:
        """Returns how `dearest_alone` is estimated, or why it is not."""
        if not self.landed:
            return "There is no estimate for the dearest agent alone until a tender has landed."
        if not (alone := self.dearest_alone):
            return "There is no estimate for the dearest agent alone, since no first try or no cost is on record."
        source = f"the mean of its {alone.runs:,} run(s)" if alone.runs else "a guess, since it has not run"
        return (
            f"The estimate gives {alone.agent} one run for each first try on record ({alone.first_tries:,}), at"
            f" {exact_dollars(alone.cost_per_run)}, {source}. It supposes that as many land, with no retry or review."
        )


class MarketReport(Model):
    paused: bool
    paused_agents: list[str]
    closed: int
    spent_usd: float
    spent_tokens: int
    today: list[Spending] = Field(description="Spending in the UTC day: first the hall's, then each agent's.")
    records: list[LaneRecord]
    landing_cost: LandingCost = LandingCost()
