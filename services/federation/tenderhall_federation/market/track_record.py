"""Agents' verified records, by model, lane and project. Only a check's or a reviewer's verdict enters one."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, fields

from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.wire.agents.roster import Offer
from tenderhall_base.wire.verdicts import LOSSES, NO_PROGRESS, WINS, Verdict
from tenderhall_federation.market import daily_totals
from tenderhall_federation.market.estimates import Record, Result, Stages, Tally, from_trial
from tenderhall_federation.state import queries
from tenderhall_federation.state.queries import StoredRun
from tenderhall_federation.storage.transaction import Tx


def is_failure(run: StoredRun) -> bool:
    """A check that may be broken is not the agent's failure, nor is a budget that no bidder is known to manage with."""
    return run.verdict in LOSSES and not (run.is_excused or (run.verdict == Verdict.OVER_LIMIT and run.is_rationed))


def _tally_of(run: StoredRun) -> Tally:
    if not run.lane or run.is_excused or run.is_of_a_trial:
        return Tally()
    tally = Tally(tries=int(run.verdict in WINS or is_failure(run)), wins=int(run.verdict in WINS))
    is_cost_known = run.pots and (run.cost_usd or run.verdict not in NO_PROGRESS or not run.tokens)
    if is_cost_known and run.verdict in (*WINS, *LOSSES, Verdict.REVIEW, Verdict.BLOCKED):
        tally.priced, tally.usd, tally.tokens = 1, run.cost_usd + run.carried[0], run.tokens + run.carried[1]
    return tally


def _cell(agent: str, model: str, lane: str, project: str, *, is_retry: bool) -> Doc:
    """A cell with no project has the id that it had before records knew projects, so old runs still find theirs."""
    cell = {"agent": agent, "model": model, "lane": lane, "is_retry": is_retry}
    return cell | {"project": project} if project else cell


async def _add(tx: Tx, cell: Doc, tally: Tally) -> None:
    change = {"$inc": asdict(tally), "$setOnInsert": cell}
    await tx.db["records"].update({"_id": json.dumps(list(cell.values()))}, change, upsert=True)


async def book(tx: Tx, run: StoredRun) -> tuple[float, ...]:
    tally = _tally_of(run)
    if (difference := tally - Tally(*run.tallied)) != Tally():
        await _add(tx, _cell(run.agent, run.model, run.lane, run.project, is_retry=run.is_retry), difference)
        await daily_totals.book(tx.db, run.agent, run.ended, difference.tries, difference.wins)
    return astuple(tally)


async def unbook(tx: Tx, run_id: str) -> tuple[float, ...]:
    return await book(tx, (await queries.run(tx.db, run_id)).model_copy(update={"verdict": None}))


async def seed(
    tx: Tx, project: str, lane: str, tasks: Sequence[Mapping[str, Result]], models: Mapping[str, str]
) -> None:
    """Replaces what the records hold from the project's trials. `tasks` is all that these have shown so far."""
    await tx.db["records"].delete({"project": project, "is_trial": True})
    for agent, stages in from_trial(tasks).items():
        cell = _cell(agent, models[agent], lane.casefold(), project, is_retry=False) | {"is_trial": True}
        counts = asdict(stages.first) | {"like_retry": asdict(stages.like_retry)}
        await tx.db["records"].insert({"_id": json.dumps(list(cell.values())), **cell, **counts})


async def forget_project(tx: Tx, project: str) -> None:
    """The name may go to another repository. So its trials are dropped, and real results stay only in their lanes."""
    for doc in await tx.db["records"].find({"project": project, "is_trial": {"$ne": True}}):
        await _add(tx, _cell(doc["agent"], doc["model"], doc["lane"], "", is_retry=doc["is_retry"]), _tally_in(doc))
    await tx.db["records"].delete({"project": project})
    # A verdict that is revised later has to find the cell that its run is now counted in.
    await tx.db["runs"].update_all({"project": project, "lane": {"$gt": ""}}, {"$set": {"project": ""}})


def _tally_in(doc: Doc) -> Tally:
    return Tally(**{each.name: doc[each.name] for each in fields(Tally)})


def stages_in(doc: Doc) -> Stages:
    return Stages.of(_tally_in(doc), is_retry=doc["is_retry"]) + Stages(like_retry=Tally(**doc.get("like_retry", {})))


async def of(db: Database, offers: Sequence[Offer]) -> dict[str, Record]:
    """Returns each agent's record with the model that it has now."""
    models = {offer.name: offer.model for offer in offers}
    found = {offer.name: Record(prior_chance=offer.prior_chance, prior_usd=offer.prior_cost_usd) for offer in offers}
    for doc in await db["records"].find({"agent": {"$in": list(models)}}, [("_id", 1)]):
        if doc["model"] == models[doc["agent"]]:
            found[doc["agent"]].add(doc["lane"], stages_in(doc), doc.get("project", ""))
    for offer in offers:
        if offer.is_cost_guessed and found[offer.name].overall.total.priced:
            found[offer.name].prior_usd = None  # A guess may be a hundred times off, and would outweigh many runs.
    return found
