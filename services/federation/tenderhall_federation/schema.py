"""Federation's collections. The unique indexes are its invariants."""

from bson import Timestamp
from pymongo import IndexModel

FORMAT_VERSION = 1

# On insert, MongoDB replaces an empty timestamp with a unique, rising one from its own clock.
NEW_STAMP = Timestamp(0, 0)

_expiring = IndexModel("expires", expireAfterSeconds=0)
_by_stamp = IndexModel("stamp")

COLLECTIONS: dict[str, list[IndexModel]] = {
    "agents": [],
    "balances": [],
    "counters": [],
    "edges": [_by_stamp],
    "events": [
        IndexModel([("seq", 1), ("stamp", 1)]),
        IndexModel("seq", name="one_event_per_number", unique=True, partialFilterExpression={"seq": {"$gt": 0}}),
    ],
    "files": [],
    "ledger": [_by_stamp, IndexModel([("agent", 1), ("stamp", 1)])],
    "mail": [IndexModel([("to", 1), ("stamp", 1)]), IndexModel("mission_id")],
    "outcomes": [_by_stamp, IndexModel("agent")],
    "parked": [],
    "posts": [_by_stamp, IndexModel("mission_id")],
    "replies": [_expiring],
    "runners": [],
    "runs": [
        IndexModel([("tender", 1), ("stamp", 1)]),
        IndexModel("tender", name="one_live_run_per_tender", unique=True, partialFilterExpression={"live": True}),
        IndexModel([("state", 1), ("stamp", 1)]),
    ],
    "tenders": [
        IndexModel("number", unique=True),
        IndexModel([("status", 1), ("number", 1)]),
        IndexModel([("status", 1), ("auto", 1), ("number", 1)]),
    ],
    "tokens": [_expiring, IndexModel("name")],
    "transcripts": [IndexModel([("run", 1), ("n", 1)], unique=True)],
}
