import json
import os
import signal

import pytest
from rdflib import PROV, RDF, RDFS, Literal
from rdflib.compare import isomorphic

from tenderhall_provenance.prov import TH
from tests.support.hall import eventually
from tests.support.stores import database

# For each PROV relation that we use, the classes that PROV-O gives as its domain and range.
RELATIONS = {
    PROV.used: (PROV.Activity, PROV.Entity),
    PROV.wasGeneratedBy: (PROV.Entity, PROV.Activity),
    PROV.wasDerivedFrom: (PROV.Entity, PROV.Entity),
    PROV.wasAttributedTo: (PROV.Entity, PROV.Agent),
    PROV.wasAssociatedWith: (PROV.Activity, PROV.Agent),
    PROV.wasInformedBy: (PROV.Activity, PROV.Activity),
    PROV.qualifiedAssociation: (PROV.Activity, PROV.Association),
    PROV.hadPlan: (PROV.Association, PROV.Plan),
}


@pytest.fixture
def busy_hall(new_hall):
    hall = new_hall().up()
    hall.cli("demo")
    reviewed = hall.work("write a note", agent=hall.add_agent("echo hi > 'a note.txt'"), by="a name with spaces")
    hall.client.accept(reviewed.id)
    hall.http.post("/semantica/record", json={"scenario": "keep the logs", "entities": ["two words"]})
    return hall


def health(hall):
    return hall.http.get(f"{hall.provenance_url}/health", params={"catch_up": True}).json()


def test_the_export_is_sound_prov_and_the_same_after_a_restart_or_a_rebuild(busy_hall):
    graph = busy_hall.provenance()
    counts = {kind: len(set(graph.subjects(RDF.type, TH[kind]))) for kind in ("Tender", "Run", "Outcome", "Decision")}
    assert counts == {"Tender": 2, "Run": 3, "Outcome": 2, "Decision": 1}
    for relation, (domain, range_) in RELATIONS.items():
        pairs = list(graph.subject_objects(relation))
        assert pairs, relation
        for subject, target in pairs:
            assert (subject, RDF.type, domain) in graph
            assert (target, RDF.type, range_) in graph
    assert isomorphic(graph, busy_hall.provenance("json-ld"))
    assert busy_hall.http.post(f"{busy_hall.provenance_url}/export", json={"format": "pdf"}).status_code == 422

    busy_hall.cli("down")
    assert isomorphic(graph, busy_hall.up().provenance())
    with database(busy_hall, "provenance") as db, db.client.start_session() as session, session.start_transaction():
        db.records.delete_many({}, session=session)
        db.cursor.delete_many({}, session=session)
    assert isomorphic(graph, busy_hall.provenance())


def test_tenders_close_while_provenance_is_down_and_it_catches_up(new_hall):
    hall = new_hall().up()
    supervisor = hall.pid("supervisor")
    os.kill(supervisor, signal.SIGSTOP)
    try:
        hall.kill("provenance")
        tender = hall.work("t", agent=hall.add_agent("echo hi"), check="true")
        assert (tender.status, hall.client.health().semantica) == ("closed", False)
        assert hall.status()["parts"]["provenance"]["state"] == "down"
        assert hall.http.post("/semantica/record", json={"scenario": "s"}).json()["provenance"] is None
        assert "FAIL=2" in hall.cli("verify", ok=False).stdout
    finally:
        os.kill(supervisor, signal.SIGCONT)
    eventually(lambda: hall.status()["ok"])
    assert {Literal(f"{tender.id} closed"), Literal("s")} <= set(hall.provenance().objects(predicate=RDFS.label))


def test_a_bad_event_is_parked_and_an_altered_record_is_noticed(busy_hall):
    head = busy_hall.client.events().head
    with database(busy_hall, "federation") as db:
        db.events.insert_one({"seq": head + 1, "type": "run.ended", "ts": "", "actor": "", "data": json.dumps({})})
    later = busy_hall.client.mint("later")
    assert (health(busy_hall)["status"], health(busy_hall)["parked"]) == ("degraded", [head + 1])
    assert Literal(f"{later.id}: later") in set(busy_hall.provenance().objects())

    with database(busy_hall, "provenance") as db:
        record = db.records.find_one({"event": {"$regex": "keep the logs"}})
        db.records.update_one({"_id": record["_id"]}, {"$set": {"event": record["event"].replace("keep", "burn")}})
    busy_hall.kill("provenance")
    eventually(lambda: "chain is broken" in busy_hall.status()["parts"]["provenance"]["detail"])
    assert health(busy_hall)["provenance"]["broken_links"] == [record["_id"]]
