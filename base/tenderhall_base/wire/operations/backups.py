"""The models that the services and the command line exchange during a backup or a restore."""

from pydantic import Field

from tenderhall_base.wire.common import Model, Request

PREFIX = "/backup"


class Readiness(Model):
    """A store's answer to whether a backup can be restored into it."""

    format: int = Field(description="The newest format that the store reads.")
    holds: list[str] = Field(description="What a restore would destroy, such as `3 tenders`.")


class HallReadiness(Readiness):
    hall: str
    has_memory: bool
    restore: str = Field(description="The id of the restore that has begun and not finished, if there is one.")


class Contents(Model):
    format: int
    event: int = Field(description="How far into the event log the store had come.")
    rows: dict[str, int]


class Origin(Request):
    hall: str
    taken: str


class Reopened(Model):
    interrupted: list[str] = Field(description="Tenders whose runs were live in the backup.")
    agent_tokens: int
