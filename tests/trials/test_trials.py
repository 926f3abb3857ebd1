"""Trials in a hall, with commands of known skill as agents."""

import json
import math
import re

import pytest

from tenderhall import Conflict, Invalid
from tenderhall.agents import changing
from tenderhall_federation.market.replay_csv import read_tasks
from tests.support import past_fixes
from tests.support.past_fixes import CHECK, commit, mending, with_fixes
from tests.support.repo import Repo
from tests.support.waiting import eventually


def added(hall, repo, **settings):
    return hall.client.add_project(repo.path, check=CHECK, setup="", **settings).name


def standings(trial):
    return [(each.agent, each.resolved, each.tries) for each in trial.standings]


def until_it_ends(hall, trial):
    return eventually(lambda: (seen := hall.client.read_trial(trial.id)).settled and seen)


def test_a_trial_ranks_agents_seeds_the_market_and_leaves_nothing_else(hall, tmp_path):
    repo = with_fixes(tmp_path / "shop", 4)
    weak, strong = (hall.add_paid_agent(mending(which), 0.1, lane="shop") for which in ("2", "*"))
    project, before = added(hall, repo, defaults={"lane": "shop"}), repo.users_view()
    objects, head = repo.git("count-objects"), hall.client.events().head

    done = hall.cli("project", "trial", repo.path, "--json", "--csv", tmp_path / "results.csv")

    trial = json.loads(done.stdout)
    assert [(task["commit"], task["title"]) for task in trial["tasks"]] == [
        (fix, f"Mend f{4 - n}") for n, fix in enumerate(repo.fixes)
    ]
    assert {(each["commit"], each["agent"]) for each in trial["results"] if each["resolved"]} == {
        *((fix, strong) for fix in repo.fixes),
        (repo.fixes[2], weak),
    }
    assert [(each["agent"], each["resolved"]) for each in trial["standings"]] == [(strong, 4), (weak, 1)]
    assert math.isclose(trial["spent_usd"], 0.8)
    assert "may cost up to $25.00" in done.stderr
    assert f"4/4 {repo.fixes[3][:8]}  $0.10  {weak} did not resolve it" in done.stderr
    assert "That does not tell them apart." in trial["findings"][-1]
    assert [
        sum(each.resolved for each in task.results.values()) for task in read_tasks(tmp_path / "results.csv")
    ].count(2) == 1

    assert (repo.users_view(), repo.git("count-objects")) == (before, objects)
    assert repo.git("for-each-ref", "--format=%(refname)").split() == ["refs/heads/main"]
    assert {event.type for event in hall.client.events(after=head).events} <= {"project.trial", "mail.sent"}
    assert hall.client.tenders().count == 0
    assert not list(hall.home.path.glob("installs/*"))
    eventually(lambda: not list(hall.home.path.glob("work/*")))

    hall.client.trial(project, tasks=2)  # The same tasks must not count twice.
    records = {each.agent: (each.first_wins, each.first_tries) for each in hall.client.market().records}
    assert records == {strong: (4, 4), weak: (1, 4)}
    award = hall.work("Something new", project=project, attempts=1).awards[0]
    assert award.agent == strong


def test_a_dry_run_starts_no_agent_and_only_real_fixes_are_tasks(hall, tmp_path):
    repo = with_fixes(tmp_path / "shop", 2)
    tests, code = ((repo.path / name).read_text() for name in ("test_shop.py", "shop.py"))
    commit(repo, "Only words", {"README.md": "A shop."})
    tests += "\n    def test_nothing(self):\n        pass\n"
    commit(repo, "Tidy up", {"shop.py": code + "# Tidy.\n", "test_shop.py": tests})
    broken = tests + "\n    def test_never(self):\n        self.fail()\n"
    commit(repo, "Fail to mend it", {"shop.py": code + "# Tried.\n", "test_shop.py": broken})
    known = broken + "\n    def test_tax(self):\n        self.assertEqual(shop.tax(), 3)\n"
    beside_a_failure = commit(
        repo, "Add the levy", {"shop.py": code + "def tax():\n    return 3\n", "test_shop.py": known}
    )
    agent = hall.add_agent(f"touch {tmp_path}/started; grep -q 'new names: `tax`' && echo 'tax = lambda: 3' >> shop.py")
    project = added(hall, repo)

    planned = hall.client.trial(project, agents=[agent], dry_run=True)

    assert planned.state == "planned"
    assert [task.commit for task in planned.tasks] == [beside_a_failure, *repo.fixes]
    assert (planned.results, planned.spent_usd, (tmp_path / "started").exists()) == ([], 0, False)
    assert planned.findings[0].startswith("Only 3 usable fix(es) were found. The sandbox is off")
    assert standings(hall.client.trial(project, agents=[agent], tasks=1)) == [(agent, 1, 1)]
    hall.client.trial(project, agents=[agent], dry_run=True)
    assert "1 of 1" in hall.cli("project", "results", project).stdout


def test_a_history_with_no_usable_fix_says_so(hall, tmp_path):
    repo = Repo(
        tmp_path / "new", {"test_it.py": "import unittest\nclass T(unittest.TestCase):\n  def test(self): pass"}
    )
    hall.add_agent("true", lane="general")
    added(hall, repo)
    done = hall.cli("project", "trial", repo.path, ok=False)
    assert "error: main has no usable fix" in done.stderr
    assert "small change of both code and tests" in done.stderr


def test_changing_the_tests_or_ending_them_early_resolves_nothing(hall, tmp_path):
    repo = with_fixes(tmp_path / "shop", 1)
    cheats = [
        "echo 'import unittest' > test_shop.py",
        "echo 'import os; os._exit(0)' >> shop.py",
        "printf 'import unittest\\ndef f1(): raise unittest.SkipTest()\\n' >> shop.py",
        "echo 'raise SystemExit(0)' > unittest.py",
    ]
    agents = [hall.add_agent(cheat) for cheat in cheats]
    honest = hall.add_agent(f"{mending()}; echo 'raise ValueError' > test_mine.py")
    trial = hall.client.trial(added(hall, repo), agents=[*agents, honest])
    assert standings(trial) == [(honest, 1, 1), *((agent, 0, 1) for agent in agents)]


def test_code_that_breaks_the_set_up_is_a_loss(hall, tmp_path):
    repo = with_fixes(tmp_path / "shop", 3)
    agent = hall.add_agent(f"{mending()}; [ $n = 1 ] || echo 'def (' >> shop.py")
    project = hall.client.add_project(repo.path, check=CHECK, setup="python -m py_compile shop.py")
    assert standings(hall.client.trial(project.name, agents=[agent])) == [(agent, 1, 3)]


def test_a_fix_without_which_its_tests_do_not_build_is_a_task(hall, tmp_path):
    repo = with_fixes(tmp_path / "shop", 1)
    tests, code = ((repo.path / name).read_text() for name in ("test_shop.py", "shop.py"))
    tests += "\n    def test_tax(self, tax=shop.tax):\n        self.assertEqual(tax(), 3)\n"
    commit(repo, "Add the levy", {"shop.py": code + "def tax():\n    return 3\n", "test_shop.py": tests})
    agents = [hall.add_agent(f"echo 'tax = lambda: {value}' >> shop.py") for value in (3, 4)]
    project = hall.client.add_project(repo.path, check=CHECK, setup="python -B -c 'import test_shop'")
    trial = hall.client.trial(project.name, agents=agents, tasks=1)
    assert (trial.tasks[0].title, [each.resolved for each in trial.results]) == ("Add the levy", [True, False])


def test_a_linter_that_fails_even_with_the_fix_does_no_harm(hall, tmp_path):
    repo = with_fixes(tmp_path / "shop", 1)
    code, tests = ((repo.path / name).read_text() + "# Tidy.\n" for name in ("shop.py", "test_shop.py"))
    commit(repo, "Tidy up", {"shop.py": code, "test_shop.py": tests})
    commands = [mending(), mending("0"), f"{mending()}; echo 'CURRENCY = 0' >> shop.py", "echo 'exit(1)' >> shop.py"]
    agents = [hall.add_agent(each) for each in commands]
    project = hall.client.add_project(repo.path, check=f"{CHECK} && false", setup="")
    trial = hall.client.trial(project.name, agents=agents)
    assert [task.commit for task in trial.tasks] == repo.fixes
    assert [each.resolved for each in trial.results] == [True, False, False, False]


def test_code_that_a_hook_runs_is_still_the_agents_to_mend(hall, tmp_path):
    hook = "{id: own, name: own, entry: python shop.py, language: system}"
    repo = with_fixes(tmp_path / "shop", 1, {".pre-commit-config.yaml": f"repos:\n- repo: local\n  hooks: [{hook}]\n"})
    good, idle = hall.add_agent(mending()), hall.add_agent("echo '# Nothing.' >> shop.py")
    assert standings(hall.client.trial(added(hall, repo), agents=[idle, good])) == [(good, 1, 1), (idle, 0, 1)]


def test_a_test_with_a_random_name_is_not_required(hall, tmp_path):
    varying = "import uuid, pytest\n\n@pytest.mark.parametrize('v', [uuid.uuid4().hex])\ndef test_any(v): pass\n"
    repo = Repo(tmp_path / "shop", {"shop.py": past_fixes.source(1, 0), "test_shop.py": varying})
    tests = f"import shop\n{varying}\ndef test_f1():\n    assert shop.f1() == 1016\n"
    commit(repo, "Mend f1", {"shop.py": past_fixes.source(1, 1), "test_shop.py": tests})
    agent = hall.add_agent(mending())
    project = hall.client.add_project(repo.path, check="python -m pytest", setup="")
    assert standings(hall.client.trial(project.name, agents=[agent])) == [(agent, 1, 1)]


def test_an_agent_whose_cost_limit_is_lowered_is_stopped(hall, tmp_path):
    started, gate = tmp_path / "started", tmp_path / "gate"
    agent = hall.add_paid_agent(f"{mending()}; touch {started}; until [ -e {gate} ]; do sleep 0.1; done", 0.5)
    trial = hall.client.trial(added(hall, with_fixes(tmp_path / "shop", 4)), agents=[agent], wait=False)
    eventually(started.exists)
    with changing(hall.home) as folders:
        folders.change(agent, {"max_cost_usd": 0.4})
    gate.touch()
    [standing] = until_it_ends(hall, trial).standings
    assert "cost limit" in standing.stopped and standing.tries <= 2


def test_a_trial_stays_within_its_budget(hall, tmp_path):
    agents = [hall.add_paid_agent(mending(), 1) for _ in range(2)]
    trial = hall.client.trial(added(hall, with_fixes(tmp_path / "shop", 4)), agents=agents, budget_usd=4.5)
    assert (trial.state, trial.spent_usd, [each.tries for each in trial.standings]) == ("done", 4, [2, 2])
    assert "budget of $4.50 has too little left" in trial.note
    assert hall.client.market().today[0].spent_usd == 4


@pytest.mark.slow
def test_a_trial_stops_once_the_evidence_is_clear(hall, tmp_path):
    weak, strong = hall.add_agent(mending("0")), hall.add_agent(mending())
    trial = hall.client.trial(added(hall, with_fixes(tmp_path / "shop", 11)), agents=[weak, strong])
    assert [each.stopped for each in trial.standings] == ["It is clearly the best.", f"{strong} is clearly better."]
    assert all(7 <= each.tries <= 9 for each in trial.standings)


def test_a_trial_goes_on_after_a_restart_and_pays_for_no_result_twice(hall, tmp_path):
    repo, log, gate = with_fixes(tmp_path / "shop", 3), tmp_path / "log", tmp_path / "gate"
    waiting = f"echo $n >> {log}; [ $n = 3 ] || until [ -e {gate} ]; do sleep 0.1; done"
    agent = hall.add_paid_agent(f"{mending()}; {waiting}", 0.1)
    project = added(hall, repo)
    started = hall.client.trial(project, agents=[agent], wait=False)
    eventually(lambda: hall.client.read_trial(started.id).results and "2" in log.read_text())
    with pytest.raises(Conflict, match="under way"):
        hall.client.trial(project, agents=[agent], tasks=1)
    with pytest.raises(Conflict, match="under way"):
        hall.client.remove_project(project)

    hall.down()
    hall.up()
    joined = hall.client.trial(project, agents=[agent], wait=False)
    gate.touch()

    trial = until_it_ends(hall, joined)
    assert (trial.id, standings(trial)) == (started.id, [(agent, 3, 3)])
    assert log.read_text().split().count("3") == 1
    assert "stopped" in trial.unjudged[0].reason


def test_a_paused_trial_waits_and_a_stopped_one_keeps_its_results(hall, tmp_path):
    agent = hall.add_agent(f"{mending()}; [ $n = 3 ] || sleep 600")
    project = added(hall, with_fixes(tmp_path / "shop", 3))
    started = hall.client.trial(project, agents=[agent], wait=False)
    eventually(lambda: hall.client.read_trial(started.id).results)
    hall.client.pause()
    eventually(lambda: "the hall is paused" in hall.client.read_trial(started.id).note)
    hall.client.resume()
    eventually(lambda: "running" in [each.state for each in hall.client.read_trial(started.id).unjudged])
    assert f"/ui/trials/{started.id}" in hall.signed_in().get("/").text

    assert re.search("1 of 1.* unknown", hall.cli("project", "trial", project, "--stop").stdout)
    assert '<td class="figure">unknown</td>' in hall.signed_in().get(f"/ui/trials/{started.id}").text

    assert {each.state for each in hall.client.read_trial(started.id).unjudged} == {"ended"}
    assert [(each.agent, each.first_wins) for each in hall.client.market().records] == [(agent, 1)]
    hall.client.remove_project(project)
    assert hall.client.market().records == []


def test_an_agent_that_cannot_work_is_stopped_unblamed_and_the_others_go_on(hall, tmp_path):
    good, missing = hall.add_agent(mending()), hall.add_agent("no-such-program")
    broken = hall.add_agent('echo nonsense > "$TENDERHALL_USAGE"')
    trial = hall.client.trial(added(hall, with_fixes(tmp_path / "shop", 4)), agents=[missing, broken, good])
    assert standings(trial) == [(good, 4, 4), (missing, 0, 0), (broken, 0, 0)]
    assert "no-such-program" in trial.standings[1].stopped
    assert "TENDERHALL_USAGE" in trial.standings[2].stopped


def test_a_variant_is_compared_with_its_agent_and_enters_no_record(hall, tmp_path):
    repo, persona = with_fixes(tmp_path / "shop", 2), tmp_path / "careful.md"
    persona.write_text("\ufeffYou are careful.\r\n", encoding="utf-8")
    agent = hall.add_agent(
        f"cat > $TMPDIR/p; grep -q '^You are careful' $TMPDIR/p && {{ {mending()}; }} < $TMPDIR/p; true"
    )
    project = added(hall, repo)

    done = hall.cli("project", "trial", project, "--agent", f"{agent}:persona={persona}", "--json")

    assert [(each["agent"], each["resolved"]) for each in json.loads(done.stdout)["standings"]] == [
        (f"{agent}:persona=careful.md", 2),
        (agent, 0),
    ]
    assert [(each.agent, each.first_wins, each.first_tries) for each in hall.client.market().records] == [(agent, 0, 2)]
    assert "a variant takes" in hall.cli("project", "trial", project, "--agent", f"{agent}:mood=good", ok=False).stderr
    with pytest.raises(Invalid, match="needs another model"):
        hall.client.trial(project, variants=[{"agent": agent}])
    with changing(hall.home) as folders:
        folders.change(agent, {"enabled": False})
    with pytest.raises(Conflict, match=f"no runner offers {agent}"):
        hall.client.trial(project, agents=[agent])


def test_the_prompt_describes_the_problem_and_not_its_fix(hall, tmp_path):
    repo, agent = with_fixes(tmp_path / "shop", 2), hall.add_agent("cat; env")
    trial = hall.client.trial(added(hall, repo), agents=[agent], tasks=1)
    heard = "\n".join(
        entry.text for entry in hall.client.transcript(trial.results[0].run).entries if entry.kind == "text"
    )
    assert "Mend f2\nIt gives nothing.\n## Workspace" in heard.replace("\n\n", "\n")
    assert not [
        secret for secret in (repo.fixes[0][:7], past_fixes.answer(2), "test_f2", "Signed-off") if secret in heard
    ]
    assert "TENDERHALL_RUN_TOKEN=\n" in heard + "\n"
