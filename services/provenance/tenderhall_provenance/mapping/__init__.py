"""What each event says in PROV-O. That depends on the event alone, so a rebuild gives the same graph."""

from tenderhall_base.wire.events.log import Event
from tenderhall_base.wire.events.payloads import Payload
from tenderhall_provenance.mapping import councils, decisions, oversight, runs, tenders  # noqa: F401  (they fill RULES)
from tenderhall_provenance.mapping.common import RULES, subjects_of
from tenderhall_provenance.nodes import Node

__all__ = ["nodes_in", "subjects_of"]


def nodes_in(event: Event, data: Payload | None) -> list[Node]:
    return list(RULES[event.type](event, data)) if event.type in RULES else []
