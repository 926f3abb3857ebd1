"""What the real CLIs printed and stored, for tests that do without them. Run as a module, it records them anew."""

import json
import re
import shlex
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import zstandard

from tenderhall_agents.harnesses.clis.common import rows
from tests.support.harnessing import ADAPTED, bench, real, writing
from tests.support.model import refuse, say
from tests.support.repo import FIXED
from tests.support.vendors import Vendors

FOLDER = Path(__file__).parents[1] / "agents" / "recordings"
REPORT = "Mended the sign.\nVERDICT: accept"

# What the adapters read of each CLI's state. The rest holds the CLIs' own prompts.
_LOGS = {
    "sessions/**/*.jsonl": r'"type":"(function_call|function_call_output|token_count)"',
    "usage.json": "",
}
_TABLES = {
    "state.db": {
        "messages": "id, role, content, tool_calls",
        "sessions": "input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, actual_cost_usd, "
        "estimated_cost_usd",
    },
    "run/agents/main/agent/openclaw-agent.sqlite": {"transcript_events": "seq, event_json, event_zstd"},
}
_PLAYER = """#!/bin/sh
cp -R {folder}/state/. "$TMPDIR/harness"
env > environment.txt
sleep {seconds}
cat {folder}/stdout
exit {code}
"""


def program(path, text):
    path.write_text(text)
    path.chmod(0o700)
    return str(path)


def replaying(folder, cli, case, *, hangs=False):
    """The setting that puts a recording in the CLI's place. One that hangs stores all, and prints nothing."""
    recorded, folder = json.loads((FOLDER / f"{cli}-{case}.json").read_bytes()), folder / f"{cli}-{case}"
    (folder / "state").mkdir(parents=True)
    for name, content in {"../stdout": recorded["stdout"], **recorded["state"]}.items():
        (path := folder / "state" / name).parent.mkdir(parents=True, exist_ok=True)
        if name in _TABLES:
            _restore(path, _TABLES[name], content)
        else:
            path.write_text("".join(f"{line}\n" for line in content))
    player = _PLAYER.format(folder=shlex.quote(str(folder)), seconds=100 * hangs, code=recorded["code"])
    return {f"{cli.upper()}_BIN": program(folder / cli, player)}


def _restore(path, columns, tables):
    with closing(sqlite3.connect(path)) as database, database:
        for table, kept in tables.items():
            database.execute(f"CREATE TABLE {table} ({columns[table]})")
            for row in kept:
                values = [zstandard.compress(each["zstd"].encode()) if isinstance(each, dict) else each for each in row]
                database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", values)


def _readable(value):
    if isinstance(value, bytes):
        return {"zstd": zstandard.ZstdDecompressor().decompressobj().decompress(value).decode()}
    return value


def _state_in(folder):
    found = {}
    for pattern, wanted in _LOGS.items():
        for path in folder.glob(pattern):
            lines = path.read_text().splitlines()
            found[str(path.relative_to(folder))] = [line for line in lines if re.search(wanted, line)]
    for name in filter(lambda name: (folder / name).exists(), _TABLES):
        found[name] = {}
        for table, columns in _TABLES[name].items():
            kept = (row for row in rows(folder / name, f"SELECT {columns} FROM {table}") if "Hash" not in str(row))
            found[name][table] = [list(map(_readable, row)) for row in kept]
    return found


def record(cli, case, steps):
    with tempfile.TemporaryDirectory(dir="/tmp") as name, Vendors() as vendors:
        folder, variable, settings = Path(name), f"{cli.upper()}_BIN", real(cli)
        tee = f'#!/bin/bash\nset -o pipefail\n{shlex.quote(settings[variable])} "$@" | tee {name}/stdout\n'
        vendors.play(*steps)
        ours = bench(folder, cli, settings | vendors.settings() | {variable: program(folder / "tee", tee)})
        code = ours.work().returncode
        stdout, state = (folder / "stdout").read_text().splitlines(), _state_in(ours.task.scratch / "tmp/harness")
        text = json.dumps({"code": code, "stdout": stdout, "state": state}, indent=1)
        FOLDER.mkdir(exist_ok=True)
        (FOLDER / f"{cli}-{case}.json").write_text(text.replace(str(ours.task.scratch), "/run") + "\n")


if __name__ == "__main__":
    for cli in sys.argv[1:] or ADAPTED:
        record(cli, "done", [writing(cli, "calc.py", FIXED + "# long enough to be compressed\n" * 40), say(REPORT)])
        for status in (401, 429):
            record(cli, status, [refuse(status)])
