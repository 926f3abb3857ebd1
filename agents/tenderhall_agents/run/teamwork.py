"""The hand-over of a team's work to a run: in its workspace if it builds on that work, and otherwise as text."""

from collections.abc import Callable

from tenderhall_agents.workspaces.folder_workspace import FolderWorkspace, as_text
from tenderhall_agents.workspaces.repository_workspace import GitWorkspace
from tenderhall_base.errors import Invalid
from tenderhall_base.wire.agents.roster import Lease
from tenderhall_base.wire.runs import ProducedFile, Run

Fetch = Callable[[str], bytes]
Handed = list[tuple[Run, str | None]]


def hand_over(lease: Lease, workspace: GitWorkspace | FolderWorkspace, fetch: Fetch) -> Handed:
    """Returns each run that made something, with its work as text, or with None if that is in the workspace."""
    is_built_on = bool(lease.tender.team and lease.tender.team.builds_on_them)
    runs = [run for run in lease.teamwork if run.commit or run.files]
    if isinstance(workspace, GitWorkspace):
        return _commits(runs, workspace, is_built_on)
    return _files(runs, workspace, is_built_on, fetch)


def _commits(runs: list[Run], workspace: GitWorkspace, is_built_on: bool) -> Handed:
    handed: Handed = []
    for run in runs:
        try:
            workspace.clone.repository.commit(run.commit)
        except Invalid:
            handed.append((run, "Its branch has been deleted."))
        else:
            handed.append((run, None if is_built_on and workspace.take_in(run) else workspace.clone.patch(run)))
    return handed


def _files(runs: list[Run], workspace: FolderWorkspace, is_built_on: bool, fetch: Fetch) -> Handed:
    handed: Handed = []
    present: list[ProducedFile] = []
    for run in runs:
        kept = [file for file in run.files if file.kept]
        if is_built_on and not any(_clash(new, old) for new in kept for old in present):
            workspace.restore(kept, fetch)
            present += kept
            handed.append((run, None))
        else:
            handed.append((run, as_text(run.files, fetch)))
    return handed


def _clash(one: ProducedFile, other: ProducedFile) -> bool:
    """Returns whether two files cannot both be there, as when one's path is the other's folder."""
    if one.path == other.path:
        return one.sha256 != other.sha256
    return one.path.startswith(f"{other.path}/") or other.path.startswith(f"{one.path}/")
