"""The commands that start and end a trial, and what an ended one leaves in its project's records."""

from tenderhall_base.errors import Conflict, Invalid, about
from tenderhall_base.text import timestamp
from tenderhall_base.wire.agents.roster import Offer
from tenderhall_base.wire.agents.trials import MAX_ENTRANTS, NewTrial, Trial, TrialState, Variant
from tenderhall_base.wire.tenders import DEFAULT_LANE
from tenderhall_federation.identity import roster
from tenderhall_federation.identity.parked_accounts import MARKET_TOPIC
from tenderhall_federation.market import runs, track_record
from tenderhall_federation.market.estimates import Result, estimates
from tenderhall_federation.market.lanes_and_runners import Market, survey
from tenderhall_federation.state import projects
from tenderhall_federation.storage.transaction import Tx
from tenderhall_federation.trials import results, stored
from tenderhall_federation.trials.stored import Entrant, StoredTrial


async def start(tx: Tx, name: str, request: NewTrial) -> Trial:
    """The same request joins a trial that is under way, so that a command which was cut off can be repeated."""
    project = await projects.read(tx.db, name)
    for going in await stored.live(tx.db, project=project.name):
        if going.request != request:
            advice = "`tenderhall project results` follows it, and `tenderhall project trial --stop` ends it"
            raise Conflict(f"{going.id} of {name} is under way; {advice}")
        return await results.read(tx.db, going.id)
    if not project.check:
        raise Conflict(f"{name} has no check, so no tests could judge a trial; `tenderhall project add` finds one")
    number = await tx.next_number("trials")
    trial = StoredTrial(
        id=f"TRIAL-{number}",
        project=project.name,
        state="mining",
        note="",
        budget_usd=request.budget_usd,
        lane=(project.defaults.lane or DEFAULT_LANE).casefold(),
        created=timestamp(),
        request=request,
        terms=project.model_copy(update={"log": [], "note": ""}),
        entrants=[],
    )
    market = (await survey(tx.db, tx.rules)).for_work_on(trial.as_tender())
    trial.entrants = await _entrants(tx, trial, market.without_remote())
    await tx.db["trials"].insert({"_id": trial.id, "number": number, **trial.model_dump(mode="json")})
    await projects.change(tx, project.name)  # Of two starts at once, the second then sees the first.
    stored.announce(tx, trial)
    tx.notify(MARKET_TOPIC)
    return await results.read(tx.db, trial.id)


async def _entrants(tx: Tx, trial: StoredTrial, market: Market) -> list[Entrant]:
    request, wanted = trial.request, list[tuple[Offer, Variant | None]]()
    names = request.agents or [each.agent for each in request.variants if len(request.variants) == 1]
    with about("agents"):
        for name, variant in [*((name, None) for name in names), *((each.agent, each) for each in request.variants)]:
            if (known := await roster.present(tx.db, name)) not in market.hosts:
                raise Conflict(f"no runner offers {known} now; `tenderhall agent list` says why")
            if known not in market.offers:
                raise Invalid(f"{known} is a remote agent, and a trial could not keep the answers from it")
            if (market.offers[known], variant) not in wanted:
                wanted.append((market.offers[known], variant))
    if not (wanted := wanted or [(offer, None) for offer in market.workers(trial.lane)]):
        raise Conflict(f"no agent is switched on for the lane {trial.lane}; `tenderhall agent list` shows the agents")
    if len(wanted) > MAX_ENTRANTS:
        raise Invalid(f"a trial takes at most {MAX_ENTRANTS} agents and variants; name some with --agent")
    found: list[Entrant] = []
    for offer, variant in wanted:
        if variant and variant.model:
            offer = Offer(name=offer.name, model=variant.model, max_cost_usd=offer.max_cost_usd)
        usual = estimates(await track_record.of(tx.db, [offer]), trial.lane, trial.project, is_retry=False)
        name = f"{offer.name}:{variant.label or ','.join(variant.changes)}" if variant else offer.name
        if name in (each.name for each in found):
            name = f"{name}#{len(found) + 1}"
        costs = {"usual_usd": usual[offer.name].usd, "cap_usd": offer.max_cost_usd}
        is_a_guest = offer.name not in (market.at_home or {})
        found.append(
            Entrant(name=name, agent=offer.name, model=offer.model, variant=variant, is_a_guest=is_a_guest, **costs)
        )
    return found


async def cancel(tx: Tx, trial_id: str) -> Trial:
    trial = await stored.read(tx.db, trial_id)
    if trial.settled:
        raise Conflict(f"{trial.id} is already {trial.state}")
    for run in (await results.sheet_of(tx.db, trial)).live:
        await runs.stop(tx, run.tender, "its trial was stopped")
    await end(tx, trial, "cancelled", "It was stopped. The results so far count.")
    return await results.read(tx.db, trial.id)


async def end(tx: Tx, trial: StoredTrial, state: TrialState, note: str) -> None:
    await stored.change(tx, trial, state=state, note=note)
    if trial.state == "running":
        await _seed(tx, trial)


async def _seed(tx: Tx, latest: StoredTrial) -> None:
    """A task that was tried again counts once, with its last result. A variant is in nobody's record.

    A trial's work is not stored, so it can get no second proof. A guest's results count only where guests are trusted.
    """
    project = await projects.find(tx.db, latest.project)
    models, found = dict[str, str](), dict[tuple[str, str, str], Result]()
    for trial in await stored.of_project(tx.db, latest.project):
        sheet = await results.sheet_of(tx.db, trial)
        doubted = {run.id for run in sheet.runs if run.is_on_a_guest and not (project and project.trust_guests)}
        for entrant in (each for each in trial.entrants if each.variant is None):
            for result in (each for each in sheet.results_of(entrant.name) if each.run not in doubted):
                models[entrant.agent] = entrant.model
                found[result.commit, entrant.agent, entrant.model] = Result(result.resolved, result.cost_usd)
    tasks: dict[str, dict[str, Result]] = {}
    for (commit, agent, model), seen in found.items():
        if model == models[agent]:
            tasks.setdefault(commit, {})[agent] = seen
    await track_record.seed(tx, latest.project, latest.lane, list(tasks.values()), models)


async def forget_project(tx: Tx, name: str) -> None:
    """Its name may go to another repository. Its trials can still be read by their ids."""
    for going in await stored.live(tx.db, project=name):
        raise Conflict(f"{going.id} of the project {name} is under way; `tenderhall project trial --stop` ends it")
    await tx.db["trials"].update_all({"project": name}, {"$set": {"project": ""}})
    await track_record.forget_project(tx, name)
