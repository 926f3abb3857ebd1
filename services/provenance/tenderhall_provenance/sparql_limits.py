"""The limits of one SPARQL query."""

from tenderhall_base.errors import Invalid

SECONDS = 10
MAX_ROWS, MAX_CHARACTERS, MAX_MEMORY = 10_000, 8_000_000, 2**30
_REACH_OUT = {"ServiceGraphPattern": "SERVICE", "DatasetClause": "FROM", "GraphGraphPattern": "GRAPH"}


def refuse_other_graphs(part: object) -> None:
    """Raises Invalid if this part of a parsed query would read anything but the hall's graph."""
    if keyword := _REACH_OUT.get(getattr(part, "name", "")):
        raise Invalid(f"{keyword} is not allowed: a query reads only this hall's one graph")
