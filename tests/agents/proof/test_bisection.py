import pytest

from tenderhall_agents.proof.bisection import longest_that_passes
from tenderhall_agents.proof.verdicts import Judgement
from tenderhall_base.wire.verdicts import Verdict

PASSES, FAILS = Judgement(Verdict.MERGED, ""), Judgement(Verdict.CHECK_FAILED, "")


@pytest.mark.parametrize("bad", range(1, 31))
def test_one_bad_tender_among_thirty_is_found_within_sixteen_runs(bad):
    runs = [1, 1]  # The branch alone is checked, and so are the tenders behind the bad one.

    def trial(count, is_fresh):
        runs.append(2 if count >= bad and not is_fresh else 1)  # A new failure is run again.
        return FAILS if count >= bad else PASSES

    cut = longest_that_passes(30, trial)
    assert (cut.count, cut.failed, cut.is_red, sum(runs) <= 16) == (bad - 1, FAILS, False, True)


def test_a_failure_that_does_not_repeat_blames_nobody():
    failing = {2, 4}

    def trial(count, _):
        found = FAILS if count in failing else PASSES
        failing.discard(count)
        return found

    assert longest_that_passes(4, trial).count == 4


def test_a_host_that_breaks_during_the_search_blames_nobody():
    results = iter([FAILS, PASSES])
    cut = longest_that_passes(8, lambda *_: next(results, FAILS))
    assert (cut.count, cut.failed.verdict) == (0, Verdict.ERROR)
