"""The registry of mapping rules, and the helpers that the rules share."""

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
from tenderhall_provenance.nodes import CLASSES, Node, Prov, Ref

Data = TypeVar("Data", bound=Payload)
Rule = Callable[[Event, Data], Iterator[Node]]

RULES: dict[str, Rule[Any]] = {}
_SUBJECTS = ("TENDER-", "ASK-", "COUNCIL-")
_KNOWN_BY_NAME = {"TENDER": "tender", "MEM": "memory", "ASK": "approval"}


def subjects_of(event: Event, data: Payload | None) -> list[str]:
    """Returns the tenders, approvals and council sessions whose story the event is part of."""
    named = [event.data.get(key) for key in ("tender", "approval", "id")]
    match data:
        case TenderMinted():
            named += data.ancestors[-1:]
        case DecisionMade():
            named += [name.upper() for name in (*data.entities, *data.causes) if known(name)]
    return [name for name in dict.fromkeys(named) if isinstance(name, str) and name.startswith(_SUBJECTS)]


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
    """Returns an entity that was made, or an activity that ended, at the event's time."""
    node = Node(Ref(kind, str(name)), index={"seq": event.seq, "tender": event.data.get("tender") or ""})
    default = "prov:generatedAtTime" if "prov:Entity" in CLASSES[kind] else "prov:endedAtTime"
    datetime.fromisoformat(event.ts)  # This raises if the time is malformed.
    return node.say("rdfs:label", label).say(time or default, event.ts)


def done_by(activity: Node, agent: str, plan: Ref | None) -> Iterator[Node]:
    association = Node(Ref("association", activity.ref.key))
    yield activity.link("prov:wasAssociatedWith", agent_named(agent)).link("prov:qualifiedAssociation", association.ref)
    yield association.link("prov:agent", agent_named(agent)).link("prov:hadPlan", plan)


def known(name: str) -> Ref | None:
    numbered = re.fullmatch(r"([A-Z]+)-[0-9]{1,18}", name.upper())
    return Ref(_KNOWN_BY_NAME[numbered[1]], name.upper()) if numbered and numbered[1] in _KNOWN_BY_NAME else None


def decided(event: Event, **fields: Any) -> Node:
    moment = datetime.fromisoformat(event.ts)
    decision = Decision(**fields, timestamp=moment.timestamp(), recorded_at=event.ts)
    node = new_node(event, "decision", decision.id, decision.scenario)
    node.copy_from(decision, "scenario", "reasoning", "outcome", "confidence")
    node.say("th:metadata", json.dumps(decision.metadata, sort_keys=True) if decision.metadata else "")
    node.link(Prov.ATTRIBUTED_TO, agent_named(decision.decision_maker))
    node.link("th:belongsTo", ref("category", decision.category))
    node.link("th:involves", *(known(name) or ref("entity", name) for name in decision.entities))
    words = clip(" ".join([decision.scenario, decision.reasoning, *decision.entities]), 5_000)
    node.index |= {"decision": decision.model_dump_json(), "category": decision.category, "words": words}
    return node


def delegation(event: Event, data: TenderMoved, name: str, verb: str, **fields: Any) -> Node:
    """Returns an award or a close as a decision, since syndicate-os lists them that way."""
    return decided(
        event,
        id=decision_of(name).name,
        category="delegation",
        metadata={"source": "tenderhall"},
        scenario=f"{verb} {data.tender}: {data.title[:160]}",
        entities=[data.tender, data.lane, data.holder],
        **fields,
    )


def decision_of(name: str) -> Ref:
    return Ref("decision", str(uuid.uuid5(uuid.NAMESPACE_URL, f"urn:tenderhall:{name}")))
