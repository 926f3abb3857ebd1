"""Asking a test hall's provenance service, and judging its graph."""

import pyshacl
import rdflib

from tests.support.hall import ROOT

SHAPES = ROOT / "services/provenance/tenderhall_provenance/shapes.ttl"


def ask(hall, path, **query):
    response = hall.http.get(hall.provenance_url + path, params=query)
    assert response.status_code == 200, response.text
    return response.json()


def story(hall, subject):
    told = ask(hall, f"/why/{subject}")
    return "\n".join([told["summary"], *(line["text"] for line in told["lines"])])


def trace(hall, subject):
    """Each cause, with how many steps back it is."""
    chain = ask(hall, f"/trace_chain/{subject}", max_steps=20)["chain"]
    return {path["hops"][0]["from"]: path["hop_count"] for path in chain if "hops" in path}


def violations(graph):
    conforms, _, report = pyshacl.validate(graph, shacl_graph=rdflib.Graph().parse(SHAPES))
    return "" if conforms else report


def assert_sound(graph):
    assert violations(graph) == ""
