"""The commits of a history that may be fixes, since each is small and changes both code and tests.

This runs no test. A trial and the benchmark of verdicts each find out in their own way which of them really are.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import PurePosixPath

from tenderhall_agents.workspaces.change_split import rust_tests_in, with_rust_tests_of
from tenderhall_agents.workspaces.file_rules.check_settings import Change, Roles
from tenderhall_agents.workspaces.file_rules.manifests import is_manifest
from tenderhall_agents.workspaces.file_rules.tests_or_code import is_source
from tenderhall_agents.workspaces.git import Git, GitFailed

COMMITS_SEARCHED = 1_000
_MOST_LINES = 600
_MOST_EARLIER_FORMS = 10
_LONGEST_SEARCH = 200
_PROSE = re.compile(r"\.(md|rst|txt|adoc)$|(^|/)(CHANGE|HISTORY|NEWS|README|AUTHORS|LICEN)[^/.]*$|^\.github/")


@dataclass(frozen=True)
class Candidate:
    git: Git
    commit: str
    parent: str
    before: dict[str, str]  # These hold each file's entry in the parent, and in the commit.
    after: dict[str, str]
    changed: list[str]
    sources: list[str]
    tests: list[str]  # Their settings are among them.
    inline_tests: list[str]  # These Rust files hold tests that it changes.
    needed: list[str]  # Its tests may need these manifests and new files of data.

    def was(self, path: str) -> bytes:
        return _content(self.git, self.before, path)

    def now(self, path: str) -> bytes:
        return _content(self.git, self.after, path)

    def added_lines(self, path: str) -> list[str]:
        """Returns the lines that the file did not have before, without their indentation."""
        old = set(lines_of(self.was(path)))
        return [line for line in dict.fromkeys(lines_of(self.now(path))) if line not in old]

    def logged(self, placeholder: str) -> str:
        return _logged(self.git, self.commit, placeholder)

    @property
    def title(self) -> str:
        return self.logged("%s")

    @property
    def began(self) -> datetime:
        """A rebase makes a commit's parent newer than the commit, so the earlier of the two times counts."""
        return min(map(datetime.fromisoformat, (self.logged("%aI"), _logged(self.git, self.parent, "%cI"))))


def candidates(git: Git, tip: str, check: str = "", folder: str = "") -> Iterator[Candidate]:
    """Yields the newest first."""
    place = [f":(literal){folder}"] if folder else []
    listed = git("rev-list", "--no-merges", "--min-parents=1", f"--max-count={COMMITS_SEARCHED}", tip, "--", *place)
    for commit in listed.split():
        if _is_small(git, commit):
            found = read(git, commit, check, folder)
            moves_a_submodule = any(found.after.get(path, "").startswith("160000") for path in found.changed)
            has_both = found.sources and (found.tests or found.inline_tests)
            if has_both and _reaches_into(found, folder) and not (moves_a_submodule or _repeats(found)):
                yield found


def read(git: Git, commit: str, check: str, folder: str) -> Candidate:
    parent = git("rev-parse", f"{commit}^")
    before, after = git.files(parent), git.files(commit)
    was, now = partial(_content, git, before), partial(_content, git, after)
    changed = sorted(path for path in before.keys() | after.keys() if before.get(path) != after.get(path))
    roles = Roles(check, folder, before.keys() | after.keys(), was)
    role = {
        path: roles.of(Change(path, path not in before, partial(was, path), partial(now, path))) for path in changed
    }
    needed = [path for path in changed if role[path] == "shared" or is_manifest(path)]
    code = [path for path in changed if role[path] == "code" and path not in needed and not _PROSE.search(path)]
    data = [path for path in code if path not in before and not is_source(path)]
    rust = [path for path in code if path.endswith(".rs") and path in before and path in after]
    inline = [path for path in rust if rust_tests_in(was(path)) != rust_tests_in(now(path))]
    only_tests = [path for path in inline if lines_of(with_rust_tests_of(was(path), now(path))) == lines_of(now(path))]
    return Candidate(
        git=git,
        commit=commit,
        parent=parent,
        before=before,
        after=after,
        changed=changed,
        sources=[path for path in code if path not in (*data, *only_tests)],
        tests=[path for path in changed if role[path] in ("test", "setting")],
        inline_tests=inline,
        needed=[*needed, *data],
    )


def lines_of(content: bytes) -> list[str]:
    return [line for line in map(str.strip, os.fsdecode(content).split("\n")) if line]


def _content(git: Git, files: dict[str, str], path: str) -> bytes:
    _, kind, name = files.get(path, "- - -").split()
    return git.raw("cat-file", "blob", name) if kind == "blob" else b""


def _logged(git: Git, commit: str, placeholder: str) -> str:
    return git("log", "-1", "--no-show-signature", "--encoding=UTF-8", f"--format={placeholder}", commit, "--")


def _is_small(git: Git, commit: str) -> bool:
    rows = git.paths("diff-tree", "-r", "--numstat", "--no-renames", "--no-commit-id", commit)
    return sum(int(count) for row in rows for count in row.split("\t")[:2] if count != "-") <= _MOST_LINES


def _reaches_into(found: Candidate, folder: str) -> bool:
    """Another project's fix may have changed only a note or a manifest in this one's folder."""
    return any(PurePosixPath(path).is_relative_to(folder) for path in (*found.sources, *found.tests))


def _repeats(found: Candidate) -> bool:
    """A revert, or a fix that lands a second time, could be copied from the history that the agent gets."""
    kept = [path for path in found.sources if path in found.after]
    return bool(kept) and all(_was_there(found, path) for path in kept)


def _was_there(found: Candidate, path: str) -> bool:
    """The file was once the same. Or it has changed elsewhere since, and once had all the lines that the fix adds."""

    def commits(search: str) -> list[str]:
        options = ["--no-show-signature", "--full-history", "--format=%H", f"--max-count={_MOST_EARLIER_FORMS}"]
        return found.git("log", *options, search, found.parent, "--", f":(literal){path}").split()

    if commits(f"--find-object={found.after[path].split()[2]}"):
        return True
    added = found.added_lines(path)
    sought = max(added, key=len, default="").partition("\0")[0][:_LONGEST_SEARCH]
    # The commit that removed a line has it in its parent.
    forms = (f"{commit}^:{path}" for commit in (commits(f"-S{sought}") if sought else []))
    return any(set(added) <= set(lines_of(_content_if_any(found.git, form))) for form in forms)


def _content_if_any(git: Git, name: str) -> bytes:
    try:
        return git.raw("cat-file", "blob", name)
    except GitFailed:
        return b""
