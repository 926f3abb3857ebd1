"""The place of a guest's commit in the repository. The base that the guest names counts only if git bears it out."""

import contextlib
from datetime import datetime

from tenderhall_agents.run.starting_point import Start
from tenderhall_agents.session import Session
from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_agents.workspaces.branch_and_commit_names import subject_for
from tenderhall_agents.workspaces.merging.replay import replay
from tenderhall_base.errors import Invalid
from tenderhall_base.wire.agents.roster import Lease
from tenderhall_base.wire.runs import Run, back_from
from tenderhall_base.wire.tenders import Tender


def is_doubted(lease: Lease, run: Run) -> bool:
    return run.rests_on_a_guest and not (lease.project and lease.project.trust_guests)


def started_on(start: Start, lease: Lease, session: Session) -> Run | None:
    """Returns the guest's run on whose base an attempt here would go on, if the hall has never judged that run."""
    earlier = [] if lease.run.is_on_a_guest or session.progress else session.earlier_runs
    stays_on = (run for run in earlier if start == Start(run.base, run.commit or run.base))
    return next((run for run in stays_on if is_doubted(lease, run)), None)


def placed(clone: BareClone, tender: Tender, work: Run, start: str) -> Start:
    """Returns the base and the commit to judge. `start` is where an attempt on this runner would start now.

    They are the guest's own, if the tender can have started there. Otherwise the change moves onto `start`. If that
    conflicts, all that the commit adds to the branch counts as its change.
    """
    if not work.commit:
        return Start(start, start)
    commit, known = clone.repository.commit(work.commit), _known_bases(tender, work)
    base = fork = clone.git("merge-base", start, commit)
    with contextlib.suppress(Invalid):
        named = clone.repository.commit(work.base)
        if clone.contains(commit, named) and (named in known or clone.contains(named, fork)):
            base = named
    has_our_files = not clone.git("diff-tree", base, start)  # Each runner makes its own merge of earlier tenders.
    if has_our_files or base in known or (base == fork and _is_recent(clone, tender, fork, start)):
        return Start(base, commit)
    tree, conflicts = replay(clone, base, commit, start)
    return Start(fork, commit, conflicts) if conflicts else Start(start, clone.commit(tree, start, subject_for(tender)))


def _known_bases(tender: Tender, work: Run) -> set[str]:
    """A revision may stay on the base of the work before it, or of its pull request."""
    line = back_from(work, tender.runs)
    judged = {run.base for run in line if run.is_attempt and not run.rests_on_a_guest}
    return judged | {run.continuation.fork for run in line if run.continuation}


def _is_recent(clone: BareClone, tender: Tender, fork: str, start: str) -> bool:
    """On a commit from before the tender was posted, work could be proven by a fix that the branch has already."""
    posted = int(datetime.fromisoformat(tender.created).timestamp())
    tip_then = clone.git("rev-list", "-1", "--first-parent", f"--min-age={posted}", start)
    return not tip_then or clone.contains(fork, tip_then)
