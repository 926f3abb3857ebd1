"""The workspace of a tender with a repository.

The agent gets a clone of the runner's store. The runner reads the files in it, and nothing of its `.git`, whose config
the agent can edit. All that reaches the user's repository is one new branch.
"""

import os
import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tenderhall_agents.protection import Change, Protection, named_paths
from tenderhall_agents.workspaces.git import Repository
from tenderhall_agents.workspaces.store import MergeConflict, Store
from tenderhall_agents.workspaces.work import Copy, Screen, Work
from tenderhall_base.errors import Invalid
from tenderhall_base.text import clean, headline
from tenderhall_base.wire.runs import Findings, Run
from tenderhall_base.wire.tenders import Tender

_ABSENT = "000000"


@dataclass(frozen=True)
class _GitChange(Change):
    undo: str  # a line for `git update-index --index-info`


def protection_for(repository: Repository, files: set[str], check: str, globs: list[str], wording: str) -> Protection:
    if not globs and (missing := named_paths(check, set(repository.untracked()) - files)):
        raise Invalid(f"the check needs {', '.join(missing)}, which is not committed; agents see only commits")
    return Protection(check, globs, files, wording)


def _with_earlier_work(store: Store, start: str, tender: Tender, earlier: list[Tender]) -> str:
    for before in earlier:
        if before.repo == tender.repo and before.work and before.work.commit:
            try:
                start = store.merge(start, store.repository.commit(before.work.commit), f"Merge {before.id}")
            except MergeConflict as files:
                raise Invalid(
                    f"the work of {before.id}, which this comes after, conflicts in {files};"
                    f" land it first with `tenderhall tender merge {before.id}`"
                ) from None
    return start


class GitWorkspace:
    holds_unstored_work = False

    def __init__(self, path: Path, store: Store, tender: Tender, earlier: list[Tender]) -> None:
        self.path, self.store, self._tender = path, store, tender
        start = store.repository.commit(tender.base or "HEAD")
        store.repository.require_whole(start)
        self._base = self._with_teamwork = _with_earlier_work(store, start, tender, earlier)
        store.repository.require_writable(start, store.branch)
        files = store.git.files(self._base)
        wording = f"{tender.title} {tender.body} {tender.acceptance}"
        self._protection = protection_for(store.repository, files, tender.check, tender.protect, wording)
        self.protected = self._protection.describe()
        self._git = store.git_in(path, GIT_DIR=str(store.path), GIT_WORK_TREE=str(path))
        store.check_out(self._base, path)
        # The index remembers the files as checked out, so only those that the agent touches are read again.
        shutil.copy2(path / ".git" / "index", store.path / "index")

    def take_in(self, run: Run) -> bool:
        """Unless it conflicts with what is there. It is not committed, so that all of it is judged anew."""
        try:
            self._with_teamwork = self.store.merge(self._with_teamwork, run.commit, f"Merge {run.tender}")
        except MergeConflict:
            return False
        self._git("read-tree", "-u", "--reset", self._with_teamwork)
        return True

    def collect(self, screen: Screen) -> Work:
        # In a submodule that the agent has filled, git would run the filters that the agent's config names.
        links = [row.partition("\t")[2] for row in self._git.paths("ls-files", "--stage") if row.startswith("160000")]
        filled = [f":(exclude,literal){link}" for link in links if os.path.lexists(self.path / link / ".git")]
        self._git("add", "--all", "--", *filled)
        subject = f"{self._tender.id}: {headline(self._tender.title, 60)}"
        return self._publish(self.store.commit(self._git("write-tree"), self._base, subject), screen)

    def adopt(self, revision: str, screen: Screen) -> Work:
        """Work that its holder did elsewhere and put into the repository. The base may have moved on since."""
        theirs = self.store.repository.commit(revision)
        try:
            return self._publish(self.store.merge(self._base, theirs, f"Merge {revision}"), screen)
        except MergeConflict as files:
            raise Invalid(f"{revision} conflicts with the tender's base in {files}") from None

    def _publish(self, commit: str, screen: Screen) -> Work:
        changes = self._changes(commit)
        if not changes:
            return Work(Findings(base=self._base), changed=False, copies=[])
        if not screen({change.path: "" for change in changes} | self.store.added_lines(self._base, commit)):
            self.holds_unstored_work = True
            return Work(Findings(base=self._base, diff_summary=self.store.summary(self._base, commit)), True, [])
        undone = [change for change in changes if self._protection.forbids(change)]
        kept = [change for change in changes if change not in undone]
        # A commit on top, so that the branch ends with what was checked and the agent's version is not lost.
        commit = self._undo(commit, undone, "Put protected files back as they were")
        copies = [Copy(partial(self.store.check_out, commit))]
        if added := self._protection.added_tests(kept):
            without = self._undo(commit, added, "Leave out new tests")
            copies.append(Copy(partial(self.store.check_out, without), "without the tests that the agent added"))

        self.store.export(commit, self.store.branch)
        summary = self.store.summary(self._base, commit)
        findings = Findings(base=self._base, commit=commit, branch=self.store.branch, diff_summary=summary)
        return Work(findings, changed=bool(kept), copies=copies, undone=[clean(change.path) for change in undone])

    def _changes(self, commit: str) -> list[_GitChange]:
        fields = self._git.paths("diff-tree", "-r", "--no-renames", self._base, commit)
        changes = []
        for header, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old, new, _ = header.removeprefix(":").split()
            before, after = partial(self._content, old_mode, old), partial(self._content, new_mode, new)
            changes.append(_GitChange(path, old_mode == _ABSENT, before, after, f"{old_mode} {old}\t{path}\0"))
        return changes

    def _content(self, mode: str, blob: str) -> bytes:
        return self._git.raw("cat-file", "blob", blob) if mode.startswith(("100", "120")) else b""

    def _undo(self, commit: str, changes: list[_GitChange], message: str) -> str:
        if not changes:
            return commit
        self._git("read-tree", commit)
        self._git("update-index", "-z", "--index-info", stdin=os.fsencode("".join(change.undo for change in changes)))
        return self.store.commit(self._git("write-tree"), commit, message)
