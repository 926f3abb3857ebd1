"""Any command as an agent: the prompt goes to its stdin, and its stdout is its report."""

import re
from typing import Any

from pydantic import ValidationError

from tenderhall_agents.agent import Agent
from tenderhall_agents.harnesses.harness import NOT_FOUND_OR_NOT_RUNNABLE, Attempt, Task
from tenderhall_agents.recording import Capture
from tenderhall_base.errors import Invalid
from tenderhall_base.files import read_text
from tenderhall_base.shell_syntax import simple_commands
from tenderhall_base.wire.common import describe
from tenderhall_base.wire.runs import Fault, Usage, Verdict

_DECISION = re.compile(
    r"^\W*(?:VERDICT|DECISION)\W*:\W*(accept|reject|unsure)(?:ed)?\W*$", re.IGNORECASE | re.MULTILINE
)


class CommandHarness:
    def account(self, agent: Agent) -> str:
        return f"command:{agent.name}"

    def work(self, task: Task) -> Attempt:
        config = task.agent.config
        stdout, stderr = Capture(task.recorder, "text"), Capture(task.recorder, "stderr")
        try:
            ended = task.shell.run(
                ["sh", "-c", config.command],
                task.workspace,
                task.environment() | _access(task),
                config.timeout_seconds,
                stdout,
                stderr,
                stdin=f"{task.system_prompt}\n{task.prompt}",
            )
        finally:  # a run that was stopped has cost something too
            problem = _take_usage(task)
        attempt = Attempt(report=stdout.text, stderr=stderr.text, returncode=ended.code)
        if problem:
            return attempt.end(Verdict.ERROR, problem)
        if ended.timed_out:
            return attempt.time_out(task.agent)
        if ended.code in NOT_FOUND_OR_NOT_RUNNABLE and _could_not_start(config.command, attempt.stderr):
            return attempt.park(Fault(cause="missing_binary", detail=task.recorder.safe(attempt.stderr.strip(), 500)))
        if ended.code:
            return attempt.end(Verdict.CRASHED, f"The agent's command exited with {ended.code}.")
        decisions: set[Any] = {word.lower() for word in _DECISION.findall(attempt.report)}
        attempt.decision = decisions.pop() if len(decisions) == 1 else None
        return attempt


def _access(task: Task) -> dict[str, str]:
    return {
        "TENDERHALL_URL": task.hall_url,
        "TENDERHALL_MEMORY_URL": task.memory_url,
        "TENDERHALL_RUN_TOKEN": task.token,
        "TENDERHALL_BUDGET_USD": f"{task.budget_usd:.6f}",
        "TENDERHALL_BUDGET_TOKENS": str(task.budget_tokens),
        "TENDERHALL_USAGE": str(task.scratch / "usage.json"),
    }


def _take_usage(task: Task) -> str:
    """A cost that cannot be read must not pass as none."""
    path = task.scratch / "usage.json"
    try:
        if path.exists():
            task.recorder.usage = Usage.model_validate_json(read_text(path), extra="forbid")
    except (ValidationError, Invalid) as error:
        problem = describe(error) if isinstance(error, ValidationError) else str(error)
        return f"$TENDERHALL_USAGE must hold JSON with any of {', '.join(Usage.model_fields)}: {problem}"
    return ""


def _could_not_start(command: str, stderr: str) -> bool:
    """The shell names the program that it missed. If the agent ran and then missed one, that is its own failure."""
    return any(f": {words[0]}: " in stderr for words in simple_commands(command))
