"""Federation's collections. The unique indexes are its invariants."""

from bson import Timestamp
from pymongo import IndexModel

FORMAT_VERSION = 1

# On insert, MongoDB replaces an empty timestamp with a unique, rising one from its own clock.
NEW_STAMP = Timestamp(0, 0)
# A tender's `due` is its deadline, or else this, which sorts after every timestamp.
NO_DEADLINE = "never"

_expiring = IndexModel("expires", expireAfterSeconds=0)
_by_stamp = IndexModel("stamp")

COLLECTIONS: dict[str, list[IndexModel]] = {
    "agents": [],
    "approvals": [IndexModel([("state", 1), ("stamp", 1)]), IndexModel([("run", 1), ("n", 1)]), _by_stamp],
    "awards": [IndexModel([("tender", 1), ("stamp", 1)])],
    "balances": [],
    "breakers": [],
    "charters": [],
    "counters": [],
    "edges": [_by_stamp],
    "events": [
        IndexModel([("seq", 1), ("stamp", 1)]),
        IndexModel("seq", name="one_event_per_number", unique=True, partialFilterExpression={"seq": {"$gt": 0}}),
    ],
    "files": [],
    "learned": [],
    "ledger": [_by_stamp, IndexModel([("agent", 1), ("stamp", 1)]), IndexModel("tender")],
    "mail": [
        IndexModel([("audience", 1), ("stamp", 1)]),
        IndexModel("mission_id"),
        IndexModel([("request", 1), ("ts", 1)]),
        IndexModel([("from", 1), ("request", 1)]),
    ],
    "market": [],
    "observations": [],
    "outcomes": [_by_stamp, IndexModel("agent")],
    "parked": [],
    "posts": [_by_stamp, IndexModel("mission_id")],
    "records": [IndexModel("agent")],
    "replies": [_expiring],
    "runners": [],
    "runs": [
        IndexModel([("tender", 1), ("stamp", 1)]),
        IndexModel("tender", name="one_live_run_per_tender", unique=True, partialFilterExpression={"live": True}),
        IndexModel([("state", 1), ("stamp", 1)]),
        IndexModel([("agent", 1), ("state", 1), ("stamp", 1)]),
        IndexModel("token", sparse=True),
    ],
    "spending": [],
    "tenders": [
        IndexModel("number", unique=True),
        IndexModel([("status", 1), ("number", 1)]),
        IndexModel([("status", 1), ("auto", 1), ("priority", -1), ("due", 1), ("number", 1)]),
        IndexModel([("status", 1), ("due", 1)]),
        IndexModel([("status", 1), ("reviewing", 1)]),
        IndexModel("waiting"),
        IndexModel("ancestors"),
    ],
    "tokens": [_expiring, IndexModel("name")],
    "trades": [],
    "transcripts": [IndexModel([("run", 1), ("n", 1)], unique=True)],
}
