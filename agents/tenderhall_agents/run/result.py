"""The result of a run of any kind."""

import logging
from dataclasses import dataclass, field

from tenderhall_agents.attempt import Attempt
from tenderhall_agents.process.spawner import Stopped
from tenderhall_agents.proof.verdicts import Judgement
from tenderhall_base.errors import HallError
from tenderhall_base.wire.past_fixes import PastFix
from tenderhall_base.wire.runs import Findings, Rejudged
from tenderhall_base.wire.verdicts import Verdict

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result:
    judgement: Judgement
    attempt: Attempt = field(default_factory=Attempt)
    made: Findings = field(default_factory=Findings)  # The branch, commit or files that hold the work.
    note: str = ""  # It says where work that could not be stored is kept.
    rejudged: list[Rejudged] = field(default_factory=list)
    batch: list[Rejudged] = field(default_factory=list)  # These are the results of the other merges in its batch.
    fixes: list[PastFix] = field(default_factory=list)


def failure(error: Exception) -> Judgement:
    """Returns the judgement for an error in the runner, which is never the agent's failure."""
    if isinstance(error, Stopped):
        return Judgement(Verdict.SUSPENDED, "its runner was stopped")
    if isinstance(error, HallError | OSError):
        return Judgement(Verdict.ERROR, str(error))
    log.error("a run broke", exc_info=error)
    return Judgement(Verdict.ERROR, f"the runner broke ({error!r}); `tenderhall logs runner` has more")
