"""A reviewer agent reads a copy of the work. Whatever it changes there is thrown away."""

from functools import partial

from tenderhall_agents.proof.verdicts import Judgement
from tenderhall_agents.run import agent_turn, preparation, prompt_inputs
from tenderhall_agents.run.context import Context
from tenderhall_agents.run.result import Result
from tenderhall_agents.workspaces.folder_workspace import FolderWorkspace
from tenderhall_agents.workspaces.tree import Tree
from tenderhall_base.wire.runs import Findings
from tenderhall_base.wire.verdicts import Verdict


def review(run: Context) -> Result:
    tender, setup, patch = run.lease.tender, None, ""
    work = tender.work
    if tender.repo:
        clone = run.site.clone()
        commit = clone.repository.commit((work and (work.commit or work.base)) or tender.base or "HEAD")
        setup = preparation.setup_as_proven(run.site, run.lease, clone, (work and work.base) or commit)
        preparation.make_ready(run.site, setup, Tree(clone, run.workspace), commit)
        patch = clone.patch(work) if work and work.commit else ""
    else:
        FolderWorkspace(run.workspace, run.outbox).restore(work.files if work else [], run.client.fetch_file)
    attempt = agent_turn.take(run, partial(prompt_inputs.review_prompt, patch), tender.check, setup)
    if not attempt.fault:
        run.output_gate.take_report(attempt)
    if ending := run.ending(attempt):
        return Result(ending, attempt)
    found = Judgement(Verdict.REVIEWED, f"Its decision: {attempt.decision or 'none that could be read'}.")
    return Result(found, attempt, Findings(decision=attempt.decision))
