"""A workspace whose work could not be stored is kept on the runner's disk, and the result says where."""

from tenderhall_agents.attempt import Attempt
from tenderhall_agents.process.spawner import Stopped
from tenderhall_agents.run.context import Context
from tenderhall_agents.run.result import Result, failure
from tenderhall_agents.workspaces.repository_workspace import GitWorkspace
from tenderhall_base.wire.runs import Findings


def not_stored(run: Context, attempt: Attempt, error: Exception, checkout: GitWorkspace | None = None) -> Result:
    if isinstance(error, Stopped):
        return Result(failure(error), attempt)
    made = Findings(base=checkout.base if checkout else "", unstored="its work")
    return Result(failure(error), attempt, made, keep(run, checkout))


def keep(run: Context, checkout: GitWorkspace | None = None) -> str:
    """Moves a workspace that holds the only copy of some work to a lasting place, and says where."""
    place = run.config.kept / run.lease.run.id
    try:
        place.parent.mkdir(exist_ok=True)
        if checkout:
            checkout.detach()
        run.workspace.rename(place).touch()  # Retention counts from now.
    except OSError as error:
        return f"\nThe workspace could not be kept: {error}"
    return f"\nNot all of the work could be stored. The workspace is kept in {place}"
