"""Bids, awards, records and spending."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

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


class MarketReport(Model):
    paused: bool
    paused_agents: list[str]
    closed: int
    spent_usd: float
    spent_tokens: int
    today: list[Spending] = Field(description="Spending in the UTC day: first the hall's, then each agent's.")
    records: list[LaneRecord]
