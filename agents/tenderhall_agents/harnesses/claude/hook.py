"""The hooks, with which Claude Code asks the runner about each tool call over a socket in the run's own folder."""

import contextlib
import json
from pathlib import Path
from typing import Any

from tenderhall_agents.harnesses.claude import permissions
from tenderhall_agents.harnesses.claude.repository_setup import RepositorySetup
from tenderhall_agents.harnesses.protocol import Task
from tenderhall_agents.process import socket_server

REPORT_TOOL = "StructuredOutput"  # The output gate rules on the report, so the tool gate does not.

_SOCKET = "gate.sock"
_LONGER_THAN_ANY_WAIT = 7 * 86_400


def hooks(scratch: Path) -> dict[str, Any]:
    """Returns the hook's settings. Claude Code lets a call through when its hook fails, unless that exits with 2."""
    ask = socket_server.client_for(scratch / _SOCKET)
    command = f"{ask} 2>/dev/null || {{ echo 'The tool gate did not answer.' >&2; exit 2; }}"
    hook = {"type": "command", "command": command, "timeout": _LONGER_THAN_ANY_WAIT, "onFailure": "block"}
    return {event: [{"matcher": "*", "hooks": [hook]}] for event in ("PreToolUse", "PermissionRequest")}


def serving(task: Task, rules: list[str], setup: RepositorySetup) -> contextlib.AbstractContextManager[None]:
    def reply(raw: bytes) -> str:
        asked = json.loads(raw)
        event = asked["hook_event_name"]
        said = _ruling(task, setup, asked) if event == "PreToolUse" else _permission(task, rules, asked)
        return json.dumps({"hookSpecificOutput": {"hookEventName": event, **said}} if said else {})

    return socket_server.serving(task.scratch / _SOCKET, reply)


def _ruling(task: Task, setup: RepositorySetup, asked: dict[str, Any]) -> dict[str, Any]:
    tool, call, cwd = asked["tool_name"], asked["tool_input"], Path(asked["cwd"])
    if tool == REPORT_TOOL:
        return {}
    answer = task.gate.rule_on(asked["tool_use_id"], tool, call, cwd)
    decided = {"permissionDecision": answer.decision, "permissionDecisionReason": answer.reason}
    said = {} if answer.decision == "pass" else decided
    file = permissions.file_of(call) if answer.decision != "deny" else ""
    if file and (instructions := setup.instructions_for(cwd / file, asked.get("agent_id", ""))):
        said["additionalContext"] = instructions
    return said


def _permission(task: Task, rules: list[str], asked: dict[str, Any]) -> dict[str, Any]:
    """Claude Code asks about files such as `.npmrc` whatever its rules allow. With no answer, it denies the call."""
    is_meant = permissions.covers(rules, asked["tool_name"], asked["tool_input"], task.workspace)
    return {"decision": {"behavior": "allow"}} if is_meant else {}
