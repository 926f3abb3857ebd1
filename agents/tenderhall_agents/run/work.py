"""An agent or a person does a tender's work, or an external agent's work is checked. It is stored and judged."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from tenderhall_agents.attempt import Attempt
from tenderhall_agents.gates import input_gate
from tenderhall_agents.harnesses.claude.harness import ClaudeHarness
from tenderhall_agents.process import socket_server
from tenderhall_agents.proof import run_check_command, verdicts
from tenderhall_agents.proof.judge import Judge
from tenderhall_agents.proof.verdicts import Judgement
from tenderhall_agents.run import agent_turn, planning, prompt_inputs, resolving, workspace_opening
from tenderhall_agents.run.context import Context
from tenderhall_agents.run.kept_workspaces import keep, not_stored
from tenderhall_agents.run.preparation import Prepared
from tenderhall_agents.run.result import Result, failure
from tenderhall_agents.workspaces.collected_work import Work
from tenderhall_agents.workspaces.folder_workspace import FolderWorkspace
from tenderhall_agents.workspaces.repository_workspace import GitWorkspace
from tenderhall_base.errors import HallError, Invalid
from tenderhall_base.wire.gates import HOLDS
from tenderhall_base.wire.runs import Findings
from tenderhall_base.wire.verdicts import AT_A_LIMIT, RETRIED, Verdict


def work(run: Context) -> Result:
    if (ruling := input_gate.on_tender(run.gates)) and not ruling.passes:
        return Result(Judgement(Verdict.BLOCKED, ruling.account, hold=HOLDS[ruling.verdict]))
    if run.lease.tender.plan:
        return planning.plan(run)
    return _in_a_repository(run) if run.lease.tender.repo else _in_a_folder(run)


def check(run: Context) -> Result:
    """Judges the report or the branch that an external agent has handed in, or the workspace that a person has."""
    if run.lease.run.continuation:
        if not run.session.progress:
            raise Invalid(f"the workspace that was handed back is gone from {run.workspace}")
        return _in_a_repository(run) if run.lease.tender.repo else _in_a_folder(run)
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
    return Result(_judged(run, attempt, made, partial(prepared.judge.of_commit, made)), attempt, stored)


def attach(run: Context) -> Result:
    """Makes the workspace ready for a person, and leaves it."""
    session = run.session
    if run.lease.tender.repo:
        workspace, _ = workspace_opening.in_a_repository(run, run.prepare())
        workspace.renew_git_folder()
    else:
        workspace_opening.in_a_folder(run)
    assert session.progress
    session.progress.is_attached, session.progress.attempt = True, None
    session.save()
    conversation = ClaudeHarness().conversation(session.folder, session.state.speaker, run.site.spawner)
    places = Findings(workspace=str(run.workspace), conversation=str(conversation or ""))
    return Result(Judgement(Verdict.HANDED_ON, f"The workspace is in {run.workspace}"), made=places)


def _finished(run: Context) -> Attempt | None:
    """Returns the attempt if only its verdict is missing, since a person has done the work or the agent is through."""
    if run.lease.run.kind == "check":
        return Attempt(report="The operator finished the work by hand.", is_structured=True)
    progress = run.session.progress
    if progress and progress.attempt and run.session.state.told >= len(run.lease.tender.guidance):
        run.recorder.add("note", "The agent had finished before the interruption, so its work is only judged.")
        return replace(progress.attempt)
    if run.session.was_interrupted and not run.lease.run.limit_tokens:
        return Attempt().end(Verdict.OVER_LIMIT, "The budget was spent before the agent could finish.")
    return None


def _in_a_repository(run: Context) -> Result:
    prepared, attempt = run.prepare(), _finished(run)
    attempt = attempt or resolving.needless_attempt(run, prepared.start)
    workspace, situation = workspace_opening.in_a_repository(run, prepared)
    if attempt is None:
        prompter, judge = partial(prompt_inputs.task_prompt, situation, prepared), prepared.judge
        with _answering(run, lambda: judge.of_commit(workspace.preview(run.site.copy_of_the_workspace), "")):
            attempt = agent_turn.take(run, prompter, prepared.tender.check, prepared.setup)
    if attempt.verdict in RETRIED:
        return Result(Judgement(attempt.verdict, attempt.reason), attempt)
    return _judge_repository(run, attempt, workspace, prepared)


def _judge_repository(run: Context, attempt: Attempt, workspace: GitWorkspace, prepared: Prepared) -> Result:
    judge, start, progress = prepared.judge, prepared.start, run.session.progress
    assert progress
    try:
        run.output_gate.take_report(attempt)
        made = workspace.collect(run.output_gate.lets_out)
        earlier = start.files if start.files != start.base else ""
        stored = run.with_patch(workspace.publish(made), workspace.clone, earlier)
    except Exception as error:
        return not_stored(run, attempt, error, workspace)
    place = run.config.kept / run.lease.run.id
    try:
        if made.left_out and not stored.unstored:
            workspace.set_aside(made.left_out, place)
        if judge.checks and stored.commit and not stored.unstored:
            progress.commit = stored.commit
            run.session.save()
            judge.checks.take_over(workspace.tree)
        found = _judged(run, attempt, made, partial(judge.of_commit, made))
        found, stored = resolving.judged(run, workspace.clone, found, stored)
    except Exception as error:
        found = failure(error)
    note = f"\nWhat was left out is kept in {place}" if place.exists() else ""
    is_kept = stored.unstored and found.verdict not in RETRIED
    return Result(found, attempt, stored, keep(run, workspace) if is_kept else note)


def _in_a_folder(run: Context) -> Result:
    judge, attempt = run.folder_judge(), _finished(run)
    workspace, situation = workspace_opening.in_a_folder(run)

    def judge_now() -> Judgement:
        copy_to = partial(workspace.copy_to, source=run.site.copy_of_the_workspace())
        return judge.of_files(Work(Findings(), changed=True), "", copy_to)

    if attempt is None:
        prompter = partial(prompt_inputs.task_prompt, situation, None)
        with _answering(run, judge_now):
            attempt = agent_turn.take(run, prompter, run.lease.tender.check, None)
    if attempt.verdict in RETRIED:
        return Result(Judgement(attempt.verdict, attempt.reason), attempt)
    run.output_gate.take_report(attempt)
    return _judge_folder(run, attempt, workspace, judge)


def _judge_folder(run: Context, attempt: Attempt, workspace: FolderWorkspace, judge: Judge) -> Result:
    try:
        made = workspace.collect(run.output_gate.lets_out)
    except Exception as error:
        return not_stored(run, attempt, error)
    found = _judged(run, attempt, made, lambda report: judge.of_files(made, report, workspace.copy_to))
    is_kept = made.findings.unstored and found.verdict not in RETRIED
    return Result(found, attempt, made.findings, keep(run) if is_kept else "")


def _judged(run: Context, attempt: Attempt, made: Work, judge: Callable[[str], Judgement]) -> Judgement:
    """An error while judging must not lose the work, which is stored by now."""
    try:
        if attempt.verdict in AT_A_LIMIT and made.changed and not run.lease.tender.answers:
            stop = Judgement(attempt.verdict, attempt.reason)
            return run.output_gate.prohibition or verdicts.at_a_limit(stop, judge(attempt.report))
        if (origin := run.session.origin) and origin.has_landed and not made.changed:
            return run.ending(attempt) or verdicts.UNCHANGED_SINCE_IT_LANDED
        return run.ending(attempt) or judge(attempt.report)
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
