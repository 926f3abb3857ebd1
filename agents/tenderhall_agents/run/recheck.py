"""The recheck, which judges a tender's stored work again under its terms as they are now."""

from collections.abc import Callable

from tenderhall_agents.proof.judge import Judge
from tenderhall_agents.proof.verdicts import Judgement
from tenderhall_agents.run.context import Context
from tenderhall_agents.run.preparation import Prepared
from tenderhall_agents.run.result import Result
from tenderhall_agents.run.site import Site
from tenderhall_agents.workspaces.collected_work import Work
from tenderhall_agents.workspaces.folder_workspace import FolderWorkspace
from tenderhall_base.errors import Invalid
from tenderhall_base.files_and_disk import remove_tree
from tenderhall_base.wire.runs import Findings, Rejudged, Run
from tenderhall_base.wire.verdicts import Verdict


def recheck(run: Context) -> Result:
    stored, rejudged = run.lease.tender.recheckable, []
    prepared = run.prepare() if run.lease.tender.repo else None
    for earlier in stored:
        if prepared:
            found, made = _of_commit(run.site, prepared, earlier)
            made = run.with_patch(made, prepared.setup.clone)
        else:
            found, made = _of_files(run.site, run.folder_judge(), earlier, run.client.fetch_file)
        rejudged.append(Rejudged(run=earlier.id, verdict=found.verdict, findings=run.evidence(found, made)))
    return Result(Judgement(Verdict.REVIEWED, ""), rejudged=rejudged)


def _of_commit(site: Site, prepared: Prepared, run: Run) -> tuple[Judgement, Findings]:
    """Judges work on the base as it is now, which may have been mended. Work that does not fit keeps its own base."""
    clone = prepared.setup.clone
    # On the user's own branch, a pull request's work would take in commits that they have not pushed.
    workspace = prepared.workspace(site, run.base if prepared.tender.live_pull_request else "")
    try:
        work = workspace.adopt(run.commit, _as_screened)
    except Invalid:
        work = None
    if work is None or not work.findings.commit:
        workspace = prepared.workspace(site, run.base)
        work = workspace.adopt(run.commit, _as_screened)
    work.findings.unstored = run.unstored
    branch = run.branch if work.findings.commit == run.commit else f"{clone.branch}-{run.attempt}"
    found = work.findings if branch == run.branch else workspace.publish(work, branch)
    return prepared.judge.of_commit(work, run.report), found.model_copy(update={"branch": branch})


def _of_files(site: Site, judge: Judge, run: Run, fetch: Callable[[str], bytes]) -> tuple[Judgement, Findings]:
    remove_tree(site.folder / "work")
    workspace = FolderWorkspace(site.folder / "work", site.folder / "outbox")
    workspace.restore(run.files, fetch)
    work = Work(Findings(files=run.files, unstored=run.unstored), changed=True)
    return judge.of_files(work, run.report, workspace.copy_to), work.findings


def _as_screened(_: object) -> bool:
    """Lets the work through, since the output gate has ruled on it already."""
    return True
