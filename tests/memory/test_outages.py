"""A hall whose memory is down still closes tenders, says so, and catches up."""

import os
import subprocess

import psutil
import pytest

from tenderhall.config import hall_parts
from tenderhall.hall.embedded import engine_downloads, postgres
from tests.support import tools
from tests.support.memory import await_idle, dump, health, ids, ok, recall, sql, store
from tests.support.ports import free_port
from tests.support.waiting import eventually, is_alive

pytestmark = pytest.mark.system


def test_without_postgres_then_after_a_power_cut_and_with_data_of_a_newer_release(new_memory_hall):
    hall = new_memory_hall().up()
    agent = hall.add_agent("echo LESSON: Salt the icy steps.")
    hall.client.post("The boiler was serviced.")
    [kept] = store(hall, agent, "Grit is in the shed.")
    supervisor = psutil.Process(hall.pid("supervisor"))
    supervisor.suspend()
    try:
        hall.kill("postgres")
        refused = hall.core.get(f"/agents/{agent}/recall?q=grit")
        assert (refused.status_code, refused.json()) == (503, {"detail": "PostgreSQL is not answering"})
        assert hall.search.post("/index").status_code == 503
        assert "PostgreSQL is not answering" in hall.cli("memory", "status", ok=False).stdout
        assert hall.status()["parts"]["postgres"]["state"] == "down"
        tender = hall.work("Clear the steps", agent=agent, check="true")
        assert tender.status == "closed"
        assert "This run has no memories" in hall.client.transcript(tender.runs[0].id).entries[0].text
    finally:
        supervisor.resume()
    eventually(lambda: hall.status()["ok"])
    assert [each["kind"] for each in dump(hall, agent)] == ["fact", "case", "lesson"]

    running = [
        each
        for pid in hall_parts.pids(hall.home).values()
        for each in (psutil.Process(pid), *psutil.Process(pid).children())
    ]
    for process in set(running):
        process.suspend()
    for process in set(running):
        process.kill()
    eventually(lambda: not any(is_alive(process.pid) for process in running))
    lock = hall.home.path / "data/postgres/postmaster.pid"
    lock.write_text(f"{os.getpid()}\n" + lock.read_text().partition("\n")[2])  # a stale pid, now another's
    assert ids(recall(hall.up(), agent, "grit", k=1)) == [kept]
    assert "boiler" in ok(hall.search.get("/search?q=boiler"))["results"][0]["snippet"]
    await_idle(hall)
    assert not any(word in log.read_text() for log in hall.home.path.glob("logs/*") for word in ("thall_", "Traceback"))

    sql(hall, "INSERT INTO migrations VALUES (99)")
    hall.kill("memory-core")
    eventually(lambda: "has format 99" in hall.status()["parts"]["memory-core"]["detail"])
    assert health(hall)["postgres"] is False
    children = psutil.Process(hall.pid("postgres")).children()
    hall.cli("down")
    assert hall_parts.pids(hall.home) == {} and not any(is_alive(child.pid) for child in children)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root needs another id")
def test_as_root_with_no_user_namespaces_postgres_runs_as_nobody(tmp_path, monkeypatch):
    monkeypatch.setattr(postgres, "_IN_A_NAMESPACE", ["false"])
    monkeypatch.setattr(postgres, "launcher", postgres.launcher.__wrapped__)
    tmp_path.chmod(0o700)
    server = postgres.Postgres(tools.fetch(engine_downloads.POSTGRES), tmp_path / "postgres", free_port(), "a-password")
    with subprocess.Popen(server.command(), stderr=subprocess.DEVNULL, cwd=tmp_path) as process:
        try:
            ask = [server.program.with_name("psql"), server.url, "-c", "CREATE EXTENSION vector"]
            eventually(lambda: subprocess.run(ask, capture_output=True).returncode == 0)
            assert psutil.Process(process.pid).uids().effective == 65534
        finally:
            process.terminate()
