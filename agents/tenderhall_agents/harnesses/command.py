"""The harness for any command: the prompt goes to its stdin, and its stdout is its report."""

import re
import shlex
import shutil
from pathlib import Path

from pydantic import ValidationError

from tenderhall_agents.agent_settings import Agent
from tenderhall_agents.attempt import Attempt
from tenderhall_agents.harnesses.protocol import NOT_FOUND_OR_NOT_RUNNABLE, Harness, Question, Task
from tenderhall_agents.process.transcript import Capture
from tenderhall_agents.report_markers import decision_in
from tenderhall_base.errors import Invalid
from tenderhall_base.files_and_disk import read_text
from tenderhall_base.shell.commands import simple_commands
from tenderhall_base.wire.agents.chat_models import Answer
from tenderhall_base.wire.common import describe
from tenderhall_base.wire.runs import Fault, Usage
from tenderhall_base.wire.verdicts import Verdict
from tenderhall_council import price_library
from tenderhall_council.price_library import Tokens


class CommandHarness(Harness):
    def account(self, agent: Agent) -> str:
        return f"command:{agent.name}"

    def work(self, task: Task) -> Attempt:
        config = task.agent.config
        stdout, stderr = Capture(task.recorder, "text"), Capture(task.recorder, "stderr")
        access = {
            "TENDERHALL_URL": task.hall_url,
            "TENDERHALL_MEMORY_URL": task.memory_url,
            "TENDERHALL_RUN_TOKEN": task.token,
        }
        ended = None
        try:
            ended = task.spawner.run(
                ["sh", "-c", _with_the_hosts_python(config.command, task)],
                task.workspace,
                task.environment()
                | task.for_commands()
                | access
                | _limits(task.budget_usd, task.budget_tokens, task.scratch),
                config.timeout_seconds,
                stdout,
                stderr,
                stdin=f"{task.system_prompt}\n{task.prompt}",
            )
        finally:  # a run that was stopped has cost something too
            task.recorder.usage, problem = _usage_in(task.scratch)
            if ended is None or ended.code or ended.timed_out:
                task.recorder.usage = _with_a_cost(task.recorder.usage, task)
        attempt = Attempt(report=stdout.text, stderr=stderr.text, returncode=ended.code)
        if problem:
            return attempt.end(Verdict.ERROR, problem)
        if ended.timed_out:
            return attempt.time_out(config.timeout_seconds)
        if ended.code in NOT_FOUND_OR_NOT_RUNNABLE and _could_not_start(config.command, attempt.stderr):
            return attempt.park(Fault(cause="missing_binary", detail=task.recorder.safe(attempt.stderr.strip(), 500)))
        if ended.code:
            return attempt.end(Verdict.CRASHED, f"The agent's command exited with {ended.code}.")
        attempt.decision = decision_in(attempt.report)
        return attempt

    def answer(self, question: Question) -> Answer:
        assert question.agent
        request, argv = question.request, ["sh", "-c", question.agent.config.command]
        limits = _limits(
            min(request.budget_usd, question.agent.config.max_cost_usd), request.max_tokens, question.scratch
        )
        ended, stdout, stderr = question.put_to(argv, limits, f"{question.system_prompt}\n\n{request.prompt}\n")
        usage, problem = _usage_in(question.scratch)
        problem = question.unanswered(ended, stderr) if ended.code or ended.timed_out else problem
        text = "" if problem else stdout.strip()
        return Answer(text=text, problem=problem[:1_000], usage=usage, was_cut_off=ended.timed_out)


def _with_the_hosts_python(command: str, task: Task) -> str:
    """An agent that is a Python program needs its own packages, and the project's Python comes first on PATH."""
    program = re.match(r"python[\d.]*(?= (?!-c))", command)
    found = program and shutil.which(program[0], path=task.spawner.environment()["PATH"])
    return shlex.quote(found) + command[program.end() :] if program and found else command


def _limits(usd: float, tokens: int, scratch: Path) -> dict[str, str]:
    return {
        "TENDERHALL_BUDGET_USD": f"{usd:.6f}",
        "TENDERHALL_BUDGET_TOKENS": str(tokens),
        "TENDERHALL_USAGE": str(scratch / "usage.json"),
    }


def _with_a_cost(usage: Usage, task: Task) -> Usage:
    """A command that died may have written its tokens, but not yet their cost."""
    if usage.cost_usd or not usage.tokens:
        return usage
    cost = price_library.price(task.agent.config.model).of(Tokens(usage.input_tokens, usage.output_tokens))
    return usage.model_copy(update={"cost_usd": min(cost, task.budget_usd)})


def _usage_in(scratch: Path) -> tuple[Usage, str]:
    """Returns the usage that the command wrote, and any problem in reading it: such a cost must not pass as none."""
    path = scratch / "usage.json"
    try:
        return Usage.model_validate_json(read_text(path), extra="forbid") if path.exists() else Usage(), ""
    except (ValidationError, Invalid) as error:
        problem = describe(error) if isinstance(error, ValidationError) else str(error)
        return Usage(), f"$TENDERHALL_USAGE must hold JSON with any of {', '.join(Usage.model_fields)}: {problem}"


def _could_not_start(command: str, stderr: str) -> bool:
    """The shell names the program that it missed. If the agent ran and then missed one, that is its own failure."""
    return any(f": {words[0]}: " in stderr for words in simple_commands(command))
