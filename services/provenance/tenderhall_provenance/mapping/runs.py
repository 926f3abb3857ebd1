"""Runs: their prompts, what they made, what judged it, and what they taught."""

from collections.abc import Iterator

from tenderhall_base.wire.common import HALL
from tenderhall_base.wire.events.log import Event
from tenderhall_base.wire.events.payloads import (
    MemoryLearned,
    RunCharged,
    RunEnded,
    RunPrompted,
    RunRejudged,
    RunStarted,
    TenderMerged,
)
from tenderhall_base.wire.runs import NO_ATTEMPTS, Findings
from tenderhall_provenance.mapping.common import (
    ATTRIBUTED_TO,
    DERIVED_FROM,
    GENERATED_BY,
    INFORMED_BY,
    USED,
    agent_named,
    decision_of,
    done_by,
    new_node,
    on,
    ref,
)
from tenderhall_provenance.nodes import Node, Ref

_NAMED_TESTS = {
    "proving": "th:failsWithoutTheChange",
    "changed_expectations": "th:changedExpectation",
    "missing": "th:missingTest",
    "flaky": "th:flakyTest",
}


@on(RunStarted)
def _run_started(event: Event, data: RunStarted) -> Iterator[Node]:
    what = data.kind if data.kind in NO_ATTEMPTS else f"attempt {data.attempt}"
    run, tender = (
        new_node(event, "run", data.id, f"{data.tender}, {what}", "prov:startedAtTime"),
        Ref("tender", data.tender),
    )
    run.copy_from(data, "kind", "attempt", "runner").link(USED, tender, ref("charter", data.charter))
    run.link(USED, decision_of(data.assignment) if data.assignment else None)
    yield from done_by(run, data.agent, tender)


@on(RunPrompted)
def _prompted(event: Event, data: RunPrompted) -> Iterator[Node]:
    prompt = new_node(event, "prompt", data.run, f"What {data.agent} was told of {data.tender}").copy_from(
        data, "sha256"
    )
    prompt.link(DERIVED_FROM, Ref("tender", data.tender), ref("charter", data.charter))
    for kind, names in (("memory", data.memories), ("mail", data.mail), ("verdict", data.runs)):
        prompt.link(DERIVED_FROM, *(Ref(kind, name) for name in names))
    yield prompt
    yield Node(Ref("run", data.run)).link(USED, prompt.ref)


@on(RunEnded)
def _run_ended(event: Event, data: RunEnded) -> Iterator[Node]:
    run = Node(Ref("run", data.id)).say("prov:endedAtTime", event.ts)
    yield run.copy_from(data, "verdict", "cost_usd", "input_tokens", "output_tokens")
    made = [Ref("commit", data.commit)] if data.commit else []
    if made:
        # Its place in the history is git's to tell. It may be the work of one run, and be merged by another.
        commit = Node(made[0]).copy_from(data, "branch").link(DERIVED_FROM, ref("commit", data.base))
        is_own = data.kind == "work"
        if data.kind != "merge":
            commit.index = {"tender": data.tender, "seq": event.seq, "run": data.id}
            commit.link(ATTRIBUTED_TO, agent_named(data.agent))
        yield commit.link(GENERATED_BY, run.ref) if is_own else commit
        run.link(USED, *([] if data.kind in ("work", "merge") else made))
    for each in data.files:
        file = new_node(event, "file", f"{data.id}/{each.path}", each.path).copy_from(each, "sha256")
        made.append(file.ref)
        yield file.link(GENERATED_BY, run.ref)
    verdict = new_node(event, "verdict", data.id, f"{data.tender}: {data.verdict}")
    verdict.copy_from(data, "verdict", "reason", "diff_summary").link(DERIVED_FROM, *made)
    if data.checked is None:
        yield verdict.link(GENERATED_BY, run.ref)
        return
    check = new_node(event, "check", data.id, f"The check of {data.tender} {'passed' if data.checked else 'failed'}")
    check.say("th:passed", data.checked).copy_from(data, "check_output").link(USED, *made).link(INFORMED_BY, run.ref)
    yield from done_by(_with_proof(check, data), HALL, Ref("tender", data.tender))
    yield verdict.link(GENERATED_BY, check.ref)


def _with_proof(check: Node, data: Findings) -> Node:
    if proof := data.proof:
        check.say("th:shown", proof.summary).say("th:stillPassing", proof.still_passing)
        for field, term in _NAMED_TESTS.items():
            for name in getattr(proof, field).names:
                check.say(term, name)
    return check


@on(RunRejudged, "run.rechecked")
def _rechecked(event: Event, data: RunRejudged) -> Iterator[Node]:
    name, earlier = f"{data.id}/{data.recheck}", Ref("verdict", data.id)
    check = new_node(event, "check", name, f"The recheck of {data.tender}, attempt {data.attempt}")
    check.say("th:passed", bool(data.checked)).copy_from(data, "check_output")
    check.link(USED, ref("commit", data.commit)).link(INFORMED_BY, Ref("run", data.recheck))
    yield from done_by(_with_proof(check, data), HALL, Ref("tender", data.tender))
    verdict = new_node(event, "verdict", name, f"{data.tender}: {data.verdict}, after a recheck")
    verdict.copy_from(data, "verdict", "reason", "diff_summary").link(GENERATED_BY, check.ref)
    yield verdict.link(DERIVED_FROM, earlier).link("prov:wasRevisionOf", earlier)
    if data.commit:
        commit = Node(Ref("commit", data.commit)).copy_from(data, "branch")
        commit.index = {"tender": data.tender, "seq": event.seq, "run": data.id}
        yield commit.link(DERIVED_FROM, ref("commit", data.base)).link(ATTRIBUTED_TO, agent_named(data.agent))


@on(RunCharged)
def _run_charged(event: Event, data: RunCharged) -> Iterator[Node]:
    yield Node(Ref("run", data.id)).say("th:laterCostUsd", data.cost_usd)


@on(RunRejudged, "run.reviewed")
def _reviewed(event: Event, data: RunRejudged) -> Iterator[Node]:
    review = new_node(event, "review", f"{data.id}/{data.verdict}", f"{data.tender} {data.verdict} by {data.by}")
    review.copy_from(data, "verdict", "reason").link(USED, Ref("verdict", data.id))
    yield from done_by(review.link(INFORMED_BY, ref("run", data.in_run)), data.by, Ref("tender", data.tender))


@on(TenderMerged)
def _merged(event: Event, data: TenderMerged) -> Iterator[Node]:
    commit = Node(Ref("commit", data.commit))
    if data.is_new:
        commit.index = {"tender": data.tender, "seq": event.seq, "run": data.run}
        yield commit.link(GENERATED_BY, Ref("run", data.run)).link(DERIVED_FROM, ref("commit", data.work))
    yield Node(Ref("run", data.run)).link(USED, ref("commit", data.work))


@on(MemoryLearned)
def _learned(event: Event, data: MemoryLearned) -> Iterator[Node]:
    sleep = new_node(event, "sleep", event.seq, f"{data.agent} learns from {data.tender}")
    sleep.link(USED, Ref("tender", data.tender) if "/" in data.run else Ref("verdict", data.run))
    yield from done_by(sleep.link("th:withdrew", *(Ref("memory", name) for name in data.withdrawn)), data.agent, None)
    for each in data.added:
        memory = Node(Ref("memory", each.id)).say("th:kind", each.kind)
        if each.is_new:
            memory.index = {"tender": data.tender, "seq": event.seq, "run": data.run}
            yield memory.link(GENERATED_BY, sleep.ref)
        else:
            yield sleep.link("th:confirmed", memory.ref)
