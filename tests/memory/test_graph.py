"""Edges, communities, and their projection into a real Neo4j."""

import psutil
import pytest

from tests.support.memory import await_idle, health, ids, ok, recall, sql, store, wake
from tests.support.neo4j import Neo4j
from tests.support.waiting import eventually, unique

TOPICS = {
    "sourdough": [
        "Sourdough starter needs flour.",
        "Feed the sourdough starter flour.",
        "A sourdough starter eats rye flour.",
    ],
    "bicycle": [
        "The bicycle chain needs oil.",
        "Oil the chain of the bicycle.",
        "A dry bicycle chain wants fresh oil.",
    ],
}


def test_similar_memories_form_communities_that_only_their_reader_sees(hall):
    agent = unique()
    first, *_ = store(hall, agent, *TOPICS["sourdough"], *TOPICS["bicycle"])
    await_idle(hall)

    def topics(of):
        summaries = [each["summary"] for each in ok(hall.core.get(f"/agents/{of}/status"))["communities"]]
        return sorted(topic for topic in TOPICS for summary in summaries if topic in summary)

    eventually(lambda: topics(agent) == ["bicycle", "sourdough"])
    assert topics(unique()) == []
    assert {"graph", "community"} <= recall(hall, agent, "sourdough")[0]["why"].keys()
    assert "Themes:\n- About" in wake(hall, agent, "Bake sourdough")["preamble"]
    ok(hall.core.post(f"/memories/{first}/forget"))
    assert "sourdough" not in topics(agent)


@pytest.mark.system
def test_neo4j_is_used_rebuilt_and_done_without(new_hall, tmp_path):
    with Neo4j(tmp_path / "neo4j") as neo4j:
        hall = new_hall(MEMORY_ENABLED="true", **neo4j.settings)
        neo4j.start()
        hall.up()

        def is_level():
            await_idle(hall)
            copied = neo4j.run("MATCH (a)-[e]->(b) RETURN a.id AS source, b.id AS target, type(e) AS type")
            truth = sql(hall, "SELECT source, target, type FROM edges")
            return health(hall)["neo4j"] == "level" and sorted(map(str, copied)) == sorted(map(str, truth))

        def explained():
            return {each["id"]: each["why"].get("graph") for each in recall(hall, "ann", "sourdough starter")}

        failing = hall.add_agent("echo no")
        tender = hall.work("Sand the table", agent=failing, check="test -f done", attempts=1)
        hall.client.dispatch(tender.id, agent=hall.add_agent("echo LESSON: Sand along the grain.; touch done"))
        assert hall.client.wait(tender.id).status == "closed"
        starter = store(hall, "ann", *TOPICS["sourdough"], "Lunch is at noon.")
        eventually(is_level, 180)
        assert {row["type"] for row in sql(hall, "SELECT type FROM edges")} >= {
            "SIMILAR_TO",
            "COLLABORATOR",
            "LEARNED_IN",
        }
        through_neo4j = explained()

        # An edge that only Neo4j has shows that recall reads it there. The librarian then finds it left over.
        source, target = (each.removeprefix("MEM-") for each in (starter[0], starter[-1]))
        neo4j.run(f"MATCH (a:Memory {{id: {source}}}) CREATE (a)-[:CAUSES {{weight: 1.0}}]->(:Memory {{id: {target}}})")
        assert eventually(lambda: explained()[starter[-1]], 300)  # recall waits only a moment for a busy Neo4j
        ok(hall.core.post("/tidy"))
        eventually(is_level, 180)
        neo4j.run("MATCH (n) DETACH DELETE n")
        assert explained() == through_neo4j
        eventually(is_level, 180)

        assert neo4j.run("MATCH (p:Projection) RETURN p.format AS format") == [{"format": 1}]
        neo4j.run("MATCH (p:Projection) SET p.format = 99, p.edge = 0")
        eventually(lambda: "Neo4j has format 99" in hall.status()["parts"]["memory-core"]["detail"], 180)
        assert explained() == through_neo4j
        assert neo4j.run("MATCH (p:Projection) RETURN p.format AS format, p.edge AS edge") == [
            {"format": 99, "edge": 0}
        ]
        neo4j.run("MATCH (p:Projection) REMOVE p.format")  # as the first release left it
        eventually(is_level, 180)

        frozen = psutil.Process(neo4j.process.pid)
        frozen.suspend()
        assert explained() == through_neo4j
        neo4j.kill()
        bicycle = store(hall, "ann", *TOPICS["bicycle"])
        assert hall.work("Sand the chair", agent=failing, check="true").status == "closed"
        eventually(lambda: recall(hall, "ann", "bicycle")[0]["why"].get("graph"))
        assert set(ids(recall(hall, "ann", "bicycle", k=3))) == set(bicycle)
        eventually(lambda: "Neo4j cannot be used" in hall.status()["parts"]["memory-core"]["detail"])
        neo4j.start()
        eventually(is_level, 180)
        assert hall.status()["ok"]
