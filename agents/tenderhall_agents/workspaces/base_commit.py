"""The commit from which work starts: the tender's base, with the work of the tenders that it comes after."""

from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_agents.workspaces.tree import MergeConflict, merge_commits
from tenderhall_base.errors import Invalid
from tenderhall_base.wire.tenders import Tender


def starting_commit(clone: BareClone, tender: Tender, earlier: list[Tender]) -> str:
    """Returns the tip of the tender's base, merged with the work of the tenders that it comes after."""
    start = clone.repository.commit(tender.base or "HEAD")
    clone.repository.require_whole(start)
    clone.repository.require_writable(start, clone.branch)
    for before in earlier:
        if before.repo == tender.repo and before.work and before.work.commit:
            try:
                start = merge_commits(clone, start, clone.repository.commit(before.work.commit), f"Merge {before.id}")
            except MergeConflict as files:
                raise Invalid(
                    f"the work of {before.id}, which this comes after, conflicts in {files};"
                    f" land it first with `tenderhall tender merge {before.id}`"
                ) from None
    return start
