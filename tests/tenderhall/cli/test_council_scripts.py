"""The command line with no hall, and syndicate-os's scripts."""

import json
import sys
from pathlib import Path

import pytest

from tenderhall.council.attached_files import gather
from tests.support.hall import ROOT
from tests.support.ports import free_port


@pytest.fixture
def shell(new_hall):
    return new_hall()


def test_frames_and_a_trip_need_no_hall(shell, endpoint):
    assert len(json.loads(shell.cli("council", "frames", "--json").stdout)) >= 70
    (shell.folder / "a.txt").write_bytes("TTL = 1 day\r\n".encode("utf-16"))
    argv = ["council", "trip", "Is it stale?", "--dose", "light", "--file", "a.txt", "--json"]
    done = shell.cli(*argv, COUNCIL_API=endpoint.url, COUNCIL_MODEL="m")
    assert (len(json.loads(done.stdout)["findings"]), len(json.loads(done.stdout)["cut"])) == (1, 1)
    assert "not stored" in done.stderr and "TTL = 1 day" in endpoint.heard[0].prompt
    assert "cannot read b.txt" in shell.cli("council", "trip", "x", "--file", "b.txt", ok=False).stderr


def test_the_list_of_models_says_when_ollama_is_absent(shell):
    assert "local, not answering" in shell.cli("council", "models", OLLAMA_API=f"127.0.0.1:{free_port()}").stdout


def test_of_a_folder_what_bears_on_the_topic_is_given_and_no_secret(tmp_path):
    files = {
        "server.py": "serve()\n" * 20_000,
        "util.py": "pass",
        "prod.env": "DB=hunter2",
        ".github/ci.yml": "on: push",
    }
    files |= dict.fromkeys(["id_rsa_ci", "api_key.txt", "secrets.prod.yaml", "a.tfstate.backup"], "server hang")
    files["deploy"] = "PuTTY-User-Key-File-3: server hang"
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    _, *given = gather("Why does the server hang?", [tmp_path], None, {}, print)
    assert [Path(each.path).name for each in given] == ["server.py", "util.py", "ci.yml"]


def test_trip_prints_or_writes_a_run(shell, endpoint):
    printed = shell.run(ROOT / "scripts/trip", "Why is it slow?", "--dose", "heroic", "--roles", "perf,taoist").stdout
    assert all(part in printed for part in ("Why is it slow?", "## taoist", "common sense would reject"))
    assert "mycelium" in shell.run(ROOT / "council/scripts/trip", "--list-roles").stdout
    assert shell.run(ROOT / "scripts/trip", "--role-prompt", "taoist").stdout.strip() in printed
    ollama = {"OLLAMA_API": endpoint.url, "OLLAMA_MODEL": "m", "TRIP_RUNS_DIR": "runs", "TRIP_MAX_TOKENS": "99"}
    shell.run(ROOT / "scripts/trip", "Why?", "--api", "--backend", "ollama", "--roles", "perf", "--no-verify", **ollama)
    assert [(each.step, each.body["options"]["num_predict"]) for each in endpoint.heard] == [
        ("frames", 99),
        ("synthesis", 99),
    ]
    assert {path.name for path in shell.folder.glob("runs/*/*")} == {
        "role-perf.md",
        "all-roles.md",
        "synthesis.md",
        "run.meta",
    }


def test_council_run_keeps_its_roles_and_temperatures(shell, endpoint):
    argv = [sys.executable, ROOT / "council/scripts/council-run.py", "--dose", "light", "--verify", "audit the repo"]
    shell.run(*argv, COUNCIL_API=endpoint.url, COUNCIL_MODEL="m", COUNCIL_RUNS_DIR="runs")
    assert sorted((each.speaker, each.body["temperature"]) for each in endpoint.on(step="frames")) == [
        ("architect", 0.65),
        ("skeptic", 0.65),
    ]
    assert "DIAMOND" in next(shell.folder.glob("runs/*/verified.md")).read_text()


def test_ab_test_is_blind_until_it_is_revealed(shell, endpoint):
    shell.run(
        ROOT / "council/scripts/ab-test",
        "Why?",
        "--api",
        "--roles",
        "perf",
        COUNCIL_API=endpoint.url,
        TRIP_RUNS_DIR=".",
    )
    (folder,) = shell.folder.glob("ab-*")
    trip = "A" if "perf claim" in (folder / "arm-A.md").read_text() else "B"
    assert f"{trip}: trip" in shell.run(ROOT / "council/scripts/ab-test", "--reveal", folder).stdout
