"""The nodes that an event gives, by the rule for its type."""

from tenderhall_base.wire.events.log import Event
from tenderhall_base.wire.events.payloads import Payload
from tenderhall_provenance.mapping import councils, decisions, oversight, runs, tenders  # noqa: F401  (they fill RULES)
from tenderhall_provenance.mapping.common import RULES
from tenderhall_provenance.nodes import Node


def nodes_in(event: Event, data: Payload | None) -> list[Node]:
    return list(RULES[event.type](event, data)) if event.type in RULES else []
