"""What the rules for each part of the chain share."""

import json
import re
import uuid
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, TypeVar

from tenderhall_base.text import clip
from tenderhall_base.wire.common import OPERATOR
from tenderhall_base.wire.events.log import Event
from tenderhall_base.wire.events.payloads import DecisionMade, Payload, TenderMinted, TenderMoved
from tenderhall_base.wire.provenance import Decision
from tenderhall_provenance.nodes import CLASSES, Node, Ref

Data = TypeVar("Data", bound=Payload)
Rule = Callable[[Event, Data], Iterator[Node]]

USED, GENERATED_BY, DERIVED_FROM = "prov:used", "prov:wasGeneratedBy", "prov:wasDerivedFrom"
INFORMED_BY, INFLUENCED_BY, ATTRIBUTED_TO = "prov:wasInformedBy", "prov:wasInfluencedBy", "prov:wasAttributedTo"

RULES: dict[str, Rule[Any]] = {}
_KNOWN_BY_NAME = {"TENDER": "tender", "MEM": "memory", "ASK": "approval"}


def subjects_of(event: Event, data: Payload | None) -> list[str]:
    """The tenders, approvals and council sessions whose story it is part of."""
    named = [event.data.get(key) for key in ("tender", "approval", "id")]
    match data:
        case TenderMinted():
            named += data.ancestors[-1:]
        case DecisionMade():
            named += [name.upper() for name in (*data.entities, *data.causes) if known(name)]
    return [
        name
        for name in dict.fromkeys(named)
        if isinstance(name, str) and name.startswith(("TENDER-", "ASK-", "COUNCIL-"))
    ]


def on(model: type[Data], *types: str) -> Callable[[Rule[Data]], Rule[Data]]:
    """Registers a rule for a model's events. A model that several types share needs those types named."""

    def register(rule: Rule[Data]) -> Rule[Data]:
        RULES.update(dict.fromkeys(types or [model.model_fields["type"].default], rule))
        return rule

    return register


def ref(kind: str, name: object) -> Ref | None:
    return Ref(kind, str(name)) if name else None


def agent_named(name: str) -> Ref:
    return Ref("agent", name or OPERATOR)


def new_node(event: Event, kind: str, name: object, label: str, time: str = "") -> Node:
    """An entity made, or an activity ended, at the event's time."""
    node = Node(Ref(kind, str(name)), index={"seq": event.seq, "tender": event.data.get("tender") or ""})
    default = "prov:generatedAtTime" if "prov:Entity" in CLASSES[kind] else "prov:endedAtTime"
    datetime.fromisoformat(event.ts)
    return node.say("rdfs:label", label).say(time or default, event.ts)


def done_by(activity: Node, agent: str, plan: Ref | None) -> Iterator[Node]:
    association = (
        Node(Ref("association", activity.ref.key)).link("prov:agent", agent_named(agent)).link("prov:hadPlan", plan)
    )
    yield activity.link("prov:wasAssociatedWith", agent_named(agent)).link("prov:qualifiedAssociation", association.ref)
    yield association


def known(name: str) -> Ref | None:
    numbered = re.fullmatch(r"([A-Z]+)-[0-9]{1,18}", name.upper())
    return Ref(_KNOWN_BY_NAME[numbered[1]], name.upper()) if numbered and numbered[1] in _KNOWN_BY_NAME else None


def decided(event: Event, **fields: Any) -> Node:
    moment = datetime.fromisoformat(event.ts)
    decision = Decision(**fields, timestamp=moment.timestamp(), recorded_at=event.ts)
    node = new_node(event, "decision", decision.id, decision.scenario)
    node.copy_from(decision, "scenario", "reasoning", "outcome", "confidence")
    node.say("th:metadata", json.dumps(decision.metadata, sort_keys=True) if decision.metadata else "")
    node.link(ATTRIBUTED_TO, agent_named(decision.decision_maker)).link(
        "th:belongsTo", ref("category", decision.category)
    )
    node.link("th:involves", *(known(name) or ref("entity", name) for name in decision.entities))
    words = clip(" ".join([decision.scenario, decision.reasoning, *decision.entities]), 5_000)
    node.index |= {"decision": decision.model_dump_json(), "category": decision.category, "words": words}
    return node


def delegation(event: Event, data: TenderMoved, name: str, verb: str, **fields: Any) -> Node:
    """syndicate-os lists each award and close as a decision."""
    scenario, entities = (
        f"{verb} {data.tender}: {data.title[:160]}",
        [data.tender, data.lane, data.holder],
    )
    return decided(
        event,
        id=decision_of(name).name,
        category="delegation",
        metadata={"source": "tenderhall"},
        scenario=scenario,
        entities=entities,
        **fields,
    )


def decision_of(name: str) -> Ref:
    return Ref("decision", str(uuid.uuid5(uuid.NAMESPACE_URL, f"urn:tenderhall:{name}")))
