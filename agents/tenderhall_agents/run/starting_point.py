"""The commits from which a run in a repository starts: a base, and any earlier work that it goes on from."""

from dataclasses import dataclass, field

from tenderhall_agents.session import Session
from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_agents.workspaces.base_commit import starting_commit
from tenderhall_agents.workspaces.merging.pull_request_branch import with_unpushed
from tenderhall_agents.workspaces.merging.replay import replay
from tenderhall_base.wire.runs import Run
from tenderhall_base.wire.tenders import Tender


@dataclass(frozen=True)
class Start:
    base: str  # The work is judged against this.
    files: str  # The workspace starts with this commit's files.
    conflicts: list[str] = field(default_factory=list)


def earlier_run(session: Session, tender: Tender) -> Run | None:
    return next((run for run in tender.runs if session.origin and run.id == session.origin.run), None)


def find(clone: BareClone, tender: Tender, before: list[Tender], session: Session, *, is_for_a_forge: bool) -> Start:
    """Earlier work moves to the base as it is now. Where that conflicts, it stays, unless resolving that is the job."""
    if session.progress and (kept := session.progress.checkout):
        return Start(kept.base, kept.earlier, kept.conflicts)
    if kept_whole := next((run for run in session.earlier_runs if run.unstored and run.base), None):
        return Start(kept_whole.base, kept_whole.commit or kept_whole.base)  # Its files fit no other base.
    link, earlier = session.origin, earlier_run(session, tender)
    if link and link.head and earlier:
        tree, conflicts = with_unpushed(clone, tender, earlier, link.head)
        return Start(link.fork, clone.commit(tree, link.fork, "The pull request"), conflicts)
    if tender.live_pull_request and earlier and earlier.commit:  # On a newer base it would not fit its own branch.
        return Start(earlier.base, earlier.commit)
    base = starting_commit(clone, tender, before, is_for_a_forge=is_for_a_forge)
    if not (link and earlier and earlier.commit) or link.has_landed or not clone.git.has(earlier.commit):
        return Start(base, base)
    tree, conflicts = replay(clone, earlier.base, earlier.commit, base)
    if conflicts and link.cause != "conflict":
        return Start(earlier.base, earlier.commit)
    return Start(base, clone.commit(tree, base, "The earlier work"), conflicts)
