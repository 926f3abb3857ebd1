"""The split of a change into its code and its tests, so that each can be tried with the other's old form."""

import re
from functools import partial
from pathlib import Path

from tenderhall_agents.workspaces import weakened_tests
from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_agents.workspaces.collected_work import Split
from tenderhall_agents.workspaces.diffs import Diff
from tenderhall_agents.workspaces.file_rules import hook_config
from tenderhall_agents.workspaces.file_rules.check_settings import Change, Roles
from tenderhall_agents.workspaces.file_rules.early_stops import may_stop_early
from tenderhall_agents.workspaces.file_rules.manifests import is_manifest
from tenderhall_agents.workspaces.file_rules.tests_or_code import holds_cases, is_source
from tenderhall_base.wire.tenders import Tender

_ATTRIBUTES = rb"(?:\#\[[^\n]*\][ \t\r]*\n)*"
# An item at the top of a file that exists only for tests. It is one line, or ends at a brace in the first column.
_RUST_TESTS = re.compile(
    rb"^%s\#\[(?:cfg\((?:all\()?test\b|(?:\w+::)?test\b)[^\]]*\]\s*%s(?:[^\n]*[;}]\r?$|.*?^\};?)"
    % (_ATTRIBUTES, _ATTRIBUTES),
    re.MULTILINE | re.DOTALL,
)


def split(clone: BareClone, base: str, commit: str, diff: Diff, tender: Tender, folder: str) -> Split:
    if not tender.check:
        return Split()
    before, after = clone.files(base), clone.files(commit)
    # The wording can only make a verdict milder here, and an issue's is a stranger's.
    wording = "" if tender.issue else f"{tender.title} {tender.body} {tender.acceptance}"
    commands = [tender.check]
    if hooks := hook_config.commands_in(clone.content(base, hook_config.PATH)):  # They run at the repository's top.
        commands += [f"cd ./{'../' * len(Path(folder).parts)}", *hooks]
    roles = Roles("\n".join(commands), folder, before.keys() | after.keys(), partial(clone.content, base), wording)
    changes = [
        Change(path, path not in before, partial(clone.content, base, path), partial(clone.content, commit, path))
        for path in diff.paths
    ]
    role = {change.path: roles.of(change) for change in changes}
    tests = [path for path in diff.paths if role[path] == "test"]
    old = {path: before.get(path) for path in diff.paths if role[path] in ("test", "setting")}
    # The agent's tests may need a package or a file of data that it added. Lacking that is no proof of its code.
    needed = {path for path in diff.paths if is_manifest(path) or (path not in before and not is_source(path))}
    new = {path: after.get(path) for path in diff.paths if path in old or path in needed}
    code = [path for path in diff.paths if path not in new]
    for path in (path for path in code if path.endswith(".rs") and path in before and path in after):
        was, now = clone.content(base, path), clone.content(commit, path)
        if rust_tests_in(was) != rust_tests_in(now):
            tests.append(path)
            old[path], new[path] = (clone.stored(with_rust_tests_of(*each)) for each in ((now, was), (was, now)))
    has_both = tests and any(new.get(path, before.get(path)) != after.get(path) for path in code)
    removed = (line for lines in diff.removed.values() for line in lines)
    return Split(
        old_tests=clone.commit_with(commit, old, "The agent's code, with the base's tests") if old else "",
        new_tests=clone.commit_with(base, new, "The base's code, with the agent's tests") if has_both else "",
        test_files=tests,
        added_test_files=[path for path in tests if path not in before],
        settings=[path for path in diff.paths if role[path] in ("setting", "shared")],
        has_test_data=any(role[path] == "test" and not holds_cases(path) for path in tests),
        adds_the_check=any(path not in before and path in roles.named for path in tests),
        loses_test_lines=any(diff.removed.get(path) for path in tests),
        changes_doctests=any(line.lstrip().startswith(("///", "//!")) for line in removed),
        may_stop_early=may_stop_early(tender.check, folder, partial(clone.content, base)),
        suspicion=weakened_tests.suspicion(diff, tests),
    )


def rust_tests_in(code: bytes) -> list[bytes]:
    return _RUST_TESTS.findall(code)


def with_rust_tests_of(code: bytes, other: bytes) -> bytes:
    """Returns `code` with the tests of `other`. Rust keeps a file's tests in that file."""
    wanted = rust_tests_in(other)
    return _RUST_TESTS.sub(lambda _: wanted.pop(0) if wanted else b"", code) + b"".join(m + b"\n" for m in wanted)
