"""Runs: their prompts, what they made, what judged it, and what they taught."""

from collections.abc import Iterator

from tenderhall_base.wire.common import HALL
from tenderhall_base.wire.events import payloads
from tenderhall_base.wire.events.log import Event
from tenderhall_base.wire.runs import NO_ATTEMPTS, Findings
from tenderhall_provenance.mapping.common import agent_named, decision_of, done_by, new_node, on, ref
from tenderhall_provenance.nodes import Node, Prov, Ref


@on(payloads.RunStarted)
def _run_started(event: Event, data: payloads.RunStarted) -> Iterator[Node]:
    what = data.kind if data.kind in NO_ATTEMPTS else f"attempt {data.attempt}"
    run = new_node(event, "run", data.id, f"{data.tender}, {what}", "prov:startedAtTime")
    tender = Ref("tender", data.tender)
    run.copy_from(data, "kind", "attempt", "runner").link(Prov.USED, tender, ref("charter", data.charter))
    run.link(Prov.USED, decision_of(data.assignment) if data.assignment else None)
    yield from done_by(run, data.agent, tender)


@on(payloads.RunPrompted)
def _prompted(event: Event, data: payloads.RunPrompted) -> Iterator[Node]:
    prompt = new_node(event, "prompt", data.run, f"What {data.agent} was told of {data.tender}")
    prompt.copy_from(data, "sha256").link(Prov.DERIVED_FROM, Ref("tender", data.tender), ref("charter", data.charter))
    for kind, names in (("memory", data.memories), ("mail", data.mail), ("verdict", data.runs)):
        prompt.link(Prov.DERIVED_FROM, *(Ref(kind, name) for name in names))
    yield prompt
    yield Node(Ref("run", data.run)).link(Prov.USED, prompt.ref)


@on(payloads.RunEnded)
def _run_ended(event: Event, data: payloads.RunEnded) -> Iterator[Node]:
    run = Node(Ref("run", data.id)).say("prov:endedAtTime", event.ts)
    yield run.copy_from(data, "verdict", "cost_usd", "input_tokens", "output_tokens")
    if remote := data.remote:
        yield run.say("th:remoteTask", remote.id).link("prov:wasAssociatedWith", Ref("agent", remote.url))
        yield Node(Ref("agent", remote.url)).say("th:remoteName", remote.name)
        yield Node(agent_named(data.agent)).link("prov:actedOnBehalfOf", Ref("agent", remote.url))
    made = [Ref("commit", data.commit)] if data.commit else []
    if made:
        # Git knows the commit's place in the history. One run may make the commit, and another merge it.
        commit = Node(made[0]).copy_from(data, "branch").link(Prov.DERIVED_FROM, ref("commit", data.base))
        if data.kind != "merge":
            commit.index = {"tender": data.tender, "seq": event.seq, "run": data.id}
            commit.link(Prov.ATTRIBUTED_TO, agent_named(data.agent))
        yield commit.link(Prov.GENERATED_BY, run.ref) if data.kind == "work" else commit
        if data.kind not in ("work", "merge"):
            run.link(Prov.USED, commit.ref)
    for each in data.files:
        file = new_node(event, "file", f"{data.id}/{each.path}", each.path).copy_from(each, "sha256")
        made.append(file.ref)
        yield file.link(Prov.GENERATED_BY, run.ref)
    verdict = new_node(event, "verdict", data.id, f"{data.tender}: {data.verdict}")
    verdict.copy_from(data, "verdict", "reason", "diff_summary").link(Prov.DERIVED_FROM, *made)
    if data.checked is None:
        yield verdict.link(Prov.GENERATED_BY, run.ref)
        return
    check = new_node(event, "check", data.id, f"The check of {data.tender} {'passed' if data.checked else 'failed'}")
    check.copy_from(data, "runner").link(Prov.USED, *made).link(Prov.INFORMED_BY, run.ref)
    yield from done_by(_with_findings(check, data), HALL, Ref("tender", data.tender))
    yield verdict.link(Prov.GENERATED_BY, check.ref)


def _with_findings(check: Node, data: Findings) -> Node:
    check.say("th:passed", bool(data.checked)).copy_from(data, "check_output")
    if proof := data.proof:
        check.say("th:shown", proof.summary).say("th:stillPassing", proof.still_passing)
        check.say("th:failsWithoutTheChange", *proof.proving.names)
        check.say("th:changedExpectation", *proof.changed_expectations.names)
        check.say("th:missingTest", *proof.missing.names)
        check.say("th:flakyTest", *proof.flaky.names)
    return check


@on(payloads.RunRejudged, "run.rechecked")
def _rechecked(event: Event, data: payloads.RunRejudged) -> Iterator[Node]:
    name, earlier = f"{data.id}/{data.recheck}", Ref("verdict", data.id)
    check = new_node(event, "check", name, f"The recheck of {data.tender}, attempt {data.attempt}")
    if data.proven_by:
        check.say("th:runner", data.proven_by)
    if data.guest:
        check.say("th:guestVerdict", data.was)
    check.link(Prov.USED, ref("commit", data.commit)).link(Prov.INFORMED_BY, Ref("run", data.recheck))
    yield from done_by(_with_findings(check, data), HALL, Ref("tender", data.tender))
    verdict = new_node(event, "verdict", name, f"{data.tender}: {data.verdict}, after a recheck")
    verdict.copy_from(data, "verdict", "reason", "diff_summary").link(Prov.GENERATED_BY, check.ref)
    yield verdict.link(Prov.DERIVED_FROM, earlier).link("prov:wasRevisionOf", earlier)
    if data.commit:
        commit = Node(Ref("commit", data.commit)).copy_from(data, "branch")
        commit.index = {"tender": data.tender, "seq": event.seq, "run": data.id}
        yield commit.link(Prov.DERIVED_FROM, ref("commit", data.base)).link(Prov.ATTRIBUTED_TO, agent_named(data.agent))


@on(payloads.RunCharged)
def _run_charged(event: Event, data: payloads.RunCharged) -> Iterator[Node]:
    yield Node(Ref("run", data.id)).say("th:laterCostUsd", data.cost_usd)


@on(payloads.RunRejudged, "run.reviewed")
def _reviewed(event: Event, data: payloads.RunRejudged) -> Iterator[Node]:
    name = f"{data.id}/{data.verdict}" + (f"/{data.reversals}" if data.reversals else "")
    review = new_node(event, "review", name, f"{data.tender} {data.verdict} by {data.by}")
    review.copy_from(data, "verdict", "reason").link(Prov.USED, Ref("verdict", data.id))
    yield from done_by(review.link(Prov.INFORMED_BY, ref("run", data.in_run)), data.by, Ref("tender", data.tender))


@on(payloads.TenderMerged)
def _merged(event: Event, data: payloads.TenderMerged) -> Iterator[Node]:
    commit = Node(Ref("commit", data.commit))
    if data.is_new:
        commit.index = {"tender": data.tender, "seq": event.seq, "run": data.run}
        yield commit.link(Prov.GENERATED_BY, Ref("run", data.run)).link(Prov.DERIVED_FROM, ref("commit", data.work))
    yield Node(Ref("run", data.run)).link(Prov.USED, ref("commit", data.work))


@on(payloads.MemoryLearned)
def _learned(event: Event, data: payloads.MemoryLearned) -> Iterator[Node]:
    sleep = new_node(event, "sleep", event.seq, f"{data.agent} learns from {data.tender}")
    sleep.link(Prov.USED, Ref("tender", data.tender) if "/" in data.run else Ref("verdict", data.run))
    yield from done_by(sleep.link("th:withdrew", *(Ref("memory", name) for name in data.withdrawn)), data.agent, None)
    for each in data.added:
        memory = Node(Ref("memory", each.id)).say("th:kind", each.kind)
        if each.is_new:
            memory.index = {"tender": data.tender, "seq": event.seq, "run": data.run}
            yield memory.link(Prov.GENERATED_BY, sleep.ref)
        else:
            yield sleep.link("th:confirmed", memory.ref)
