"""Subscriptions' quotas, and the rule for which work waits for a reset."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic import BaseModel

from tenderhall_base.stores.mongo import Database
from tenderhall_base.text import timestamp
from tenderhall_base.wire.agents.roster import Offer
from tenderhall_base.wire.quota import WINDOWS, Quota, QuotaWindow, WindowName, WindowReading
from tenderhall_federation.storage.transaction import Tx

# Only these harnesses go through Claude Code, which alone reports a quota.
_HARNESSES = ("claude", "local")
# Low priorities may use this much of what ordinary work may, so that they cannot crowd it out.
_SHARE_OF_LOW_PRIORITIES = 0.75


class StoredQuota(BaseModel):
    windows: dict[WindowName, WindowReading] = {}
    taken_at: float = 0
    is_doubted: bool = False
    told_until: dict[WindowName, float] = {}  # The operator has had an alert about this window.


class Hold(NamedTuple):
    reason: str
    until: str


@dataclass(frozen=True)
class Quotas:
    by_account: dict[str, Quota]
    at_work: set[str]  # These accounts have a run going.

    def hold_on(self, offer: Offer, priority: int) -> Hold | None:
        """A doubted reading lets one run start. Had it been right, a full set of runs would use up the reserve."""
        quota = self.by_account.get(subscription_of(offer.account))
        if quota is None or (quota.is_doubted and quota.account not in self.at_work):
            return None
        window = full_window(quota, priority)
        return Hold(reason(quota, window), window.resets) if window else None


def subscription_of(account: str) -> str:
    """A `local` agent is parked apart from its host's Claude agents, but uses their login."""
    kind, _, host = account.partition("@")
    return f"claude@{host}" if kind == "local" else account


def full_window(quota: Quota, priority: int) -> QuotaWindow | None:
    """Returns the window whose reset this priority waits for. Only the operator can give a priority above 0."""
    if priority > 0 or not quota.reserve:
        return None
    most = round((1 - quota.reserve) * (_SHARE_OF_LOW_PRIORITIES if priority < 0 else 1), 9)
    full = [window for window in quota.windows if window.resets and window.used >= most]
    return max(full, key=lambda window: window.resets, default=None)


def reason(quota: Quota, window: QuotaWindow) -> str:
    """Returns the words that complete "It is waiting"."""
    is_at_the_reserve = window.used >= round(1 - quota.reserve, 9)
    rest = f"the last {quota.reserve:.0%} is the operator's reserve" if is_at_the_reserve else "its priority is low"
    use = f"the {window.label} window of {quota.account} is {window.used:.0%} used"
    return f"until {window.resets[:19]}Z, since {use}, and {rest}"


def as_of_now(account: str, stored: StoredQuota, reserve: float) -> Quota:
    now, windows = time.time(), []
    for name in WINDOWS:
        if (read := stored.windows.get(name)) and read.resets_at > now:
            windows.append(QuotaWindow(name=name, used=read.used, resets=_stamp(read.resets_at)))
        elif read:
            windows.append(QuotaWindow(name=name, used=0, resets=""))
    quota = Quota(
        account=account, windows=windows, read=_stamp(stored.taken_at), reserve=reserve, is_doubted=stored.is_doubted
    )
    if window := full_window(quota, 0):
        quota.holds, quota.until = "ordinary", window.resets
    elif window := full_window(quota, -1):
        quota.holds, quota.until = "low", window.resets
    return quota


def _stamp(epoch: float) -> str:
    return timestamp(datetime.fromtimestamp(epoch, UTC))


async def by_account(db: Database, reserve: float) -> dict[str, Quota]:
    """Leaves out a reading whose windows have all been reset, since it says nothing any more."""
    docs = await db["quotas"].find({}, [("_id", 1)])
    found = (as_of_now(doc["_id"], StoredQuota.model_validate(doc), reserve) for doc in docs)
    return {quota.account: quota for quota in found if any(window.resets for window in quota.windows)}


async def for_awards(db: Database, reserve: float, offers: Sequence[Offer], at_work: Sequence[str]) -> Quotas:
    if not any(offer.harness in _HARNESSES for offer in offers):
        return Quotas({}, set())
    return Quotas(await by_account(db, reserve), set(map(subscription_of, at_work)))


async def doubt(tx: Tx, only: str = "") -> list[str]:
    """Lets one run take a new reading of each quota that holds work back. Returns their accounts."""
    wanted = subscription_of(only.casefold())
    quotas = (await by_account(tx.db, tx.rules.quota_reserve)).values()
    accounts = [quota.account for quota in quotas if quota.until and wanted in ("", quota.account.casefold())]
    await tx.db["quotas"].update_each([({"_id": account}, {"$set": {"is_doubted": True}}) for account in accounts])
    return accounts
