"""Peers, which are the callers that send a hall tasks by A2A."""

from typing import Annotated, Literal

from pydantic import Field

from tenderhall_base.wire.common import Model, Name, Request
from tenderhall_base.wire.tenders import Budget

DEFAULT_PEER_USD = 10

Projects = Annotated[list[Name], Field(max_length=100, description="The only projects that it may name.")]


class PeerLimits(Request):
    """A null field leaves a known peer's limit as it is. A new peer then gets no project, and the default budget."""

    projects: Projects | None = None
    budget_usd: Budget | None = Field(default=None, description="For all its tasks together. It never renews.")


class Peer(Model):
    name: str
    projects: list[str]
    budget_usd: float
    spent_usd: float = 0
    tasks: int = 0
    is_revoked: bool = False


class Peers(Model):
    peers: list[Peer]


class PeerToken(Peer):
    token: str


class TaskTerms(Request):
    """The metadata of a message that starts a task. Any other key is ignored."""

    project: Name | None = None
    lane: Name | None = None
    base: Annotated[str, Field(pattern="^([0-9a-fA-F]{40}|[0-9a-fA-F]{64})?$")] | None = None
    budget_usd: Budget | None = Field(default=None, validation_alias="budgetUsd")  # Either spelling is read.
    reply: Literal["task", "message"] = "task"
