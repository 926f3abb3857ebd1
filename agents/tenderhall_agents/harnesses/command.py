"""Any command as an agent: the prompt goes to its stdin, and its stdout is its report."""

from tenderhall_agents.agent import Agent
from tenderhall_agents.harnesses.harness import NOT_FOUND_OR_NOT_RUNNABLE, Attempt, Task
from tenderhall_agents.recording import Capture
from tenderhall_agents.shell_words import simple_commands
from tenderhall_base.wire.runs import Fault, Verdict


class CommandHarness:
    def account(self, agent: Agent) -> str:
        return f"command:{agent.name}"

    def work(self, task: Task) -> Attempt:
        config = task.agent.config
        stdout, stderr = Capture(task.recorder, "text"), Capture(task.recorder, "stderr")
        ended = task.shell.run(
            ["sh", "-c", config.command],
            task.workspace,
            task.environment(),
            config.timeout_seconds,
            stdout,
            stderr,
            stdin=f"{task.system_prompt}\n{task.prompt}",
        )
        attempt = Attempt(report=stdout.text, stderr=stderr.text, returncode=ended.code)
        if ended.timed_out:
            return attempt.time_out(task.agent)
        if ended.code in NOT_FOUND_OR_NOT_RUNNABLE and _could_not_start(config.command, attempt.stderr):
            return attempt.park(Fault(cause="missing_binary", detail=task.recorder.safe(attempt.stderr.strip(), 500)))
        if ended.code:
            return attempt.end(Verdict.CRASHED, f"The agent's command exited with {ended.code}.")
        return attempt


def _could_not_start(command: str, stderr: str) -> bool:
    """The shell names the program that it missed. If the agent ran and then missed one, that is its own failure."""
    return any(f": {words[0]}: " in stderr for words in simple_commands(command))
