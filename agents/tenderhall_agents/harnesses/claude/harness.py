"""Claude Code, run as `claude -p`."""

import contextlib
import json
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tenderhall_agents.agent_settings import Agent
from tenderhall_agents.attempt import Attempt
from tenderhall_agents.harnesses.claude import conversations, council_turn, hook, permissions, provider
from tenderhall_agents.harnesses.claude.messages import Messages
from tenderhall_agents.harnesses.claude.report_schemas import SCHEMAS
from tenderhall_agents.harnesses.claude.repository_setup import RepositorySetup
from tenderhall_agents.harnesses.claude.stream import Stream
from tenderhall_agents.harnesses.protocol import Harness, Question, Task
from tenderhall_agents.process.environment_variables import NETWORK_VARIABLES
from tenderhall_agents.process.spawner import Spawner
from tenderhall_agents.process.transcript import Capture
from tenderhall_agents.proof import run_check_command
from tenderhall_agents.session import CONVERSATION
from tenderhall_base.addresses import place_of
from tenderhall_base.files_and_disk import remove_tree, write_text
from tenderhall_base.wire.agents.chat_models import Answer
from tenderhall_base.wire.projects import is_a_url
from tenderhall_base.wire.runs import Fault
from tenderhall_base.wire.verdicts import Verdict

_NO_LOGIN = (
    "The sandbox hides Claude Code's own login, and no key or token is set. Run `tenderhall login` once, or set"
    " ANTHROPIC_API_KEY."
)
_FLAGS = ("-p", "--strict-mcp-config")
_STREAMING = ("--verbose", "--forward-subagent-text", "--include-partial-messages")
_FIXED = {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # Otherwise `@/any/path` in a tender would send the model that file.
    "CLAUDE_CODE_MAX_RETRIES": "3",  # Its default of ten takes three minutes, and parking does the long waiting.
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",  # The hall keeps the agent's memory.
    "DISABLE_AUTOUPDATER": "1",
}
_FOR_WORK = {"CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1"}
_IN_THE_SANDBOX = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}  # Its other hosts would be reported as refused.


def find_claude(environment: Mapping[str, str]) -> str | None:
    return shutil.which(environment.get("CLAUDE_BIN") or "claude", path=environment.get("PATH"))


def variables_in(environment: Mapping[str, str]) -> list[str]:
    return [*provider.variables_in(environment), *NETWORK_VARIABLES]


class ClaudeHarness(Harness):
    def account(self, agent: Agent) -> str:
        return "claude"

    def work(self, task: Task) -> Attempt:
        binary = find_claude(task.spawner.host_environment)
        if binary is None:
            wanted = task.spawner.host_environment.get("CLAUDE_BIN") or "claude"
            detail = task.recorder.safe(f"Claude Code was not found as `{wanted}`.", 500)
            return Attempt().park(Fault(cause="missing_binary", detail=detail))

        env = _environment(task)
        if task.spawner.sandbox and not provider.has_a_credential(env):
            return Attempt().park(Fault(cause="login", detail=_NO_LOGIN))

        rules = permissions.rules_for(task)
        setup = RepositorySetup(task.workspace, task.tracked_files, task.project_folder, task.on_the_base)
        spawner = provider.reaching(task.spawner, env, _given_to_commands(task)).allowing(permissions.hosts_for(rules))
        if spawner.sandbox:
            env = provider.without_other_secrets(env, task.agent.config.env)
            env["CLAUDE_CONFIG_DIR"] = str(folder := task.scratch / "claude")
            fixed = _fill_config_folder(folder, setup)
            (task.scratch / CONVERSATION).mkdir(exist_ok=True)
            (folder / "projects").symlink_to(task.scratch / CONVERSATION)
            spawner = spawner.allowing(writable=[folder, task.scratch / CONVERSATION], readable=fixed)
        try:
            with hook.serving(task, rules, setup):
                return _converse(task, spawner, [binary, *_arguments(task, rules, setup)], env)
        finally:
            self.conversation(task.scratch, task.agent.name, spawner)

    def conversation(self, session: Path, agent: str, spawner: Spawner) -> Path | None:
        if not spawner.sandbox:
            conversations.take_from_the_user(session, agent, spawner.host_environment)
        return conversations.find(session, agent)

    def answer(self, question: Question) -> Answer:
        binary = find_claude(question.spawner.host_environment)
        if binary is None:
            return Answer(problem="Claude Code was not found")
        variables = question.spawner.environment(variables_in(question.spawner.host_environment))
        return council_turn.answer(question, [binary, *_FLAGS, "--no-session-persistence"], variables | _FIXED)


def _converse(task: Task, spawner: Spawner, argv: list[str], env: dict[str, str]) -> Attempt:
    with contextlib.closing(Messages(task)) as messages, messages.stdin:
        stream, stderr = Stream(task, messages), Capture(task.recorder, "stderr")

        def is_over_limit() -> bool:
            messages.send_new_steers()  # The spawner calls this many times a second.
            return stream.is_over_limit()

        seconds, clock = task.agent.config.timeout_seconds, task.gate.clock
        ended = spawner.run(
            argv, task.workspace, env, seconds, stream.feed, stderr, messages.stdin, is_over_limit, clock
        )
    attempt = stream.attempt(ended, stderr.text)
    is_refused = attempt.verdict in (Verdict.CRASHED, Verdict.BLOCKED) and not task.recorder.usage.tokens
    attempt.could_not_resume = bool(task.conversation) and is_refused
    return attempt


def _given_to_commands(task: Task) -> set[str]:
    return {*task.spawner.variables, *task.agent.config.env}


def _environment(task: Task) -> dict[str, str]:
    host = task.spawner.host_environment
    env = _FIXED | _FOR_WORK | (_IN_THE_SANDBOX if task.spawner.sandbox else {}) | task.environment(*variables_in(host))
    if task.check:  # After its own two minutes, Claude Code would move `run-check` to the background.
        patience = str(int(1_000 * max(120, task.check.timeout * run_check_command.MOST_RUNS)))
        env |= {"BASH_DEFAULT_TIMEOUT_MS": patience, "BASH_MAX_TIMEOUT_MS": patience}
    # Claude Code sources this before each Bash command, which would otherwise inherit its provider's variables.
    prelude = task.scratch / "prelude.sh"
    exports = [f"export {name}={shlex.quote(value)}\n" for name, value in task.for_commands().items()]
    given = _given_to_commands(task)
    unsets = [f"unset {name}\n" for name in provider.variables_in(host) if name not in given]
    write_text(prelude, "".join([*unsets, *exports]))
    return {**env, "CLAUDE_ENV_FILE": str(prelude)}


def _fill_config_folder(folder: Path, setup: RepositorySetup) -> list[Path]:
    """Returns the parts that must be read-only, since Claude Code would take up hooks that a command left there."""
    remove_tree(folder)
    write_text(folder / "settings.json", "{}")
    setup.copy_skills(folder)
    return list(folder.iterdir())


def _settings(task: Task, rules: list[str], setup: RepositorySetup) -> dict[str, Any]:
    return {
        # The rules go in a file, since --allowedTools splits a rule at its commas.
        "permissions": {"allow": rules, "deny": [*permissions.hiding(task.unreadable), *setup.deny_rules()]},
        "hooks": hook.hooks(task.scratch),
        "disableSkillShellExecution": True,  # A skill's inline commands would not pass the tool gate.
        "skipWebFetchPreflight": bool(task.spawner.sandbox),  # The sandbox's own list rules on the host.
    }


def _servers(task: Task) -> dict[str, Any]:
    def over_http(url: str, token: str) -> dict[str, Any]:
        return {"type": "http", "url": url, "headers": {"Authorization": f"Bearer {token}"} if token else {}}

    found = {permissions.HALLS_SERVER: over_http(f"{task.hall_url}/mcp", task.token)} if task.hall_url else {}
    for name, start in task.access.mcp_servers.items():
        if is_a_url(start):
            own = [f"${{{key}}}" for key, url in task.access.keys.items() if place_of(url) == place_of(start)]
            found[name] = over_http(start, own[0] if own else "")
        else:
            found[name] = {"command": "sh", "args": ["-c", f'. "$0"; {start}', str(task.scratch / "prelude.sh")]}
    return found


def _arguments(task: Task, rules: list[str], setup: RepositorySetup) -> list[str]:
    system_prompt, settings, own = task.scratch / "system.md", task.scratch / "settings.json", task.scratch / "repo"
    system_prompt.write_text(task.system_prompt, encoding="utf-8")
    settings.write_text(json.dumps(_settings(task, rules, setup)), encoding="utf-8")
    write_text(task.scratch / "mcp.json", json.dumps({"mcpServers": _servers(task)}))
    prefix = "" if task.spawner.sandbox else f"{own.name}:"
    skills = setup.skill_listing(prefix) if "Skill" in permissions.tools_for(rules) else ""
    remove_tree(own)
    write_text(own / "CLAUDE.md", f"{setup.instructions}\n\n{skills}".strip())
    options = {
        "--input-format": "stream-json",
        "--output-format": "stream-json",
        "--model": task.models[0],
        "--permission-mode": "default",
        "--tools": ",".join(permissions.tools_for(rules)),
        "--settings": str(settings),
        "--mcp-config": str(task.scratch / "mcp.json"),
        # This shuts out the repository's hooks and the user's own permissions. In a sandbox, `user` is our folder.
        "--setting-sources": "user" if task.spawner.sandbox else "",
        "--add-dir": str(own),
        "--append-system-prompt-file": str(system_prompt),
        "--max-turns": str(task.agent.config.max_turns),
        "--max-budget-usd": f"{max(task.budget_usd, 0.000001):.6f}",
        "--json-schema": json.dumps(SCHEMAS[task.purpose]),
    }
    if not task.spawner.sandbox:  # The login needs the user's config folder, so skills are named `repo:NAME`.
        setup.copy_skills(own)
        options["--plugin-dir"] = str(own)
    if task.conversation:
        options["--resume"] = str(task.conversation)
    else:
        options["--session-id"] = conversations.id_for(task.scratch, task.agent.name)
    if effort := task.agent.config.effort:
        options["--effort"] = effort
    if fallbacks := task.models[1:]:
        options["--fallback-model"] = ",".join(fallbacks)
    return [*_FLAGS, *_STREAMING, *(word for option in options.items() for word in option)]
