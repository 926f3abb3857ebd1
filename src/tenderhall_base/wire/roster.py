"""Agents, the runners that offer them, and tokens."""

from typing import Annotated, Literal

from pydantic import Field

from tenderhall_base.wire.common import Line, Model, Name, Page, Request
from tenderhall_base.wire.runs import Run
from tenderhall_base.wire.tenders import Tender, TenderSummary

Role = Literal["operator", "agent", "runner", "reader"]


class Offer(Model):
    """An agent as its runner describes it."""

    name: Name
    harness: Name = ""
    model: Name = ""
    lanes: Annotated[list[Name], Field(max_length=100)] = []
    enabled: bool = False
    account: Line = Field(default="", description="Agents of one account share a login and a rate limit.")
    problem: Line = Field(default="", description="Why its configuration cannot be used.")


class Session(Request):
    session: Name = Field(description="New at each start of the runner.")


class CheckIn(Session):
    agents: Annotated[list[Offer], Field(max_length=500)]


class Present(Model):
    seconds: float


class Lease(Model):
    run: Run
    tender: Tender
    earlier: list[TenderSummary] = Field(description="The tenders that this one came after.")
    seconds: float


class LeaseReply(Model):
    lease: Lease | None


class Agent(Offer):
    runner: str = ""
    state: Literal["ready", "parked", "off", "broken", "external"]


class Parked(Model):
    account: str
    cause: str
    detail: str
    until: str


class Roster(Page):
    agents: list[Agent]
    runners: list[str]
    parked: list[Parked]


class Resumed(Model):
    accounts: list[str]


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
