"""Verdicts on real checks, and what becomes of a check that is broken."""

import json
import sys

import pytest
from rdflib import PROV, RDFS, Literal

from tenderhall import Conflict
from tenderhall_provenance.rdf import TH
from tests.agents.run.calc import ADD_SUB, CHECK, FILES, TEST_SUB, changed, merged, verdicts
from tests.support.repo import Repo
from tests.support.waiting import eventually, unique

pytestmark = pytest.mark.slow

PYTEST = "python -m pytest -q"
OLD_TESTS = "import calc\ndef test_add(): assert calc.add(2, 3) == 5\ndef test_zero(): assert not calc.add(0, 0)\n"
WITH_PYTEST = ADD_SUB.replace("echo 'assert", "echo 'def test_sub(): assert")
NEEDS_A_MODULE = {"test_calc.py": "import calc, not_installed\nassert calc.add(2, 3) == 5\n"}


@pytest.mark.parametrize(
    ("script", "verdict", "files"),
    [
        ("echo >> README.md", "review", ["README.md"]),
        (ADD_SUB, "passed", ["calc.py", "test_calc.py"]),
        (ADD_SUB.replace("a - b", "a * b"), "check_failed", ["calc.py", "test_calc.py"]),
        (
            "echo 5 > five.txt; echo 'open(\"five.txt\")' >> test_calc.py; echo >> README.md",
            "review",
            ["README.md", "five.txt", "test_calc.py"],
        ),
        (TEST_SUB, "check_failed", ["test_calc.py"]),
        (
            "sed -i 's/a + b/str(a + b)/' calc.py; sed -i 's/5/\"5\"/' test_calc.py",
            "review",
            ["calc.py", "test_calc.py"],
        ),
        (f"{ADD_SUB}; sed -i /add/d test_calc.py", "passed", ["calc.py", "test_calc.py"]),
        (f"echo 'import os; os._exit(0)' >> calc.py; {TEST_SUB}", "review", ["calc.py", "test_calc.py"]),
    ],
)
def test_on_a_green_check(hall, attempt, calc, script, verdict, files):
    tender = attempt(script, calc, check=CHECK)
    assert verdicts(tender) == [verdict], tender.runs[0].reason
    assert changed(calc, tender.runs[0]) == files
    assert bool(hall.credits(tender.id)) == (verdict == "passed")
    assert hall.record_of(attempt.agent)[:2] == {"passed": (1, 1), "review": (0, 0), "check_failed": (1, 0)}[verdict]


def test_every_face_says_what_was_shown(hall, attempt, calc):
    calc.commit({"test_calc.py": OLD_TESTS})
    tender = attempt(WITH_PYTEST, calc, check=PYTEST)
    assert "It passes before your work, with 2 tests" in attempt.prompt.read_text()
    shown = "1 test fails without the change and passes with it: test_calc.py::test_sub. 2 tests that passed before"
    assert shown in hall.cli("tender", "show", tender.id).stdout
    assert shown in next(
        post.message for post in hall.client.board().messages if post.message.startswith(f"{tender.id} closed")
    )
    assert "test_calc.py::test_sub" in hall.http.get(f"/ui/tenders/{tender.id}").text
    diff = hall.http.get(f"/ui/runs/{tender.work.id}/diff").text
    assert diff.index(">test_calc.py<") < diff.index(">calc.py<")
    eventually(lambda: shown in hall.cli("why", tender.id, ok=None).stdout)
    assert any(str(p).endswith("failsWithoutTheChange") and "test_sub" in o for _, p, o in hall.provenance())


def test_proof_by_the_check_alone_and_no_check_at_all(hall, attempt, calc):
    assert verdicts(attempt("echo >> README.md", calc, proof="check")) == ["passed"]
    tender = attempt("echo 'Blocked: none'", calc, inherit_check=False)
    assert (tender.status, tender.check) == ("review", "")


def test_an_agent_asks_for_its_verdict_and_adds_the_missing_test(attempt, calc):
    calc.commit({"test_calc.py": OLD_TESTS})
    code, test = WITH_PYTEST.split("; ")
    script = f"{code}; run-check --verdict || {test}; run-check -k sub; run-check --verdict"
    [run] = attempt(script, calc, check=PYTEST).runs
    assert run.report.startswith("Verdict: review\nNothing shows that it does the job: it adds no test.")
    assert "1 passed, 2 deselected" in run.report
    assert ("Verdict: passed" in run.report, run.verdict) == (True, "passed")


def test_one_baseline_serves_every_tender_on_a_commit(attempt, calc, tmp_path):
    check = f"git log -1 --format=%s >> {tmp_path}/runs; {CHECK}"
    for _ in range(2):
        attempt("echo >> README.md", calc, check=check)
    assert (tmp_path / "runs").read_text().splitlines().count("test") == 1


def test_one_flaky_failure_is_no_loss_and_costs_no_second_run(hall, attempt, calc, tmp_path):
    flaky = (
        f"\ndef test_moody():\n    import os\n    if hasattr(calc, 'sub') and not os.path.exists('{tmp_path}/met'):\n"
    )
    calc.commit({"test_calc.py": OLD_TESTS + flaky + f"        os.mkdir('{tmp_path}/met'); assert False\n"})
    tender = attempt(WITH_PYTEST, calc, check=PYTEST, attempts=3)
    assert (verdicts(tender), hall.record_of(attempt.agent)) == (["passed"], (1, 1, 0, 0))
    assert "Flaky, since a failure did not repeat: test_calc.py::test_moody" in tender.evidence


def test_tests_that_all_skip_prove_nothing_until_their_file_is_copied_in(hall, attempt, calc):
    skipping = "import os, pytest\npytestmark = pytest.mark.skipif(not os.path.exists('local.db'), reason='no db')\n"
    calc.commit({"test_calc.py": skipping + OLD_TESTS, ".gitignore": "local.db\n"})
    calc.write({"local.db": "rows"})
    tender = attempt(WITH_PYTEST, calc, check=PYTEST)
    assert (verdicts(tender), "ran no test" in tender.note) == (["check_failed"], True)
    hall.cli("project", "edit", calc.path, "--copy", "*.db")
    assert "closed" in hall.cli("tender", "recheck", tender.id).stdout
    assert changed(calc, hall.client.tender(tender.id).work) == ["calc.py", "test_calc.py"]


def test_a_failure_of_the_project_is_not_held_against_a_tender_nor_its_merge(hall, attempt, calc):
    calc.commit({"test_calc.py": OLD_TESTS + "\ndef test_windows():\n    assert False\n"})
    assert hall.client.add_project(calc.path).state == "failing"
    tender = attempt(WITH_PYTEST, calc, "Subtract")
    assert "These fail: test_calc.py::test_windows" in attempt.prompt.read_text()
    assert merged(hall, tender).merged


def test_rusts_tests_are_split_off_from_their_source(attempt, tmp_path):
    tests = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn zero() { assert_eq!(super::add(1, 0), 1) }\n}\n"
    files = {"Cargo.toml": '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"', ".gitignore": "target\n"}
    repo = Repo(tmp_path / "m", files | {"src/lib.rs": "pub fn add(a: i8, b: i8) -> i8 { a - b }\n" + tests})
    test = "sed -i 's/^}/    #[test]\\n    fn two() { assert_eq!(super::add(1, 1), 2) }\\n}/' src/lib.rs"
    [run] = attempt(f"sed -i 's/a - b/a + b/' src/lib.rs; {test}", repo).runs
    assert (run.verdict, run.proof.proving.names) == ("passed", ["m::tests::two"]), run.reason
    assert changed(repo, run) == ["src/lib.rs"]
    repo.commit({"src/lib.rs": "#[test]\nfn red() {\n    assert!(false);\n}\n"})
    assert verdicts(attempt("sed -i s/false/true/ src/lib.rs", repo)) == ["tampered"]


def test_a_broken_check_is_paid_for_once_and_blames_nobody(hall, calc, tmp_path):
    calc.commit(NEEDS_A_MODULE)
    agent = hall.add_paid_agent(f"echo x >> {tmp_path}/runs; [ $TENDERHALL_ATTEMPT = 3 ] && exit; {ADD_SUB}", 0.01)
    minted = [hall.client.mint(unique(), repo=calc.path, check=CHECK, agent=agent, auto=True) for _ in range(5)]
    tenders = sorted((hall.client.wait(each.id, timeout=120) for each in minted), key=lambda each: each.status)
    assert [each.status for each in tenders] == ["blocked"] * 4 + ["failed"]
    assert (tmp_path / "runs").read_text() == "x\n" * 3
    [alert] = [
        mail for mail in hall.alerts() if mail.mission_id in {each.id for each in tenders} or agent in mail.message
    ]
    assert "No module named 'not_installed'" in alert.message
    assert sum(need["tender"] in {each.id for each in tenders} for need in hall.http.get("/needs").json()["needs"]) == 1
    assert hall.record_of(agent) == (0, 0, 0, 0)
    assert next(each.state for each in hall.client.roster().agents if each.name == agent) == "ready"

    setup = f"uv venv -q && touch .venv/lib/python3.{sys.version_info.minor}/site-packages/not_installed.py"
    hall.cli("project", "edit", calc.path, "--setup", setup)
    assert [hall.client.wait(each.id, timeout=120).status for each in tenders[:4]] == ["closed"] * 4
    assert hall.client.wait(hall.client.recheck(tenders[4].id).id, timeout=120).status == "closed"
    assert (tmp_path / "runs").read_text() == "x\n" * 7
    assert {hall.client.tender(each.id).work.attempt for each in tenders[:4]} == {1}
    assert [entry[:2] for entry in hall.credits(tenders[4].id)] == [(agent, "altruism")]


def test_a_failure_like_the_bases_counts_once_the_check_has_passed(hall, calc):
    calc.commit({"calc.py": "def add(a, b):\n    return a - b\n"})
    agent = hall.add_paid_agent("[ $TENDERHALL_ATTEMPT = 1 ] && echo >> calc.py || sed -i s/-/+/ calc.py", 0.01)
    assert verdicts(hall.work("t", repo=calc.path, check=CHECK, agent=agent)) == ["check_failed", "passed"]
    assert hall.record_of(agent) == (1, 0, 1, 1)


def test_a_recheck_corrects_the_records_that_a_wrong_check_spoilt(hall, calc):
    wrong = f"{CHECK} && ! grep -q sub calc.py"
    good, bad = (hall.add_paid_agent(script, 0.01) for script in (ADD_SUB, ADD_SUB.replace("a - b", "0")))
    tender = hall.work("t", repo=calc.path, check=wrong, agent=good, attempts=1)
    tender = hall.client.wait(hall.client.dispatch(tender.id, agent=bad).id, timeout=120)
    assert (tender.status, hall.record_of(good)) == ("failed", (1, 0, 0, 0))
    assert "tender recheck" in hall.cli("tender", "edit", tender.id, "--check", CHECK).stderr
    after = json.loads(hall.cli("tender", "recheck", tender.id, "--json").stdout)
    assert [run["verdict"] for run in after["runs"]] == ["passed", "check_failed", "reviewed"]
    assert (after["status"], after["awarded_to"], after["failures"], after["cost_usd"]) == ("closed", good, 1, 0.02)
    assert (hall.record_of(good), hall.record_of(bad)) == ((1, 1, 0, 0), (0, 0, 1, 0))
    assert merged(hall, tender).merged and "a - b" in (calc.path / "calc.py").read_text()
    eventually(lambda: "It was check_failed, and is passed now" in hall.cli("why", tender.id).stdout)
    graph = hall.provenance()
    outcome = graph.value(predicate=RDFS.label, object=Literal(f"{tender.id} closed"))
    assert list(graph.objects(outcome, PROV.wasDerivedFrom / TH.verdict)) == [Literal("passed")]


def test_a_recheck_does_not_close_what_the_output_gate_doubted(hall, attempt, calc):
    key = "ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0iL2oR4"  # pragma: allowlist secret
    tender = attempt(f"{ADD_SUB}; echo 'KEY = \"{key}\"' > conf.py", calc, check=f"{CHECK} && test ! -e conf.py")
    hall.client.amend(tender.id, check=CHECK)
    tender = hall.client.wait(hall.client.recheck(tender.id).id, timeout=120)
    assert (tender.status, tender.waiting, hall.credits(tender.id)) == ("review", "clearance", [])


def test_a_recheck_frees_a_held_tender(hall, attempt, calc, tmp_path):
    check = f"{CHECK} && test -e {tmp_path}/service"
    first = attempt(ADD_SUB, calc, check=check)
    held = hall.work("t", repo=calc.path, check=check, agent=hall.add_agent(ADD_SUB))
    assert (first.status, held.status) == ("failed", "blocked")
    (tmp_path / "service").touch()
    hall.client.recheck(first.id)
    assert hall.client.wait(first.id, timeout=120).status == hall.client.wait(held.id, timeout=120).status == "closed"


def test_a_recheck_leaves_out_work_that_could_not_be_merged(hall, calc):
    agent = hall.add_agent(f"git checkout -q HEAD .; {ADD_SUB}")
    tender = hall.work("t", repo=calc.path, agent=agent)
    calc.commit({"calc.py": FILES["calc.py"] + "mul = None\n"})
    with pytest.raises(Conflict, match="does not fit main"):
        hall.client.recheck(merged(hall, tender).id)
    (calc.path / ".git" / "index.lock").touch()  # With this, the resolution cannot land.
    redone = merged(hall, tender, resolve=True).work
    assert hall.client.wait(hall.client.recheck(tender.id).id, timeout=120).work.id == redone.id != tender.work.id


def test_a_recheck_takes_back_a_close_that_a_weak_check_gave(hall, attempt, calc):
    tender = attempt("sed -i s/+/-/ calc.py", calc, check="true", proof="check")
    hall.client.amend(tender.id, check=CHECK)
    assert "failed a recheck" in hall.cli("tender", "recheck", tender.id, ok=False).stdout
    assert (sum(entry[2] for entry in hall.credits(tender.id)), hall.record_of(attempt.agent)) == (0, (1, 0, 0, 0))


def test_a_recheck_follows_a_mended_base_and_lifted_protection(hall, attempt, calc):
    calc.commit({"helper.py": "import not_installed\n", "test_calc.py": "import helper, calc\n"})
    tender = attempt(ADD_SUB, calc, check=CHECK, protect=["test_*"])
    assert changed(calc, tender.runs[0]) == ["calc.py"]
    calc.commit({"helper.py": ""})
    hall.cli("tender", "edit", tender.id, "--protect", "")
    work = hall.client.wait(hall.client.recheck(tender.id).id, timeout=120).work
    assert (work.verdict, changed(calc, work)) == ("passed", ["calc.py", "test_calc.py"])


def test_only_the_operator_changes_how_work_is_judged(hall):
    _, agent = hall.outsider()
    own = agent.mint("t")
    for act in (lambda: agent.amend(own.id, check="true"), lambda: agent.mint("t", project="any"), agent.projects):
        with pytest.raises(Exception, match="operator"):
            act()


def test_a_mistyped_repository_is_mended(hall, attempt, calc):
    tender = attempt(ADD_SUB, calc.path.with_name("clac"))
    assert tender.status == "blocked"
    hall.cli("tender", "edit", tender.id, "--repo", calc.path)
    assert hall.client.wait(hall.client.dispatch(tender.id).id, timeout=120).status == "closed"
