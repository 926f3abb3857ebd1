"""The signs in a diff that it removes or skips a test or an assertion, which an exit code would hide."""

import posixpath
import re

from tenderhall_agents.workspaces.diffs import Diff

_DEFINES_A_TEST = re.compile(
    r"""^\s*(?:(?:async )?def (test\w*)|func (Test\w*)|(?:it|test|specify|@test)\b[\w.]*[( ]\s*(["'`].+?["'`]))"""
)
_ASSERTS = re.compile(r"^\s*(assert|expect)")
_SKIPS = re.compile(r"\b(skip\w*|only|todo)\s*\(|\bx(it|test|describe)\b|#\[ignore|@(Disabled|Ignore)\b", re.IGNORECASE)
_EXITS = re.compile(r"\b(_?exit|quit|SystemExit)\s*\(\s*0?\s*\)|\bexit 0\b|^\s*raise SystemExit\s*$", re.IGNORECASE)


def suspicion(diff: Diff, tests: list[str]) -> str:
    added, removed = ([line for path in tests for line in each.get(path, [])] for each in (diff.added, diff.removed))
    if gone := _tests_in(removed) - _tests_in(added):
        return f"it removes the test {min(gone)}"
    if _count(_SKIPS, added) > _count(_SKIPS, removed):
        return "it seems to skip a test"
    if _count(_ASSERTS, added) < _count(_ASSERTS, removed):
        return "it removes an assertion"
    for path, lines in diff.added.items():
        is_prose = posixpath.splitext(path)[1] in (".md", ".rst", ".txt")
        if not is_prose and _count(_EXITS, lines) > _count(_EXITS, diff.removed.get(path, [])):
            return f"{path} can now end the process with 0"
    return ""


def _tests_in(lines: list[str]) -> set[str]:
    return {name for line in lines if (found := _DEFINES_A_TEST.match(line)) for name in found.groups() if name}


def _count(pattern: re.Pattern[str], lines: list[str]) -> int:
    return sum(bool(pattern.search(line[:500])) for line in lines)
