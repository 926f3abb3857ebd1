"""Readings of a subscription's quota, as runs report them."""

import time

from tenderhall_base.wire.quota import Quota, QuotaReading, QuotaWindow
from tenderhall_federation.identity import quota
from tenderhall_federation.identity.parked_accounts import MARKET_TOPIC
from tenderhall_federation.identity.quota import StoredQuota
from tenderhall_federation.messages import inbox
from tenderhall_federation.storage.transaction import Tx

# No window is longer than a week, so a later reset is a mistake that would stop work for good.
_FURTHEST_RESET = 8 * 86_400
# A runner's clock that was once far ahead must not shut out all later readings.
_MOST_CLOCK_ERROR = 3_600


async def take(tx: Tx, account: str, reading: QuotaReading) -> None:
    """The newest reading holds. One with no window shows that a key has replaced the subscription."""
    account, now = quota.subscription_of(account), time.time()
    doc = await tx.db["quotas"].one({"_id": account})
    stored = StoredQuota.model_validate(doc or {})
    is_old = reading.taken_at <= stored.taken_at < now + _MOST_CLOCK_ERROR
    if is_old or not (reading.windows or stored.windows):
        return
    likely = {name: each for name, each in reading.windows.items() if each.resets_at < now + _FURTHEST_RESET}
    stored.windows = stored.windows | likely if reading.windows else {}
    stored.taken_at, stored.is_doubted = reading.taken_at, False
    found = quota.as_of_now(account, stored, tx.rules.quota_reserve)
    if (window := quota.full_window(found, 0)) and stored.told_until.get(window.name, 0) <= now:
        stored.told_until[window.name] = stored.windows[window.name].resets_at
        await inbox.alert_operator(tx, _alert(found, window))
    await tx.db["quotas"].update({"_id": account}, {"$set": stored.model_dump()}, upsert=True)
    tx.notify(MARKET_TOPIC)


def _alert(found: Quota, window: QuotaWindow) -> str:
    return (
        f"Claude's work waits {quota.reason(found, window)}. It then goes on by itself.\n\n"
        "To let a tender use the reserve, run `tenderhall tender edit ID --priority 1`. If you have changed your plan"
        f" or moved to an API key, run `tenderhall resume {found.account}`. `QUOTA_RESERVE` sets the reserve."
    )
