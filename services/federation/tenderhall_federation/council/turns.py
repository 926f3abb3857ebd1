"""The turns of a session, from being queued to being answered or lost."""

import secrets

from tenderhall_base.errors import Conflict, NotFound
from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.wire.agents.chat_models import Answer
from tenderhall_base.wire.common import Done
from tenderhall_base.wire.council import Turn
from tenderhall_council import turn_requests
from tenderhall_council.engine import place_of
from tenderhall_federation.council import conclusions, sessions
from tenderhall_federation.council.sessions import TURNS_TOPIC, StoredTurn
from tenderhall_federation.market import budgets
from tenderhall_federation.market.budgets import Amount
from tenderhall_federation.storage.transaction import Tx, from_now


def topic(turn_id: str) -> str:
    return f"turn:{turn_id}"


async def advance(tx: Tx, session_id: str) -> None:
    sitting = await sessions.sitting(tx.db, session_id)
    if sitting.session.state != "running":
        return
    taken = {place_of(turn) for turn in sitting.live}
    for due in sitting.minutes.due:
        if due.place not in taken:
            await sessions.add_turn(tx, session_id, turn_requests.new_turn(secrets.token_hex(6), due))
    tx.notify(TURNS_TOPIC)  # This also wakes a turn that waited for what another had reserved.
    if not sitting.minutes.due:
        await conclusions.conclude(tx, sitting)


async def read(db: Database, turn_id: str) -> StoredTurn:
    if doc := await db["turns"].one({"_id": turn_id, "tender": ""}):
        return StoredTurn.model_validate(doc)
    raise NotFound(f"there is no turn {turn_id[:100]}")


async def held(db: Database, turn_id: str) -> None:
    if not await db["turns"].count({"_id": turn_id, "state": "running"}):
        raise Conflict(f"turn {turn_id[:100]} is not running")


async def renew(tx: Tx, turn_id: str, lease_seconds: float) -> Done:
    await held(tx.db, turn_id)
    await tx.db["turns"].update({"_id": turn_id}, [{"$set": {"lease_until": from_now(lease_seconds)}}])
    return Done(status="held")


async def end(tx: Tx, before: StoredTurn, after: Turn) -> None:
    """A free model's tokens are recorded, and count against no budget."""
    tokens = after.tokens - before.tokens if before.limit_tokens else 0
    await budgets.draw(tx, before.pots, Amount(after.cost_usd, tokens).minus(Amount(before.cost_usd)))
    await sessions.end_turn(tx, before, after)
    tx.notify(topic(before.id))


async def take_answer(tx: Tx, turn_id: str, answer: Answer) -> Done:
    """An answer that was given up for lost has been paid for, so it still counts unless its place is taken."""
    turn = await read(tx.db, turn_id)
    if turn.state != "running" and turn.ending != "lost":
        raise Conflict(f"turn {turn_id} is {turn.ending or turn.state}")
    sitting = await sessions.sitting(tx.db, turn.session)
    due = sitting.minutes.due_at(turn)
    rivals = [each for each in sitting.live if place_of(each) == place_of(turn) and each.id != turn.id]
    if due and bool(due.flawed) == turn.is_repair and all(each.state == "queued" for each in rivals):
        await tx.db["turns"].delete({"_id": {"$in": [each.id for each in rivals]}})
        await end(tx, turn, turn_requests.answered(due, turn.model_copy(update={"is_retracted": False}), answer))
        await advance(tx, turn.session)
    else:
        await end(tx, turn, turn.model_copy(update=answer.usage.model_dump() | {"is_estimated": answer.is_estimated}))
    return Done(status="taken")


async def take_back(tx: Tx, turn: StoredTurn, reason: str, *, is_retracted: bool = False) -> None:
    """Nobody knows what a call that was cut off has cost, so it is charged the most that it could."""
    if turn.state == "queued":
        await tx.db["turns"].delete({"_id": turn.id})
        return
    lost = {"state": "ended", "ending": "lost", "problem": reason, "is_retracted": is_retracted}
    cost = {"cost_usd": turn.limit_usd, "input_tokens": turn.limit_tokens, "is_estimated": bool(turn.limit_usd)}
    await end(tx, turn, turn.model_copy(update=lost | cost))


async def lose(tx: Tx, query: Doc, reason: str, *, is_retracted: bool = False) -> None:
    """Gives up the running calls that match, and queues them again."""
    for doc in await tx.db["turns"].find({"state": "running", "tender": "", **query}):
        await take_back(tx, StoredTurn.model_validate(doc), reason, is_retracted=is_retracted)
        await advance(tx, doc["session"])
