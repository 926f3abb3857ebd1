"""The charter, rulings, approvals, refusals and observations."""

from collections.abc import Iterator

from tenderhall_base.text import headline
from tenderhall_base.wire.common import HALL, OPERATOR
from tenderhall_base.wire.events.log import Event
from tenderhall_base.wire.events.payloads import ApprovalChanged, CharterAdopted, GateRuled, PatternNoticed, TenderHeld
from tenderhall_provenance.mapping.common import agent_named, done_by, known, new_node, on, ref
from tenderhall_provenance.nodes import Node, Prov, Ref


@on(CharterAdopted)
def _charter(event: Event, data: CharterAdopted) -> Iterator[Node]:
    # The node has no time and no predecessor, since the same text may be adopted again.
    charter = Node(Ref("charter", data.version)).say("prov:value", data.config)
    yield charter.link(Prov.ATTRIBUTED_TO, agent_named(OPERATOR))


@on(GateRuled)
def _ruled(event: Event, data: GateRuled) -> Iterator[Node]:
    is_call, run = data.gate == "tool", ref("run", data.run)
    label = f"{data.about}{' ' + headline(data.excerpt) if data.excerpt else ''}: {data.verdict}"
    ruling = new_node(event, "call" if is_call else "ruling", f"{data.run}/{data.n}" if is_call else event.seq, label)
    ruling.copy_from(data, "gate", "about", "verdict", "floor", "score", "excerpt", "digest", "tokens")
    ruling.say("th:trail", "\n".join(data.trail)).link(Prov.INFORMED_BY, run)
    ruling.say("th:rule", *(finding.rule for finding in data.findings))
    charter = ref("charter", data.charter)
    ruling.link(Prov.USED, charter, None if run else ref("tender", data.tender))
    ruling.link(Prov.USED, known(data.about.removeprefix("memory ")))
    if is_call:
        yield ruling.link("prov:wasAssociatedWith", agent_named(data.agent))
    else:
        yield from done_by(ruling, HALL, charter)
    if data.approval:
        yield Node(Ref("approval", data.approval)).link(Prov.INFORMED_BY, ruling.ref)
    if data.n and data.verdict != "Flourishing":
        yield Node(Ref("verdict", data.run)).link(Prov.INFLUENCED_BY, ruling.ref)


@on(ApprovalChanged, "approval.asked")
def _asked(event: Event, data: ApprovalChanged) -> Iterator[Node]:
    approval = new_node(event, "approval", data.id, f"{data.id}: {data.why}", "prov:startedAtTime")
    yield approval.link(Prov.INFORMED_BY, Ref("call", f"{data.run}/{data.n}") if data.n else None)


@on(ApprovalChanged, "approval.settled")
def _settled(event: Event, data: ApprovalChanged) -> Iterator[Node]:
    approval = Node(Ref("approval", data.id)).copy_from(data, "state", "reason").say("prov:endedAtTime", event.ts)
    yield from done_by(approval, data.by if data.state in ("approved", "denied") else HALL, None)
    if data.n:
        yield Node(Ref("verdict", data.run)).link(Prov.INFLUENCED_BY, approval.ref)


@on(TenderHeld, "tender.refused")
def _refused(event: Event, data: TenderHeld) -> Iterator[Node]:
    refusal = new_node(event, "refusal", event.seq, f"{data.agent} refuses {data.tender}").copy_from(data, "reason")
    refusal.link(Prov.ATTRIBUTED_TO, agent_named(data.agent)).link(Prov.GENERATED_BY, ref("run", data.run))
    yield refusal.link(Prov.DERIVED_FROM, Ref("tender", data.tender))
    if data.run:
        yield Node(Ref("verdict", data.run)).link(Prov.INFLUENCED_BY, refusal.ref)


@on(TenderHeld, "tender.overridden", "tender.cleared")
def _overridden(event: Event, data: TenderHeld) -> Iterator[Node]:
    override = new_node(event, "override", data.id, f"{data.tender} {event.type.removeprefix('tender.')}")
    override.copy_from(data, "overrides", "reason").link(Prov.USED, Ref("tender", data.tender))
    yield from done_by(override.link(Prov.USED, ref("verdict", data.run)), event.actor, None)


@on(PatternNoticed)
def _noticed(event: Event, data: PatternNoticed) -> Iterator[Node]:
    seen = new_node(event, "observation", event.seq, f"{data.pattern} in {data.agent}")
    seen.copy_from(data, "pattern", "evidence")
    seen.link(Prov.ATTRIBUTED_TO, agent_named(HALL)).link("th:concerns", agent_named(data.agent))
    yield seen.link(Prov.DERIVED_FROM, Ref("tender", data.tender))
