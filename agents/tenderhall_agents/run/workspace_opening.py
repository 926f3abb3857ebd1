"""The opening of an agent's workspace: as an interrupted run left it, or new, with any earlier work put in."""

import shutil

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
    if progress and (kept := progress.checkout) and not progress.commit:
        workspace.take_up(kept.start, kept.index, kept.installed)
        return workspace, situation
    workspace.start = (progress and progress.commit) or start.files
    if workspace.start == start.base and not (situation.link and situation.link.has_landed):
        situation.teamwork = teamwork.hand_over(run.lease, workspace, run.client.fetch_file)
    installed = preparation.make_ready(run.site, prepared.setup, workspace.tree, workspace.start, start.base)
    workspace.note_installed(installed)
    situation.has_earlier_work |= _bring_back_kept_files(run, installed)
    commits = {"base": start.base, "earlier": start.files, "start": workspace.start, "conflicts": start.conflicts}
    run.session.begin(Checkout(**commits, index=workspace.tree.index.name, installed=workspace.installed))
    return workspace, situation


def in_a_folder(run: Context) -> tuple[FolderWorkspace, Situation]:
    workspace, situation, fetch = FolderWorkspace(run.workspace, run.outbox), _situation(run), run.client.fetch_file
    files = situation.earlier.files if situation.earlier else []
    situation.has_earlier_work = bool(files)
    situation.failed_change = as_text(situation.failed.files, fetch) if situation.failed else ""
    if not run.session.progress:
        if files:
            workspace.restore(files, fetch)
        else:
            situation.teamwork = teamwork.hand_over(run.lease, workspace, fetch)
        situation.has_earlier_work |= _bring_back_kept_files(run, set())
        run.session.begin(None)
    return workspace, situation


def _situation(run: Context) -> Situation:
    session, tender = run.session, run.lease.tender
    earlier, failed = earlier_run(session, tender), None if session.origin else last_setback(tender)
    return Situation(session.origin, earlier, session.was_interrupted, bool(session.progress), failed)


def _bring_back_kept_files(run: Context, installed: set[str]) -> bool:
    """Copies in what the earlier run made and could not store, such as ignored files. Returns whether there was any."""
    links = filter(None, [run.session.origin, run.lease.run.continuation])
    places = [place for link in links if (place := run.config.kept / link.run).is_dir()]
    for place in dict.fromkeys(places):
        for source in (place / path for path, _ in walk(place)):
            name = source.relative_to(place)
            is_own = ".git" not in name.parts and installed.isdisjoint(map(str, (name, *name.parents)))
            is_a_file = source.is_symlink() or source.is_file()
            if is_own and is_a_file and not is_behind_a_link(run.workspace, str(name)):
                remove_tree(run.workspace / name)
                (run.workspace / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, run.workspace / name, follow_symlinks=False)
    return bool(places)
