"""Claude Code, run as `claude -p`."""

import json
import shlex
import shutil
from collections.abc import Mapping

from tenderhall_agents.agent_settings import Agent
from tenderhall_agents.attempt import Attempt
from tenderhall_agents.harnesses.claude import council_turn, hook, permissions
from tenderhall_agents.harnesses.claude.report_schemas import REPORT_SCHEMA, VERDICT_SCHEMA
from tenderhall_agents.harnesses.claude.stream import Stream
from tenderhall_agents.harnesses.protocol import Harness, Question, Task
from tenderhall_agents.process.environment_variables import NETWORK_VARIABLES
from tenderhall_agents.process.transcript import Capture
from tenderhall_agents.proof import run_check_command
from tenderhall_agents.sandbox.claude_login import CREDENTIALS
from tenderhall_base.files_and_disk import write_text
from tenderhall_base.wire.agents.chat_models import Answer
from tenderhall_base.wire.runs import Fault

_SETTINGS = ("ANTHROPIC_BASE_URL", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "CLAUDE_CONFIG_DIR")
VARIABLES = (*CREDENTIALS, *_SETTINGS, *NETWORK_VARIABLES)
_MCP_SERVER = "tenderhall"
_FLAGS = ("-p", "--strict-mcp-config", "--no-session-persistence")
_FIXED = {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # Otherwise `@/any/path` in a tender would send the model that file.
    "CLAUDE_CODE_MAX_RETRIES": "3",  # Its default of ten takes three minutes, and parking does the long waiting.
    "DISABLE_AUTOUPDATER": "1",
}


def find_claude(environment: Mapping[str, str]) -> str | None:
    return shutil.which(environment.get("CLAUDE_BIN") or "claude", path=environment.get("PATH"))


class ClaudeHarness(Harness):
    def account(self, agent: Agent) -> str:
        return "claude"

    def work(self, task: Task) -> Attempt:
        binary = find_claude(task.spawner.host_environment)
        if binary is None:
            wanted = task.spawner.host_environment.get("CLAUDE_BIN") or "claude"
            detail = task.recorder.safe(f"Claude Code was not found as `{wanted}`.", 500)
            return Attempt().park(Fault(cause="missing_binary", detail=detail))

        own = [rule for rule in task.agent.config.allowed_tools if not (task.is_review and rule.startswith("Edit"))]
        rules = [*own, *permissions.for_check(task.check.check if task.check else "")]
        stream, stderr = Stream(task), Capture(task.recorder, "stderr")
        with hook.serving(task.gate, task.scratch):
            ended = task.spawner.run(
                [binary, *_arguments(task, rules)],
                task.workspace,
                _environment(task),
                task.agent.config.timeout_seconds,
                stream.feed,
                stderr,
                stdin=task.prompt,
                is_over_limit=stream.is_over_limit,
                clock=task.gate.clock,
            )
        return stream.attempt(ended, stderr.text)

    def answer(self, question: Question) -> Answer:
        binary = find_claude(question.spawner.host_environment)
        if binary is None:
            return Answer(problem="Claude Code was not found")
        return council_turn.answer(question, [binary, *_FLAGS], question.spawner.environment(VARIABLES) | _FIXED)


def _environment(task: Task) -> dict[str, str]:
    env = {**_FIXED, **task.environment(*VARIABLES)}
    if task.check:  # After its own two minutes, Claude Code would move `run-check` to the background.
        patience = str(int(1_000 * max(120, task.check.timeout * run_check_command.MOST_RUNS)))
        env |= {"BASH_DEFAULT_TIMEOUT_MS": patience, "BASH_MAX_TIMEOUT_MS": patience}
    # Claude Code sources this before each Bash command, which would otherwise inherit the credentials.
    prelude = task.scratch / "prelude.sh"
    exports = [f"export {name}={shlex.quote(value)}\n" for name, value in task.for_commands().items()]
    write_text(prelude, "".join([f"unset {' '.join(CREDENTIALS)}\n", *exports]))
    return {**env, "CLAUDE_ENV_FILE": str(prelude)}


def _arguments(task: Task, rules: list[str]) -> list[str]:
    system_prompt, settings = task.scratch / "system.md", task.scratch / "settings.json"
    system_prompt.write_text(task.system_prompt, encoding="utf-8")
    # The rules go in a file, since --allowedTools splits a rule at its commas.
    allowed = {"allow": [*rules, f"mcp__{_MCP_SERVER}"], "deny": permissions.hiding(task.unreadable)}
    settings.write_text(json.dumps({"permissions": allowed, "hooks": hook.hooks(task.scratch)}), encoding="utf-8")
    hall = {"type": "http", "url": f"{task.hall_url}/mcp", "headers": {"Authorization": f"Bearer {task.token}"}}
    write_text(task.scratch / "mcp.json", json.dumps({"mcpServers": {_MCP_SERVER: hall}}))
    options = {
        "--output-format": "stream-json",
        "--model": task.models[0],
        "--permission-mode": "dontAsk",
        "--tools": ",".join(permissions.tools_for(rules)),
        "--settings": str(settings),
        "--mcp-config": str(task.scratch / "mcp.json"),
        "--setting-sources": "",  # This shuts out the repository's hooks and the user's own permissions.
        "--append-system-prompt-file": str(system_prompt),
        "--max-turns": str(task.agent.config.max_turns),
        "--max-budget-usd": f"{max(task.budget_usd, 0.000001):.6f}",
        "--json-schema": json.dumps(VERDICT_SCHEMA if task.is_review else REPORT_SCHEMA),
    }
    if fallbacks := task.models[1:]:
        options["--fallback-model"] = ",".join(fallbacks)
    return [*_FLAGS, "--verbose", *(word for option in options.items() for word in option)]
