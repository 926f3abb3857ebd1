"""Doing real harm to a hall that has passed, to show that every invariant would have noticed."""

import subprocess
from contextlib import contextmanager

import psycopg
from pymongo import MongoClient

from tenderhall.hall.embedded.mongod import database_of
from tests.chaos import aftermath, invariants
from tests.chaos.load import POSTER
from tests.support.memory import sql

_A_BROKEN_THREAD = """
import threading
from tenderhall_base import logs
logs.begin("runner", [])
threading.Thread(target=lambda: 1 / 0).start()
"""


def objections(rig, record, found):
    """What each invariant says of the harmed hall, and the words that are expected among that."""
    hall = rig.hall
    runs = {run["verdict"]: run for run in invariants.runs_in(found) if run["tender"] not in record.merges}
    with hall.database("federation") as db, _left_behind(hall) as left:
        expected = {
            invariants.no_write_is_lost_or_doubled: [*_lose_and_double(rig, db, record, runs["passed"])],
            invariants.no_finished_edit_is_lost: _lose_an_edit(db, found, runs["passed"]),
            invariants.no_step_is_paid_for_twice: _repeat_a_step(rig, found, record.merges[0]),
            invariants.each_merge_lands_once: _land_twice(rig, record.merges[0]),
            invariants.each_close_is_paid_once: _pay_twice(db, runs["passed"]["tender"]),
            invariants.no_tender_is_stuck: _stall(db, record.steps[0][0]),
            invariants.no_agent_is_blamed_for_a_fault: _blame(db, runs["check_failed"]),
            invariants.nothing_is_left_behind: left,
            invariants.no_thread_has_broken: _break_a_thread(hall),
            invariants.the_audit_chain_verifies: _alter_a_record(hall),
        }
        heard = _heard(rig, record, expected)
    with _readers_held_back(hall, record, runs["passed"]) as lagging:
        return heard | _heard(rig, record, {invariants.all_have_caught_up: lagging})


def _heard(rig, record, expected):
    harmed = aftermath.of(rig)
    return {each.__name__: {"said": list(each(record, harmed)), "expected": words} for each, words in expected.items()}


@contextmanager
def _readers_held_back(hall, record, run):
    """Open transactions hold their cursors while a post is made."""
    sql(hall, "DELETE FROM runs WHERE id = %s", run["id"])
    with (
        MongoClient(hall.mongo_url()) as root,  # provenance would abort an idle one of its own user
        root.start_session() as session,
        psycopg.connect(hall.postgres_url()) as memory,
    ):
        session.start_transaction()
        root[database_of("provenance")].cursor.update_one({}, {"$set": {"is_held": True}}, session=session)
        memory.execute("SELECT FROM store FOR UPDATE")
        post = hall.http.post("/post", json={"from": POSTER, "message": "late"}).json()["id"]
        record.writes["posts"].append([post, "late"])
        readers = [f"{name} is at event" for name in ("provenance", "memory-core", "memory-search")]
        yield [*readers, f"{post} is not indexed", f"run {run['id']} was not slept on"]


@contextmanager
def _left_behind(hall):
    (litter := hall.home.work / "litter").mkdir()
    with subprocess.Popen(["sleep", "60"], cwd=litter, env={}) as stray:
        try:
            yield [f"process {stray.pid}", str(litter)]
        finally:
            stray.kill()


def _break_a_thread(hall):
    with hall.home.log("runner").open("a") as log:
        log.write(hall.run("python", "-c", _A_BROKEN_THREAD).stderr)
    return ["ZeroDivisionError"]


def _lose_and_double(rig, db, record, run):
    post, mail, memory = (record.writes[kind][0] for kind in ("posts", "mail", "memories"))
    db.posts.delete_one({"_id": post[0]})
    yield f"posts: {tuple(post)} is lost"
    db.mail.insert_one(db.mail.find_one({"_id": mail[0]}) | {"_id": "again"})
    yield f"mail: {tuple(mail)} was never acknowledged"
    sql(rig.hall, "DELETE FROM memories WHERE text = %s", memory[1])
    yield f"memories: {tuple(memory)} is lost"
    rig.repo.git("update-ref", "-d", rig.repo.git("rev-parse", "--symbolic-full-name", run["branch"]).strip())
    yield f"no branch holds the work of run {run['id']}"


def _lose_an_edit(db, found, run):
    db.runs.update_many({"tender": run["tender"]}, {"$set": {"patch": None}})
    return [f"{edit} is in no work" for tender, _, edit in found["finished_edits"] if tender == run["tender"]]


def _repeat_a_step(rig, found, tender):
    with rig.journal.open("a") as journal:
        journal.write(f"{tender} 1 {found['judged_edits'][tender][0]}\n" * 2)
    return [f"step 1 of {tender} was taken"]


def _land_twice(rig, tender):
    rig.landing.git("commit", "-q", "--allow-empty", "-m", f"Again\n\nTenderhall-Tender: {tender}")
    (rig.landing.path / f"{tender}-1.txt").unlink()
    return [f"{tender} has 2 commits", "the checkout lacks edit-", "the checkout has the change"]


def _pay_twice(db, tender):
    paid = db.ledger.find_one({"tender": tender, "note": f"closed {tender}"})
    db.ledger.insert_one(paid | {"_id": "again"})
    return [f"{tender} has 2 payments to its worker", f"the balance of {paid['agent']} is not"]


def _stall(db, tender):
    db.tenders.update_one({"_id": tender}, {"$set": {"status": "blocked"}})
    return [f"{tender} is blocked"]


def _blame(db, run):
    db.runs.update_one({"_id": run["id"]}, {"$set": {"verdict": "crashed"}})
    return [f"run {run['id']} of {run['agent']} is crashed"]


def _alter_a_record(hall):
    with hall.database("provenance") as db:
        db.records.update_one({"_id": 2}, {"$set": {"hash": "0" * 64}})
    return ["record 2 is altered"]
