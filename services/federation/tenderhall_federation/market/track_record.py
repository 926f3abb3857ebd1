"""Agents' verified records, by model and lane. Only a check's or a reviewer's verdict enters one."""

import json
from collections.abc import Sequence
from dataclasses import asdict, astuple, fields

from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.wire.agents.roster import Offer
from tenderhall_base.wire.verdicts import LOSSES, NO_PROGRESS, WINS, Verdict
from tenderhall_federation.market import daily_totals
from tenderhall_federation.market.estimates import Record, Tally
from tenderhall_federation.state import queries
from tenderhall_federation.state.queries import StoredRun
from tenderhall_federation.storage.transaction import Tx


def is_failure(run: StoredRun) -> bool:
    """A check that may be broken is not the agent's failure, nor is a budget that no bidder is known to manage with."""
    return run.verdict in LOSSES and not (run.is_excused or (run.verdict == Verdict.OVER_LIMIT and run.is_rationed))


def _tally_of(run: StoredRun) -> Tally:
    if not run.lane or run.is_excused:
        return Tally()
    tally = Tally(tries=int(run.verdict in WINS or is_failure(run)), wins=int(run.verdict in WINS))
    is_cost_known = run.pots and (run.cost_usd or run.verdict not in NO_PROGRESS or not run.tokens)
    if is_cost_known and run.verdict in (*WINS, *LOSSES, Verdict.REVIEW, Verdict.BLOCKED):
        tally.priced, tally.usd, tally.tokens = 1, run.cost_usd + run.carried[0], run.tokens + run.carried[1]
    return tally


async def book(tx: Tx, run: StoredRun) -> tuple[float, ...]:
    tally = _tally_of(run)
    if (difference := tally - Tally(*run.tallied)) != Tally():
        cell = {"agent": run.agent, "model": run.model, "lane": run.lane, "is_retry": run.is_retry}
        change = {"$inc": asdict(difference), "$setOnInsert": cell}
        await tx.db["records"].update({"_id": json.dumps(list(cell.values()))}, change, upsert=True)
        await daily_totals.book(tx.db, run.agent, run.ended, difference.tries, difference.wins)
    return astuple(tally)


async def unbook(tx: Tx, run_id: str) -> tuple[float, ...]:
    return await book(tx, (await queries.run(tx.db, run_id)).model_copy(update={"verdict": None}))


def tally_in(doc: Doc) -> Tally:
    return Tally(**{each.name: doc[each.name] for each in fields(Tally)})


async def of(db: Database, offers: Sequence[Offer]) -> dict[str, Record]:
    """Returns each agent's record with the model that it has now."""
    models = {offer.name: offer.model for offer in offers}
    found = {offer.name: Record(prior_chance=offer.prior_chance, prior_usd=offer.prior_cost_usd) for offer in offers}
    for doc in await db["records"].find({"agent": {"$in": list(models)}}, [("_id", 1)]):
        if doc["model"] == models[doc["agent"]]:
            found[doc["agent"]].add(doc["lane"], tally_in(doc), is_retry=doc["is_retry"])
    return found
