"""The PreToolUse hook, with which Claude Code asks the tool gate over a socket in the run's own folder."""

import contextlib
import json
from pathlib import Path
from typing import Any

from tenderhall_agents.gates.tool_gate import ToolGate
from tenderhall_agents.process import socket_server

REPORT_TOOL = "StructuredOutput"  # The output gate rules on the report, so the tool gate does not.

_SOCKET = "gate.sock"
_LONGER_THAN_ANY_WAIT = 7 * 86_400


def hooks(scratch: Path) -> dict[str, Any]:
    """Returns the hook's settings. Claude Code lets a call through when its hook fails, unless that exits with 2."""
    ask = socket_server.client_for(scratch / _SOCKET)
    command = f"{ask} 2>/dev/null || {{ echo 'The tool gate did not answer.' >&2; exit 2; }}"
    hook = {"type": "command", "command": command, "timeout": _LONGER_THAN_ANY_WAIT, "onFailure": "block"}
    return {"PreToolUse": [{"matcher": "*", "hooks": [hook]}]}


def _reply(gate: ToolGate, asked: dict[str, Any]) -> dict[str, Any]:
    if asked["tool_name"] == REPORT_TOOL:
        return {}
    answer = gate.rule_on(asked["tool_use_id"], asked["tool_name"], asked["tool_input"], Path(asked["cwd"]))
    decided = {"permissionDecision": answer.decision, "permissionDecisionReason": answer.reason}
    return {} if answer.decision == "pass" else {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decided}}


def serving(gate: ToolGate, scratch: Path) -> contextlib.AbstractContextManager[None]:
    return socket_server.serving(scratch / _SOCKET, lambda asked: json.dumps(_reply(gate, json.loads(asked))))
