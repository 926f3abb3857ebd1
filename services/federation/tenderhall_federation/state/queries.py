"""Queries for tenders and runs."""

from itertools import takewhile

from tenderhall_base.errors import Conflict, NotFound, about
from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.wire.market import AwardRecord
from tenderhall_base.wire.runs import Continuation, Run
from tenderhall_base.wire.tenders import Tender, Tenders, TenderSummary
from tenderhall_federation.state import landings, tender_actions, versions
from tenderhall_federation.storage import totals
from tenderhall_federation.storage.pagination import page

QUEUE_TOPIC = "queue"
# The kinds of run for which a runner starts an agent.
BY_AN_AGENT = ["work", "review", "trial"]
# The kinds of run that the hall does itself, with no agent.
BY_THE_HALL = ["merge", "recheck", "attach", "mining"]


class StoredRun(Run):
    account_keys: list[str] = []
    host: str = ""  # the runner whose slot it takes while it is queued
    queue: str = ""  # A merge waits in this queue.
    batch: dict[str, str] = {}  # By tender, these are the merges that are checked along with it.
    mail: list[str] = []  # the ids of the mail in its prompt
    # These say where its result is booked. With no lane, it does not enter the agent's record.
    model: str = ""
    lane: str = ""
    project: str = ""
    is_retry: bool = False
    is_rationed: bool = False  # it got less than its agent's own limits, and than any bidder is known to need
    carried: tuple[float, int] = (0, 0)  # the cost and tokens of the runs whose place in the record it has taken
    fault: str | None = None  # why it was parked
    pots: list[str] = []
    is_cost_final: bool = False
    # These hold what has been booked so far, so that a late cost or a changed verdict books only the difference.
    charged: tuple[float, int] = (0, 0)
    tallied: tuple[int, int, int, float, int] = (0, 0, 0, 0, 0)


def queue_topic(host: str) -> str:
    """Returns the topic that wakes a host's runner, or every runner if `host` is empty."""
    return f"{QUEUE_TOPIC}:{host}" if host else QUEUE_TOPIC


def run_topic(run_id: str) -> str:
    return f"run:{run_id}"


def full_id(given: str) -> str:
    """People also write a tender's id as `7` or `#7`."""
    number = given.strip().removeprefix("#")
    return f"TENDER-{number}" if number.isdigit() else given.strip().upper()


async def summary(db: Database, tender_id: str) -> TenderSummary:
    return _summary_in(await db["tenders"].one({"_id": tender_id.upper()}), tender_id)


async def summary_with(db: Database, tender_id: str, **others: Doc) -> tuple[TenderSummary, set[str]]:
    """Also returns the names of the collections in which their query has a match. It spares a round trip for each."""
    doc, found = await db["tenders"].one_with({"_id": tender_id.upper()}, others)
    return _summary_in(doc, tender_id), found


def _summary_in(doc: Doc | None, tender_id: str) -> TenderSummary:
    if doc is None:
        raise NotFound(f"there is no tender {tender_id[:100]}")
    return TenderSummary.model_validate(doc)


async def with_runs(db: Database, tender: TenderSummary) -> Tender:
    runs = [Run.model_validate(doc) for doc in await db["runs"].find({"tender": tender.id}, [("stamp", 1)])]
    awards = [AwardRecord.model_validate(doc) for doc in await db["awards"].find({"tender": tender.id}, [("stamp", 1)])]
    cost = round(sum(run.cost_usd for run in runs), 6)
    whole = Tender(**dict(tender) | {"runs": runs, "awards": awards, "cost_usd": cost})
    await landings.show_places(db, [whole])
    whole.actions, whole.version = tender_actions.offered(whole), versions.of_tender(tender)
    return whole


async def tender(db: Database, tender_id: str) -> Tender:
    return await with_runs(db, await summary(db, tender_id))


async def predecessors(db: Database, tender: TenderSummary) -> list[TenderSummary]:
    return [await summary(db, earlier) for earlier in tender.after]


async def to_come_after(db: Database, names: list[str]) -> list[str]:
    """Returns the ids of these tenders. A goal has no work of its own, so its tenders stand for it."""
    found: list[str] = []
    with about("after"):
        named = [await summary(db, full_id(name)) for name in names]
    for earlier in named:
        if earlier.plan and not earlier.plan.tenders:
            raise Conflict(f"{earlier.id} is a goal, and has no tenders to come after until its plan is accepted")
        found += earlier.plan.tenders.values() if earlier.plan else [earlier.id]
    return list(dict.fromkeys(found))


async def listing(db: Database, status: str, limit: int, cursor: str | None) -> Tenders:
    query = {"status": status} if status else {}
    docs, following = await page(db["tenders"], query, limit, cursor, key="number")
    tenders = [TenderSummary.model_validate(doc) for doc in docs]
    await landings.show_places(db, tenders)
    counts = await totals.of(db, totals.TENDERS)
    return Tenders(count=counts[status] if status else counts.total(), tenders=tenders, next=following)


async def run(db: Database, run_id: str) -> StoredRun:
    if doc := await db["runs"].one({"_id": run_id}):
        return StoredRun.model_validate(doc)
    raise NotFound(f"there is no run {run_id[:100]}")


async def runs_where(db: Database, query: Doc) -> list[StoredRun]:
    return [StoredRun.model_validate(doc) for doc in await db["runs"].find(query, [("stamp", 1)])]


async def runs_before(db: Database, link: Continuation | None) -> list[StoredRun]:
    """Returns the run that a continuation names, the one that this went on from, and so on."""
    found = []
    while link:
        found.append(await run(db, link.run))
        link = found[-1].continuation
    return found


async def interrupted_runs(db: Database, link: Continuation | None, agent: str) -> list[StoredRun]:
    """Returns the agent's interrupted runs that a continuation takes up, the latest first."""
    earlier = await runs_before(db, link)
    links = [link, *(each.continuation for each in earlier)]
    taken_up = takewhile(lambda each: each and each.cause == "suspension" and each.agent == agent, links)
    return earlier[: len(list(taken_up))]


async def last_runs(db: Database, agent: str, limit: int) -> list[Run]:
    docs = await db["runs"].find({"agent": agent, "state": "ended"}, [("stamp", -1)], limit)
    return [Run.model_validate(doc) for doc in docs]


async def hosts_with_queued_runs(db: Database, **which: object) -> set[str]:
    return {doc["host"] for doc in await db["runs"].find({"state": "queued", **which}, only=["host"])}


async def live_run(db: Database, tender_id: str) -> StoredRun | None:
    doc = await db["runs"].one({"tender": tender_id, "live": True})
    return StoredRun.model_validate(doc) if doc else None


async def require_idle(db: Database, tender: TenderSummary) -> None:
    if run := await live_run(db, tender.id):
        raise Conflict(f"tender already {tender.status}, and {run.agent}'s run {run.id} is {run.state}")
