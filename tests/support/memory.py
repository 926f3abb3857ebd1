"""Calls to a test hall's memory-core, and a look inside its PostgreSQL."""

import psycopg
from psycopg.rows import dict_row

from tests.support.waiting import eventually


def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def store(hall, agent, *memories):
    """Each is a text, or all its fields. Returns their ids."""
    given = [{"text": each} if isinstance(each, str) else each for each in memories]
    return ok(hall.core.post(f"/agents/{agent}/memories", json={"memories": given}))["ids"]


def teach(hall, agent, text, **fields):
    return ok(hall.core.post(f"/agents/{agent}/remember", json={"text": text, **fields}))["ids"][0]


def recall(hall, agent, q, **options):
    return ok(hall.core.get(f"/agents/{agent}/recall", params={"q": q, **options}))["memories"]


def wake(hall, agent, cue="", **fields):
    """It first waits for the runs that have just ended to be slept on."""
    return ok(hall.core.post(f"/agents/{agent}/wake", json={"cue": cue, **fields}))


def sleep(hall, agent, report, outcome="passed", **fields):
    return ok(hall.core.post(f"/agents/{agent}/sleep", json={"report": report, "outcome": outcome, **fields}))[
        "memories"
    ]


def memory(hall, memory_id):
    return ok(hall.core.get(f"/memories/{memory_id}"))


def dump(hall, agent, **options):
    await_idle(hall)
    return ok(hall.core.get(f"/agents/{agent}/memories", params={"limit": 1000, **options}))["memories"]


def ids(memories):
    return [each["id"] for each in memories]


def health(hall):
    return hall.core.get("/health").json()


def await_idle(hall, patience=90):
    wake(hall, "nobody")
    eventually(lambda: (backlog := health(hall)["backlog"]) and not any(backlog.values()), patience)


def sql(hall, statement, *values):
    with psycopg.connect(hall.postgres_url(), autocommit=True, row_factory=dict_row) as connection:
        cursor = connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else None
