"""Tenders, bids, awards, outcomes and credit."""

from collections.abc import Iterator

from tenderhall_base.text import headline
from tenderhall_base.wire.common import HALL, OPERATOR
from tenderhall_base.wire.events import payloads
from tenderhall_base.wire.events.log import Event
from tenderhall_base.wire.operations.imports import NOBODY
from tenderhall_provenance.mapping.common import agent_named, decision_of, delegation, done_by, new_node, on, ref
from tenderhall_provenance.nodes import Node, Prov, Ref


@on(payloads.TenderMinted)
def _minted(event: Event, data: payloads.TenderMinted) -> Iterator[Node]:
    tender = new_node(event, "tender", data.tender, f"{data.tender}: {data.title}")
    tender.copy_from(data, "title", "body", "lane", "acceptance", "repo", "check")
    poster = data.created_by or (NOBODY if data.is_imported else "")
    tender.link(Prov.ATTRIBUTED_TO, agent_named(poster)).link(Prov.GENERATED_BY, ref("run", data.run))
    tender.link(Prov.DERIVED_FROM, *(Ref("tender", parent) for parent in data.ancestors[-1:]))
    yield tender.link(Prov.INFLUENCED_BY, *(Ref("tender", each) for each in data.after), ref("mail", data.answers))


@on(payloads.TenderAmended, "tender.amended")
def _amended(event: Event, data: payloads.TenderAmended) -> Iterator[Node]:
    yield Node(Ref("tender", data.tender)).link(Prov.INFLUENCED_BY, *(Ref("tender", each) for each in data.after))


@on(payloads.TenderBid)
def _open_bid(event: Event, data: payloads.TenderBid) -> Iterator[Node]:
    bid = new_node(event, "bid", event.seq, f"{data.agent} offers to do {data.tender}")
    bid.copy_from(data, "price_usd", "plan")
    yield bid.link(Prov.DERIVED_FROM, Ref("tender", data.tender)).link(Prov.ATTRIBUTED_TO, agent_named(data.agent))


@on(payloads.TenderAuctioned)
def _auction(event: Event, data: payloads.TenderAuctioned) -> Iterator[Node]:
    award = Node(Ref("award", data.run)).copy_from(data, "policy", "seed")
    for each in data.bids:
        bid = new_node(event, "bid", f"{data.run}/{each.agent}", f"{each.agent}'s bid on {data.tender}")
        bid.copy_from(each, "chance", "cost_usd", "tries", "score", "plan", "passed_over")
        yield bid.link(Prov.DERIVED_FROM, Ref("tender", data.tender)).link(Prov.ATTRIBUTED_TO, agent_named(each.agent))
        award.link(Prov.USED, bid.ref)
    yield award


@on(payloads.TenderMoved, "tender.claimed", "tender.awarded")
def _assigned(event: Event, data: payloads.TenderMoved) -> Iterator[Node]:
    verb, tender, holder = event.type.removeprefix("tender."), data.tender, data.holder
    decider = holder if verb == "claimed" else data.awarded_by or data.decided_by or event.actor
    label = f"{tender} {'claimed by' if verb == 'claimed' else 'awarded to'} {holder}"
    award = new_node(event, "award", data.assignment, label)
    award.link(Prov.USED, Ref("tender", tender)).link("th:holder", agent_named(holder)).say("th:reason", data.note)
    award.link(Prov.INFORMED_BY, ref("override", data.override))
    yield from done_by(award, decider, None)
    told = {"reasoning": data.note or f"{decider} chose {holder}.", "outcome": f"{verb}: {tender} -> {holder}"}
    decision = delegation(event, data, data.assignment, verb.upper(), decision_maker=decider, confidence=0.9, **told)
    yield decision.link(Prov.GENERATED_BY, award.ref)


def _closing(data: payloads.TenderMoved | payloads.CreditPaid) -> str:
    """Returns the name of one close. A tender closes again after its work was rejected or could not be merged."""
    return data.tender + (f"/close-{data.closings}" if data.closings > 1 else "")


@on(payloads.TenderMoved, "tender.closed", "tender.failed", "tender.cancelled")
def _outcome(event: Event, data: payloads.TenderMoved) -> Iterator[Node]:
    tender, run = data.tender, data.run
    is_close, is_cancel = event.type == "tender.closed", event.type == "tender.cancelled"
    name = _closing(data) if is_close else f"{tender}/{event.seq}"
    outcome = new_node(event, "outcome", name, f"{tender} {data.status}").copy_from(data, "status", "evidence", "note")
    outcome.link("th:settledBy", agent_named(HALL if event.actor == "runner" else event.actor))
    outcome.link(Prov.GENERATED_BY, None if is_cancel else ref("run", run))
    verdict = f"{run}/{data.recheck}" if run and data.recheck else run
    outcome.link(Prov.DERIVED_FROM, Ref("tender", tender), ref("verdict", verdict))
    outcome.link(Prov.INFLUENCED_BY, ref("review", data.was_reviewed and f"{run}/{data.was_reviewed}"))
    outcome.link(Prov.INFLUENCED_BY, decision_of(data.assignment) if data.assignment and not run else None)
    yield outcome.link(Prov.ATTRIBUTED_TO, agent_named(event.actor if is_cancel else data.holder or HALL))
    if is_close and not data.is_imported:  # An import brings the decision that was recorded at the time.
        summary = f"closed: {tender} -> {data.holder}; evidence: {headline(data.evidence, 200)}"
        told = {"reasoning": headline(data.evidence, 500), "outcome": summary}
        by = data.holder or OPERATOR
        decision = delegation(event, data, f"{event.ts}/{name}", "CLOSED", decision_maker=by, confidence=0.95, **told)
        decision.index["document"] = f"outcomes/{tender}"
        yield decision.link(Prov.DERIVED_FROM, outcome.ref)


@on(payloads.TenderMoved, "tender.revived")
def _revived(event: Event, data: payloads.TenderMoved) -> Iterator[Node]:
    yield Node(Ref("tender", data.tender), index={"revived": event.seq})


@on(payloads.CreditPaid)
def _credited(event: Event, data: payloads.CreditPaid) -> Iterator[Node]:
    credit = new_node(event, "credit", event.seq, data.note).copy_from(data, "amount", "kind")
    credit.link("th:paidTo", agent_named(data.agent))
    yield credit.link(Prov.DERIVED_FROM, ref("outcome", data.tender and _closing(data)))
