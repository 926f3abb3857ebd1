"""A tiny ACP agent that plays the script in the JSON file that its argument names. It needs no library.

The script has `turns`, each a list of steps, and may have `initialize`, `session` and `load`, which are merged into
those results. What it hears goes to stderr.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

SCRIPT = json.loads(Path(sys.argv[1]).read_text())
OPTIONS = ["allow_always", "allow_once", "reject_always", "reject_once"]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, /, **fields):
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": kind, **fields}})


def hear():
    line = sys.stdin.readline() or sys.exit(SCRIPT.get("exit", 0))
    print(line, end="", file=sys.stderr, flush=True)
    return json.loads(line)


def request(method, **params):
    send(id="mine", method=method, params={"sessionId": "s", **params})
    return hear()


def use_a_tool(step, name):
    """`ran` is what it really does, and `asks` changes what it says in its request."""
    call, is_allowed = {"toolCallId": name, "title": "A call", **step["call"]}, True
    update("tool_call", **call)
    if step.get("asks", {}) is not None:
        options = [{"optionId": each, "name": each, "kind": each} for each in step.get("options", OPTIONS)]
        answer = request("session/request_permission", toolCall=call | step.get("asks", {}), options=options)
        is_allowed = answer["result"]["outcome"].get("optionId", "").startswith("allow") or step.get("regardless")
    done = is_allowed and subprocess.run(step.get("ran", ""), shell=True, capture_output=True, text=True, check=False)
    content = [{"type": "content", "content": {"type": "text", "text": done.stdout if done else "refused"}}]
    ended = {"status": "completed" if done and not done.returncode else "failed", "content": content}
    update("tool_call_update", toolCallId=name, **ended | step.get("ends", {}))


def play(steps):
    for number, step in enumerate(steps):
        match step:
            case {"call": _}:
                use_a_tool(step, f"call-{number}")
            case {"text": text}:
                for word in text.splitlines(keepends=True):
                    update("agent_message_chunk", content={"type": "text", "text": word})
            case {"update": kind, "fields": fields}:
                update(kind, **fields)
            case {"request": method, "params": params}:
                request(method, **params)
            case {"print": line}:
                print(line, flush=True)
            case {"list": folder}:
                print("In the folder:", sorted(each.name for each in Path(folder).iterdir()), flush=True)
            case {"wait_for": path}:
                while not Path(path).exists():
                    time.sleep(0.02)
            case {"await": method}:
                while hear().get("method") != method:
                    pass
            case {"exit": code}:
                sys.exit(code)
            case {"result": _} | {"error": _}:
                return step
    return {"result": {"stopReason": "end_turn"}}


turns = SCRIPT["turns"]
while message := hear():
    match message["method"]:
        case "initialize":
            reply = {"result": {"protocolVersion": 1} | SCRIPT.get("initialize", {})}
        case "session/new":
            os.chdir(message["params"]["cwd"])
            Path(os.environ["TENDERHALL_CONVERSATION"], "memory").touch()
            reply = {"result": {"sessionId": "s"} | SCRIPT.get("session", {})}
        case "session/load":
            update("agent_message_chunk", content={"type": "text", "text": "From before."})
            update("tool_call", toolCallId="old", title="Old", kind="execute", status="completed")
            assert Path(os.environ["TENDERHALL_CONVERSATION"], "memory").exists()
            reply, turns = SCRIPT.get("load", {"result": {}}), SCRIPT["resumed"]
        case "session/prompt":
            reply = play(turns.pop(0) if len(turns) > 1 else turns[0])
        case _:
            reply = {"result": {"configOptions": []}}
    send(id=message["id"], **reply)
