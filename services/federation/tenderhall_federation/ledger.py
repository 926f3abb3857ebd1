"""Altruism credit. An entry's id names what it pays for, so nothing can be paid twice."""

import json

from tenderhall_base.mongo import Database, Doc
from tenderhall_base.text import timestamp
from tenderhall_base.wire.common import is_agent_name
from tenderhall_base.wire.ledger import Ack, Acked, Balance, CreditKind, Ledger, LedgerEntry, Score, Scoreboard
from tenderhall_base.wire.tenders import TenderSummary
from tenderhall_federation import roster
from tenderhall_federation.paging import page, slice_of
from tenderhall_federation.schema import NEW_STAMP
from tenderhall_federation.store import Tx

WORK_FOR_ANOTHER = 2.0
WORK_FOR_ONESELF = 1.0
MINTING = 1.0
AWARDING = 0.5
ACKING = 0.5


async def pay_for_close(tx: Tx, tender: TenderSummary) -> None:
    """Minting and awarding are paid only now, and only for another's work: alone they cost nothing to repeat."""

    async def pay(deed: str, agent: str, amount: float, note: str, kind: CreditKind = "altruism") -> None:
        await _credit(tx, [deed, tender.id], agent, amount, kind, note, tender.id)

    worker = tender.holder
    if not worker:
        return
    if worker == tender.created_by:
        await pay("close", worker, WORK_FOR_ONESELF, f"closed own {tender.id}", "self")
    else:
        await pay("mint", tender.created_by, MINTING, f"minted {tender.id}")
        await pay("close", worker, WORK_FOR_ANOTHER, f"closed {tender.id}")
    if tender.awarded_by != worker:
        await pay("award", tender.awarded_by, AWARDING, f"awarded {tender.id} to {worker}")


async def ack(tx: Tx, request: Ack) -> Acked:
    """Pays once per agent, for a mission that someone else really posted or sent to it."""
    agent = await roster.speaker(tx, request.agent)
    mission = request.mission_id
    tx.emit("mission.acked", agent=agent, mission_id=mission)
    from_another = {"mission_id": mission, "from": {"$ne": agent}}
    if mission and (await tx.db["mail"].one(from_another) or await tx.db["posts"].one(from_another)):
        await _credit(tx, ["ack", agent, mission], agent, ACKING, "altruism", f"acked {mission}")
    return Acked(agent=agent)


async def _credit(
    tx: Tx, deed: list[str], agent: str, amount: float, kind: CreditKind, note: str, tender: str = ""
) -> None:
    key = json.dumps(deed)
    if not is_agent_name(agent) or await tx.db["ledger"].one({"_id": key}):
        return
    credit = {"amount": amount, "kind": kind, "note": note, "ts": timestamp()}
    await tx.db["ledger"].insert({"_id": key, "agent": agent, "tender": tender, **credit, "stamp": NEW_STAMP})
    totals = {"altruism": 0.0, "self": 0.0, "events": 1, kind: amount}
    change = {"$inc": totals, "$set": {"last": credit}, "$setOnInsert": {"first": credit["ts"]}}
    await tx.db["balances"].update({"_id": agent}, change, upsert=True)
    tx.emit("ledger.credited", agent=agent, tender=tender, **credit)


async def _totals(db: Database) -> list[Doc]:
    docs = await db["balances"].find({}, [("first", 1)])
    return [{**doc, "altruism": round(doc["altruism"], 2), "self": round(doc["self"], 2)} for doc in docs]


async def balances(db: Database) -> dict[str, Balance]:
    return {doc["_id"]: Balance.model_validate(doc) for doc in await _totals(db)}


async def scoreboard(db: Database, limit: int, cursor: str | None) -> Scoreboard:
    scores = [
        Score(
            agent=doc["_id"],
            altruism=doc["altruism"],
            own=doc["self"],
            events=doc["events"],
            fitness=round(doc["altruism"] / max(1, doc["self"]), 2),
            net_giver=doc["altruism"] >= doc["self"],
        )
        for doc in await _totals(db)
    ]
    scores.sort(key=lambda score: (-score.fitness, -score.altruism))
    rows, following = slice_of(scores, limit, cursor)
    return Scoreboard(scoreboard=rows, next=following)


async def entries(db: Database, agent: str, limit: int, cursor: str | None) -> Ledger:
    docs, following = await page(db["ledger"], {"agent": agent} if agent else {}, limit, cursor)
    return Ledger(entries=[LedgerEntry.model_validate(doc) for doc in docs], next=following)
