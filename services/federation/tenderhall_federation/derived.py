"""What can be worked out from the stored data, and that an earlier release or a backup may have left out."""

from tenderhall_base.mongo import Database
from tenderhall_federation import inbox, tallies
from tenderhall_federation.market import daily


async def fill_in(db: Database) -> None:
    await daily.count_earlier_runs(db)
    await inbox.mark_earlier_mail(db)
    await db.transaction(tallies.count_afresh)
