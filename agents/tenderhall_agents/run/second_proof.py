"""The second proof, which judges the work of a guest's run as this runner would have judged its own."""

from dataclasses import replace

from tenderhall_agents.attempt import Attempt
from tenderhall_agents.proof import verdicts
from tenderhall_agents.proof.verdicts import Judgement
from tenderhall_agents.run import resolving
from tenderhall_agents.run.context import Context
from tenderhall_agents.run.result import Result
from tenderhall_agents.session import Session
from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_agents.workspaces.branch_and_commit_names import branch_for
from tenderhall_agents.workspaces.folder_workspace import FolderWorkspace
from tenderhall_agents.workspaces.merging.pull_request_branch import with_unpushed
from tenderhall_agents.workspaces.merging.replay import replay
from tenderhall_base.wire.runs import Continuation, Findings, Run
from tenderhall_base.wire.tenders import Tender
from tenderhall_base.wire.verdicts import Verdict


def prove(run: Context, work: Run) -> Result:
    attempt = Attempt(report=work.report, commit_message=work.commit_message, is_structured=True)
    run.output_gate.take_report(attempt)
    found, made = _of_commit(run, work) if run.lease.tender.repo else _of_files(run, work)
    return Result(found, attempt, made)


def _of_commit(run: Context, work: Run) -> tuple[Judgement, Findings]:
    prepared = run.prepare()
    workspace, clone, start = prepared.workspace(run.site), prepared.setup.clone, prepared.start
    origin = Session(run.config.work, work, prepared.tender).origin
    made = workspace.examine(start.files, run.output_gate.lets_out)
    made.findings.unstored = made.findings.unstored or work.unstored
    branch = branch_for(work, clone.repository.git)
    if made.findings.commit and _tip_of(clone, branch) == made.findings.commit:
        stored = made.findings.model_copy(update={"branch": branch})
    else:
        stored = workspace.publish(made)
    stored = run.with_patch(stored, clone, _earlier_files(clone, prepared.tender, origin, start.base))
    if run.output_gate.prohibition:
        return run.output_gate.prohibition, stored
    if origin and origin.has_landed and not made.changed:
        return verdicts.UNCHANGED_SINCE_IT_LANDED, stored
    found = verdicts.on_an_unknown_base(prepared.judge.of_commit(made, work.report), start.conflicts)
    return resolving.judged(run, clone, found, stored)


def _tip_of(clone: BareClone, branch: str) -> str:
    return clone.repository.commit(branch) if clone.repository.git.has(branch) else ""


def _earlier_files(clone: BareClone, tender: Tender, origin: Continuation | None, base: str) -> str:
    """Returns a commit with the work that the run went on from, or "". A reviewer reads what has changed since."""
    earlier = next((run for run in tender.runs if origin and run.id == origin.run), None)
    if not (origin and earlier and earlier.commit and clone.git.has(earlier.commit)) or origin.has_landed:
        return ""
    if origin.head:
        return clone.commit(with_unpushed(clone, tender, earlier, origin.head).tree, base, "The pull request")
    return clone.commit(replay(clone, earlier.base, earlier.commit, base).tree, base, "The earlier work")


def _of_files(run: Context, work: Run) -> tuple[Judgement, Findings]:
    judge, workspace = run.folder_judge(), FolderWorkspace(run.workspace, run.outbox)
    workspace.restore(work.files, run.client.fetch_file)
    made = workspace.collect(run.output_gate.lets_out)
    if run.output_gate.prohibition:
        return run.output_gate.prohibition, made.findings
    made.findings.files += [file for file in work.files if not file.kept]
    made.findings.unstored = made.findings.unstored or work.unstored
    found = judge.of_files(made, work.report, workspace.copy_to)
    if found.verdict == Verdict.CHECK_FAILED and (lack := work.unstored or work.omitted):
        made.findings.unstored = lack  # With this, only a person may accept it.
        reason = f"Not stored: {lack}. The check fails without that, so it needs a review. {found.reason}"
        found = replace(found, verdict=Verdict.REVIEW, reason=reason)
    return found, made.findings
