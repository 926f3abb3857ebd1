"""In a hall: opting in, plug-ins, minions, and the agent whose plan comes from Ollama."""

import json
import re
import subprocess
import sys

import pytest

from tests.support import ollama
from tests.support.council import convene, turns_of
from tests.support.hall import ROOT
from tests.support.harnessing import bench
from tests.support.in_process import SystemHall
from tests.support.model import bash, report, write
from tests.support.ports import free_port
from tests.support.recordings import REPORT, program, replaying
from tests.support.repo import CHECK, FIXED
from tests.support.waiting import eventually, unique

TOY = """#!/bin/sh
echo "$* $TOY_API_KEY" | wc -w > words.txt
echo '{"text": "Counted.", "tokens_in": 1000, "tokens_out": 100}'
"""


@pytest.fixture(scope="module")
def planner():
    with ollama.ScriptedOllama() as server:
        server.says = "1. Turn the minus in calc.py into a plus."
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def hall(tmp_path_factory, claude_settings, planner):
    folder = tmp_path_factory.mktemp("harnesses")
    (folder / "site").mkdir()
    settings = claude_settings | replaying(folder, "hermes", "done") | {"RUN_SANDBOX_READ": str(folder)}
    settings |= {"TOY_BIN": program(folder / "toy", TOY), "TOY_API_KEY": "dummy", "OPENAI_API_KEY": "dummy"}
    settings |= {"AGENT_NAMES": "", "OLLAMA_API": planner.url, "PYTHONPATH": str(folder / "site")}
    # A runner finds plug-ins on its own PYTHONPATH, so it needs a process of its own.
    with SystemHall(folder, **settings, OPENCLAW_BIN="/no/openclaw") as own:
        yield own.up()


def seen(hall, name):
    return next((agent for agent in hall.client.roster().agents if agent.name == name), None)


def is_in_state(hall, name, state):
    return (agent := seen(hall, name)) and agent.state == state


def test_a_cli_that_bypasses_its_approvals_is_broken_until_its_agent_opts_in(hall):
    name = unique()
    added = hall.cli("agent", "add", name, "--lane", name, "--harness", "hermes", "--model", "m")
    assert "set bypass_approvals = true" in added.stderr
    assert seen(hall, name).state == "broken"
    assert "bypassing its own approvals" in seen(hall, name).problem
    assert "harness is hermes" in hall.cli("agent", "allow", name, "Bash(ls *)", ok=False).stderr
    hall.agents.change(name, {"bypass_approvals": True})
    eventually(lambda: is_in_state(hall, name, "ready"))

    (run,) = hall.work("Mend it", lane=name, check="true").runs
    assert (run.verdict, run.report, run.cost_usd) == ("passed", REPORT, 0.033)
    (turn,) = turns_of(hall, convene(hall, "ask", "Split it?", members=["auto"], model=name)["id"])
    assert (turn["text"], turn["cost_usd"], turn["is_estimated"]) == (REPORT, 0.033, True)


def test_an_unknown_harness_adds_nothing(hall):
    assert "no harness 'codx'; there are" in hall.cli("agent", "add", "typo", "--harness", "codx", ok=False).stderr
    assert "typo" not in hall.agents.folders()


def test_the_manuals_plug_in_works_once_installed_and_broken_ones_break_only_their_agents(hall, tmp_path):
    manual = (ROOT / "docs/api.md").read_text().partition("## Adding a harness")[2]
    example = dict(re.findall(r"```(toml|python)\n(.*?)```", manual, re.DOTALL))
    (tmp_path / "toy_harness.py").write_text(example["python"])
    (tmp_path / "quitter.py").write_text("raise SystemExit('no licence')")
    (tmp_path / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "hatchling.build"\n[project]\nname = "toy"\nversion = "1"\n'
        f'{example["toml"]}quitter = "quitter:Quitter"\nodd = "json:loads"\nclaude = "quitter:Claude"\n'
        '[tool.hatch.build]\ninclude = ["*.py"]\n'
    )
    for name in ("toy", "quitter", "odd"):
        hall.agents.add(name, {"harness": name, "lanes": [name], "model": "m", "bypass_approvals": True})
    eventually(lambda: is_in_state(hall, "toy", "broken"))
    options = ["--quiet", "--no-index", "--no-build-isolation", "--disable-pip-version-check", "--no-cache-dir"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *options, "--target", hall.env["PYTHONPATH"], tmp_path], check=True
    )

    eventually(lambda: "cannot be loaded: SystemExit('no licence')" in seen(hall, "quitter").problem)
    eventually(lambda: "must be a subclass of tenderhall.Adapter" in seen(hall, "odd").problem)
    eventually(lambda: is_in_state(hall, "toy", "ready"))
    (run,) = hall.work("Count", lane="toy", check="grep -x 4 words.txt").runs
    assert (run.verdict, run.report, run.cost_usd) == ("passed", "Counted.", 0.0225)


def test_setting_up_minions_again_adds_only_the_missing(hall):
    script = ROOT / "minions/setup-minions.sh"
    assert "operator" in hall.run(script, ok=False, MINION_NAMES="grunt,operator").stderr
    assert "grunt" not in hall.agents.folders()
    first = hall.run(script, "--lane", "chores", MINION_NAMES="Grunt, tinker,", MINION_MODEL="openai/m")
    assert "openclaw was not found" in first.stdout
    assert "agent grunt: openclaw was not found" in hall.cli("doctor", ok=False).stdout
    again = json.loads(hall.run(script, "--lane", "chores", "--json").stdout)
    assert (again["added"], again["kept"]) == (["scribe", "skeptic"], ["grunt"])
    grunt, scribe = seen(hall, "grunt"), seen(hall, "scribe")
    assert (grunt.harness, grunt.model, grunt.max_cost_usd) == ("openclaw", "openai/m", 5)
    assert (scribe.state, scribe.model, scribe.max_cost_usd) == ("ready", "ollama/llama3.2:3b", 0)
    assert len({hall.agents.load(name).persona for name in ("grunt", "tinker", "scribe", "skeptic")}) == 4


def test_ollama_plans_and_claude_carries_it_out_under_the_gates(hall, model, planner, repo):
    name = unique()
    hall.agents.add(name, {"harness": "local", "model": "ollama:coder:32b", "lanes": [name]})
    eventually(lambda: is_in_state(hall, name, "ready"))
    script = model.script([bash(f"cat {hall.home.path}/secrets.json"), write("calc.py", FIXED), report("Mended.")])
    tender = hall.work(script.title, lane=name, repo=str(repo.path), check=CHECK, attempts=1)
    (run,) = tender.runs
    assert (run.verdict, run.report, run.telemetry.prohibited) == ("passed", "Mended.", 1)
    assert run.cost_usd > 0
    asked = planner.heard[-1]
    assert asked["model"] == "coder:32b"
    assert script.title in asked["messages"][1]["content"]
    assert "calc.py\ntest_calc.py" in asked["messages"][1]["content"]
    assert planner.says in script.heard()
    assert "haiku" in json.loads(script.heard())["model"]
    assert planner.says in [entry.text for entry in hall.client.transcript(run.id).entries]

    (turn,) = turns_of(hall, convene(hall, "ask", "Split it?", members=["auto"], model=name)["id"])
    assert (turn["text"], turn["cost_usd"]) == (planner.says, 0)


def test_a_long_task_is_cut_to_fit_the_planner_and_keeps_both_ends(tmp_path, planner):
    variables = {"OLLAMA_API": planner.url, "COUNCIL_CONTEXT_TOKENS": "2048", "CLAUDE_BIN": "/no/claude"}
    attempt = bench(tmp_path, "local", variables, prompt=f"first {'語' * 50_000} last").work()
    assert attempt.fault.cause == "missing_binary"
    task = planner.heard[-1]["messages"][1]["content"]
    assert re.fullmatch(r"first .* last\s*", task, re.DOTALL)
    assert len(task.encode()) < 3 * 1_048


def test_a_planner_that_is_away_parks_its_agent_and_a_slow_one_times_out(tmp_path, planner):
    fault = bench(tmp_path, "local", {"OLLAMA_API": f"127.0.0.1:{free_port()}"}).work().fault
    assert (fault.cause, "Ollama is not answering" in fault.detail) == ("outage", True)
    planner.awake.clear()
    try:
        assert bench(tmp_path, "local", {"OLLAMA_API": planner.url}, timeout_seconds=0.2).work().verdict == "timeout"
    finally:
        planner.awake.set()


@pytest.mark.long
def test_a_real_ollama_plans_and_names_a_model_that_it_lacks(tmp_path):
    with ollama.RealOllama(ollama.models()) as server:
        variables = {"OLLAMA_API": server.url, "CLAUDE_BIN": "/no/claude"}
        ours = bench(tmp_path, "local", variables, model="smol")
        assert ours.work().fault.cause == "missing_binary"
        assert ours.told("text")[0].strip()
        assert bench(tmp_path, "local", variables, model="absent").work().fault.cause == "model"
