"""Agents, the runners that offer them, and tokens."""

from typing import Annotated, Literal

from pydantic import Field

from tenderhall_base.wire.board import Mail
from tenderhall_base.wire.common import Count, Dollars, Line, Model, Name, Page, Request
from tenderhall_base.wire.runs import Run
from tenderhall_base.wire.senses import Senses
from tenderhall_base.wire.tenders import Tender

Role = Literal["operator", "agent", "runner", "reader"]


class Offer(Model):
    """An agent as its runner describes it."""

    name: Name
    harness: Name = ""
    model: Name = ""
    lanes: Annotated[list[Name], Field(max_length=100)] = []
    reviews: Annotated[list[Name], Field(max_length=100)] = []
    enabled: bool = False
    max_cost_usd: Dollars = 0
    max_tokens: Count = 0
    daily_budget_usd: Dollars | None = None
    daily_budget_tokens: Count | None = None
    prior_chance: Annotated[float, Field(gt=0, lt=1)] | None = None
    prior_cost_usd: Dollars | None = None
    wakes_per_day: Count = 0
    account: Line = Field(default="", description="Agents of one account share a login and a rate limit.")
    problem: Line = Field(default="", description="Why its configuration cannot be used.")


class Session(Request):
    session: Name = Field(description="New at each start of the runner.")


class CheckIn(Session):
    agents: Annotated[list[Offer], Field(max_length=500)]
    slots: Count


class Present(Model):
    seconds: float


class Lease(Model):
    run: Run
    tender: Tender
    earlier: list[Tender] = Field(description="The tenders that this one came after.")
    mail: list[Mail]
    charter: str = Field(description="As JSON.")
    senses: Senses
    token: str = Field(default="", repr=False, description="Speaks as the run's agent until the run ends.")
    seconds: float


class LeaseReply(Model):
    lease: Lease | None


class Agent(Offer):
    runner: str = ""
    state: Literal["ready", "parked", "paused", "off", "broken", "external"]


class Parked(Model):
    account: str
    cause: str
    detail: str
    until: str


class Roster(Page):
    agents: list[Agent]
    runners: list[str]
    parked: list[Parked]
    paused: bool


class NewToken(Request):
    revoke_others: bool = False


class Token(Model):
    agent: str
    token: str


class SignIn(Model):
    path: str


class Identity(Model):
    role: Role
    name: str
    run: str = Field(default="", description="Of a run's token: the run, and its tender.")
    tender: str = ""
