"""What an agent is told about itself and the hall."""

from typing import ClassVar

from pydantic import Field

from tenderhall_base.wire.common import Model

MOST_COUNTED = 1_000


class Readings(Model):
    """An agent's affect. Each number is from 0 to 100."""

    desperation: int = 0
    calm: int = 75
    confidence: int = 60
    frustration: int = 0
    pressure: int = 0
    trend: str = "steady"


class Result(Model):
    run: str
    tender: str
    verdict: str


class Senses(Model):
    most_counted: ClassVar[int] = MOST_COUNTED
    now: str
    queue: int = Field(description=f"Tenders that wait for an award, up to {MOST_COUNTED:,}.")
    tender_usd: float | None = Field(description="What is left of the tender's budget, if it has one.")
    today_usd: float | None
    recent: list[Result] = Field(description="The newest first.")
    unread_mail: int = Field(description=f"Unread messages, counted up to {MOST_COUNTED:,}.")
    peers: dict[str, str] = Field(description="The state of each other agent that a runner offers.")
    affect: Readings
    noticed: list[str] = Field(description="Patterns that the observer sees in its recent runs.")
