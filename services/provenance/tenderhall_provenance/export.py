"""The records as one RDF document, a batch at a time."""

import asyncio
from collections.abc import AsyncIterator

from rdflib import Graph

from tenderhall_base.errors import Invalid
from tenderhall_base.mongo import Doc
from tenderhall_provenance.journal import Journal, described, events_in
from tenderhall_provenance.nodes import Facts
from tenderhall_provenance.rdf import Names

_MEDIA_TYPES = {"turtle": "text/turtle", "json-ld": "application/ld+json"}
_ALIASES = {"ttl": "turtle", "jsonld": "json-ld"}


def syntax_for(name: str) -> tuple[str, str]:
    """rdflib's name for the format, and its media type."""
    syntax = _ALIASES.get(name.lower(), name.lower())
    if syntax not in _MEDIA_TYPES:
        raise Invalid(f"format must be {' or '.join(_MEDIA_TYPES)}, not {name!r}")
    return syntax, _MEDIA_TYPES[syntax]


async def stream(journal: Journal, names: Names, syntax: str, tender: str) -> AsyncIterator[str]:
    """Both syntaxes allow a node to be told in several places."""
    is_json, separator = syntax == "json-ld", ""
    yield "[" if is_json else names.prefixes
    async for docs in journal.batches(tender):
        text = await asyncio.to_thread(_rendered, names, docs, syntax)
        if text := text.strip()[1:-1].strip() if is_json else text:
            yield separator + text
            separator = "," if is_json else ""
    yield "]\n" if is_json else "\n"


def _rendered(names: Names, docs: list[Doc], syntax: str) -> str:
    facts, graph = Facts(), Graph()
    for event in events_in(docs):
        described(event, facts)
    if syntax == "turtle":
        return "".join(map(names.turtle, facts.values()))
    for triple in (triple for node in facts.values() for triple in names.triples(node)):
        graph.add(triple)
    return graph.serialize(format=syntax)
