"""Credit and outcomes."""

from typing import Literal

from pydantic import Field

from tenderhall_base.wire.common import Line, Model, Name, Page, Request

CreditKind = Literal["altruism", "self"]


class Ack(Request):
    agent: Name
    mission_id: Line = ""


class Acked(Model):
    status: Literal["acked"] = "acked"
    agent: str


class Credit(Model):
    amount: float
    kind: CreditKind
    note: str
    ts: str


class LedgerEntry(Credit):
    agent: str
    tender: str


class Ledger(Page):
    entries: list[LedgerEntry]


class Totals(Model):
    altruism: float
    own: float = Field(alias="self")
    events: int


class Balance(Totals):
    last: Credit


class Score(Totals):
    agent: str
    fitness: float
    net_giver: bool


class Scoreboard(Page):
    scoreboard: list[Score]


class Outcome(Model):
    tender: str
    agent: str
    evidence: str
    ts: str


class Outcomes(Page):
    count: int
    outcomes: list[Outcome]


class OutcomeStats(Model):
    total: int
    by_agent: dict[str, int]
