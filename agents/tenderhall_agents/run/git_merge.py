"""The merge of accepted work into the user's branch, which only moves forward, and only if the check passes."""

import contextlib
import threading
from dataclasses import replace
from pathlib import Path

from tenderhall_agents.proof import verdicts
from tenderhall_agents.proof.runs_and_reruns import ON_THE_BASE, ON_THE_MERGE
from tenderhall_agents.proof.verdicts import Judgement
from tenderhall_agents.run import preparation
from tenderhall_agents.run.context import Context
from tenderhall_agents.run.result import Result
from tenderhall_agents.run.site import Site
from tenderhall_agents.workspaces.agent_changes import stamp
from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_agents.workspaces.git import Git, GitFailed, as_input
from tenderhall_agents.workspaces.tree import MergeConflict, merge_commits
from tenderhall_base.errors import Invalid
from tenderhall_base.text import headline
from tenderhall_base.wire.agents.roster import Lease
from tenderhall_base.wire.runs import Findings, Run
from tenderhall_base.wire.tenders import Status, Tender
from tenderhall_base.wire.verdicts import Verdict

_TRIES = 3
# Side by side, each merge would make the others check again.
_one_at_a_time = threading.Lock()


def merge(run: Context) -> Result:
    site, lease, tender, clone = run.site, run.lease, run.lease.tender, run.site.clone()
    assert tender.work is not None
    repository = clone.repository
    branch = lease.run.branch or repository.checked_out()
    work = repository.commit(tender.work.commit)
    with _one_at_a_time:
        for _ in range(_TRIES):
            tip = _tip(clone, branch)
            found = Findings(base=tip, branch=branch)
            if clone.contains(tip, work):
                found.commit = tip
                return Result(Judgement(Verdict.MERGED, f"{branch} has the work already."), made=found)
            _require_only_accepted_work(clone, tender.work, lease.earlier, branch, tip)
            try:
                merged = merge_commits(clone, tip, work, f"Merge {tender.id}: {headline(tender.title, 60)}")
            except MergeConflict as files:
                reason = f"The accepted work conflicts with {branch} in {files}."
                return Result(Judgement(Verdict.CONFLICT, reason), made=found)
            checked = _check(site, lease, clone, tip, merged)
            if checked.verdict != Verdict.MERGED:
                return Result(checked, made=found)
            if _moved_forward(clone, branch, tip, merged):
                found.commit, found.diff_summary = merged, clone.summary(tip, merged)
                return Result(replace(checked, reason=f"{branch} is now at {merged[:12]}."), made=found)
    raise Invalid(f"{branch} moved during each of {_TRIES} checks, so nothing was merged; try again")


def _check(site: Site, lease: Lease, clone: BareClone, tip: str, merged: str) -> Judgement:
    command, work = lease.tender.check, lease.tender.work
    if not (command and work):
        return Judgement(Verdict.MERGED, "")
    checks = site.checks(command, preparation.setup_as_proven(site, lease, clone, tip))
    trees = {"work": (merged, ON_THE_MERGE, work.report), "baseline": (tip, ON_THE_BASE, "")}
    return verdicts.on_merge(work.proof, lambda trial: checks.on_commit(*trees[trial]))


def _require_only_accepted_work(clone: BareClone, work: Run, earlier: list[Tender], branch: str, tip: str) -> None:
    """Refuses work that builds on commits that nobody accepted, since the merge would land those too."""
    strays = clone.commits_between(tip, work.base)
    for before in earlier:
        if strays and before.status == Status.CLOSED and before.work and before.work.commit:
            with contextlib.suppress(GitFailed):  # That work is in another repository.
                accepted = clone.commits_between(before.work.base, before.work.commit)
                strays = {commit: subject for commit, subject in strays.items() if commit not in accepted}
    if strays:
        listed = "; ".join(f"{commit[:10]} {headline(subject, 60)}" for commit, subject in list(strays.items())[:5])
        raise Invalid(
            f"nothing was merged: the work builds on {len(strays)} commit(s) that are neither in {branch} nor accepted"
            f" ({listed}). Name another branch with --into, or merge {work.branch} by hand"
        )


def _tip(clone: BareClone, branch: str) -> str:
    try:
        return clone.repository.commit(f"refs/heads/{branch}")
    except Invalid:
        raise Invalid(f"{branch} is not a branch of {clone.repository.name}; name one with --into") from None


def _moved_forward(clone: BareClone, branch: str, tip: str, commit: str) -> bool:
    """Moves the branch to `commit`. Returns False if someone else has moved it from `tip`, even at the last moment."""

    def is_at_tip() -> bool:
        clone.repository.refresh()
        return _tip(clone, branch) == tip

    if not is_at_tip():
        return False
    try:
        _move_forward(clone, branch, commit)
    except Invalid:
        if is_at_tip():
            raise
        return False
    return True


def _move_forward(clone: BareClone, branch: str, commit: str) -> None:
    checkout = clone.repository.checkout_of(branch)
    if checkout is None:
        clone.export(commit, branch)
        return
    clone.export(commit)
    git = clone.git_in(checkout, GIT_LFS_SKIP_SMUDGE="0")
    untouched = _untouched_by_the_user(git, checkout, commit)
    # Git refuses, and changes nothing, if this would overwrite a file that is not committed.
    careful = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures")
    try:
        git("merge", "-q", *careful, commit)
    except GitFailed as error:
        _put_back(git, checkout, untouched)
        raise Invalid(f"nothing was merged, since the checkout of {branch} could not be updated. {error}") from error


def _untouched_by_the_user(git: Git, checkout: Path, commit: str) -> dict[str, tuple[str, int]]:
    """Returns each path that the merge would write and the user has not changed, with its kind of change and stamp."""
    fields = git.paths("diff-tree", "-r", "--no-renames", "--name-status", "HEAD", commit)
    own = {row[3:] for row in git.paths("status", "--porcelain", "--no-renames", "-uno")}
    changes = {path: (kind, stamp(checkout / path)) for kind, path in zip(fields[::2], fields[1::2], strict=True)}
    return {
        path: (kind, was) for path, (kind, was) in changes.items() if path not in own and (kind == "A") == (not was)
    }


def _put_back(git: Git, checkout: Path, untouched: dict[str, tuple[str, int]]) -> None:
    """Undoes a half-done merge. A filter that fails, or a full disk, stops git halfway through the files."""
    written = {path: kind for path, (kind, was) in untouched.items() if stamp(checkout / path) != was}
    for path in (path for path, kind in written.items() if kind == "A"):
        (checkout / path).unlink()
    if changed := [path for path, kind in written.items() if kind != "A"]:
        git("checkout-index", "--force", "--index", "-z", "--stdin", stdin=as_input(changed))
