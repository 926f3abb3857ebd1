"""Tenders, bids, awards, outcomes and credit."""

from collections.abc import Iterator

from tenderhall_base.text import headline
from tenderhall_base.wire.common import HALL, OPERATOR
from tenderhall_base.wire.events.log import Event
from tenderhall_base.wire.events.payloads import (
    CreditPaid,
    TenderAmended,
    TenderAuctioned,
    TenderBid,
    TenderMinted,
    TenderMoved,
)
from tenderhall_base.wire.imports import NOBODY
from tenderhall_provenance.mapping.common import (
    ATTRIBUTED_TO,
    DERIVED_FROM,
    GENERATED_BY,
    INFLUENCED_BY,
    INFORMED_BY,
    USED,
    agent_named,
    decision_of,
    delegation,
    done_by,
    new_node,
    on,
    ref,
)
from tenderhall_provenance.nodes import Node, Ref


@on(TenderMinted)
def _minted(event: Event, data: TenderMinted) -> Iterator[Node]:
    tender = new_node(event, "tender", data.tender, f"{data.tender}: {data.title}")
    tender.copy_from(data, "title", "body", "lane", "acceptance", "repo", "check")
    poster = data.created_by or (NOBODY if data.is_imported else "")
    tender.link(ATTRIBUTED_TO, agent_named(poster)).link(GENERATED_BY, ref("run", data.run))
    tender.link(DERIVED_FROM, *(Ref("tender", parent) for parent in data.ancestors[-1:]))
    yield tender.link(INFLUENCED_BY, *(Ref("tender", earlier) for earlier in data.after), ref("mail", data.answers))


@on(TenderAmended, "tender.amended")
def _amended(event: Event, data: TenderAmended) -> Iterator[Node]:
    yield Node(Ref("tender", data.tender)).link(INFLUENCED_BY, *(Ref("tender", each) for each in data.after))


@on(TenderBid)
def _open_bid(event: Event, data: TenderBid) -> Iterator[Node]:
    bid = new_node(event, "bid", event.seq, f"{data.agent} offers to do {data.tender}").copy_from(
        data, "price_usd", "plan"
    )
    yield bid.link(DERIVED_FROM, Ref("tender", data.tender)).link(ATTRIBUTED_TO, agent_named(data.agent))


@on(TenderAuctioned)
def _auction(event: Event, data: TenderAuctioned) -> Iterator[Node]:
    award = Node(Ref("award", data.run)).copy_from(data, "policy", "seed")
    for each in data.bids:
        bid = new_node(event, "bid", f"{data.run}/{each.agent}", f"{each.agent}'s bid on {data.tender}")
        bid.copy_from(each, "chance", "cost_usd", "tries", "score", "plan", "passed_over")
        yield bid.link(DERIVED_FROM, Ref("tender", data.tender)).link(ATTRIBUTED_TO, agent_named(each.agent))
        award.link(USED, bid.ref)
    yield award


@on(TenderMoved, "tender.claimed", "tender.awarded")
def _assigned(event: Event, data: TenderMoved) -> Iterator[Node]:
    verb, tender, holder = event.type.removeprefix("tender."), data.tender, data.holder
    decider = holder if verb == "claimed" else data.awarded_by or data.decided_by or event.actor
    award = new_node(
        event, "award", data.assignment, f"{tender} {'claimed by' if verb == 'claimed' else 'awarded to'} {holder}"
    )
    award.link(USED, Ref("tender", tender)).link("th:holder", agent_named(holder)).say("th:reason", data.note)
    award.link(INFORMED_BY, ref("override", data.override))
    yield from done_by(award, decider, None)
    told = {"reasoning": data.note or f"{decider} chose {holder}.", "outcome": f"{verb}: {tender} -> {holder}"}
    decision = delegation(event, data, data.assignment, verb.upper(), decision_maker=decider, confidence=0.9, **told)
    yield decision.link(GENERATED_BY, award.ref)


def _closing(data: TenderMoved | CreditPaid) -> str:
    """A tender closes again after its work was rejected or could not be merged."""
    return data.tender + (f"/close-{data.closings}" if data.closings > 1 else "")


@on(TenderMoved, "tender.closed", "tender.failed", "tender.cancelled")
def _outcome(event: Event, data: TenderMoved) -> Iterator[Node]:
    is_close, tender, run = event.type == "tender.closed", data.tender, data.run
    outcome = new_node(
        event, "outcome", _closing(data) if is_close else f"{tender}/{event.seq}", f"{tender} {data.status}"
    )
    outcome.copy_from(data, "status", "evidence", "note").link(
        "th:settledBy", agent_named(HALL if event.actor == "runner" else event.actor)
    )
    outcome.link(GENERATED_BY, None if event.type == "tender.cancelled" else ref("run", run))
    verdict = f"{run}/{data.recheck}" if run and data.recheck else run
    outcome.link(DERIVED_FROM, Ref("tender", tender), ref("verdict", verdict))
    outcome.link(INFLUENCED_BY, ref("review", data.was_reviewed and f"{run}/{data.was_reviewed}"))
    outcome.link(INFLUENCED_BY, decision_of(data.assignment) if data.assignment and not run else None)
    yield outcome.link(
        ATTRIBUTED_TO, agent_named(event.actor if event.type == "tender.cancelled" else data.holder or HALL)
    )
    if is_close and not data.is_imported:  # an import brings the decision that was recorded at the time
        told = {
            "reasoning": headline(data.evidence, 500),
            "outcome": f"closed: {tender} -> {data.holder}; evidence: {headline(data.evidence, 200)}",
        }
        name = f"{event.ts}/{outcome.ref.name}"
        decision = delegation(
            event, data, name, "CLOSED", decision_maker=data.holder or OPERATOR, confidence=0.95, **told
        )
        decision.index["document"] = f"outcomes/{tender}"
        yield decision.link(DERIVED_FROM, outcome.ref)


@on(TenderMoved, "tender.revived")
def _revived(event: Event, data: TenderMoved) -> Iterator[Node]:
    yield Node(Ref("tender", data.tender), index={"revived": event.seq})


@on(CreditPaid)
def _credited(event: Event, data: CreditPaid) -> Iterator[Node]:
    credit = new_node(event, "credit", event.seq, data.note).copy_from(data, "amount", "kind")
    yield credit.link("th:paidTo", agent_named(data.agent)).link(
        DERIVED_FROM, ref("outcome", data.tender and _closing(data))
    )
