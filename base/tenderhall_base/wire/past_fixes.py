"""A repository's past fixes, as a runner finds them for a trial."""

from typing import Annotated

from pydantic import AwareDatetime, Field

from tenderhall_base.wire.common import Line, Model, Name, Text

MAX_TASKS = 100
MAX_TESTS = 1_000

# A test is named by a digest, since its own name may be of any length and hold any text.
Tests = Annotated[list[Annotated[str, Field(max_length=16)]], Field(max_length=MAX_TESTS)]


class PastFix(Model):
    """A commit whose tests fail before it and pass after it."""

    commit: Annotated[str, Field(pattern="^[0-9a-f]{40,64}$")]
    title: Line
    description: Text = Field(default="", description="What the agent is told of the problem, beside the title.")
    began: AwareDatetime = Field(description="Nobody is known to have worked on it before this.")
    tender: Name = Field(default="", description="The tender that made it, if the commit names one.")
    is_readable: bool = Field(default=False, description="The check's results were read test by test.")
    proving: Tests = Field(default=[], description="The tests that it makes pass.")
    failing: Tests = Field(default=[], description="The tests that fail even with it, or the check as a whole.")
