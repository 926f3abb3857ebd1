"""The opening of an agent's workspace: as an interrupted run left it, or new, with any earlier work put in."""

import shutil
from pathlib import Path

from tenderhall_agents.run import preparation, teamwork
from tenderhall_agents.run.context import Context
from tenderhall_agents.run.preparation import Prepared
from tenderhall_agents.run.prompt_inputs import Situation, last_setback
from tenderhall_agents.run.starting_point import earlier_run
from tenderhall_agents.session import Checkout
from tenderhall_agents.workspaces.fingerprints import walk
from tenderhall_agents.workspaces.folder_workspace import FolderWorkspace, as_text
from tenderhall_agents.workspaces.repository_workspace import GitWorkspace
from tenderhall_agents.workspaces.tree import is_behind_a_link
from tenderhall_base.files_and_disk import remove_tree


def in_a_repository(run: Context, prepared: Prepared) -> tuple[GitWorkspace, Situation]:
    workspace, progress, start = prepared.workspace(run.site), run.session.progress, prepared.start
    situation = _situation(run)
    situation.conflicts, situation.has_earlier_work = start.conflicts, start.files != start.base
    if (failed := situation.failed) and failed.commit and workspace.clone.git.has(failed.commit):
        situation.failed_change = workspace.clone.patch(failed)
    is_new = not progress and start.files == start.base and not (situation.link and situation.link.has_landed)
    if is_new or _only_reads_its_team(run):
        situation.teamwork = teamwork.hand_over(run.lease, workspace, run.client.fetch_file)
    if progress and (kept := progress.checkout) and not progress.commit:
        workspace.take_up(kept.start, kept.index, kept.installed)
        return workspace, situation
    if not is_new:
        workspace.start = (progress and progress.commit) or start.files
    installed = preparation.make_ready(run.site, prepared.setup, workspace.tree, workspace.start, start.base)
    workspace.note_installed(installed)
    for place in _bring_back_kept_files(run, installed):
        situation.has_earlier_work = True
        workspace.take_history_from(place / ".git")
    commits = {"base": start.base, "earlier": start.files, "start": workspace.start, "conflicts": start.conflicts}
    run.session.begin(Checkout(**commits, index=workspace.tree.index.name, installed=workspace.installed))
    return workspace, situation


def in_a_folder(run: Context) -> tuple[FolderWorkspace, Situation]:
    workspace, situation, fetch = FolderWorkspace(run.workspace, run.outbox), _situation(run), run.client.fetch_file
    files = situation.earlier.files if situation.earlier else []
    situation.has_earlier_work = bool(files)
    situation.failed_change = as_text(situation.failed.files, fetch) if situation.failed else ""
    if not (run.session.progress or files) or _only_reads_its_team(run):
        situation.teamwork = teamwork.hand_over(run.lease, workspace, fetch)
    if not run.session.progress:
        workspace.restore(files, fetch)
        situation.has_earlier_work |= bool(_bring_back_kept_files(run, set()))
        run.session.begin(None)
    return workspace, situation


def _only_reads_its_team(run: Context) -> bool:
    """Then the team's work is never in the workspace, so every prompt must show it."""
    return bool(run.lease.tender.team and not run.lease.tender.team.builds_on_them)


def _situation(run: Context) -> Situation:
    session, tender = run.session, run.lease.tender
    earlier, failed = earlier_run(session, tender), None if session.origin else last_setback(tender)
    return Situation(session.origin, earlier, session.was_interrupted, bool(session.progress), failed)


def _bring_back_kept_files(run: Context, installed: set[str]) -> list[Path]:
    """Copies in what earlier runs made and could not store, such as ignored files. Returns where that was kept."""
    places = [place for each in reversed(run.session.earlier_runs) if (place := run.config.kept / each.id).is_dir()]
    for place in places:
        for source in (place / path for path, _ in walk(place)):
            name = source.relative_to(place)
            is_own = ".git" not in name.parts and installed.isdisjoint(map(str, (name, *name.parents)))
            is_a_file = source.is_symlink() or source.is_file()
            if is_own and is_a_file and not is_behind_a_link(run.workspace, str(name)):
                remove_tree(run.workspace / name)
                (run.workspace / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, run.workspace / name, follow_symlinks=False)
    return places
