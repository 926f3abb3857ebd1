"""An agent does a tender's work, or an external agent's work is checked. Either way, the work is stored and judged."""

import contextlib
from collections.abc import Callable
from functools import partial

from tenderhall_agents.attempt import Attempt
from tenderhall_agents.gates import input_gate
from tenderhall_agents.process import socket_server
from tenderhall_agents.proof import run_check_command
from tenderhall_agents.proof.judge import Judge
from tenderhall_agents.proof.verdicts import Judgement
from tenderhall_agents.run import preparation, prompt_inputs, teamwork
from tenderhall_agents.run.context import Context
from tenderhall_agents.run.kept_workspaces import keep, not_stored
from tenderhall_agents.run.result import Result, failure
from tenderhall_agents.workspaces.collected_work import Work
from tenderhall_agents.workspaces.folder_workspace import FolderWorkspace
from tenderhall_base.errors import HallError, Invalid
from tenderhall_base.wire.gates import HOLDS
from tenderhall_base.wire.runs import Findings
from tenderhall_base.wire.verdicts import RETRIED, Verdict


def work(run: Context) -> Result:
    if (ruling := input_gate.on_tender(run.gates)) and not ruling.passes:
        return Result(Judgement(Verdict.BLOCKED, ruling.account, hold=HOLDS[ruling.verdict]))
    return _in_a_repository(run) if run.lease.tender.repo else _in_a_folder(run)


def check(run: Context) -> Result:
    """Judges the report or the branch that an external agent has handed in."""
    attempt = Attempt(report=run.lease.run.report, is_structured=True)
    if not run.lease.tender.repo:
        return _judge_folder(run, attempt, FolderWorkspace(run.workspace, run.outbox), run.folder_judge())
    prepared = run.prepare()
    workspace = prepared.workspace(run.site)
    try:
        made = workspace.adopt(run.lease.run.branch, run.output_gate.lets_out)
    except Invalid as error:
        return Result(Judgement(Verdict.NO_CHANGE, str(error)), attempt)
    stored = run.with_patch(workspace.publish(made), prepared.setup.clone)
    return Result(_judged(run, attempt, lambda: prepared.judge.of_commit(made, attempt.report)), attempt, stored)


def _in_a_repository(run: Context) -> Result:
    prepared = run.prepare()
    setup, judge, workspace = prepared.setup, prepared.judge, prepared.workspace(run.site)
    handed = teamwork.hand_over(run.lease, workspace, run.client.fetch_file)
    workspace.note_installed(preparation.make_ready(run.site, setup, workspace.tree, workspace.start, setup.base))
    prompt = prompt_inputs.task_prompt(run.lease.model_copy(update={"tender": prepared.tender}), handed, prepared)
    with _answering(run, lambda: judge.of_commit(workspace.preview(run.site.copy_of_the_workspace), "")):
        attempt = run.run_agent(prompt, prepared.tender.check, setup)
    if attempt.verdict in RETRIED:
        return Result(Judgement(attempt.verdict, attempt.reason), attempt)

    try:
        made = workspace.collect(run.output_gate.lets_out)
        stored = run.with_patch(workspace.publish(made), setup.clone)
    except Exception as error:
        return not_stored(run, attempt, error, workspace)
    place = run.config.kept / run.lease.run.id
    try:
        if made.left_out and not stored.unstored:
            workspace.set_aside(made.left_out, place)
        if judge.checks and not stored.unstored:
            judge.checks.take_over(workspace.tree)
        found = run.ending(attempt) or judge.of_commit(made, attempt.report)
    except Exception as error:
        found = failure(error)
    note = f"\nWhat was left out is kept in {place}" if place.exists() else ""
    return Result(found, attempt, stored, keep(run, workspace) if stored.unstored else note)


def _in_a_folder(run: Context) -> Result:
    judge, workspace = run.folder_judge(), FolderWorkspace(run.workspace, run.outbox)
    prompt = prompt_inputs.task_prompt(run.lease, teamwork.hand_over(run.lease, workspace, run.client.fetch_file))

    def judge_now() -> Judgement:
        copy_to = partial(workspace.copy_to, source=run.site.copy_of_the_workspace())
        return judge.of_files(Work(Findings(), changed=True), "", copy_to)

    with _answering(run, judge_now):
        attempt = run.run_agent(prompt, run.lease.tender.check, None)
    if attempt.verdict in RETRIED:
        return Result(Judgement(attempt.verdict, attempt.reason), attempt)
    return _judge_folder(run, attempt, workspace, judge)


def _judge_folder(run: Context, attempt: Attempt, workspace: FolderWorkspace, judge: Judge) -> Result:
    try:
        made = workspace.collect(run.output_gate.lets_out)
    except Exception as error:
        return not_stored(run, attempt, error)
    found = _judged(run, attempt, lambda: judge.of_files(made, attempt.report, workspace.copy_to))
    return Result(found, attempt, made.findings, keep(run) if made.findings.unstored else "")


def _judged(run: Context, attempt: Attempt, judge: Callable[[], Judgement]) -> Judgement:
    """An error while judging must not lose the work, which is stored by now."""
    try:
        return run.ending(attempt) or judge()
    except Exception as error:
        return failure(error)


def _answering(run: Context, judge_now: Callable[[], Judgement]) -> contextlib.AbstractContextManager[None]:
    """Answers `run-check --verdict` while the agent works."""

    def answer(_: bytes) -> str:
        try:
            return run_check_command.told(judge_now())
        except (HallError, OSError) as error:
            return f"There is no verdict: {error}"

    return socket_server.serving_in_turn(run.site.folder / run_check_command.SOCKET, answer)
