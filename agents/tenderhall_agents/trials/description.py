"""The description of a past fix that an agent is given as its task."""

import re

from tenderhall_agents.trials.history import Candidate, lines_of
from tenderhall_agents.workspaces.change_split import rust_tests_in
from tenderhall_agents.workspaces.git import GitFailed

_MOST_NAMES = 20
_TRAILER = re.compile(r"^([\w-]+-by|Tenderhall-\w+|Change-Id):.*\n?", re.IGNORECASE | re.MULTILINE)
_DEFINED = re.compile(r"\b(?:def|class|function|func(?: \([^)]*\))?|fn|struct|enum|trait|interface) +(\w+)")
_CONSTANT = re.compile(r"\b([A-Z][A-Z0-9_]+)(?:: [^=\n]+)? = ")
_PACKAGE_FILE = re.compile(r"/(__init__\.py|mod\.rs|index\.[jt]sx?)$")
_USED = re.compile(r"\b[A-Za-z_]\w+(?=[(=:])|(?<=\w\.)[A-Za-z_]\w+")


def of(fix: Candidate) -> str:
    """Returns its message. Nobody could guess the new names that its tests use, so those are added."""
    parts = [_TRAILER.sub("", fix.logged("%b")).strip()]
    if names := _new_names(fix):
        parts.append(f"The tests expect these new names: {', '.join(f'`{name}`' for name in names)}.")
    return "\n\n".join(filter(None, parts))


def _new_names(fix: Candidate) -> list[str]:
    inline = {line for path in fix.inline_tests for each in rust_tests_in(fix.now(path)) for line in lines_of(each)}
    added = [line for path in dict.fromkeys([*fix.sources, *fix.inline_tests]) for line in fix.added_lines(path)]
    in_test_files = [line for path in fix.tests for line in fix.added_lines(path)]
    tests = "\n".join([*in_test_files, *(line for line in added if line in inline)])
    code = "\n".join(line for line in added if line not in inline)
    old_code = "\n".join(fix.was(path).decode(errors="replace") for path in fix.sources)
    defined = _defined(code) & _words(tests) - _words(old_code) - _defined(tests)
    used = sorted(set(_USED.findall(tests)) & _words(code) - _words(old_code) - _defined(tests) - defined)
    modules = [path for path in fix.sources if path not in fix.before and _stem(path) in _words(tests)]
    return [*modules, *sorted(defined), *(name for name in used[:_MOST_NAMES] if _is_new(fix, name))][:_MOST_NAMES]


def _defined(text: str) -> set[str]:
    return {*_DEFINED.findall(text), *_CONSTANT.findall(text)}


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def _stem(path: str) -> str:
    """A package is imported by the name of its folder."""
    return _PACKAGE_FILE.sub("", path).rpartition("/")[2].partition(".")[0]


def _is_new(fix: Candidate, name: str) -> bool:
    try:
        fix.git("grep", "--quiet", "--word-regexp", "--fixed-strings", "-e", name, fix.parent, "--")
    except GitFailed:
        return True
    return False
