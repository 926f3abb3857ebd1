"""Merging accepted work into the user's branch: only if the check passes on the result, and only by moving forward."""

import contextlib
import threading
from functools import partial

from tenderhall_agents.checking import Check
from tenderhall_agents.verdicts import Judgement
from tenderhall_agents.workspaces.git import GitFailed
from tenderhall_agents.workspaces.store import MergeConflict, Store
from tenderhall_agents.workspaces.work import Copy
from tenderhall_base.errors import Invalid
from tenderhall_base.text import headline
from tenderhall_base.wire.runs import Findings, Run, Verdict
from tenderhall_base.wire.tenders import Status, Tender

_TRIES = 3
# Side by side, each merge would make the others check again.
_one_at_a_time = threading.Lock()


def land(
    store: Store, tender: Tender, earlier: list[Tender], into: str, check: Check | None
) -> tuple[Judgement, Findings]:
    assert tender.work is not None
    repository = store.repository
    branch = into or repository.checked_out()
    work = repository.commit(tender.work.commit)
    with _one_at_a_time:
        for _ in range(_TRIES):
            tip = _tip(store, branch)
            found = Findings(base=tip, branch=branch)
            if store.contains(tip, work):
                found.commit = tip
                return Judgement(Verdict.MERGED, f"{branch} has the work already."), found
            _require_only_accepted_work(store, tender.work, earlier, branch, tip)
            try:
                merged = store.merge(tip, work, f"Merge {tender.id}: {headline(tender.title, 60)}")
            except MergeConflict as files:
                return Judgement(Verdict.CONFLICT, f"The accepted work conflicts with {branch} in {files}."), found
            result = check and check.run(
                [Copy(partial(store.check_out, merged), "on the merged result")], tender.work.report
            )
            if result and result.failure:
                return Judgement(Verdict.CHECK_FAILED, result.failure, result.output, checked=False), found
            if _moved_forward(store, branch, tip, merged):
                found.commit, found.diff_summary = merged, store.summary(tip, merged)
                output, checked = (result.output, True) if result else ("", None)
                return Judgement(Verdict.MERGED, f"{branch} is now at {merged[:12]}.", output, checked), found
    raise Invalid(f"{branch} moved during each of {_TRIES} checks, so nothing was merged; try again")


def _require_only_accepted_work(store: Store, work: Run, earlier: list[Tender], branch: str, tip: str) -> None:
    """The merge would also land whatever the work was built on."""
    strays = store.commits_between(tip, work.base)
    for before in earlier:
        if strays and before.status == Status.CLOSED and before.work and before.work.commit:
            with contextlib.suppress(GitFailed):  # it is in another repository
                accepted = store.commits_between(before.work.base, before.work.commit)
                strays = {commit: subject for commit, subject in strays.items() if commit not in accepted}
    if strays:
        listed = "; ".join(f"{commit[:10]} {headline(subject, 60)}" for commit, subject in list(strays.items())[:5])
        raise Invalid(
            f"nothing was merged: the work builds on {len(strays)} commit(s) that are neither in {branch} nor accepted"
            f" ({listed}). Name another branch with --into, or merge {work.branch} by hand"
        )


def _tip(store: Store, branch: str) -> str:
    try:
        return store.repository.commit(f"refs/heads/{branch}")
    except Invalid:
        raise Invalid(f"{branch} is not a branch of {store.repository.name}; name one with --into") from None


def _moved_forward(store: Store, branch: str, tip: str, commit: str) -> bool:
    """False if someone else has moved the branch from `tip`, be it at the last moment."""

    def is_at_tip() -> bool:
        store.repository.refresh()
        return _tip(store, branch) == tip

    if not is_at_tip():
        return False
    try:
        _move_forward(store, branch, commit)
    except Invalid:
        if is_at_tip():
            raise
        return False
    return True


def _move_forward(store: Store, branch: str, commit: str) -> None:
    checkout = store.repository.checkout_of(branch)
    if checkout is None:
        store.export(commit, branch)
        return
    store.export(commit)
    # Git refuses, and changes nothing, if this would overwrite a file that is not committed.
    careful = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures")
    try:
        store.git_in(checkout, GIT_LFS_SKIP_SMUDGE="0")("merge", "-q", *careful, commit)
    except GitFailed as error:
        raise Invalid(f"nothing was merged, since {branch} is checked out with changes in the way. {error}") from error
