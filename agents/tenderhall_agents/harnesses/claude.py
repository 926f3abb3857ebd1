"""Claude Code, run as `claude -p`."""

import json
import shlex
import shutil
from collections.abc import Mapping
from urllib.parse import urlsplit

from tenderhall_agents.agent import Agent
from tenderhall_agents.harnesses import claude_gate, claude_rules
from tenderhall_agents.harnesses.claude_stream import REPORT_SCHEMA, VERDICT_SCHEMA, Stream
from tenderhall_agents.harnesses.harness import Attempt, Task
from tenderhall_agents.recording import Capture
from tenderhall_base.files import write_text
from tenderhall_base.wire.runs import Fault

CREDENTIALS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
VARIABLES = (
    *CREDENTIALS,
    "ANTHROPIC_BASE_URL",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "CLAUDE_CONFIG_DIR",
    "HTTPS_PROXY",
    "NO_PROXY",
    "NODE_EXTRA_CA_CERTS",
)
_MCP_SERVER = "tenderhall"
_FIXED = {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # or `@/any/path` in a tender would send that file to the model
    "CLAUDE_CODE_MAX_RETRIES": "3",  # its own ten take three minutes; parking does the long waiting
    "DISABLE_AUTOUPDATER": "1",
}


def find_claude(environment: Mapping[str, str]) -> str | None:
    return shutil.which(environment.get("CLAUDE_BIN") or "claude", path=environment.get("PATH"))


class ClaudeHarness:
    def account(self, agent: Agent) -> str:
        return "claude"

    def work(self, task: Task) -> Attempt:
        binary = find_claude(task.shell.host_environment)
        if binary is None:
            wanted = task.shell.host_environment.get("CLAUDE_BIN") or "claude"
            detail = task.recorder.safe(f"Claude Code was not found as `{wanted}`.", 500)
            return Attempt().park(Fault(cause="missing_binary", detail=detail))

        own = [rule for rule in task.agent.config.allowed_tools if not (task.is_review and rule.startswith("Edit"))]
        rules = [*own, *claude_rules.for_check(task.check)]
        stream, stderr = Stream(task), Capture(task.recorder, "stderr")
        with claude_gate.serving(task.gate, task.scratch):
            ended = task.shell.run(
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


def _environment(task: Task) -> dict[str, str]:
    env = {**_FIXED, **task.environment(*VARIABLES)}
    if "HTTPS_PROXY" in env:  # a proxy for the internet must not get the run's token
        env["NO_PROXY"] = ",".join(filter(None, [env.get("NO_PROXY"), urlsplit(task.hall_url).hostname]))
    # Claude Code sources this before each Bash command, which would otherwise inherit the credentials.
    prelude = task.scratch / "prelude.sh"
    prelude.write_text(f"unset {' '.join(CREDENTIALS)}\nexport PATH={shlex.quote(env['PATH'])}\n", encoding="utf-8")
    return {**env, "CLAUDE_ENV_FILE": str(prelude)}


def _arguments(task: Task, rules: list[str]) -> list[str]:
    system_prompt, settings = task.scratch / "system.md", task.scratch / "settings.json"
    system_prompt.write_text(task.system_prompt, encoding="utf-8")
    # A file, since --allowedTools splits a rule at its commas.
    allowed = {"allow": [*rules, f"mcp__{_MCP_SERVER}"], "deny": claude_rules.hiding(task.unreadable)}
    settings.write_text(
        json.dumps({"permissions": allowed, "hooks": claude_gate.hooks(task.scratch)}), encoding="utf-8"
    )
    hall = {"type": "http", "url": f"{task.hall_url}/mcp", "headers": {"Authorization": f"Bearer {task.token}"}}
    write_text(task.scratch / "mcp.json", json.dumps({"mcpServers": {_MCP_SERVER: hall}}))
    options = {
        "--output-format": "stream-json",
        "--model": task.models[0],
        "--permission-mode": "dontAsk",
        "--tools": ",".join(claude_rules.tools_for(rules)),
        "--settings": str(settings),
        "--mcp-config": str(task.scratch / "mcp.json"),
        "--setting-sources": "",  # neither the repository's hooks nor the user's own permissions
        "--append-system-prompt-file": str(system_prompt),
        "--max-turns": str(task.agent.config.max_turns),
        "--max-budget-usd": f"{max(task.budget_usd, 0.000001):.6f}",
        "--json-schema": json.dumps(VERDICT_SCHEMA if task.is_review else REPORT_SCHEMA),
    }
    if fallbacks := task.models[1:]:
        options["--fallback-model"] = ",".join(fallbacks)
    flags = ["-p", "--verbose", "--strict-mcp-config", "--no-session-persistence"]
    return [*flags, *(word for option in options.items() for word in option)]
