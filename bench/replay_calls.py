"""Replays recorded syndicate-os calls on a new hall, and names each field that a reply lacks.

Run: python -m bench.replay_calls CALLS.jsonl
Each line is {service, method, path, request, status, response}. Federation's and Semantica's calls are replayed.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tenderhall_base.files_and_disk import read_text
from tests.support.hall import Hall

SERVICES = {"federation": "federation", "semantica": "provenance"}
AGENTS = ("athena", "nyx", "iris")
# Their keys are names of agents or of types: data, not fields.
KEYED_BY_NAME = ("/altruism", ".by_agent", ".entity_types")


def lacking(recorded: Any, got: Any, where: str) -> Iterator[str]:
    if type(recorded) is not type(got):
        yield f"{where} is {type(got).__name__}, not {type(recorded).__name__}"
    elif where.endswith(KEYED_BY_NAME):
        yield from lacking(list(recorded.values()), list(got.values()), f"{where}.*")
    elif isinstance(recorded, dict):
        for key, value in recorded.items():
            yield from lacking(value, got[key], f"{where}.{key}") if key in got else [f"{where}.{key} is missing"]
    elif isinstance(recorded, list):
        for row in recorded:
            yield from min(
                (list(lacking(row, ours, f"{where}[]")) for ours in got), key=len, default=[f"{where} is empty"]
            )


def main(calls_file: Path) -> int:
    calls = [json.loads(line) for line in read_text(calls_file).splitlines() if line.strip()]
    calls = [call for call in calls if call["service"] in SERVICES]
    failures = 0
    with tempfile.TemporaryDirectory() as folder, Hall(folder) as hall:
        for name in AGENTS:
            hall.cli("agent", "add", name, "--command", "echo did the work")
        hall.up()
        for call in calls:
            if call["path"] == "/board/threads":  # the recording leaves out the posts that made its thread
                parent = hall.client.board().messages[-1].id
                for sender in AGENTS[1:]:
                    parent = hall.client.post("reply", sender=sender, reply_to=parent).id
            reply = hall.http_as("", SERVICES[call["service"]]).request(
                call["method"], call["path"], json=call["request"], headers={"X-Syndicate-Token": hall.token}
            )
            problems = list(lacking(call["response"], reply.json(), call["path"]))
            problems += [f"HTTP {reply.status_code}"] * (reply.status_code != call["status"])
            failures += bool(problems)
            print("FAIL" if problems else "ok  ", call["method"], call["path"], "; ".join(problems))
    print(f"{len(calls) - failures} of {len(calls)} calls answered with at least the recorded fields")
    return bool(failures)


if __name__ == "__main__":
    raise SystemExit(main(Path(sys.argv[1])))
