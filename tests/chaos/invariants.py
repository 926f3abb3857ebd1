"""What must hold after a chaos run. Each takes the clients' record and the aftermath, and yields what is wrong."""

from collections import Counter

from tests.chaos.rig import BUNGLER

JUDGED = ("passed", "check_failed")


def no_write_is_lost_or_doubled(record, found):
    """Every write was repeated until it was acknowledged, so the hall must hold exactly those."""
    yield from record.errors
    for kind, writes in record.writes.items():
        acknowledged, stored = (Counter(map(tuple, each)) for each in (writes, found["writes"][kind]))
        yield from (f"{kind}: {write} is lost" for write in acknowledged - stored)
        yield from (f"{kind}: {write} was never acknowledged" for write in stored - acknowledged)
    logged = Counter((subject, kind) for _, kind, subject in found["events"])
    wanted = Counter(map(tuple, record.steps))
    wanted.update((tender, "tender.minted") for tender in record.endings)
    wanted.update((post, "post.created") for post, _ in record.writes["posts"])
    yield from (f"{step} has {logged[step]} events, not {n}" for step, n in wanted.items() if logged[step] != n)
    for run in runs_in(found):
        if run["verdict"] == "passed" and run["commit"] not in found["commits"]:
            yield f"no branch holds the work of run {run['id']}"


def no_finished_edit_is_lost(_, found):
    for tender, _step, edit in found["finished_edits"]:
        if edit not in found["judged_edits"][tender]:
            yield f"{edit} is in no work of {tender} that was judged"


def no_step_is_paid_for_twice(_, found):
    """Only an attempt that has failed its check is a reason to take a step again."""
    failures = Counter(run["tender"] for run in runs_in(found) if run["verdict"] == "check_failed")
    closed = {tender["id"] for tender in found["tenders"] if tender["status"] == "closed"}
    for (tender, step), n in Counter((tender, step) for tender, step, _edit in found["finished_edits"]).items():
        if n > failures[tender] + (tender in closed):
            yield f"step {step} of {tender} was taken {n} times"


def each_merge_lands_once(record, found):
    landed, merged = Counter(found["landed"]), {tender["id"] for tender in found["tenders"] if tender["merged"]}
    for tender in {*record.merges, *landed, *merged}:
        if (landed[tender], tender in merged, tender in record.merges) != (1, True, True):
            yield f"{tender} has {landed[tender]} commits, and is {'merged' if tender in merged else 'not merged'}"
        for edit in set(found["judged_edits"][tender]) - set(found["landed_edits"]):
            yield f"the checkout lacks {edit}"
    yield from (f"the checkout has the change {line}" for line in found["checkout"])


def each_close_is_paid_once(_, found):
    closed = Counter(tender["id"] for tender in found["tenders"] if tender["status"] == "closed")
    for what, counted in {
        "payments to its worker": Counter(e["tender"] for e in found["ledger"] if e["note"].startswith("closed")),
        "payments to its poster": Counter(e["tender"] for e in found["ledger"] if e["note"].startswith("minted")),
        "outcomes": Counter(found["outcomes"]),
        "closing events": Counter(subject for _, kind, subject in found["events"] if kind == "tender.closed"),
    }.items():
        yield from (f"{each} has {counted[each]} {what}" for each in counted | closed if counted[each] != closed[each])
    passes = Counter(run["tender"] for run in runs_in(found) if run["verdict"] == "passed")
    yield from (f"{tender} passed {n} times" for tender, n in passes.items() if n > 1)
    for score in found["scores"]:
        earned = sum(entry["amount"] for entry in found["ledger"] if entry["agent"] == score["agent"])
        if abs(score["altruism"] + score["self"] - earned) > 0.011:
            yield f"the balance of {score['agent']} is not the {earned} of its entries"


def no_tender_is_stuck(record, found):
    for tender in found["tenders"]:
        if tender["status"] != (ending := record.endings.get(tender["id"])):
            yield f"{tender['id']} is {tender['status']}, not {ending}: {tender['note']}"
    yield from (f"run {run['id']} is still {run['state']}" for run in runs_in(found) if run["state"] != "ended")


def no_agent_is_blamed_for_a_fault(_, found):
    for run in runs_in(found):
        deserved = "check_failed" if run["agent"] == BUNGLER else "passed"
        was_held = run["reason"].startswith("no agent was started")
        if run["kind"] == "work" and not was_held and run["verdict"] not in (deserved, "lost", "suspended", None):
            yield f"run {run['id']} of {run['agent']} is {run['verdict']}: {run['reason']}"


def nothing_is_left_behind(_, found):
    yield from (f"process {each}" for each in found["strays"])
    yield from found["litter"]


def no_thread_has_broken(_, found):
    yield from found["broken_threads"]


def all_have_caught_up(record, found):
    head, memory = len(found["events"]), found["memory"]
    yield from (f"{name} is at event {n} of {head}" for name, n in found["positions"].items() if n != head)
    yield from (f"event {n} is parked" for n in found["parked"] + memory["parked"])
    if not memory["backlog"] or any(memory["backlog"].values()) or memory["neo4j"] not in ("off", "level"):
        yield f"memory has work left: {memory}"
    for run in runs_in(found):
        if run["verdict"] in JUDGED and run["id"] not in found["slept_on"]:
            yield f"run {run['id']} was not slept on"
    yield from (
        f"{post} is not indexed" for post, _ in record.writes["posts"] if f"board/{post}" not in found["indexed"]
    )


def the_audit_chain_verifies(_, found):
    if not found["audit"]:
        yield "it was not checked, since provenance is behind"
    elif not found["audit"]["valid"] or found["audit"]["unchecked"]:
        yield found["audit"]["problem"] or found["audit"]["unchecked"]
    if [seq for seq, *_ in found["events"]] != list(range(1, len(found["events"]) + 1)):
        yield "the event log has a gap"


ALL = (
    no_write_is_lost_or_doubled,
    no_finished_edit_is_lost,
    no_step_is_paid_for_twice,
    each_merge_lands_once,
    each_close_is_paid_once,
    no_tender_is_stuck,
    no_agent_is_blamed_for_a_fault,
    nothing_is_left_behind,
    no_thread_has_broken,
    all_have_caught_up,
    the_audit_chain_verifies,
)


def violations(record, found):
    return [f"{invariant.__name__}: {wrong}" for invariant in ALL for wrong in invariant(record, found)]


def runs_in(found):
    return [run for tender in found["tenders"] for run in tender["runs"]]
