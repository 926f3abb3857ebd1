"""What can be worked out from the stored data, and that an earlier release or a backup may have left out."""

from tenderhall_base.stores.mongo import Database
from tenderhall_federation.market import daily_totals
from tenderhall_federation.messages import inbox
from tenderhall_federation.storage import totals


async def fill_in(db: Database) -> None:
    await daily_totals.count_earlier_runs(db)
    await inbox.mark_earlier_mail(db)
    await db.transaction(totals.count_afresh)
