"""The agent's part of a run: its task, its prompts, and its going on with an earlier conversation."""

from collections.abc import Callable
from dataclasses import replace

from tenderhall_agents.agent_settings import Agent, AgentFolders
from tenderhall_agents.attempt import Attempt
from tenderhall_agents.gates import input_gate
from tenderhall_agents.harnesses.protocol import Task
from tenderhall_agents.harnesses.registry import harness_for
from tenderhall_agents.process.spawner import Spawner
from tenderhall_agents.projects import hook_install
from tenderhall_agents.projects.setup import Setup
from tenderhall_agents.proof.run_check_command import RunCheck, on_changed_files
from tenderhall_agents.run import access, memory, prompt_inputs, remote_order
from tenderhall_agents.run.context import Context
from tenderhall_agents.run.result import failure
from tenderhall_agents.session import CONVERSATION
from tenderhall_base.files_and_disk import remove_tree
from tenderhall_base.wire.agents.roster import Lease
from tenderhall_base.wire.projects import Access
from tenderhall_base.wire.verdicts import FAULTS, Verdict
from tenderhall_constitution import roles

# Given the lease, and how many of the tender's notes a resumed conversation has had (or None), it returns the prompt.
Prompter = Callable[[Lease, int | None], str]


def take(run: Context, prompter: Prompter, check: str, setup: Setup | None) -> Attempt:
    agent = AgentFolders(run.config.agents).load(run.lease.run.agent)
    return perform(run, prompter, task_for(run, check, setup, agent), setup)


def perform(run: Context, prompter: Prompter, task: Task, setup: Setup | None) -> Attempt:
    """Runs the agent, and notes in the session once it has finished, so that no later run pays for that again."""
    state, steers = run.session.state, _Steers(run)
    task = replace(task, new_steers=steers.take_new)
    for text in steers.take_new():  # These came during the set-up, and go into the prompt.
        run.recorder.add("steer", text)
    if state.progress:
        state.progress.attempt = None
    attempt = Attempt()
    try:
        harness = harness_for(task.agent.config)
        if conversation := harness.conversation(task.scratch, task.agent.name, task.spawner):
            prompt = prompter(steers.in_the_lease(), state.told)
            attempt = harness.work(_prompted(run, replace(task, conversation=conversation), prompt, []))
        if attempt.could_not_resume:
            run.recorder.add("note", f"The conversation cannot go on, so the agent starts a new one. {attempt.reason}")
            remove_tree(task.scratch / CONVERSATION)
        if task.agent.config.is_remote:
            attempt = harness.work(replace(task, order=remote_order.of(run, steers.in_the_lease(), task, setup)))
        elif attempt.could_not_resume or not conversation:
            attempt = harness.work(_from_the_start(run, task, prompter(steers.in_the_lease(), None), setup))
    except Exception as error:
        broken = failure(error)
        attempt.end(broken.verdict, broken.reason)
    attempt.memories = state.memories
    # What has interrupted the run may also be why the agent crashed, or could not write.
    if attempt.verdict not in (*FAULTS, Verdict.CRASHED) and not run.was_disk_full():
        state.told = len(run.lease.tender.guidance) + run.recorder.steers_read
        if state.progress:
            state.progress.attempt = replace(attempt)
        run.session.save_if_there_is_room()
    return attempt


class _Steers:
    def __init__(self, run: Context) -> None:
        self._run, self._taken = run, list[str]()

    def take_new(self) -> list[str]:
        new = self._run.steers[len(self._taken) :]
        self._taken += new
        return new

    def in_the_lease(self) -> Lease:
        lease = self._run.lease
        tender = lease.tender.model_copy(update={"guidance": [*lease.tender.guidance, *self._taken]})
        return lease.model_copy(update={"tender": tender})


def _from_the_start(run: Context, task: Task, prompt: str, setup: Setup | None) -> Task:
    recalled = memory.wake(run.config.memory_url, run.lease, run.recorder, setup)
    preamble, run.session.state.memories = input_gate.on_memories(run.gates, *recalled)
    run.session.save()
    prompt += prompt_inputs.surroundings_prompt(task.spawner, task.access)
    prompt += prompt_inputs.senses_and_memory_prompt(run.lease, preamble)
    run.recorder.add("system", task.system_prompt)
    return _prompted(run, task, prompt, run.session.state.memories)


def _prompted(run: Context, task: Task, prompt: str, memories: list[str]) -> Task:
    task = replace(task, prompt=run.recorder.without_secrets(prompt))
    run.recorder.add("prompt", task.prompt, prompt_inputs.sources(run.lease, memories))
    return task


def task_for(run: Context, check: str, setup: Setup | None, agent: Agent) -> Task:
    config, lease, charter = run.config, run.lease, run.gates.charter
    given = agent.config.access.joined(lease.project.access) if lease.project else agent.config.access
    spawner, folder = _spawner_for(run, agent, check, setup, given), run.workspace / (setup.folder if setup else "")
    tracked = setup.clone.files(setup.base) if setup else {}
    run_check = RunCheck(check, folder, config.check_timeout) if check else None
    if run_check and setup and lease.run.kind == "work" and (hooks := hook_install.of(setup)).ids:
        run_check = replace(run_check, hooks=on_changed_files(hooks, run.workspace, setup.base))
        spawner = spawner.allowing(readable=[hooks.folder])

    def on_the_base(path: str) -> bytes:
        is_a_file = tracked.get(path, "").startswith("100")
        return setup.clone.content(setup.base, path) if setup and is_a_file else b""

    return Task(
        agent=agent,
        system_prompt=run.recorder.without_secrets(prompt_inputs.system_prompt(agent, charter)),
        prompt="",
        check=run_check,
        purpose="review" if lease.run.kind == "review" else "plan" if lease.tender.plan else "work",
        models=roles.models_of(charter, agent.name, agent.config.model),
        budget_usd=lease.run.limit_usd,
        budget_tokens=lease.run.limit_tokens,
        hall_url=spawner.address_of(config.federation_url),
        memory_url=spawner.address_of(config.memory_url),
        token=lease.token,
        workspace=run.workspace,
        scratch=run.site.folder,
        spawner=spawner,
        recorder=run.recorder,
        unreadable=charter.authority.unreadable,
        gate=run.tool_gate,
        telemetry=run.gates.telemetry,
        model_settings=config.models,
        project_variables=setup.variables(run.workspace, check) if setup else {},
        access=given,
        tracked_files=list(tracked),
        project_folder=setup.folder if setup else "",
        on_the_base=on_the_base,
    )


def _spawner_for(run: Context, agent: Agent, check: str, setup: Setup | None, given: Access) -> Spawner:
    config = run.config
    spawner = access.granted(run.site.spawner, agent.config.access, agent.name, config).allowing(
        commands=[agent.config.command, check, *given.mcp_servers.values()],
        readable=[AgentFolders(config.agents).folder(agent.name)],
        services=filter(None, [config.federation_url, config.memory_url]),
    )
    return setup.confine(spawner) if setup else spawner
