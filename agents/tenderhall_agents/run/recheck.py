"""The recheck, which judges a tender's stored work again under its terms as they are now."""

import contextlib
from collections.abc import Callable

from tenderhall_agents.attempt import Attempt
from tenderhall_agents.gates.output_gate import OutputGate
from tenderhall_agents.proof import verdicts
from tenderhall_agents.proof.judge import Judge
from tenderhall_agents.proof.verdicts import Circumstances, Judgement
from tenderhall_agents.run import guests_work, second_proof
from tenderhall_agents.run.context import Context
from tenderhall_agents.run.preparation import Prepared
from tenderhall_agents.run.result import Result
from tenderhall_agents.run.site import Site
from tenderhall_agents.workspaces.collected_work import Screen, Work
from tenderhall_agents.workspaces.folder_workspace import FolderWorkspace
from tenderhall_base.errors import Invalid
from tenderhall_base.files_and_disk import remove_tree
from tenderhall_base.wire.runs import Findings, Rejudged, Run
from tenderhall_base.wire.verdicts import Verdict


def recheck(run: Context) -> Result:
    lease, rejudged = run.lease, []
    if lease.run.proves and lease.tender.last_attempt:
        return second_proof.prove(run, lease.tender.last_attempt)
    prepared = run.prepare() if lease.tender.repo else None
    for earlier in lease.tender.recheckable:
        # The output gate has ruled on any other work already.
        is_doubted = guests_work.is_doubted(lease, earlier)
        gate = OutputGate(run.gates)
        screen = gate.lets_out if is_doubted else None
        if is_doubted:
            gate.take_report(Attempt(report=earlier.report, commit_message=earlier.commit_message))
        if prepared:
            found, made = _of_commit(run.site, prepared, earlier, screen)
            made = run.with_patch(made, prepared.setup.clone)
        else:
            found, made = _of_files(run.site, run.folder_judge(), earlier, run.client.fetch_file, screen)
        found = gate.prohibition or verdicts.final(found, Circumstances(doubts=gate.doubts))
        rejudged.append(Rejudged(run=earlier.id, verdict=found.verdict, findings=run.evidence(found, made)))
    return Result(Judgement(Verdict.REVIEWED, ""), rejudged=rejudged)


def _of_commit(site: Site, prepared: Prepared, run: Run, screen: Screen | None) -> tuple[Judgement, Findings]:
    """Judges work on the base as it is now, which may have been mended. Work that does not fit keeps its own base.

    Only a guest's work that the hall has not seen yet comes with a `screen`.
    """
    clone, work, conflicts = prepared.setup.clone, None, list[str]()
    workspace = prepared.workspace(site)
    # On the user's own branch, a pull request's work would take in commits that they have not pushed.
    if not prepared.tender.live_pull_request:
        with contextlib.suppress(Invalid):
            work = workspace.adopt(run.commit, screen or _as_screened)
    if work is None or not (work.findings.commit or work.findings.unstored):
        if screen:
            start = guests_work.placed(clone, prepared.tender, run, prepared.setup.base)
            workspace, conflicts = prepared.workspace(site, start.base), start.conflicts
            work = workspace.examine(start.files, screen)
        else:
            workspace = prepared.workspace(site, run.base)
            work = workspace.adopt(run.commit, _as_screened)
    work.findings.unstored = work.findings.unstored or run.unstored
    is_as_it_was = work.findings.commit == run.commit and not screen  # A guest's branch may have moved.
    branch = run.branch if is_as_it_was else f"{clone.branch}-{run.attempt}"
    found = work.findings if is_as_it_was else workspace.publish(work, branch)
    judged = verdicts.on_an_unknown_base(prepared.judge.of_commit(work, run.report), conflicts)
    return judged, found.model_copy(update={"branch": branch})


def _of_files(
    site: Site, judge: Judge, run: Run, fetch: Callable[[str], bytes], screen: Screen | None
) -> tuple[Judgement, Findings]:
    remove_tree(site.folder / "work")
    workspace = FolderWorkspace(site.folder / "work", site.folder / "outbox")
    workspace.restore(run.files, fetch)
    if screen:
        workspace.collect(screen)
    work = Work(Findings(files=run.files, unstored=run.unstored), changed=True)
    return judge.of_files(work, run.report, workspace.copy_to), work.findings


def _as_screened(_: object) -> bool:
    return True
