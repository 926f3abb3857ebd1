"""A trial's next step, which the hall's timer takes. It follows from what is stored, and so survives a restart."""

from collections import Counter
from dataclasses import dataclass, field, replace

from tenderhall_base.money import dollars
from tenderhall_base.stores.mongo import Database
from tenderhall_base.wire.agents.roster import Offer
from tenderhall_base.wire.agents.trials import TrialState
from tenderhall_base.wire.common import HALL
from tenderhall_base.wire.verdicts import RETRIED, Verdict
from tenderhall_federation.config import Rules
from tenderhall_federation.identity import parked_accounts
from tenderhall_federation.market import awards, bids, budgets, runs
from tenderhall_federation.market.continuations import PASSING_FAULTS
from tenderhall_federation.market.lanes_and_runners import Market, survey
from tenderhall_federation.messages import inbox
from tenderhall_federation.storage.transaction import Tx
from tenderhall_federation.trials import results, start_and_end, stored
from tenderhall_federation.trials.results import Sheet
from tenderhall_federation.trials.stored import Entrant, StoredTrial

_MOST_LOST = 3
_MOST_ERRORS_IN_A_ROW = 2
_HOPELESS_AFTER = 10
# No agent gets further ahead, so that all have had the same tasks when the budget ends.
_TASKS_AT_ONCE = 2
_PAUSED = "waiting for `tenderhall resume`, since the hall is paused"


@dataclass(frozen=True)
class Step:
    note: str = ""
    ending: TrialState | None = None
    stops: dict[int, str] = field(default_factory=dict)  # These entrants get no further task, for these reasons.
    mining_host: str = ""
    start: tuple[str, bids.Entrant] | None = None


async def is_due(db: Database, rules: Rules, trial_id: str) -> bool:
    trial = await stored.read(db, trial_id)
    return await _step_of(db, rules, trial) != Step(trial.note)


async def take(tx: Tx, trial_id: str) -> None:
    trial = await stored.read(tx.db, trial_id)
    step = await _step_of(tx.db, tx.rules, trial)
    if step.ending:
        await start_and_end.end(tx, trial, step.ending, step.note)
        advice = f"`tenderhall project results {trial.project}` shows it."
        await inbox.alert_operator(tx, f"{trial.id} of {trial.project} has ended. {step.note} {advice}")
        return
    await stored.change(tx, trial, note=step.note, **{f"entrants.{n}.stopped": why for n, why in step.stops.items()})
    if step.mining_host:
        await runs.queue(tx, trial.id, HALL, "mining", host=step.mining_host)
    if step.start:
        name, bid = step.start
        await awards.reserve(tx, trial.as_tender(name), replace(bid, pots=[*bid.pots, budgets.TRIALS]), "trial")


async def _step_of(db: Database, rules: Rules, trial: StoredTrial) -> Step:
    if trial.settled:
        return Step(trial.note)
    sheet, market = await results.sheet_of(db, trial), (await survey(db, rules)).for_work_on(trial.as_tender())
    if market.at_home is None and not all(each.is_a_guest for each in trial.entrants):
        return Step("waiting for the hall's own runner")
    if trial.state == "mining":
        return _while_mining(sheet, market)
    going = [n for n, entrant in enumerate(trial.entrants) if not entrant.stopped]
    if stops := {n: why for n in going if (why := _why_stop(sheet, market, n))}:
        return Step(trial.note, stops=stops)
    waiting, note = _waiting(sheet, going), ""
    if waiting and market.is_paused:
        return Step(_PAUSED)
    for task, place in waiting:
        entrant = trial.entrants[place]
        if (offer := _offer_of(entrant, market)) is None:
            note = f"waiting for a runner that has {entrant.agent} switched on"
            continue
        (bid,) = await bids.entrants(db, rules, market, trial.as_tender(), [offer], [])
        if (bid.obstacle and bid.obstacle.ending) or not _can_afford(sheet, entrant.name):
            short = f"Its budget of {dollars(trial.budget_usd)} has too little left for another run."
            return Step() if sheet.live else _ending(sheet, short)
        if not bid.obstacle:
            return Step(start=(trial.run_name(task, place), bid))
        if bid.obstacle.waiting != "turn" or not sheet.live:
            note = f"{entrant.name} is {bid.obstacle.note}"
    return Step(note) if waiting or sheet.live else _ending(sheet, "")


def _offer_of(entrant: Entrant, market: Market) -> Offer | None:
    """A variant's model takes the agent's place, so that a fault of that model parks no other."""
    offer, variant = market.offers.get(entrant.agent), entrant.variant
    return offer.model_copy(update={"model": variant.model}) if offer and variant and variant.model else offer


def _while_mining(sheet: Sheet, market: Market) -> Step:
    hosts = [market.hosts[each.agent] for each in sheet.trial.entrants if each.agent in market.hosts]
    if sheet.live:
        return Step(_PAUSED if market.is_paused and sheet.live[0].state == "queued" else "")
    if len(lost := [run for run in sheet.runs if run.verdict == Verdict.LOST]) >= _MOST_LOST:
        return Step(f"The search for its tasks was lost {len(lost)} times; last, {lost[-1].reason}", "failed")
    return Step(mining_host=hosts[0]) if hosts else Step("waiting for a runner that has one of its agents switched on")


def _waiting(sheet: Sheet, going: list[int]) -> list[tuple[int, int]]:
    """Returns the pairs of a task and an entrant that may start now."""
    lost = Counter((task, place) for task, place, run in sheet.tries if run.verdict == Verdict.LOST)
    over = {(task, place) for task, place, run in sheet.tries if run.verdict not in (None, *RETRIED)}
    over |= {pair for pair, count in lost.items() if count >= _MOST_LOST}
    live = {(task, place) for task, place, run in sheet.tries if run.state != "ended"}
    tasks = [n for n, task in enumerate(sheet.trial.tasks) if not task.dropped]
    unfinished = [task for task in tasks if any((task, place) not in over for place in going)][:_TASKS_AT_ONCE]
    return [(task, place) for task in unfinished for place in going if (task, place) not in over | live]


def _can_afford(sheet: Sheet, name: str) -> bool:
    """Not every harness can be stopped at a limit, so a run starts only if the dearest so far would still fit."""
    dearest = max((each.cost_usd for each in sheet.results_of(name) or sheet.results), default=0)
    return round(sheet.spent_usd + dearest, 6) <= sheet.trial.budget_usd


def _why_stop(sheet: Sheet, market: Market, place: int) -> str:
    entrant = sheet.trial.entrants[place]
    if not _waiting(sheet, [place]):
        return ""
    return _why_it_cannot_work(sheet, market, place) or _why_it_is_clear(sheet, entrant.name)


def _why_it_cannot_work(sheet: Sheet, market: Market, place: int) -> str:
    entrant = sheet.trial.entrants[place]
    last = [run for _, whose, run in sheet.tries if whose == place and run.state == "ended"][-_MOST_ERRORS_IN_A_ROW:]
    if [run.verdict for run in last] == [Verdict.ERROR] * _MOST_ERRORS_IN_A_ROW:
        return f"Its last {len(last)} runs broke: {last[-1].reason}"
    if (offer := _offer_of(entrant, market)) is None:
        return "" if entrant.is_a_guest else "It was switched off or removed."
    if offer.model != entrant.model or offer.max_cost_usd < entrant.cap_usd:
        return "Its model or its cost limit was changed."
    if offer.name in market.paused_agents:
        return f"Its breaker has paused it, until `tenderhall resume {offer.name}`."
    parked = parked_accounts.blocking(offer, market.parked)
    if parked and parked.cause not in PASSING_FAULTS:
        return f"Its account is parked: {parked.detail}"
    return ""


def _why_it_is_clear(sheet: Sheet, name: str) -> str:
    own = sheet.results_of(name)
    others = [each.name for each in sheet.trial.entrants if each.name != name]
    if better := next((other for other in others if sheet.compared(other, name).favours_the_first), ""):
        return f"{better} is clearly better."
    rivals = [
        each.name
        for each in sheet.trial.entrants
        if each.name != name and (sheet.results_of(each.name) or not each.stopped)
    ]
    if rivals and all(sheet.compared(name, rival).favours_the_first for rival in rivals):
        return "It is clearly the best."
    is_hopeless = len(own) >= _HOPELESS_AFTER and not any(each.resolved for each in own)
    return f"It resolved none of {len(own)} tasks." if is_hopeless else ""


def _ending(sheet: Sheet, note: str) -> Step:
    if sheet.results:
        return Step(note, "done")
    trial = sheet.trial
    causes = [f"{each.name}: {each.stopped}" for each in trial.entrants if each.stopped]
    causes += [run.reason for _, _, run in reversed(sheet.tries)]
    return Step(f"No run was judged. {note or next(iter(causes), '')}", "failed")
