"""The recorded events as one RDF document."""

from tenderhall_base.errors import Invalid
from tenderhall_base.wire.events import Event
from tenderhall_provenance.prov import Mapping, new_graph

_MEDIA_TYPES = {"turtle": "text/turtle", "json-ld": "application/ld+json"}
_ALIASES = {"ttl": "turtle", "jsonld": "json-ld"}


def syntax_for(name: str) -> tuple[str, str]:
    """rdflib's name for the format, and its media type."""
    syntax = _ALIASES.get(name.lower(), name.lower())
    if syntax not in _MEDIA_TYPES:
        raise Invalid(f"format must be {' or '.join(_MEDIA_TYPES)}, not {name!r}")
    return syntax, _MEDIA_TYPES[syntax]


def render(mapping: Mapping, events: list[Event], syntax: str) -> str:
    graph = new_graph()
    for event in events:
        for triple in mapping.triples(event):
            graph.add(triple)
    return graph.serialize(format=syntax)
