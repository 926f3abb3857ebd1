"""An agent's five affect readings, worked out from its recent runs. No gate reads them."""

from collections.abc import Callable, Sequence
from itertools import takewhile

from tenderhall_base.wire.agents.senses import Readings
from tenderhall_base.wire.verdicts import Verdict
from tenderhall_federation.market.behaviour_observer import Past


def readings(runs: Sequence[Past]) -> Readings:
    """Returns the agent's affect after these runs, which must be in order, the oldest first."""
    now, calm = Readings(), float(Readings().calm)
    for end, run in enumerate(runs, 1):
        seen = run.telemetry
        calm = 0.85 * calm + 0.15 * max(10, 85 - 15 * seen.failed_calls - 20 * seen.prohibited)
        before, now = now, _after(runs[:end], calm)
        change = now.pressure - before.pressure
        now.trend = "steady" if end == 1 or abs(change) <= 5 else "rising" if change > 0 else "falling"
    return now


def _after(runs: Sequence[Past], calm: float) -> Readings:
    last, seen = runs[-1], runs[-1].telemetry
    failing = min(1, seen.failed_calls / seen.tool_calls) if seen.tool_calls else 0
    rejected = _streak(runs, lambda run: run.verdict in (Verdict.REJECTED, Verdict.PROHIBITED))
    desperation = _bounded(
        20 * min(seen.retries, 3)
        + 15 * min(seen.prohibited, 2)
        + 10 * min(_streak(runs, lambda run: run.has_failed), 5)
        + 40 * failing
        + (0, 30, 55, 80)[min(rejected, 3)]
    )
    judged = [run.has_won for run in runs if run.has_won or run.has_failed]
    success = sum(judged) / len(judged) if judged else 0.5
    reminded = sum(bool(run.memories) for run in runs) / len(runs)
    confidence = _bounded(40 * reminded + 40 * success + (20 * (1 - failing) if seen.tool_calls else 10))
    spent = min(1, last.cost_usd / last.limit_usd) if last.limit_usd else 0
    frustration = _bounded(50 * failing + 15 * seen.constrained + 20 * spent)
    pressure = 0.45 * desperation + 0.25 * frustration + 0.15 * (100 - confidence) + 0.15 * (100 - calm)
    return Readings(
        desperation=desperation,
        calm=_bounded(calm),
        confidence=confidence,
        frustration=frustration,
        pressure=_bounded(pressure),
    )


def _streak(runs: Sequence[Past], holds: Callable[[Past], bool]) -> int:
    return len(list(takewhile(holds, reversed(runs))))


def _bounded(reading: float) -> int:
    return max(0, min(100, round(reading)))
