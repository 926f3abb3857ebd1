"""The digest: what was proven, landed and spent since a given moment."""

from datetime import datetime

from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.text import timestamp
from tenderhall_base.wire.operations.status import Digest
from tenderhall_base.wire.tenders import Status
from tenderhall_base.wire.verdicts import Verdict
from tenderhall_federation.operations import needs

_MOST_NEEDS = 1_000


async def since(db: Database, moment: datetime) -> Digest:
    """A run or a council's session counts when it ends, so two digests in a row count nothing twice."""
    recent = {"$gt": timestamp(moment)}
    ended = {"state": "ended", "ended": recent}
    runs = await db["runs"].find(ended, [("ended", 1)], only=["tender", "kind", "verdict", "cost_usd"])
    # A team's cost is that of its runs.
    sessions = await db["councils"].find({"ended": recent, "tender": {"$in": ["", None]}}, only=["cost_usd"])
    failed = await db["tenders"].find({"status": Status.FAILED, "moved": recent}, [("number", 1)], only=["_id"])
    return Digest(
        proven=_tenders(runs, Verdict.PASSED),
        landed=_tenders(runs, Verdict.MERGED),
        failed=[doc["_id"] for doc in failed],
        spent_usd=round(sum(doc["cost_usd"] for doc in (*runs, *sessions)), 6),
        needs=len((await needs.listing(db, _MOST_NEEDS)).needs),
    )


def _tenders(runs: list[Doc], verdict: Verdict) -> list[str]:
    return list(dict.fromkeys(run["tender"] for run in runs if run["verdict"] == verdict and run["kind"] != "trial"))
