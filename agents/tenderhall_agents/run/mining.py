"""The search of a project's history for a trial's tasks. It calls no model."""

import contextlib
import hashlib
from dataclasses import dataclass, replace

from pydantic import BaseModel, ValidationError

from tenderhall_agents.process.transcript import Recorder
from tenderhall_agents.proof.check_outcome import Outcome
from tenderhall_agents.proof.verdicts import Judgement
from tenderhall_agents.run.context import Context
from tenderhall_agents.run.result import Result
from tenderhall_agents.run.site import examined
from tenderhall_agents.trials import description, hidden_tests, history
from tenderhall_agents.trials.history import Candidate
from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_base.files_and_disk import write_text
from tenderhall_base.text import headline
from tenderhall_base.wire.past_fixes import MAX_TESTS, PastFix
from tenderhall_base.wire.projects import Project
from tenderhall_base.wire.verdicts import Verdict

# Today's set-up and check seldom work on commits that are older than so many misses.
_MOST_MISSES_IN_A_ROW = 25
_LONGEST_DESCRIPTION = 4_000


class _Finding(BaseModel):
    fix: PastFix | None = None
    why_not: str = ""
    may_change: bool = False  # A failed download or a busy machine may be the cause.


def mine(run: Context) -> Result:
    order, project, clone = run.lease.trial, run.lease.project, run.site.clone()
    assert order
    assert project
    branch = project.base or clone.repository.checked_out()
    tip = clone.repository.commit(branch)
    clone.repository.require_history(tip)
    miner = _Miner(run, clone, examined(project, clone, tip, guesses=False)[0])
    fixes, misses = list[PastFix](), list[str]()
    for candidate in history.candidates(clone.git, tip, project.check, miner.project.folder):
        found, name = miner.finding(candidate), f"{candidate.commit[:8]} {headline(candidate.title, 70)}"
        if found.fix:
            fixes.append(found.fix)
            misses.clear()
            run.recorder.add("text", f"Task {len(fixes)}: {name}")
        else:
            misses.append(f"{name}. {headline(found.why_not, 300)}")
            run.recorder.add("text", f"Passed over {misses[-1]}")
        if len(fixes) == order.wanted or len(misses) == _MOST_MISSES_IN_A_ROW:
            break
    if not fixes:
        return Result(Judgement(Verdict.ERROR, _why_none(clone, branch, misses)))
    fewer = f"Only {len(fixes)} usable fix(es) were found." if len(fixes) < order.wanted else ""
    unsealed = "" if run.site.spawner.sandbox else "The sandbox is off, so an agent could read the real fixes."
    return Result(Judgement(Verdict.REVIEWED, f"{fewer} {unsealed}".strip()), fixes=fixes)


def _why_none(clone: BareClone, branch: str, misses: list[str]) -> str:
    if misses:
        cause = f"{len(misses)} commit(s) change both code and tests, and each was passed over. The newest: {misses[0]}"
    else:
        cause = f"None of its last {history.COMMITS_SEARCHED:,} commits is a small change of both code and tests."
    is_shallow = (clone.repository.git_folder / "shallow").exists()
    advice = " This is a shallow clone; `git fetch --unshallow` gets its history." if is_shallow else ""
    return f"{branch} has no usable fix: a commit whose tests fail before it and pass after it. {cause}{advice}"


@dataclass(frozen=True)
class _Miner:
    run: Context
    clone: BareClone
    project: Project

    def finding(self, candidate: Candidate) -> _Finding:
        """A finding is kept for a while, so that a trial after a dry run or a restart need not run the tests again."""
        terms = self.project.model_dump_json(include={"repo", "folder", "setup", "check", "variables", "access"})
        file = self.run.config.results / f"{hashlib.sha256((candidate.commit + terms).encode()).hexdigest()}.fix"
        with contextlib.suppress(FileNotFoundError, ValidationError):
            return _Finding.model_validate_json(file.read_bytes())
        found = self._tried(candidate)
        if not (found.may_change or self.run.was_disk_full()):
            write_text(file, found.model_dump_json())
        return found

    def _tried(self, candidate: Candidate) -> _Finding:
        before = self._checked(unfixed := hidden_tests.laid_over(self.clone, candidate, candidate.parent))
        if before.has_no_setup:  # A set-up that compiles the new tests may fail only for lack of the fix.
            if (parent := self._checked(candidate.parent)).has_no_setup:
                return _Finding(why_not=f"The set-up fails before it: {parent.output[-200:]}", may_change=True)
            before = self._checked(unfixed)
        if before.passes:
            return _Finding(why_not="Its tests pass without it.")
        after, safe = self._checked(candidate.commit), self.run.recorder.safe
        proving = hidden_tests.proving(candidate, before, after)
        if proving - before.failed.keys():  # A name that was seen only once may hold a time or a random value.
            proving &= self._checked(candidate.commit).passed.keys()
        if why_not := hidden_tests.why_unusable(after, proving):
            return _Finding(why_not=safe(why_not), may_change=bool(after.has_no_setup or after.stopped_after))
        fix = PastFix(
            commit=candidate.commit,
            title=safe(candidate.title, 300),
            description=safe(description.of(candidate), _LONGEST_DESCRIPTION),
            began=candidate.began,
            tender=headline(safe(candidate.logged("%(trailers:key=Tenderhall-Tender,valueonly)")), 50),
            is_readable=bool(after.passed),
            proving=hidden_tests.digests(proving)[:MAX_TESTS],
            failing=hidden_tests.failures(after),
        )
        return _Finding(fix=fix)

    def _checked(self, commit: str) -> Outcome:
        """So many set-ups and checks would fill the transcript, so it gets none of their output."""
        site, unheard = self.run.site, Recorder({**self.run.config.environment, **self.project.variables})
        setup = replace(site.setup(self.project, self.clone, commit, commit), recorder=unheard)
        return replace(site.checks(self.project.check, setup), recorder=unheard).on_commit(commit, "")
