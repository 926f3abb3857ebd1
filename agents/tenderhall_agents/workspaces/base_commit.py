"""The commit from which work starts: the tender's base, with the work of the tenders that it comes after."""

from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_agents.workspaces.tree import MergeConflict, merge_commits
from tenderhall_base.errors import Invalid
from tenderhall_base.wire.runs import Run
from tenderhall_base.wire.tenders import Tender


def starting_commit(clone: BareClone, tender: Tender, earlier: list[Tender], *, is_for_a_forge: bool) -> str:
    """Returns the tip of the tender's base, merged with the work of the tenders that it comes after."""
    start = tip = clone.repository.commit(tender.base or "HEAD")
    # Pull requests are merged on the forge, so the user's own branch falls behind until they pull.
    if is_for_a_forge or any(each.pull_request for each in (tender, *earlier)):
        fetched = clone.repository.tracking(tender.base, tender.base)
        if clone.repository.git.has(fetched) and clone.contains(theirs := clone.repository.commit(fetched), tip):
            start = tip = theirs
    if tender.wanted_base and clone.repository.git.has(wanted := f"{tender.wanted_base}^{{commit}}"):
        start = tip = clone.repository.commit(wanted)
    clone.repository.require_whole(start)
    clone.repository.require_writable(start, clone.branch)
    for before in earlier:
        if before.repo == tender.repo and before.work and before.work.commit:
            if landed_as(clone, before.work, tip) or _was_merged_into(clone, before, tender.base, tip):
                continue
            try:
                start = merge_commits(clone, start, clone.repository.commit(before.work.commit), f"Merge {before.id}")
            except MergeConflict as files:
                raise Invalid(
                    f"the work of {before.id}, which this comes after, conflicts in {files};"
                    f" land it first with `tenderhall tender merge {before.id}`"
                ) from None
    return start


def _was_merged_into(clone: BareClone, before: Tender, branch: str, tip: str) -> bool:
    if not (before.merged and before.landing and before.landing.branch == branch):
        return False
    is_on_the_forge = before.pull_request and before.pull_request.state == "merged"
    return not is_on_the_forge or (clone.git.has(before.merged) and clone.contains(tip, before.merged))


def landed_as(clone: BareClone, work: Run, tip: str) -> str:
    """Returns the commit with which the branch got this work, or "". A trailer outlasts a rebase and a lost report."""
    since = [f"^{work.base}"] if clone.git.has(work.base) else []
    if found := clone.git("rev-list", "-1", "-E", f"--grep=^ *Tenderhall-Run: {work.id}$", tip, *since):
        return found
    return work.commit if clone.git.has(work.commit) and clone.contains(tip, work.commit) else ""
