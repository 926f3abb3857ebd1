"""One batch of the merge queue. Its changes are put on the branch one after another, checked together, and landed."""

from dataclasses import dataclass, field, replace
from itertools import pairwise

from tenderhall_agents.proof import bisection, hook_runs, verdicts
from tenderhall_agents.proof.bisection import Cut
from tenderhall_agents.proof.check_outcome import Outcome
from tenderhall_agents.proof.runs_and_reruns import ON_THE_BASE, ON_THE_MERGE, Checks
from tenderhall_agents.proof.verdicts import Judgement
from tenderhall_agents.run import preparation
from tenderhall_agents.run.context import Context
from tenderhall_agents.run.result import Result
from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_agents.workspaces.base_commit import landed_as
from tenderhall_agents.workspaces.git import GitFailed
from tenderhall_agents.workspaces.merging import branch_moves, landed_commits, resolutions
from tenderhall_agents.workspaces.merging.replay import replay
from tenderhall_base.errors import Invalid
from tenderhall_base.text import clip
from tenderhall_base.wire.merges import Move
from tenderhall_base.wire.runs import Findings, Rejudged, Run, back_from
from tenderhall_base.wire.tenders import Tender
from tenderhall_base.wire.verdicts import Listed, Proof, Verdict

_TRIES = 3
_OUTPUT = 4_000  # Each tender of a batch stores this much of the same output.


@dataclass
class _Step:
    tender: Tender
    commit: str = ""  # This trial commit has the tender's change on top of the steps before it.
    ending: Result | None = None  # It holds if all the steps before it land. The step then has no commit.


def merge(run: Context) -> Result:
    """A tender that gets no result stays in the queue, for the next batch."""
    lease, clone = run.lease, run.site.clone()
    branch_moves.undo_interrupted(run.config.landings, run.config.environment, run.site.stop)
    branch = lease.run.branch or clone.repository.checked_out()
    tenders, moves = [lease.tender, *lease.batch], 0
    while True:
        batch = _Batch(run, clone, branch, branch_moves.tip_of(clone, branch))
        if (results := batch.land(tenders)) is not None:
            break
        tenders = [tender for tender in tenders if tender.id not in batch.withdrawn]
        moves += not batch.withdrawn
        if moves == _TRIES:
            raise Invalid(f"{branch} moved during each of {_TRIES} checks, so nothing was merged; try again")
    first = results.pop(lease.tender.id, Result(Judgement(Verdict.SUSPENDED, "It waits for the next batch.")))
    others = [
        Rejudged(
            run=tender.runs[-1].id, verdict=found.judgement.verdict, findings=run.evidence(found.judgement, found.made)
        )
        for tender in lease.batch
        if (found := results.get(tender.id)) and (found.judgement.verdict == Verdict.MERGED or not run.was_disk_full())
    ]
    return replace(first, batch=others)


def _clipped(found: Judgement) -> Judgement:
    return replace(found, check_output=clip(found.check_output, _OUTPUT))


def _work(tender: Tender) -> Run:
    assert tender.work
    return tender.work


def _landed_parts(tender: Tender) -> list[Run]:
    """Returns the work that had landed when it was revised. The tender's present change does not hold it."""
    steps = pairwise(back_from(_work(tender), tender.runs))
    return [before for run, before in steps if run.continuation and run.continuation.has_landed and before.commit]


@dataclass
class _Batch:
    run: Context
    clone: BareClone
    branch: str
    tip: str
    withdrawn: list[str] = field(default_factory=list)
    _checks: Checks | None = None
    _flaky: set[str] = field(default_factory=set)

    def land(self, tenders: list[Tender]) -> dict[str, Result] | None:
        """Returns the results by tender, or None if it must start again since the branch or the batch has changed."""
        if command := self.run.lease.tender.check:
            setup = preparation.setup_as_proven(self.run.site, self.run.lease, self.clone, self.tip)
            self._checks = self.run.site.checks(command, setup)
            self._checks.recalls = False  # A stored result of the branch is too old to blame a tender by.
            if self._checks.reads_the_run(self.tip):  # Such a check speaks of one tender only.
                tenders = [tender for tender in tenders if tender.id == self.run.lease.tender.id]
        steps = self._stacked(tenders)
        cut = self._cut(steps)
        if cut.is_red and (mending := self._mending(steps)):
            steps, cut = mending
        landing = [step for step in steps if step.commit][: cut.count]
        try:
            if (commits := self._moved(landing)) is None:
                return None
        except Invalid as error:  # A refused push or signature would meet each of them again, after another check.
            return {step.tender.id: self._ending(Judgement(Verdict.ERROR, str(error))) for step in landing}
        results, parent, is_cut = dict[str, Result](), self.tip, False
        for step in steps:
            name = step.tender.id
            if name in commits:
                assert cut.passed
                results[name], parent = self._landed(cut.passed, parent, commits[name], len(commits)), commits[name]
            elif step.ending and not is_cut:
                results[name] = step.ending
            elif step.commit and cut.failed and (cut.is_red or not is_cut):
                results[name], is_cut = self._ending(_clipped(cut.failed) if cut.is_red else cut.failed), True
        return results

    def _stacked(self, tenders: list[Tender]) -> list[_Step]:
        """Leaves out a tender that comes after one which does not fit."""
        order = [tender.id for tender in (self.run.lease.tender, *self.run.lease.batch)]
        steps, top, missing = list[_Step](), self.tip, set(order)
        own_files = branch_moves.uncommitted(self.clone, self.branch)
        for tender in tenders:
            if not missing.intersection(tender.after, order[: order.index(tender.id)]):
                try:
                    steps.append(step := self._step(tender, top, own_files))
                except GitFailed as error:
                    steps.append(step := self._refused(tender, Verdict.ERROR, f"Nothing was merged. {error}"))
                top = step.commit or top
                if step.commit or (step.ending and step.ending.judgement.verdict == Verdict.MERGED):
                    missing.discard(tender.id)
        return steps

    def _step(self, tender: Tender, top: str, own_files: set[str]) -> _Step:
        clone, work = self.clone, _work(tender)
        if commit := landed_as(clone, work, self.tip):
            return self._there_already(tender, commit, clone.git("log", "-1", "--format=%P", commit).partition(" ")[0])
        if not clone.git.has(work.commit):
            reason = f"Its commit {work.commit[:12]} is gone from {clone.repository.name}; was {work.branch} deleted?"
            return self._refused(tender, Verdict.ERROR, reason)
        if marked := self._left_markers(tender):
            reason = f"Conflict markers are left in {Listed.of(marked)}; have it revised."
            return self._refused(tender, Verdict.ERROR, reason)
        if self.branch != tender.base and not all(landed_as(clone, part, self.tip) for part in _landed_parts(tender)):
            commits = dict.fromkeys(run.commit[:12] for run in tender.runs if run.verdict == Verdict.MERGED)
            reason = f"It landed in parts, and {self.branch} lacks an earlier one. Cherry-pick {' '.join(commits)}."
            return self._refused(tender, Verdict.ERROR, reason)
        tree, conflicts = replay(clone, work.base, work.commit, top)
        if conflicts:
            reason = f"The accepted work conflicts with {self.branch} in {Listed.of(conflicts)}."
            return self._refused(tender, Verdict.CONFLICT, reason)
        if not (changed := clone.git.paths("diff-tree", "-r", "--name-only", "--no-renames", top, tree)):
            return self._there_already(tender, self.tip, self.tip) if top == self.tip else _Step(tender)
        if clash := own_files.intersection(changed):
            reason = f"Your uncommitted changes to {Listed.of(clash)} would be overwritten; commit or stash them."
            return self._refused(tender, Verdict.ERROR, reason)
        return _Step(tender, clone.commit(tree, top, f"Try {tender.id}"))

    def _left_markers(self, tender: Tender) -> list[str]:
        """Work may have gone on from marked files by a way that no resolution's verdict has seen, such as by hand."""
        links = [run.continuation for run in tender.runs if run.continuation and run.continuation.cause == "conflict"]
        accepted = next((run for run in tender.runs if links and run.id == links[0].run), None)
        found = resolutions.new_markers(self.clone, _work(tender), accepted) if accepted else []
        return [path for path, sign in found if sign != "="]  # A row of equals signs may underline a heading.

    def _ending(self, judgement: Judgement) -> Result:
        return Result(judgement, made=Findings(base=self.tip, branch=self.branch))

    def _refused(self, tender: Tender, verdict: Verdict, reason: str) -> _Step:
        return _Step(tender, ending=self._ending(Judgement(verdict, reason)))

    def _there_already(self, tender: Tender, commit: str, parent: str) -> _Step:
        made = Findings(base=parent, commit=commit, branch=self.branch)
        return _Step(
            tender, ending=Result(Judgement(Verdict.MERGED, f"{self.branch} has the work already."), made=made)
        )

    def _cut(self, steps: list[_Step]) -> Cut:
        stack = [step for step in steps if step.commit]
        if not (stack and self._checks):
            return Cut(len(stack), Judgement(Verdict.MERGED, ""))
        return bisection.longest_that_passes(len(stack), lambda count, is_fresh: self._judge(stack[:count], is_fresh))

    def _judge(self, stack: list[_Step], is_fresh: bool) -> Judgement:
        commit, label, report = self.tip, ON_THE_BASE, ""
        if stack:
            commit, label, report = stack[-1].commit, ON_THE_MERGE, _work(stack[-1].tender).report
        if self.run.lease.batch and stack:
            names = ", ".join(step.tender.id for step in stack)
            self.run.recorder.add("note", f"Trying {self.branch} with {names}.")
        merged = self._outcome(commit, label, report, is_fresh)
        proofs = [_work(step.tender).proof or Proof() for step in stack]
        found = verdicts.on_merge(proofs, merged, lambda: self._outcome(self.tip, ON_THE_BASE), self._flaky)
        if found.verdict == Verdict.MERGED and stack and self._checks:
            return verdicts.with_hooks(found, hook_runs.on_change(self._checks, self.tip, commit))
        return found

    def _outcome(self, commit: str, label: str, report: str = "", is_fresh: bool = False) -> Outcome:
        assert self._checks
        outcome = self._checks.on_commit(commit, label, report, is_fresh=is_fresh)
        self._flaky.update(outcome.flaky)
        return outcome

    def _mending(self, steps: list[_Step]) -> tuple[list[_Step], Cut] | None:
        """A red branch cannot be bisected. So each tender that has made a red check pass is tried alone."""
        tenders = [step.tender for step in steps if step.commit]
        for tender in tenders if tenders[1:] else []:
            if (proof := _work(tender).proof) and proof.baseline_passes is False:
                alone = self._stacked([tender])
                if (cut := self._cut(alone)).count:
                    return alone, cut
        return None

    def _moved(self, steps: list[_Step]) -> dict[str, str] | None:
        """Lands the steps and returns their commits by tender, or returns None and lands none."""
        run, commits, top = self.run, dict[str, str](), self.tip
        if not steps:
            return commits
        for step in steps:
            top = commits[step.tender.id] = landed_commits.make(self.clone, f"{step.commit}^{{tree}}", top, step.tender)
        holder = run.lease.run.model_dump(include={"runner", "attempt"})
        move = Move(**holder, tenders=list(commits), check=run.lease.tender.check)
        self.withdrawn = run.asking(lambda: run.client.ask_to_move(run.lease.run.id, move))
        if self.withdrawn:
            run.recorder.add("note", f"{Listed.of(self.withdrawn)} was taken out meanwhile, so the batch starts again.")
            return None
        has_moved = branch_moves.move(self.clone, self.branch, self.tip, top, run.config.landings, run.site.stop)
        return commits if has_moved else None

    def _landed(self, passed: Judgement, parent: str, commit: str, count: int) -> Result:
        made = Findings(base=parent, commit=commit, branch=self.branch, diff_summary=self.clone.summary(parent, commit))
        company = f", checked together with {count - 1} more" if count > 1 and passed.checked else ""
        reason = f"It is in {self.branch} as {commit[:12]}{company}."
        return Result(replace(_clipped(passed), reason=reason), made=made)
