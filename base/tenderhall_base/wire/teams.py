"""The team that a tender may ask for, with its limits, and a tender's place in one."""

from typing import Annotated

from pydantic import Field

from tenderhall_base.wire.common import Model, Name


class NewTeam(Model):
    format: Name = Field(description="parallel, pipeline, debate, lead, or one of your own.")
    members: Annotated[list[Name], Field(max_length=5, description="Each is AGENT, VOICE or VOICE@AGENT.")] = []
    rounds: Annotated[int, Field(ge=1, le=3)] | None = None


class Teamwork(Model):
    """A tender's place in a team: as one member's part, or as the whole."""

    session: str
    is_part: bool = False
    brief: str = Field(default="", description="Text for its prompt. The whole has none until its team has finished.")
    shown: list[str] = Field(default=[], description="The runs whose work it is shown.")
    builds_on_them: bool = False
    helpers: list[str] = Field(default=[], description="The agents that handed work on.")
    cost_usd: float = Field(default=0, description="The cost of its parts, once they have ended.")
