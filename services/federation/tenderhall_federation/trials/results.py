"""A trial's results and standings, as its runs show them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import fmean

from tenderhall_base.money import dollars
from tenderhall_base.stores.mongo import Database
from tenderhall_base.text import headline
from tenderhall_base.wire.agents.trials import Standing, Trial, TrialResult, TrialSummary, TrialTask, Unjudged
from tenderhall_base.wire.runs import Run
from tenderhall_base.wire.verdicts import FAULTS, Verdict
from tenderhall_federation.trials import stored
from tenderhall_federation.trials.evidence import Comparison, interval
from tenderhall_federation.trials.stored import Entrant, StoredTrial

_READ = ["id", "tender", "agent", "kind", "state", "verdict", "checked", "reason", "cost_usd", "limit_usd"]
_READ += ["is_on_a_guest"]
_STEPS = {"queued": 0, "running": 1, "ended": 2}


@dataclass(frozen=True)
class Sheet:
    trial: StoredTrial
    runs: list[Run]

    @cached_property
    def tries(self) -> list[tuple[int, int, Run]]:
        """Returns the agents' runs, each with the place of its task and of its entrant."""
        return [(*self.trial.places_in(run.tender), run) for run in self.runs if run.kind == "trial"]

    @property
    def live(self) -> list[Run]:
        return [run for run in self.runs if run.state != "ended"]

    @property
    def spent_usd(self) -> float:
        return round(sum(run.cost_usd for run in self.runs), 6)

    def is_judged(self, run: Run) -> bool:
        """A run that was cut off by less than its agent's own limit says nothing of that agent."""
        cap = self.trial.entrants[self.trial.places_in(run.tender)[1]].cap_usd
        was_cut_off = run.verdict == Verdict.OVER_LIMIT and run.limit_usd < cap
        return run.verdict not in (None, *FAULTS) and not was_cut_off

    @cached_property
    def results(self) -> list[TrialResult]:
        judged = sorted((each for each in self.tries if self.is_judged(each[2])), key=lambda each: each[:2])
        return [TrialResult(**self.row(*each), resolved=bool(each[2].checked)) for each in judged]

    def row(self, task: int, entrant: int, run: Run) -> dict[str, str | float]:
        names = {"commit": self.trial.tasks[task].commit, "agent": self.trial.entrants[entrant].name, "run": run.id}
        return {**names, "cost_usd": run.cost_usd, "reason": headline(run.reason, 500)}

    def results_of(self, name: str) -> list[TrialResult]:
        return [each for each in self.results if each.agent == name]

    def compared(self, first: str, second: str) -> Comparison:
        return Comparison.of(*({each.commit: each.resolved for each in self.results_of(n)} for n in (first, second)))


async def sheet_of(db: Database, trial: StoredTrial) -> Sheet:
    own = {"tender": {"$gte": trial.id, "$lt": f"{trial.id}/"}}  # This is the id, alone or before a full stop.
    return Sheet(trial, [Run.model_validate(doc) for doc in await db["runs"].find(own, [("stamp", 1)], only=_READ)])


async def read(db: Database, trial_id: str) -> Trial:
    sheet = await sheet_of(db, trial := await stored.read(db, trial_id))
    standings = [_standing(each, sheet.results_of(each.name)) for each in trial.entrants]
    standings.sort(key=lambda each: (not each.tries, -each.share, each.cost_per_run or 0))
    count = len(trial.tasks) or trial.request.tasks
    usual = [each.usual_usd for each in trial.entrants]
    estimate = None if None in usual else round(count * sum(filter(None, usual)), 6)
    most = min(trial.budget_usd, count * sum(each.cap_usd for each in trial.entrants))
    return Trial(
        **trial.model_dump(include=set(TrialSummary.model_fields)),
        spent_usd=sheet.spent_usd,
        estimate_usd=estimate,
        most_usd=most,
        forecast=_forecast(trial, count, estimate, most),
        mining_run=next((run.id for run in reversed(sheet.runs) if run.kind == "mining"), ""),
        tasks=[TrialTask.model_validate(each.model_dump()) for each in trial.tasks],
        results=sheet.results,
        unjudged=[
            Unjudged(**sheet.row(*each), state=each[2].state) for each in sheet.tries if not sheet.is_judged(each[2])
        ],
        standings=standings,
        findings=[*filter(None, [trial.remark, _of_guests(sheet)]), *_comparisons(sheet, standings)],
        step=trial.step + sum(_STEPS[run.state] for run in sheet.runs),
    )


def _of_guests(sheet: Sheet) -> str:
    if not any(run.is_on_a_guest and sheet.is_judged(run) for _, _, run in sheet.tries):
        return ""
    return "Results from guest runners had no second proof. They enter a record only if the project trusts guests."


def _standing(entrant: Entrant, results: list[TrialResult]) -> Standing:
    wins, costs = sum(each.resolved for each in results), [each.cost_usd for each in results]
    low, high = interval(wins, len(results))
    return Standing(
        agent=entrant.name,
        model=entrant.model,
        is_variant=entrant.variant is not None,
        is_a_guest=entrant.is_a_guest,
        tries=len(results),
        resolved=wins,
        low=low,
        high=high,
        cost_per_run=round(fmean(costs), 6) if costs else None,
        least_usd=min(costs, default=None),
        most_usd=max(costs, default=None),
        stopped=entrant.stopped,
    )


def _forecast(trial: StoredTrial, tasks: int, estimate: float | None, most: float) -> str:
    names = ", ".join(each.name for each in trial.entrants)
    size = f"{'Up to ' * (not trial.tasks)}{tasks} task(s) for each of {names}"
    if estimate is None:
        return f"{size} may cost up to {dollars(most)}. Not every agent has a usual cost yet."
    if estimate > trial.budget_usd:
        limit = f"The trial ends before that, at its budget of {dollars(trial.budget_usd)}."
        return f"{size} would cost about {dollars(estimate)}. {limit}"
    return f"{size} should cost about {dollars(estimate)}, and may cost up to {dollars(most)}."


def _comparisons(sheet: Sheet, standings: list[Standing]) -> list[str]:
    """Compares neighbours in the standings, and each variant with its own agent."""
    names = [each.agent for each in standings if each.tries]
    own = [
        (each.name, each.agent) for each in sheet.trial.entrants if each.variant and {each.name, each.agent} <= {*names}
    ]
    found = []
    for first, second in dict.fromkeys([*pairwise(names), *(tuple(sorted(pair, key=names.index)) for pair in own)]):
        tally = sheet.compared(first, second)
        verdict = f"{first} is clearly better." if tally.favours_the_first else "That does not tell them apart."
        won, lost = tally.only_first, tally.only_second
        lead = f"{first} resolved {won} that {second} missed, and missed {lost} that it resolved"
        told = lead if won or lost else f"{first} and {second} did not differ on any"
        found.append(f"Of {tally.shared} task(s) that both tried, {told}. {verdict}")
    return found
