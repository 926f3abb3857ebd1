"""An agent's try at a past fix. It starts from the fix's parent, and the fix's own tests judge it."""

from dataclasses import replace
from functools import partial

from tenderhall_agents.agent_settings import Agent, AgentFolders
from tenderhall_agents.attempt import Attempt
from tenderhall_agents.harnesses.protocol import Task
from tenderhall_agents.process import socket_server
from tenderhall_agents.projects.setup import Setup, SetupFailed
from tenderhall_agents.proof import run_check_command
from tenderhall_agents.proof.runs_and_reruns import ON_THE_BASE, ON_THE_WORK, Checks
from tenderhall_agents.proof.verdicts import Judgement
from tenderhall_agents.run import agent_turn, prompt_inputs
from tenderhall_agents.run.context import Context
from tenderhall_agents.run.result import Result, failure
from tenderhall_agents.run.site import examined
from tenderhall_agents.trials import hidden_tests, history, later_copies, seal
from tenderhall_agents.trials.history import Candidate
from tenderhall_agents.workspaces.collected_work import Work
from tenderhall_agents.workspaces.repository_workspace import GitWorkspace
from tenderhall_base.errors import Invalid
from tenderhall_base.wire.agents.trials import Variant
from tenderhall_base.wire.past_fixes import PastFix
from tenderhall_base.wire.projects import Access
from tenderhall_base.wire.verdicts import AT_A_LIMIT, FAULTS, Listed, Verdict


class _Unusable(Invalid):
    """The task is not fit for any agent."""


def try_task(run: Context) -> Result:
    """The verdict `cancelled` drops the task. Nothing has been spent then."""
    try:
        return _try(run)
    except (_Unusable, SetupFailed) as error:
        return Result(Judgement(Verdict.CANCELLED, str(error)))


def _try(run: Context) -> Result:
    site, order, project = run.site, run.lease.trial, run.lease.project
    assert order
    assert project
    assert order.fix
    fix = order.fix
    agent = _varied(AgentFolders(run.config.agents).load(run.lease.run.agent), order.variant)
    clone = site.clone(before=fix.commit)
    base = clone.repository.commit(f"{fix.commit}^")
    setup = site.setup(examined(project, clone, base, guesses=False)[0], clone, base, base)
    real = history.read(clone.repository.git, fix.commit, project.check, setup.folder)
    checks = site.checks(project.check, setup)
    baseline = checks.on_commit(base, ON_THE_BASE)  # It also fetches what the check needs, while that is allowed.
    workspace = GitWorkspace(run.workspace, clone, run.lease.tender, base, setup.folder, run.recorder.holds_a_secret)
    workspace.note_installed(setup.prepare(workspace.tree, base, site.spawner))
    task = _out_of_reach(run, _task_of(run, agent, setup), real, setup)
    with socket_server.serving_in_turn(site.folder / run_check_command.SOCKET, lambda _: "A trial gives no verdict."):
        attempt = agent_turn.perform(run, partial(prompt_inputs.trial_prompt, setup, baseline), task, setup)
    if attempt.verdict in FAULTS:
        return Result(Judgement(attempt.verdict, attempt.reason), attempt)
    run.output_gate.take_report(attempt)
    made = workspace.collect(run.output_gate.lets_out)
    shown = run.with_patch(made.findings, clone)
    try:
        return Result(run.output_gate.prohibition or _judged(fix, real, made, attempt, checks), attempt, shown)
    except Exception as error:
        return Result(failure(error), attempt, shown)


def _varied(agent: Agent, variant: Variant | None) -> Agent:
    if variant is None:
        return agent
    settings = {name: value for name, value in variant.model_dump(include={"model", "effort"}).items() if value}
    if unused := agent.config.unused & settings.keys():
        raise Invalid(f"the {agent.config.harness} harness does not take {', '.join(sorted(unused))}")
    return replace(agent, config=agent.config.model_copy(update=settings), persona=variant.persona or agent.persona)


def _task_of(run: Context, agent: Agent, setup: Setup) -> Task:
    """The hall's tools could find the fix on the board, in a tender or in memory, so the agent gets no token."""
    task = agent_turn.task_for(run, setup.project.check, setup, agent)
    variant = run.lease.trial and run.lease.trial.variant
    models = [variant.model] if variant and variant.model else task.models
    return replace(task, models=models, hall_url="", memory_url="", token="", access=Access())


def _out_of_reach(run: Context, task: Task, real: Candidate, setup: Setup) -> Task:
    if not (box := task.spawner.sandbox):
        return task
    access = seal.access_for(task.agent.config, setup)
    spawner = seal.sealed(task.spawner, access, setup.clone.repository)
    on_purpose = [*box.config.readable, *box.config.writable, AgentFolders(run.config.agents).folder(task.agent.name)]
    env = spawner.environment() | task.project_variables
    copies = later_copies.find(real, spawner, run.workspace.resolve(), env, on_purpose)
    if copies.installed:
        raise _Unusable(f"The set-up installs a later copy that holds the fix: {Listed.of(copies.installed)}.")
    if copies.on_the_host:
        run.recorder.add("note", f"These hold the fix, and are hidden: {Listed.of(map(str, copies.on_the_host))}.")
    agent = replace(task.agent, config=seal.without_the_web(task.agent.config))
    return replace(task, agent=agent, access=access, spawner=seal.hiding(spawner, copies.on_the_host))


def _judged(fix: PastFix, real: Candidate, made: Work, attempt: Attempt, checks: Checks) -> Judgement:
    """The tests alone decide, however the agent has ended."""
    assert checks.setup
    clone, work = checks.setup.clone, made.findings
    if not work.commit:
        return Judgement(attempt.verdict or Verdict.NO_CHANGE, attempt.reason or "It changed nothing.", checked=False)
    outcome = checks.on_commit(hidden_tests.laid_over_work(clone, real, made), ON_THE_WORK)
    if outcome.has_no_setup:  # A set-up that compiles fails on bad code. Then it still works on the base.
        checks.setup.must_run = True
        if checks.on_commit(work.base, ON_THE_BASE, is_fresh=True).has_no_setup:
            return Judgement(Verdict.ERROR, outcome.failure(), outcome.output)
    if not (shortfall := hidden_tests.shortfall(fix, outcome)):
        return Judgement(Verdict.PASSED, "It passes the tests of the real fix.", outcome.output, checked=True)
    verdict = attempt.verdict if attempt.verdict in AT_A_LIMIT else Verdict.CHECK_FAILED
    return Judgement(verdict, f"{attempt.reason} {shortfall}".strip(), outcome.output, checked=False)
