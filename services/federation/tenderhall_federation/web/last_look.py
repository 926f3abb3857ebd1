"""What has changed in a tender's work since the operator last decided on it."""

from dataclasses import dataclass

from tenderhall_base.wire.runs import Continuation, Run


@dataclass(frozen=True)
class Since:
    seen: Run
    steps: list[Run]  # Their own patches lead from that work to the newest, in this order.


def since(run: Run, runs: dict[str, Run]) -> Since | None:
    """Returns None if all of the run's change is new to the operator."""
    steps = [run]
    while (link := run.continuation) and steps[0].own_patch:
        run = runs[link.run]
        if _follows_a_look(link, run):
            return Since(run, steps)
        if link.cause != "suspension":  # An interrupted run's changes are in the patch of the run that finished them.
            steps.insert(0, run)
    return None


def _follows_a_look(link: Continuation, earlier: Run) -> bool:
    if link.cause == "revision":  # A steer that came too late has the agent go on before anyone sees its work.
        return earlier.steers_read >= len(earlier.steers)
    return link.cause in ("attach", "conflict")
