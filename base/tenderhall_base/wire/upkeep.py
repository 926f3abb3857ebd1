"""Upkeep, in which a runner tidies the hall's branches in a repository and looks for reverts. It calls no model."""

from typing import Annotated

from pydantic import Field

from tenderhall_base.wire.common import Line, Model, Name, Request

MAX_TENDERS = 200


class Branches(Model):
    tender: str
    runs: list[str] = Field(description="These have ended. A branch is named for its run.")
    commits: list[str] = Field(description="What those runs have stored.")
    wanted: str = Field(description="The one that is to be a real branch, if any.")


class Landed(Model):
    tender: str
    branch: str
    base: str
    commit: str


class Upkeep(Model):
    repo: str
    ticket: str
    branches: list[Branches]
    landed: list[Landed]


class UpkeepReply(Model):
    upkeep: Upkeep | None


class Fate(Model):
    """What has become of a landed commit."""

    tender: Name
    commit: Line
    reverted_by: Line = Field(default="", description="If empty, the change is in force.")
    subject: Line = Field(default="", description="That of the commit which reverted it.")


class UpkeepReport(Request):
    ticket: Line
    tidied: Annotated[list[Name], Field(max_length=MAX_TENDERS)] = []
    fates: Annotated[list[Fate], Field(max_length=MAX_TENDERS)] = []
