"""A tender's work, put on top of its pull request's branch, to which people may have pushed as well."""

from itertools import dropwhile

from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_agents.workspaces.base_commit import landed_as
from tenderhall_agents.workspaces.merging.replay import Replayed, replay
from tenderhall_base.errors import Invalid
from tenderhall_base.wire.runs import Run, back_from
from tenderhall_base.wire.tenders import Tender


def started_from(tender: Tender) -> str:
    """Returns the commit of a pull request from which the tender's latest attempt went on, or ""."""
    line = back_from(tender.last_attempt, tender.runs) if tender.last_attempt else []
    return next((run.continuation.head for run in line if run.continuation and run.continuation.head), "")


def changed_by_people(clone: BareClone, base: str, head: str) -> set[str]:
    """Returns the paths that commits on the branch have changed, other than the hall's own."""
    theirs = ("--invert-grep", "--grep=^Tenderhall-Run: ", "--no-show-signature", f"{base}..{head}")
    return set(clone.git.paths("log", "--format=", "--name-only", "--no-renames", *theirs))


def with_unpushed(clone: BareClone, tender: Tender, work: Run, head: str) -> Replayed:
    """Returns the tree of `head`, with only that part of the work which has not been pushed yet."""
    if not clone.git.has(head):
        raise Invalid(f"the pull request's commit {head[:12]} is not in {clone.repository.name}; run `git fetch` there")
    line = list(dropwhile(lambda run: not run.commit, back_from(work, tender.runs)))
    pushed = tender.pull_request and tender.pull_request.work
    for run in line:
        if run.commit and (run.id == pushed or landed_as(clone, run, head)):
            return replay(clone, run.commit, line[0].commit, head)
        if run.continuation and run.continuation.head:  # That run started with the files of this commit.
            return replay(clone, run.continuation.head, line[0].commit, head)
    raise Invalid(f"the branch of the pull request has none of the work of {tender.id}")
