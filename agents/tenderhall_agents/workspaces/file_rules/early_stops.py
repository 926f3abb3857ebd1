"""A guess at whether a check stops at its first failure, so that one on the base can hide what the work breaks."""

import json
import posixpath
import re
from collections.abc import Callable

from tenderhall_base.shell.commands import every_command, program

_RUNS_TESTS = re.compile(r"\b(pytest|unittest|jest|vitest|mocha|go test|cargo test|node --test)\b")
_STOPS = re.compile(r" (-[a-z]*x[a-z]*|-f|--exitfirst|--maxfail\S*|--bail\S*|--?failfast)( |$)")


def may_stop_early(check: str, folder: str, read: Callable[[str], bytes]) -> bool:
    """Returns whether the check may stop at a failing test. `read` returns a file of the repository."""
    lines = [" ".join(words) for words in _commands(check, lambda name: read(posixpath.join(folder, name)))]
    first = next((n for n, line in enumerate(lines) if _RUNS_TESTS.search(line)), len(lines) - 1)
    if first < len(lines) - 1 or not lines:
        return True
    last = lines[-1]
    is_plain_cargo = "cargo test" in last and "--no-fail-fast" not in last
    return last.startswith("make") or bool(_STOPS.search(last)) or is_plain_cargo


def _commands(script: str, read: Callable[[str], bytes], depth: int = 0) -> list[list[str]]:
    """Returns a script's commands. One that starts a shell script or an npm script is replaced by that script's."""
    found = []
    for words in every_command(script):
        scripts = [word.removeprefix("./") for word in words if word.endswith(".sh")]
        called = read(scripts[0]).decode(errors="replace") if scripts else ""
        if program(words) in ("npm", "pnpm", "yarn"):
            try:
                called = str(json.loads(read("package.json"))["scripts"][words[-1]])
            except (ValueError, LookupError, TypeError):
                called = ""
        found += _commands(called, read, depth + 1) if called and depth < 3 else [words]
    return found
