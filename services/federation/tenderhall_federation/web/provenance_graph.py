"""The part of a subject's provenance that is worth drawing. An export has all of it."""

import re
from dataclasses import dataclass

from tenderhall_base.wire.provenance import Record
from tenderhall_federation.web import graph_layout
from tenderhall_federation.web.graph_layout import Drawing, Pair

_MOST_NODES = 150
_MOST_OF_A_KIND = {"file": 6, "memory": 8, "mail": 4}
# Agents and the charter touch nearly everything, so they are named in the details and not drawn.
_UNDRAWN = ("agent", "association", "category", "decision", "charter", "entity")


@dataclass(frozen=True)
class Node:
    anchor: str
    kind: str
    name: str
    label: str
    caption: str
    is_activity: bool
    is_trouble: bool
    classes: list[str]
    values: list[tuple[str, str]]
    links: list[tuple[str, str, str]]  # the relation, its target, and that target's anchor if it is drawn


@dataclass(frozen=True)
class Chain:
    nodes: dict[str, Node]
    drawing: Drawing
    left_out: int


def of(subject: str, records: list[Record]) -> Chain:
    by_key = {record.key: record for record in records}
    worthy = [record for record in records if record.kind not in _UNDRAWN and not _is_routine(record)]
    keys = _within_bounds(worthy)
    causes = {key: _nearest(key, by_key, set(keys)) for key in keys}
    return Chain(
        {key: _node(subject, by_key[key], by_key, keys) for key in keys},
        graph_layout.in_layers(keys, _without_shortcuts(causes)),
        len(worthy) - len(keys),
    )


def _is_routine(record: Record) -> bool:
    return record.kind in ("call", "ruling") and ("th:verdict", "Flourishing") in record.values


def _within_bounds(records: list[Record]) -> list[str]:
    room, kept = dict(_MOST_OF_A_KIND), []
    for record in records:
        room[record.kind] = room.get(record.kind, _MOST_NODES) - 1
        if room[record.kind] >= 0:
            kept.append(record.key)
    return kept[:_MOST_NODES]


def _nearest(key: str, by_key: dict[str, Record], drawn: set[str]) -> list[str]:
    """Returns the record's nearest causes that are drawn, looking through those that are not."""
    seen, waiting, found = {key}, list(by_key[key].causes), []
    while waiting:
        if (cause := waiting.pop(0)) not in seen:
            seen.add(cause)
            if cause in drawn:
                found.append(cause)
            elif cause in by_key:
                waiting += by_key[cause].causes
    return found


def _without_shortcuts(causes: dict[str, list[str]]) -> list[Pair]:
    """Returns the arrows, without any that a longer path already implies."""

    def ancestors(key: str) -> set[str]:
        found, waiting = set(), list(causes[key])
        while waiting:
            if (cause := waiting.pop()) not in found:
                found.add(cause)
                waiting += causes[cause]
        return found

    above = {key: ancestors(key) for key in causes}
    return [
        (cause, effect)
        for effect, direct in causes.items()
        for cause in direct
        if not any(cause in above[other] and other not in above[cause] for other in direct)
    ]


def _in_words(predicate: str) -> str:
    return re.sub("(?=[A-Z])", " ", predicate.partition(":")[2]).lower()


def _label(record: Record) -> str:
    label = dict(record.values).get("rdfs:label", record.name)
    return label[:12] if record.kind in ("commit", "charter") else label


def _caption(subject: str, label: str) -> str:
    """Returns the label without the subject, since a box is small and nearly every label names it."""
    return re.sub(rf"( (on|of|from|for))? ?\b{re.escape(subject)}\b[:,]?", "", label).strip().replace("_", " ") or label


def _node(subject: str, record: Record, by_key: dict[str, Record], drawn: list[str]) -> Node:
    values = dict(record.values)
    ending = values.get("th:verdict") or values.get("th:status") or values.get("th:state") or values.get("th:passed")
    is_sound = ending in (None, "passed", "accepted", "review", "reviewed", "merged", "closed", "approved", "True")
    return Node(
        anchor=graph_layout.anchor(record.key),
        kind=record.kind,
        name=record.name,
        label=_label(record),
        caption=_caption(subject, _label(record)),
        is_activity="prov:Activity" in record.classes,
        is_trouble=not is_sound and ending != "handed_on",
        classes=record.classes,
        values=[(_in_words(name), value) for name, value in record.values if name != "rdfs:label"],
        links=[
            (_in_words(name), _label(by_key[target]), graph_layout.anchor(target) if target in drawn else "")
            for name, target in record.links
            if target in by_key and by_key[target].kind != "association"
        ],
    )
