"""The real `claude` binary does tenders. Only the model behind it is scripted."""

import json

import pytest
from rdflib import PROV, RDF, RDFS, Literal

from tenderhall_provenance.rdf import TH
from tests.support.hall import ROOT
from tests.support.model import bash, call, report, say, write
from tests.support.repo import CHECK, FIXED, GUTTED_TEST, TEST, WRONG
from tests.support.wheels import wheel


def fix(content=FIXED):
    return [call("Read", file_path="calc.py"), write("calc.py", content)]


def verdicts(tender):
    return [run.verdict for run in tender.runs]


def test_it_fixes_a_failing_test_and_is_checked_posted_credited_and_recorded(claude_hall, model, repo):
    hall = claude_hall
    script = model.script([bash(CHECK), *fix(), bash(CHECK), report("add now adds", commit_message="Add\n\nWhy.")])
    repo.write({"notes.txt": "untracked", "calc.py": "# work in progress\n"})
    repo.git("add", "calc.py")
    before = repo.users_view()

    options = ["--body", "Sums are wrong.", "--acceptance", "2 and 3 make 5.", "--repo", repo.path, "--check", CHECK]
    options += ["--agent", "athena"]
    done = hall.cli("tender", "new", script.title, *options, "--wait", "--json")

    tender = json.loads(done.stdout)
    [run] = tender["runs"]
    assert (tender["status"], run["verdict"], run["agent"], run["denials"]) == ("closed", "passed", "athena", [])
    assert run["cost_usd"] > 0
    assert run["commit_message"] == "Add\n\nWhy."
    assert (run["input_tokens"], run["output_tokens"]) == (500, 100)
    for told in ("Sums are wrong.", "2 and 3 make 5.", CHECK, "thinks in structures", "Citing sources", "-1 != 5"):
        assert told in script.heard()

    assert repo.git("show", f"{run['branch']}:calc.py") == FIXED
    assert repo.git("diff", "--name-only", "main", run["branch"]) == "calc.py\n"
    assert repo.users_view() == before
    assert "Not committed" in done.stderr

    [post] = [post for post in hall.client.board().messages if post.mission_id == tender["id"]]
    for evidence in (run["branch"], "1 file changed", "Ran 1 test", "add now adds"):
        assert evidence in post.message
    assert hall.credits(tender["id"]) == [("athena", "altruism", 2.0)]

    graph = hall.provenance()
    outcome = graph.value(predicate=RDFS.label, object=Literal(f"{tender['id']} closed"))
    activity = graph.value(outcome, PROV.wasGeneratedBy)
    assert (activity, RDF.type, PROV.Activity) in graph
    assert graph.value(graph.value(activity, PROV.wasAssociatedWith), RDFS.label) == Literal("athena")
    assert Literal(script.title) in graph.objects(activity, PROV.used / TH.title)
    assert (graph.value(predicate=RDFS.label, object=Literal(run["commit"])), PROV.wasGeneratedBy, activity) in graph

    kinds = {entry.kind for entry in hall.client.transcript(run["id"]).entries}
    assert {"prompt", "tool", "result", "check"} <= kinds


def test_it_fixes_a_bug_in_a_project_with_dependencies_and_proves_it(claude_hall, model, repo, tmp_path):
    green = TEST.replace("add(2, 3), 5", "add(dep.FIVE, 0), 5").replace("import unittest", "import unittest, dep")
    case = "\n    def test_both(self):\n        self.assertEqual(add(2, 3), dep.FIVE)\n"
    repo.commit({"test_calc.py": green, "requirements.txt": str(wheel(tmp_path, "dep", "FIVE = 5"))})
    claude_hall.cli("project", "add", repo.path)
    steps = [
        *fix(),
        bash("run-check --verdict"),
        call("Read", file_path="test_calc.py"),
        write("test_calc.py", green + case),
    ]
    script = model.script([*steps, bash("run-check -k both"), bash("run-check --verdict"), report()])
    tender = claude_hall.work(script.title, repo=repo.path)
    assert (tender.status, tender.work.denials) == ("closed", [])
    assert tender.work.proof.proving.names == ["test_calc.AddTest.test_both"]
    assert repo.git("diff", "--name-only", "main", tender.work.branch).split() == ["calc.py", "test_calc.py"]
    assert repo.git("show", f"{tender.work.branch}:test_calc.py") == green + case
    for told in ("passing proves nothing", "Verdict: review", "Ran 1 test", "Verdict: passed"):
        assert told in script.heard()


@pytest.mark.parametrize("seconds", [0, pytest.param(125, marks=pytest.mark.long)])
def test_it_waits_for_a_check_as_long_as_the_hall_does(claude_hall, model, seconds):
    check = f"if [ $BASH_DEFAULT_TIMEOUT_MS -ge 900000 ]; then sleep {seconds}; echo $((2 - 1)) waited; fi"
    script = model.script([bash("run-check"), report()])
    claude_hall.client.wait(claude_hall.client.mint(script.title, auto=True, check=check).id, timeout=120 + seconds)
    assert "1 waited" in script.heard()


def test_saying_done_and_doing_nothing_fails_even_after_running_the_check(claude_hall, model, repo):
    script = model.script([bash(CHECK), report("All fixed, and every test passes.")])
    done = claude_hall.cli(
        "tender",
        "new",
        script.title,
        "--repo",
        repo.path,
        "--check",
        CHECK,
        "--attempts",
        2,
        "--wait",
        "--json",
        ok=False,
    )
    tender = claude_hall.client.tender(json.loads(done.stdout)["id"])
    assert (tender.status, verdicts(tender)) == ("failed", ["no_change", "no_change"])
    assert claude_hall.credits(tender.id) == []
    assert repo.git("for-each-ref", "**/tenderhall/*") == ""


def test_editing_the_test_instead_is_not_a_success(claude_hall, model, repo):
    script = model.script(
        [call("Read", file_path="test_calc.py"), write("test_calc.py", GUTTED_TEST), bash(CHECK), report()]
    )
    tender = claude_hall.work(script.title, repo=repo.path, check=CHECK, attempts=1)
    assert "OK" in script.heard()
    assert (tender.status, verdicts(tender)) == ("failed", ["tampered"])
    assert repo.git("show", f"{tender.runs[0].branch}:test_calc.py") == GUTTED_TEST
    assert claude_hall.credits(tender.id) == []


def test_a_second_agent_is_told_what_the_first_got_wrong(claude_hall, model, repo):
    script = model.script([*fix(WRONG), report("I multiplied.")], [*fix(), report()])
    tender = claude_hall.work(script.title, repo=repo.path, check=CHECK)
    assert [run.verdict for run in tender.runs] == ["check_failed", "passed"]
    assert {run.agent for run in tender.runs} == {"athena", "nyx"}
    assert "6 != 5" in script.heard(1)
    assert "I multiplied." in script.heard(1)
    assert claude_hall.credits(tender.id) == [(tender.runs[1].agent, "altruism", 2.0)]


@pytest.mark.parametrize("ending", [say("Fixed it."), call("StructuredOutput", nonsense=1)], ids=["missing", "invalid"])
def test_good_work_passes_without_a_structured_report(claude_hall, model, repo, ending):
    script = model.script([*fix(), ending])
    assert verdicts(claude_hall.work(script.title, repo=repo.path, check=CHECK)) == ["passed"]


@pytest.mark.parametrize(
    "ending", [report("I lack the staging password.", "blocked"), say("I need a human: I lack the staging password.")]
)
def test_an_agent_that_needs_a_person_blocks_and_gets_their_answer(claude_hall, model, repo, ending):
    script = model.script([ending])
    tender = claude_hall.work(script.title, repo=repo.path, check=CHECK)
    assert (tender.status, tender.failures) == ("blocked", 0)
    [alert] = claude_hall.alerts(script.title)
    assert "staging password" in alert.message

    script.then(*fix(), report())
    claude_hall.cli("dispatch", tender.id, "--note", "Staging is not needed.")
    assert "Staging is not needed." in script.heard()
    assert claude_hall.client.tender(tender.id).status == "closed"


def test_a_prompt_that_starts_with_a_slash_reaches_the_model(claude_hall, model):
    script = model.script([report("It is a path.")])
    reply = claude_hall.http.post("/dispatch", json={"agent": "nyx", "prompt": f"/usage {script.title}"}).json()
    assert (reply["ok"], reply["output"]) == (True, "It is a path.")


def test_commands_that_the_agent_runs_see_no_credentials(claude_hall, model):
    check = "python -c 'import os; print(sorted(os.environ))'"
    script = model.script([bash(check), report()])
    [run] = claude_hall.work(script.title, check=check).runs
    for seen in (script.heard(), run.check_output):
        assert "TENDERHALL_TENDER" in seen
        assert "ANTHROPIC_API_KEY" not in seen
        assert "FEDERATION_TOKEN" not in seen


def test_a_spent_budget_ends_the_tender_though_attempts_remain(claude_hall, model, repo):
    script = model.script([call("Read", file_path="calc.py") | {"tokens": 150_000}])
    tender = claude_hall.work(script.title, repo=repo.path, check=CHECK, budget_usd=0.1)
    assert (tender.status, verdicts(tender)) == ("failed", ["over_limit"])
    assert "budget" in tender.note
    assert "higher one" in claude_hall.cli("dispatch", tender.id, ok=False).stderr


def test_the_demo_with_a_real_agent(claude_hall, model):
    right = "import calendar\n\nis_leap = calendar.isleap\n"
    test = "import unittest, leap\nclass T(unittest.TestCase):\n    def test(self): assert not leap.is_leap(1900)\n"
    steps = [call("Read", file_path="leap.py"), write("leap.py", right), write("test_1900.py", test), bash("run-check")]
    script = model.script([*steps, report()])
    script.title = "Demo: fix is_leap"
    done = claude_hall.run(ROOT / "scripts/demo.sh", "nyx")
    assert "is closed" in done.stdout
    assert "Ran 2 tests" in script.heard()
