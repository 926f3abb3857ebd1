"""Joining Claude Code's PreToolUse hook to the tool gate, over a socket in the run's own folder."""

import contextlib
import json
import os
import shlex
import socket
import socketserver
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tenderhall_agents.gating.tools import ToolGate
from tenderhall_agents.shell import Stopped

REPORT_TOOL = "StructuredOutput"  # the output gate's business

_HOOK = Path(__file__).with_name("claude_hook.py")
_SOCKET = "gate.sock"
_LONGER_THAN_ANY_WAIT = 7 * 86_400


def hooks(scratch: Path) -> dict[str, Any]:
    """Claude Code lets a call through when its hook fails, unless that exits with 2."""
    ask = shlex.join([sys.executable, "-I", "-S", str(_HOOK), str(scratch / _SOCKET)])
    command = f"{ask} 2>/dev/null || {{ echo 'The tool gate did not answer.' >&2; exit 2; }}"
    hook = {"type": "command", "command": command, "timeout": _LONGER_THAN_ANY_WAIT, "onFailure": "block"}
    return {"PreToolUse": [{"matcher": "*", "hooks": [hook]}]}


def _reply(gate: ToolGate, asked: dict[str, Any]) -> dict[str, Any]:
    if asked["tool_name"] == REPORT_TOOL:
        return {}
    answer = gate.rule_on(asked["tool_use_id"], asked["tool_name"], asked["tool_input"], Path(asked["cwd"]))
    decided = {"permissionDecision": answer.decision, "permissionDecisionReason": answer.reason}
    return {} if answer.decision == "pass" else {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decided}}


@contextlib.contextmanager
def serving(gate: ToolGate, scratch: Path) -> Iterator[None]:
    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            with contextlib.suppress(Stopped, BrokenPipeError):
                self.wfile.write(json.dumps(_reply(gate, json.load(self.rfile))).encode())

    class Server(socketserver.ThreadingUnixStreamServer):
        daemon_threads = True
        request_queue_size = socket.SOMAXCONN

    folder = os.open(scratch, os.O_PATH)
    try:
        server = Server(f"/proc/self/fd/{folder}/{_SOCKET}", Handler)  # short, however long the folder's path is
    finally:
        os.close(folder)
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
