"""Reading what a chaos run has left, as plain data."""

import re

from tenderhall.config import hall_parts
from tenderhall_base.logs import entry_in
from tests.chaos.invariants import JUDGED
from tests.chaos.load import CLERK, POSTER
from tests.support.memory import health, ok, sql
from tests.support.provenance import ask


def of(rig):
    hall = rig.hall
    tenders = [ok(hall.http.get(f"/tenders/{each['id']}")) for each in _all(hall.http, "/tenders", "tenders")]
    posts, mail = _all(hall.http, "/board", "messages"), _all(hall.http, "/inbox", "inbox", agent=CLERK)
    positions = _positions(hall)
    events = _events(hall)  # after the positions, so that none can seem level by being read later
    return {
        "writes": {
            "posts": [[each["id"], each["message"]] for each in posts if each["from"] == POSTER],
            "mail": [[each["id"], each["message"]] for each in mail if each["from"] == POSTER],
            "memories": [
                [each["id"], each["text"]]
                for each in _all(hall.core, f"/agents/{CLERK}/memories", "memories")
                if not each["run"]
            ],
            "tenders": [[each["id"], each["title"]] for each in tenders],
        },
        "tenders": tenders,
        "ledger": _all(hall.http, "/ledger", "entries"),
        "scores": _all(hall.http, "/scoreboard", "scoreboard"),
        "outcomes": [each["tender"] for each in _all(hall.http, "/outcomes", "outcomes")],
        "commits": [
            commit
            for repo in (rig.repo, rig.landing)
            for commit in repo.git("for-each-ref", "--format=%(objectname)").split()
        ],
        "finished_edits": [line.split() for line in rig.journal.read_text().splitlines()],
        "judged_edits": {tender["id"]: _judged_edits(hall, tender) for tender in tenders},
        "landed": rig.landing.git("log", "--format=%(trailers:key=Tenderhall-Tender,valueonly)", "main").split(),
        "landed_edits": [path.read_text().strip() for path in rig.landing.path.glob("TENDER-*")],
        "checkout": rig.landing.git("status", "--porcelain").splitlines(),
        # Asking would make provenance catch up, which it must do by itself.
        "audit": ask(hall, "/audit") if positions["provenance"] >= events[-1][0] else None,
        "positions": positions,
        "parked": ask(hall, "/health")["parked"],
        "memory": health(hall),
        "slept_on": [row["id"] for row in sql(hall, "SELECT id FROM runs WHERE slept_on <> ''")],
        "indexed": [row["path"] for row in sql(hall, "SELECT path FROM documents")],
        "events": events,
        "strays": _strays(rig),
        "litter": _litter(rig),
        "broken_threads": _broken_threads(rig),
    }


def described(processes):
    return [f"{process.pid}: {' '.join(process.info['cmdline'] or [])}" for process in processes]


def _judged_edits(hall, tender):
    patches = (
        hall.client.file(run["patch"]).decode() for run in tender["runs"] if run["verdict"] in JUDGED and run["patch"]
    )
    return [edit for patch in patches for edit in re.findall(r"^\+(edit-\S+)", patch, re.MULTILINE)]


def _all(http, path, key, **query):
    found, query = [], {**query, "limit": 200}
    while True:
        page = ok(http.get(path, params=query))
        found += page[key]
        if not page["next"]:
            return found
        query["cursor"] = page["next"]


def _positions(hall):
    [memory] = sql(hall, "SELECT event, search_event FROM store")
    with hall.database("provenance") as db:
        recorded = db.records.count_documents({})
    return {"provenance": recorded, "memory-core": memory["event"], "memory-search": memory["search_event"]}


def _events(hall):
    found = []
    while events := hall.client.events(after=found[-1][0] if found else 0).events:
        found += [[event.seq, _kind_of(event), event.data.get("tender") or event.data.get("id")] for event in events]
    return found


def _kind_of(event):
    """A run that mends a failing check reopens the tenders that were held behind it. No client has asked for that."""
    return "tender.let_go" if (event.type, event.actor) == ("tender.reopened", "runner") else event.type


def _strays(rig):
    """An idle hall has its supervisor, that one's parts, and PostgreSQL's own children."""
    pids = hall_parts.pids(rig.hall.home)
    roots, parents = (pids.get("supervisor"), rig.guest.process.pid), (pids.get("supervisor"), pids.get("postgres"))
    return described(each for each in rig.processes() if each.pid not in roots and each.info["ppid"] not in parents)


def _litter(rig):
    """Workspaces, results that were not delivered, and halves of files."""
    patterns = ("work/*", "spool/*", "kept/*.result", "run/.*", "data/mongodb/.*")
    homes = (rig.hall.home.path, rig.guest.home.path)
    return [str(path) for home in homes for pattern in patterns for path in home.glob(pattern)]


def _broken_threads(rig):
    logs = [rig.guest.output, *(path.read_text(errors="replace") for path in rig.hall.home.path.glob("logs/*.log"))]
    entries = (entry_in(line) for log in logs for line in log.splitlines() if " broke" in line)
    return [entry["error"] for entry in entries if entry.get("message", "").endswith(" broke") and "error" in entry]
