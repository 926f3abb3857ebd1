"""Faults that syndicate-os or similar systems have, and that no other test keeps out."""

import json
from functools import partial

import pytest
import rdflib
from dotenv import dotenv_values
from rdflib import PROV, RDFS, Literal

from tenderhall import Conflict
from tenderhall.config.home import Address
from tenderhall.config.settings import Settings
from tenderhall.hall.compose import generated_files
from tenderhall.hall.part_configs import make_plan
from tenderhall_base.wire.runs import Findings, RunResult
from tests.input.stage import RUNNER, SERVICES
from tests.support.council import Endpoint, hold, settings_for
from tests.support.hall import ROOT
from tests.support.memory import ok, recall, teach
from tests.support.waiting import unique


def test_the_driver_fails_while_the_hall_is_down(new_hall):
    done = new_hall().run(ROOT / "drivers/driver-loop.sh", ok=False)
    assert "tenderhall up" in done.stderr


def test_containers_get_the_token_and_the_folders_to_index(tmp_path):
    (notes := tmp_path / "notes").mkdir()
    variables = {"TENDERHALL_HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": str(tmp_path), "MEMORY_ROOTS": str(notes)}
    settings = Settings.model_validate({**variables, "ENVIRONMENT": variables})
    settings.home.make()
    secrets, ports = settings.home.create_secrets(), dict.fromkeys(SERVICES, 1)
    address = Address(host="127.0.0.1", ports=ports, token="the-operators", is_compose=True)
    generated_files.write(settings, secrets, make_plan(settings, secrets, address, None, None))
    federation = json.loads(dotenv_values(settings.home.compose / ".env")["TENDERHALL_FEDERATION"])
    assert federation["tokens"]["operator"] == "the-operators"
    additions = json.loads((settings.home.compose / "compose.settings.yaml").read_text().partition("\n")[2])
    assert str(notes) in [volume["source"] for volume in additions["services"]["memory-search"]["volumes"]]


def test_every_temperature_of_a_heroic_trip_is_a_number_in_its_range(tmp_path):
    with Endpoint() as endpoint:
        settings = settings_for(tmp_path, COUNCIL_API=endpoint.url, COUNCIL_MODEL="small")
        for n in range(10):
            hold(settings, "trip", f"Why is ferry {n} late?", dose="heroic", skip=["synthesis", "gate"])
    temperatures = [heard.body["temperature"] for heard in endpoint.on(step="frames")]
    assert len(temperatures) == 60 and all(0.85 <= each <= 1 for each in temperatures)


def test_a_decision_is_exported_with_its_maker_its_reasons_and_any_entity(stage):
    told = {
        "scenario": unique(),
        "reasoning": unique(),
        "decision_maker": unique(),
        "entities": ["a <b> c", "TENDER-1"],
    }
    ok(stage.hall.http.post("/semantica/record", json=told))
    export = stage.http("none", "provenance").post("/export", json={"tender": "TENDER-1"})
    graph = rdflib.Graph().parse(data=export.text)
    decision = graph.value(predicate=RDFS.label, object=Literal(told["scenario"]))
    assert graph.value(graph.value(decision, PROV.wasAttributedTo), RDFS.label) == Literal(told["decision_maker"])
    assert Literal(told["reasoning"]) in set(graph.objects(decision))
    assert Literal("a <b> c") in set(graph.objects())


def test_indexing_while_the_model_fails_keeps_the_index_and_adds_to_it(stage):
    search, failing = stage.hall.search, stage.hall.folder / "notes/walrus.md"
    before = ok(search.post("/index"))["sources"]
    failing.write_text("This walrus gives NaN.")
    assert ok(search.post("/index"))["sources"] == before + 1
    for word in ("walrus", "ferry"):
        found = ok(search.get("/search", params={"q": f"{word} NaN", "k": 20}))
        assert str(failing.with_stem(word)) in [each["path"] for each in found["results"]] and found["problem"]
    failing.unlink()
    ok(search.post("/index"))


@pytest.mark.parametrize("ending", ["cancel", "timeout"])
def test_a_run_that_was_ended_holds_nothing_and_cannot_write_late(stage, ending):
    lease = stage.lease(attempts=2)
    late = RunResult(runner=RUNNER, attempt=1, verdict="passed", findings=Findings())
    if ending == "cancel":
        stage.client.cancel(lease.tender.id)
    else:
        stage.link.report_result(lease.run.id, RunResult(**late.model_dump() | {"verdict": "timeout"}))
    with pytest.raises(Conflict):
        stage.link.report_result(lease.run.id, late)
    assert stage.hall.http_as(lease.token).post("/post", json={"from": "", "message": "late"}).status_code == 401
    states = [run.state for run in stage.client.tender(lease.tender.id).runs]
    assert states == (["ended"] if ending == "cancel" else ["ended", "queued"])


def test_a_fact_that_is_recalled_and_echoed_fifty_times_stays_one_and_gains_nothing(stage):
    hall, agent = stage.hall, unique()
    teach(hall, agent, "The lighthouse blinks twice.", kind="fact")
    stored = partial(hall.core.get, f"/agents/{agent}/memories")
    before = ok(stored())["memories"]
    for _ in range(50):
        teach(hall, agent, recall(hall, agent, "lighthouse blinks", k=1)[0]["text"], kind="fact")
    assert len(before) == 1 and ok(stored())["memories"] == before


def test_a_run_with_nul_and_half_an_emoji_in_every_text_ends_and_the_hashes_verify(stage):
    odd, lease, holder = "nul\x00 half\ud83d", stage.lease(), {"runner": RUNNER, "attempt": 1}
    findings = {name: odd for name, field in Findings.model_fields.items() if field.annotation is str}
    findings |= {"files": [{"path": odd, "sha256": stage.file(), "size": 1, "kept": True}]}
    findings |= {"denials": [dict.fromkeys(("tool", "input", "remedy"), odd)]}
    for step, body in [
        ("progress", {"usage": {}, "entries": [{"n": 1, "kind": "result", "text": odd, "ts": odd}]}),
        ("result", {"verdict": "passed", "findings": findings}),
    ]:
        sent = {"content": json.dumps(holder | body), "headers": {"Content-Type": "application/json"}}
        ok(stage.http("runner").post(f"/runner/runs/{lease.run.id}/{step}", **sent))
    stage.client.accept(lease.tender.id)  # Its findings say that a part was lost.
    assert stage.client.tender(lease.tender.id).status == "closed"
    assert stage.client.transcript(lease.run.id).entries[0].text == "nul\ufffd half\ufffd"
    provenance = stage.http("operator", "provenance")
    assert (ok(provenance.get("/audit"))["valid"], ok(provenance.get("/health"))["parked"]) == (True, [])
