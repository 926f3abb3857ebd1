"""Parked accounts. While an account cannot work, its tenders wait instead of failing."""

from datetime import UTC, datetime, timedelta

from tenderhall_base import account_faults
from tenderhall_base.stores.mongo import Database
from tenderhall_base.text import timestamp
from tenderhall_base.wire.agents.roster import Offer, Parked
from tenderhall_base.wire.events.payloads import AccountChanged
from tenderhall_base.wire.runs import Fault
from tenderhall_federation.identity import quota
from tenderhall_federation.storage.transaction import Tx

MARKET_TOPIC = "market"

_FIRST_PAUSE = timedelta(minutes=1)
_LONGEST_PAUSE = timedelta(minutes=30)
# When a pause ends, one run finds out whether the account works before the rest follow.
_TRIAL_LEAD = timedelta(seconds=30)


def keys_of(offer: Offer) -> list[str]:
    """Returns the keys that can be parked for an agent: its whole account, and that account's use of its model."""
    return [offer.account, f"{offer.account}/{offer.model}"]


def blocking(offer: Offer, parked: dict[str, Parked]) -> Parked | None:
    return next((parked[key] for key in keys_of(offer) if key in parked), None)


async def parked_now(db: Database) -> dict[str, Parked]:
    docs = await db["parked"].find({"until": {"$gt": datetime.now(UTC)}}, [("_id", 1)])
    return {
        doc["_id"]: Parked(account=doc["_id"], cause=doc["cause"], detail=doc["detail"], until=timestamp(doc["until"]))
        for doc in docs
    }


async def park(tx: Tx, keys: list[str], fault: Fault, run_started: str) -> tuple[str, str | None]:
    """Returns what was parked, and an alert unless the operator has had one for this cause."""
    key = keys[1] if fault.cause == "model" else keys[0]
    now = datetime.now(UTC)
    earlier = await tx.db["parked"].one({"_id": key})
    # Runs that were already going when the account was parked all meet the same fault: it counts once.
    strikes = earlier["strikes"] + (run_started > earlier["since"]) if earlier else 0
    until = now + min(_FIRST_PAUSE * 2 ** min(strikes, 10), _LONGEST_PAUSE)
    if fault.resets_at and fault.resets_at > now.timestamp():
        until = datetime.fromtimestamp(fault.resets_at, UTC)
    state = {"cause": fault.cause, "detail": fault.detail, "strikes": strikes, "since": timestamp(now)}
    is_news = not earlier or earlier["cause"] != fault.cause
    state |= {"first": timestamp(now)} if is_news else {}
    await tx.db["parked"].update({"_id": key}, {"$set": {**state, "until": until}}, upsert=True)
    tx.emit(AccountChanged(type="account.parked", account=key, cause=fault.cause, until=timestamp(until)))
    alert = (
        f"The account {key} is parked until {until:%Y-%m-%d %H:%M} UTC, and its tenders are kept. "
        f"{account_faults.FAULTS[fault.cause].advice}\n\n{fault.detail}"
    )
    return key, alert if is_news else None


async def start_trial(tx: Tx, offer: Offer) -> None:
    lead = {"$set": {"until": datetime.now(UTC) + _TRIAL_LEAD}}
    await tx.db["parked"].update_each([({"_id": key}, lead) for key in keys_of(offer)])


async def confirm_working(tx: Tx, keys: list[str], run_started: str) -> None:
    if await tx.db["parked"].delete({"_id": {"$in": keys}, "since": {"$lt": run_started}}):
        tx.emit(AccountChanged(type="account.resumed", account=keys[0]))
        tx.notify(MARKET_TOPIC)


async def retry_soon(tx: Tx, offers: list[Offer]) -> None:
    """A restarted runner may have a new login or program. It cannot have a new rate limit."""
    due = {"$set": {"until": datetime.now(UTC)}}
    keys = {key for offer in offers for key in keys_of(offer)}
    await tx.db["parked"].update_each([({"_id": key, "cause": {"$ne": "rate_limit"}}, due) for key in keys])


async def resume(tx: Tx, only: str = "") -> list[str]:
    """Tries again the accounts that are parked, and those whose quota holds work back."""
    keys = [doc["_id"] for doc in await tx.db["parked"].find({}) if only.casefold() in ("", doc["_id"].casefold())]
    await tx.db["parked"].delete({"_id": {"$in": keys}})
    keys += [account for account in await quota.doubt(tx, only) if account not in keys]
    for key in keys:
        tx.emit(AccountChanged(type="account.resumed", account=key))
    return keys
