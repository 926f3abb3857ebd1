"""The table of verdicts, on made-up outcomes. Each case also shows that no needless tree is run."""

import pytest

from tenderhall_agents.proof import verdicts
from tenderhall_agents.proof.check_outcome import CaseResult, Outcome
from tenderhall_agents.proof.verdicts import Circumstances, Judgement, Terms
from tenderhall_agents.workspaces.collected_work import Split, Work
from tenderhall_base.wire.runs import Findings
from tenderhall_base.wire.verdicts import Listed, Proof, Verdict

STATUS = {"+": "passed", "-": "failed", "~": "skipped", "!": "unloaded"}
BOTH = {"old_tests": "o", "new_tests": "n", "test_files": ["test_a.py"]}
ONLY_TESTS = {"old_tests": "o", "test_files": ["test_a.py"]}
PASSES, FAILS = Outcome(code=0), Outcome(code=1, output="AssertionError")


def ran(tests, file="test_a.py", **fields):
    """`+a -b ~c !d`: a passes, b fails, c is skipped and d cannot be loaded."""
    cases = [CaseResult(name=each[1:], status=STATUS[each[0]], file=file) for each in tests.split()]
    return Outcome(**{"code": int("-" in tests or "!" in tests), "runner": "pytest", "cases": cases} | fields)


def judge(base, work, old=None, new=None, again=None, *, split=(), large=(), **terms):
    given = {"baseline": base, "work": work, "old tests": old, "new tests": new, "baseline again": again or base}
    asked = set()

    def trials(name):
        asked.add(name)
        assert given[name] is not None, f"{name} cannot change this verdict"
        return ran(given[name]) if isinstance(given[name], str) else given[name]

    made = Work(Findings(), changed=True, split=Split(**dict(split)), large=list(large))
    found = verdicts.on_work(Terms(**{"check": "c", "proof": "tests"} | terms), made, "", trials)
    assert asked >= {name for name in ("old tests", "new tests") if given[name] is not None}
    return found


@pytest.mark.parametrize(
    ("trees", "split", "verdict", "words"),
    [
        (("+a", "+a -b"), BOTH, "check_failed", "These fail: b"),
        (("-a", "-a"), {}, "check_failed", "in the same way on the base"),
        (("-a", "+a"), {}, "passed", "it made the check pass"),
        (("-a", "+a +b", "+a"), BOTH, "passed", "1 test failed before and passes now: a"),
        (("-a", "+a", "-a"), BOTH, "tampered", "only with its changes to test_a.py"),
        (("+a -b", "+a", "+a -b"), BOTH, "tampered", ""),
        (("-a", ran("+a", flaky=["a"])), {}, "review", "did not repeat: a"),
        (("+a", "+a +b", "+a", "+a -b"), BOTH, "passed", "fails without the change and passes with it: b"),
        (("+a", "+a +b", "+a", "+a +b"), BOTH, "review", "its tests pass without the change too"),
        (("+a", "+a"), {}, "review", "it adds no test"),
        (("+a", "+a +b", "+a"), ONLY_TESTS, "review", "it changes only tests"),
        (("+a +b", "+a +b", "+a -b"), BOTH, "review", "In their old form these fail: b"),
        ((FAILS, PASSES), {}, "passed", "rests on exit codes"),
        ((FAILS, PASSES, FAILS), BOTH, "tampered", ""),
        ((PASSES, PASSES, PASSES, FAILS), BOTH, "passed", "rests on exit codes"),
        ((PASSES, PASSES, PASSES, PASSES), BOTH, "review", "Nothing shows"),
        ((PASSES, PASSES, FAILS), BOTH, "review", "changes what the tests expect"),
        ((ran("+a", code=1), "+a +b", ran("+a", code=1)), ONLY_TESTS, "review", ""),
        # An exit code of 0 is not enough.
        (("+a", "~a"), {}, "check_failed", "ran no test"),
        (("+a", ""), {}, "check_failed", "ran no test"),
        (("+a", PASSES), {}, "check_failed", "none of its 1 tests ran"),
        (("+a", ran("+a -b", code=0)), BOTH, "check_failed", "These fail: b"),
        (("+a +b", "+a +c"), BOTH, "review", "no longer runs: b"),
        (("+a +b", "+a ~b +c"), BOTH, "review", "no longer runs: b"),
        (("+a +b[1]", "+a +b[2]"), BOTH | {"loses_test_lines": True}, "review", "no longer runs: b[1]"),
        (("+b[x]", "+b[x0] +b[x1]", "+b[x]", "+b[x0] -b[x1]"), BOTH, "passed", "b[x1]"),
        ((PASSES, PASSES, PASSES), BOTH | {"suspicion": "it skips"}, "review", "but it skips"),
        (("+a", "+a +b"), BOTH | {"settings": ["conftest.py"]}, "review", "how the check runs (conftest.py)"),
        (("-a", "+a", "+a"), {"old_tests": "o", "settings": ["pytest.ini"]}, "review", "pytest.ini"),
        # The failure on the old code must be in the agent's tests.
        (("+a", "+a +b", "+a", ran("-a +b", file="test_other.py")), BOTH, "review", "Nothing shows"),
        (("+a", "+a +b", "+a", ran("+a +b", code=1, output="coverage fell")), BOTH, "review", "is not among its tests"),
        (("+a", "+a +b", "+a", Outcome(code=1, has_no_setup=True)), BOTH, "review", "Nothing shows"),
        (("+a", "+a ~b", "+a", "+a -b"), BOTH, "review", "Nothing shows"),
        (("+a", "+a +b", "+a", "!test_a.py"), BOTH, "passed", "with it: b"),
        (("+a", "+a +b", "+a", Outcome(code=101, output="--> test_a.py:3:1")), BOTH, "passed", "with it: b"),
        (("+a", "+a", "+a", "!test_a.py"), BOTH | {"added_test_files": ["test_a.py"]}, "review", "Nothing shows"),
        (("+a", ran("+a +b", flaky=["b"]), "+a", "+a -b"), BOTH, "review", "did not repeat: b"),
        ((ran("", code=5), "+a", ran("", code=5), "-a"), BOTH, "passed", "with it: a"),
        # Failures that the tender is not about.
        (("+a -z", "+a +b -z", "+a -z", "+a -b -z"), BOTH, "passed", "1 test fails on the base too: z"),
        (("+a -z", "+a +b -z", "+a -z", "+a -b -z"), BOTH | {"may_stop_early": True}, "review", "hide others"),
        (("+a", "+a +b", "+a", ran("+a", code=101, output="signal: 6, SIGABRT")), BOTH, "passed", "with it: b"),
        (("+a -b -z", "+a +b -z"), {}, "passed", "with it: b"),
        (("+a -z", "+a -z"), {}, "review", "Nothing shows"),
        (("+a +b -z", "+a -b -z"), {}, "check_failed", ""),
        (("+a !z", "+a !z"), {}, "check_failed", "in the same way"),
    ],
)
def test_a_row(trees, split, verdict, words):
    found = judge(*trees, split=split)
    assert (found.verdict, words in found.reason) == (verdict, True), found.reason
    assert found.proof.summary == found.reason


@pytest.mark.parametrize(
    "terms", [{"is_own_check": True}, {"wording": "Fix the failing tests"}, {"wording": "Mend z."}]
)
def test_a_failure_that_the_tender_is_about_keeps_it_open(terms):
    assert judge("+a -z", "+a -z", **terms).verdict == "check_failed"
    assert judge("+a -b -z", "+a +b -z", **terms).verdict == "review"


@pytest.mark.parametrize(
    ("base", "work", "message", "hosts"),
    [
        (ran("+a"), "+a -b", "", ["cdn.test"]),
        (ran("+a", refusals={"cdn.test": ""}), "+a -b", "assert 1 == 2", []),
        (ran("+a", refusals={"cdn.test": ""}), "+a -b", "403 The sandbox refused cdn.test.", ["cdn.test"]),
        (ran("-a", refusals={"cdn.test": ""}), "-a", "", []),
        (ran("+a"), "+a", "", []),
    ],
)
def test_a_refused_host_is_blamed_only_if_it_may_be_why_the_work_fails(base, work, message, hosts):
    work = ran(work, refusals={"cdn.test": "To allow it: ..."}, flaky=["c"])
    work.cases[-1].message = message
    found = judge(base, work)
    assert (found.proof.refused_hosts.names, "To allow it" in found.reason) == (hosts, bool(hosts))
    assert not hosts or "To allow it: ..." in found.reason.splitlines()


def test_a_stored_baseline_neither_credits_nor_blames():
    assert judge("-a", "+a", again="+a").verdict == "review"
    assert judge(PASSES, FAILS, again=FAILS).proof.fails_as_base
    assert not judge(FAILS, Outcome(code=1, output="SyntaxError")).proof.fails_as_base


def test_a_check_that_nobody_asked_for_does_not_fail_work_that_is_not_about_it():
    assert judge("-a", "-a", is_guessed=True).verdict == "review"
    assert judge("-a", "-a", is_guessed=True, wording="Make the tests pass").verdict == "check_failed"


def test_proof_by_the_check_alone():
    assert judge("+a", "+a", proof="check").verdict == "passed"
    assert judge("+a", "+a", split=BOTH, proof="check").verdict == "passed"
    assert judge("-a", "+a", "-a", split=BOTH, proof="check").verdict == "tampered"
    assert judge("-a", "+a", split=BOTH, proof="check", frees_tests=True).verdict == "passed"
    assert judge("+a", "+a", split={"settings": ["x.sh"]}, proof="check").verdict == "review"


def test_a_large_file_is_not_closed_unseen():
    assert judge("-a", "+a", large=["dump.bin"]).verdict == "review"


@pytest.mark.parametrize(
    ("merged", "verdict"),
    [("+a +b", "merged"), ("+a +b -z", "merged"), ("+a -b -z", "check_failed"), ("~a", "check_failed")],
)
def test_a_merge_may_keep_only_the_failures_that_the_work_was_not_about(merged, verdict):
    proof = Proof(proving=Listed.of(["b"]), failing=Listed.of(["z"]))
    assert verdicts.on_merge([proof], ran(merged), lambda: ran("+a -b -z"), set()).verdict == verdict


@pytest.mark.parametrize(
    ("merged", "branch", "flaky", "verdict"),
    [
        ("-a +b", "+a", set(), "check_failed"),
        ("-a +b", "-a", set(), "error"),
        ("-a -b", "-a", set(), "error"),
        ("-a -c +b", "-a +c", set(), "check_failed"),
        ("-a +b", "+a", {"a"}, "error"),
        ("-a -b", "+a", {"a"}, "check_failed"),
    ],
)
def test_a_merge_is_not_blamed_for_a_red_branch_or_a_flaky_test(merged, branch, flaky, verdict):
    proof = Proof(proving=Listed.of(["b"]))
    assert verdicts.on_merge([proof], ran(merged), lambda: ran(branch), flaky).verdict == verdict


@pytest.mark.parametrize(
    ("report", "verdict"),
    [
        *((f"Done.\n{line}\nBye.", "review") for line in ("Blocked: none", "- **Blocked:** No.", "BLOCKED: n/a")),
        *((line, "blocked") for line in ("Blocked: no access to the database", "BLOCKED:\nWhich sum?")),
        ("REFUSED: it is wrong", "refused"),
    ],
)
def test_what_a_free_report_says(report, verdict):
    assert verdicts.final(Judgement(Verdict.REVIEW, ""), Circumstances(report, is_structured=False)).verdict == verdict
