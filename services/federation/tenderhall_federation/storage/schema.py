"""Federation's collections. The unique indexes are its invariants."""

from typing import Any

from bson import Timestamp
from pymongo import IndexModel

FORMAT_VERSION = 2

# On insert, MongoDB replaces an empty timestamp with a unique, rising one from its own clock.
NEW_STAMP = Timestamp(0, 0)
# A tender's `due` is its deadline, or else this, which sorts after every timestamp.
NO_DEADLINE = "never"

_expiring = IndexModel("expires", expireAfterSeconds=0)
_by_stamp = IndexModel("stamp")
_THE_OPERATORS: dict[str, Any] = {"partialFilterExpression": {"is_operators": True}}

COLLECTIONS: dict[str, list[IndexModel]] = {
    "agent_orders": [IndexModel([("runner", 1), ("stamp", 1)])],
    "agents": [],
    "approvals": [IndexModel([("state", 1), ("stamp", 1)]), IndexModel([("run", 1), ("n", 1)]), _by_stamp],
    "awards": [IndexModel([("tender", 1), ("stamp", 1)])],
    "balances": [],
    "baselines": [],
    "breakers": [],
    "channels": [],
    "charters": [],
    "councils": [
        _by_stamp,
        IndexModel([("by", 1), ("stamp", 1)]),
        IndexModel("state"),
        IndexModel("check_in"),
        IndexModel("remind_at", sparse=True),
        IndexModel("judged", sparse=True),
    ],
    "counters": [],
    "days": [],
    "edges": [_by_stamp],
    "entries": [IndexModel([("kind", 1), ("is_listed", 1), ("n", 1)])],
    "events": [
        IndexModel([("seq", 1), ("stamp", 1)]),
        IndexModel("seq", name="one_event_per_number", unique=True, partialFilterExpression={"seq": {"$gt": 0}}),
    ],
    "files": [],
    "imported": [IndexModel(name, sparse=True) for name in ("tender", "was", "acked")],
    "learned": [],
    "ledger": [_by_stamp, IndexModel([("agent", 1), ("stamp", 1)]), IndexModel("tender")],
    "letters": [IndexModel([("task", 1), ("stamp", 1)])],
    "mail": [
        IndexModel([("audience", 1), ("stamp", 1)]),
        IndexModel([("unread_by", 1), ("stamp", 1)]),
        IndexModel("mission_id"),
        IndexModel([("request", 1), ("ts", 1)]),
        IndexModel([("from", 1), ("request", 1)]),
        IndexModel([("from", 1), ("stamp", 1)]),
        IndexModel([("conversation", 1), ("stamp", 1)]),
        IndexModel([("is_operators", 1), ("stamp", 1)], **_THE_OPERATORS),
        IndexModel([("is_operators", 1), ("request", 1), ("stamp", 1)], **_THE_OPERATORS),
        IndexModel([("to", 1), ("request", 1), ("stamp", 1)], partialFilterExpression={"to": "operator"}),
        IndexModel("matter", sparse=True),
    ],
    "market": [],
    "observations": [],
    "outcomes": [_by_stamp, IndexModel("agent")],
    "parked": [],
    "peers": [IndexModel("token", sparse=True)],
    "plans": [],
    "posts": [
        _by_stamp,
        IndexModel("mission_id"),
        IndexModel([("ancestors", 1), ("stamp", 1)]),
        IndexModel([("words", 1), ("stamp", 1)]),
    ],
    "projects": [IndexModel("location", unique=True), IndexModel("state"), IndexModel("poll_at", sparse=True)],
    "quotas": [],
    "records": [IndexModel("agent")],
    "remarks": [IndexModel([("channel", 1), ("stamp", 1)])],
    "replies": [_expiring],
    "runners": [],
    "runs": [
        IndexModel([("tender", 1), ("stamp", 1)]),
        IndexModel("tender", name="one_live_run_per_tender", unique=True, partialFilterExpression={"live": True}),
        IndexModel([("state", 1), ("stamp", 1)]),
        IndexModel([("agent", 1), ("state", 1), ("stamp", 1)]),
        IndexModel("token", sparse=True),
        IndexModel([("transcript_expired", 1), ("state", 1), ("ended", 1), ("_id", 1)]),
    ],
    "schedules": [IndexModel("due")],
    "spending": [],
    "syncs": [_expiring, IndexModel([("state", 1), ("poll_at", 1)])],
    "tallies": [],
    "tenders": [
        IndexModel("number", unique=True),
        IndexModel([("status", 1), ("number", 1)]),
        IndexModel([("status", 1), ("auto", 1), ("priority", -1), ("due", 1), ("number", 1)]),
        IndexModel([("status", 1), ("due", 1)]),
        IndexModel([("status", 1), ("reviewing", 1), ("number", 1)]),
        IndexModel([("waiting", 1), ("priority", -1), ("due", 1), ("number", 1)]),
        IndexModel("ancestors"),
        IndexModel([("landing.state", 1), ("number", 1)], partialFilterExpression={"landing.state": {"$gt": ""}}),
        IndexModel([("lane", 1), ("status", 1), ("number", 1)]),
        IndexModel("upkeep_at", sparse=True),
        IndexModel("issue.key", name="one_tender_per_issue", unique=True, sparse=True),
        IndexModel("pull_request.state", sparse=True),
        IndexModel("task.id", unique=True, sparse=True),
        IndexModel([("task.peer", 1), ("task.context", 1)], sparse=True),
        IndexModel("wakes_the_forge", sparse=True),
        IndexModel([("status", 1), ("goal", 1)], partialFilterExpression={"goal": {"$gt": ""}}),
        IndexModel([("repo", 1), ("updated", 1)], partialFilterExpression={"repo": {"$gt": ""}}),
        IndexModel([("project", 1), ("status", 1)], partialFilterExpression={"project": {"$gt": ""}}),
        IndexModel([("words", 1), ("number", 1)]),
        IndexModel([("holders", 1), ("status", 1), ("number", 1)]),
        IndexModel([("agent", 1), ("status", 1), ("number", 1)], partialFilterExpression={"agent": {"$gt": ""}}),
    ],
    "tokens": [_expiring, IndexModel("name"), IndexModel("kind")],
    "trades": [IndexModel("parties")],
    "transcripts": [IndexModel([("run", 1), ("n", 1)], unique=True)],
    "trials": [IndexModel([("project", 1), ("number", 1)]), IndexModel([("state", 1), ("number", 1)])],
    "turns": [
        IndexModel([("session", 1), ("n", 1)]),
        IndexModel([("state", 1), ("stamp", 1)]),
        IndexModel(
            [("session", 1), ("step", 1), ("round", 1), ("speaker", 1)],
            name="one_live_turn_per_place",
            unique=True,
            partialFilterExpression={"n": 0},
        ),
    ],
    "vocabulary": [],
    "voices": [IndexModel("cast")],
}
