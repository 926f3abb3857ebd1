"""The search for how much of a batch can land. Each step of a batch is the branch with one more tender's change."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from tenderhall_agents.proof.verdicts import Judgement
from tenderhall_base.wire.verdicts import Verdict

# It judges the first n tenders together, where 0 is the branch alone. With True, it runs the check anew.
Trial = Callable[[int, bool], Judgement]


@dataclass(frozen=True)
class Cut:
    count: int  # This many tenders land.
    passed: Judgement | None = None
    failed: Judgement | None = None  # It is the verdict on the next one.
    is_red: bool = False  # The branch fails by itself, so `failed` holds for all.


def longest_that_passes(size: int, trial: Trial) -> Cut:
    good, passed = 0, None
    while True:
        bad, failed = size, trial(size, False)
        if failed.verdict == Verdict.MERGED:
            return Cut(size, failed)
        if failed.verdict == Verdict.ERROR and not good:
            return Cut(0, failed=failed, is_red=True)
        while bad - good > 1:
            middle = (good + bad) // 2
            if (found := trial(middle, False)).verdict == Verdict.MERGED:
                good, passed = middle, found
            else:
                bad, failed = middle, found
        # The host may have changed meanwhile. So the tender is blamed only if both of its neighbouring results repeat.
        if (without := trial(good, True)).verdict != Verdict.MERGED and good:
            reason = f"The check passed and then failed on the same files, so nothing was merged. {without.reason}"
            return Cut(0, failed=replace(without, verdict=Verdict.ERROR, reason=reason), is_red=True)
        if (failed := trial(bad, True)).verdict != Verdict.MERGED:
            return Cut(good, passed, failed)
        good, passed = bad, failed
