"""The judge, which makes the runs of a tender's check that the table of verdicts asks for."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tenderhall_agents.proof import hook_runs, verdicts
from tenderhall_agents.proof.check_outcome import Outcome
from tenderhall_agents.proof.runs_and_reruns import ON_THE_BASE, ON_THE_WORK, Checks
from tenderhall_agents.proof.verdicts import Judgement, Terms, Trial
from tenderhall_agents.workspaces.collected_work import Work
from tenderhall_base.wire.tenders import Tender
from tenderhall_base.wire.verdicts import Verdict


@dataclass(frozen=True)
class Judge:
    terms: Terms
    checks: Checks | None

    def of_commit(self, work: Work, report: str) -> Judgement:
        trees = {
            "baseline": (work.findings.base, ON_THE_BASE, ""),
            "baseline again": (work.findings.base, f"{ON_THE_BASE} again", ""),
            "work": (work.findings.commit, ON_THE_WORK, report),
            "old tests": (work.split.old_tests, "on the new code with the old tests", report),
            "new tests": (work.split.new_tests, "on the old code with the new tests", report),
        }

        def trial(name: Trial) -> Outcome:
            assert self.checks
            return self.checks.on_commit(*trees[name], is_fresh=name == "baseline again")

        found = verdicts.on_work(self.terms, work, report, trial)
        is_good = found.verdict in (Verdict.PASSED, Verdict.REVIEW)
        if is_good and found.proof and self.checks and self.terms.proof != "exit":
            hooks = hook_runs.on_change(self.checks, work.findings.base, work.findings.commit)
            found = verdicts.with_hooks(found, hooks)
        if found.proof and self.checks and (setup := self.checks.setup):
            found.proof.without_setup = setup.command != setup.project.setup
        return found

    def of_files(self, work: Work, report: str, copy_to: Callable[[Path], None]) -> Judgement:
        def trial(_: Trial) -> Outcome:
            assert self.checks
            return self.checks.on_files(copy_to, report)

        return verdicts.on_work(self.terms, work, report, trial)


def terms_of(tender: Tender, *, is_guessed: bool = False) -> Terms:
    return Terms(
        check=tender.check,
        proof=tender.proof if tender.repo and not tender.is_team_part else "exit",
        has_repo=bool(tender.repo),
        is_own_check=tender.has_own_check,
        is_guessed=is_guessed,
        frees_tests=bool(tender.protect),
        wording=f"{tender.title}\n{tender.body}\n{tender.acceptance}",
    )
