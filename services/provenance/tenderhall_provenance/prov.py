"""What each event says in PROV-O. An event's triples depend on that event alone, so a rebuild gives the same graph."""

import json
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

from rdflib import PROV, RDF, RDFS, XSD, Graph, Literal, Namespace, URIRef

from tenderhall_base.wire.common import HALL, OPERATOR
from tenderhall_base.wire.events import Event

TH = Namespace("urn:tenderhall:terms:")

Triple = tuple[URIRef, URIRef, URIRef | Literal]
Triples = Iterator[Triple]


def new_graph() -> Graph:
    graph = Graph(bind_namespaces="core")
    graph.bind("prov", PROV)
    graph.bind("th", TH)
    return graph


class Mapping:
    """Names things inside one hall, so that the exports of several halls can be merged."""

    def __init__(self, hall: str) -> None:
        self._hall = hall
        self._rules: dict[str, Callable[[Event], Triples]] = {
            "tender.minted": self._minted,
            "tender.claimed": self._assigned,
            "tender.awarded": self._assigned,
            "run.started": self._run_started,
            "run.ended": self._run_ended,
            "run.charged": self._run_charged,
            "run.reviewed": self._run_reviewed,
            "tender.closed": self._outcome,
            "tender.failed": self._outcome,
            "tender.cancelled": self._outcome,
            "ledger.credited": self._credited,
            "decision.recorded": self._decision,
        }

    def covers(self, event: Event) -> bool:
        return event.type in self._rules

    def triples(self, event: Event) -> list[Triple]:
        return list(self._rules[event.type](event))

    def _iri(self, kind: str, name: object) -> URIRef:
        return URIRef(f"urn:tenderhall:{self._hall}:{kind}:{quote(str(name), safe='')}")

    def _by(self, subject: URIRef, relation: URIRef, name: str) -> Triples:
        name = name or OPERATOR
        agent = self._iri("agent", name)
        yield subject, relation, agent
        yield from _typed(agent, PROV.Agent, PROV.Person if name == OPERATOR else PROV.SoftwareAgent, label=name)

    def _minted(self, event: Event) -> Triples:
        data = event.data
        tender = self._iri("tender", data["tender"])
        yield from _typed(tender, PROV.Entity, PROV.Plan, TH.Tender, label=f"{data['tender']}: {data['title']}")
        yield from _values(tender, data, "title", "body", "lane", "acceptance", "repo", "check")
        yield tender, PROV.generatedAtTime, _moment(event.ts)
        yield from self._by(tender, PROV.wasAttributedTo, data["created_by"])
        for earlier in (*data["after"], *data["ancestors"][-1:]):
            yield tender, PROV.wasInfluencedBy, self._iri("tender", earlier)

    def _assigned(self, event: Event) -> Triples:
        data = event.data
        is_claim = event.type == "tender.claimed"
        activity = self._iri("assignment", event.seq)
        label = f"{data['tender']} {'claimed by' if is_claim else 'awarded to'} {data['holder']}"
        yield from _typed(activity, PROV.Activity, TH.Claim if is_claim else TH.Award, label=label)
        yield from _values(activity, data, "note")
        yield activity, PROV.used, self._iri("tender", data["tender"])
        yield activity, PROV.endedAtTime, _moment(event.ts)
        yield from self._by(activity, TH.holder, data["holder"])
        decider = data["holder"] if is_claim else data["awarded_by"] or (HALL if data["run"] else event.actor)
        yield from self._by(activity, PROV.wasAssociatedWith, decider)
        if data["run"]:
            yield activity, TH.queued, self._iri("run", data["run"])  # not a PROV relation: it may never start

    def _run_started(self, event: Event) -> Triples:
        data = event.data
        run, tender = self._iri("run", data["id"]), self._iri("tender", data["tender"])
        association = self._iri("association", data["id"])
        yield from _typed(run, PROV.Activity, TH.Run, label=f"{data['tender']}, attempt {data['attempt']}")
        yield from _values(run, data, "attempt", "runner")
        yield run, PROV.used, tender
        yield run, PROV.startedAtTime, _moment(data["started"])
        yield from self._by(run, PROV.wasAssociatedWith, data["agent"])
        yield run, PROV.qualifiedAssociation, association
        yield association, RDF.type, PROV.Association
        yield association, PROV.agent, self._iri("agent", data["agent"])
        yield association, PROV.hadPlan, tender

    def _run_ended(self, event: Event) -> Triples:
        data = event.data
        run = self._iri("run", data["id"])
        yield run, PROV.endedAtTime, _moment(data["ended"])
        yield from _values(run, data, "verdict", "reason", "check_output", "cost_usd", "input_tokens", "output_tokens")
        if data["commit"]:
            commit, base = self._iri("commit", data["commit"]), self._iri("commit", data["base"])
            for node, name in ((commit, data["commit"]), (base, data["base"])):
                yield from _typed(node, PROV.Entity, TH.Commit, label=name)
            yield from _values(commit, data, "branch", "diff_summary")
            yield commit, PROV.wasDerivedFrom, base
            yield (commit, PROV.wasGeneratedBy, run) if data["kind"] in ("work", "merge") else (run, PROV.used, commit)
        for file in data["files"]:
            node = self._iri("file", f"{data['id']}/{file['path']}")
            yield from _typed(node, PROV.Entity, TH.File, label=file["path"])
            yield from _values(node, file, "sha256")
            yield node, PROV.wasGeneratedBy, run

    def _run_charged(self, event: Event) -> Triples:
        yield self._iri("run", event.data["id"]), TH.finalCostUsd, Literal(event.data["cost_usd"])

    def _run_reviewed(self, event: Event) -> Triples:
        data = event.data
        review = self._iri("review", event.seq)
        yield from _typed(review, PROV.Activity, TH.Review, label=f"{data['tender']} {data['verdict']}")
        yield from _values(review, data, "verdict", "reason")
        yield review, PROV.wasInformedBy, self._iri("run", data["id"])
        yield review, PROV.endedAtTime, _moment(event.ts)
        yield from self._by(review, PROV.wasAssociatedWith, data["by"])

    def _outcome(self, event: Event) -> Triples:
        data = event.data
        is_close = event.type == "tender.closed"
        outcome = self._closing(data) if is_close else self._iri("outcome", f"{data['tender']}/{event.seq}")
        yield from _typed(outcome, PROV.Entity, TH.Outcome, label=f"{data['tender']} {data['status']}")
        yield from _values(outcome, data, "status", "evidence", "note")
        yield outcome, PROV.wasDerivedFrom, self._iri("tender", data["tender"])
        yield outcome, PROV.generatedAtTime, _moment(event.ts)
        author = event.actor if event.type == "tender.cancelled" else data["holder"]
        yield from self._by(outcome, PROV.wasAttributedTo, author)
        if data["run"]:
            yield outcome, PROV.wasGeneratedBy, self._iri("run", data["run"])

    def _closing(self, data: dict[str, Any]) -> URIRef:
        """A tender closes again after its work was rejected or could not be merged."""
        return self._iri("outcome", data["tender"] + (f"/close-{data['closings']}" if data["closings"] > 1 else ""))

    def _credited(self, event: Event) -> Triples:
        data = event.data
        credit = self._iri("credit", event.seq)
        yield from _typed(credit, PROV.Entity, TH.Credit, label=data["note"])
        yield from _values(credit, data, "amount", "kind")
        yield credit, PROV.generatedAtTime, _moment(event.ts)
        yield from self._by(credit, TH.paidTo, data["agent"])
        if data["tender"]:
            yield credit, PROV.wasDerivedFrom, self._closing(data)

    def _decision(self, event: Event) -> Triples:
        data = event.data
        decision = self._iri("decision", data["id"])
        yield from _typed(decision, PROV.Entity, TH.Decision, label=data["scenario"])
        yield from _values(decision, data, "category", "scenario", "reasoning", "outcome", "confidence")
        yield decision, PROV.generatedAtTime, _moment(event.ts)
        yield from self._by(decision, PROV.wasAttributedTo, data["decision_maker"])
        for entity in data["entities"]:
            yield decision, TH.involves, Literal(entity)
        if data["metadata"]:
            yield decision, TH.metadata, Literal(json.dumps(data["metadata"], sort_keys=True))


def _typed(node: URIRef, *types: URIRef, label: str) -> Triples:
    yield node, RDFS.label, Literal(label)
    for kind in types:
        yield node, RDF.type, kind


def _values(node: URIRef, data: dict[str, Any], *fields: str) -> Triples:
    for field in fields:
        if data.get(field, "") != "":
            first, *rest = field.split("_")
            yield node, TH[first + "".join(word.title() for word in rest)], Literal(data[field])


def _moment(ts: str) -> Literal:
    return Literal(ts, datatype=XSD.dateTime)
