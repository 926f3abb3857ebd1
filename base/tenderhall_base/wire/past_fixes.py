"""A repository's past fixes, as a runner finds them for a trial."""

from typing import Annotated

from pydantic import Field

from tenderhall_base.wire.common import Line, Model, Name, Text

MAX_TASKS = 100


class PastFix(Model):
    """A commit whose tests fail before it and pass after it."""

    commit: Name
    title: Line
    description: Text = Field(default="", description="What the agent is told of the problem, beside the title.")
    began: Line = Field(default="", description="The earliest time at which anyone is known to have worked on it.")
    tender: Name = Field(default="", description="The tender that made it, if the commit names one.")
    proving: Annotated[list[Text], Field(max_length=200, description="Tests that it makes pass.")] = []
    failing: Annotated[list[Text], Field(max_length=1_000, description="Tests that fail even with it.")] = []
