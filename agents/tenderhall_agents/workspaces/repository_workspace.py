"""The workspace of a tender with a repository. All that reaches the user's repository is one new branch."""

import copy
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from tenderhall_agents.workspaces import agent_changes, change_split, diffs
from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_agents.workspaces.branch_and_commit_names import subject_for
from tenderhall_agents.workspaces.collected_work import Screen, Work
from tenderhall_agents.workspaces.file_rules.protected_paths import protected_by
from tenderhall_agents.workspaces.fingerprints import walk
from tenderhall_agents.workspaces.merging import pull_request_branch
from tenderhall_agents.workspaces.tree import MergeConflict, Tree, is_behind_a_link, merge_commits
from tenderhall_base.errors import Invalid
from tenderhall_base.files_and_disk import remove_tree
from tenderhall_base.text import clean
from tenderhall_base.wire.runs import Findings, Run
from tenderhall_base.wire.tenders import Tender

_HISTORY = re.compile(r"HEAD|index|packed-refs|(refs|logs|objects/(pack|[0-9a-f]{2}))/.*(?<!\.lock)")
_UNDOING = "Put protected files back as they were"


class GitWorkspace:
    def __init__(
        self, path: Path, clone: BareClone, tender: Tender, base: str, folder: str, is_secret: Callable[[str], bool]
    ) -> None:
        """The check runs in `folder`. The files are not there until `tree` has been reset."""
        self.path, self.clone, self.tree = path, clone, Tree(clone, path)
        self.base = self.start = base
        self.installed: dict[str, int] = {}
        self._tender, self._folder, self._is_secret = tender, folder, is_secret

    def take_in(self, run: Run) -> bool:
        """Adds a run's work, or returns False if it conflicts. It stays uncommitted, so that all is judged anew."""
        try:
            self.start = merge_commits(self.clone, self.start, run.commit, f"Merge {run.tender}")
        except MergeConflict:
            return False
        return True

    def note_installed(self, paths: set[str]) -> None:
        """Notes the paths that came with the set-up, and so are not the agent's work."""
        self.installed = {path: agent_changes.stamp(self.path / path) for path in paths}

    def take_up(self, start: str, index: str, installed: dict[str, int]) -> None:
        """Goes on with the checkout that an interrupted run has left in place."""
        self.start = self.tree.commit = start
        self.tree.index, self.installed = self.clone.path / index, installed
        self.tree.git = self.tree.git_with(self.tree.index)

    def renew_git_folder(self) -> None:
        """A person's git runs outside the sandbox, so it must not meet hooks or settings that an agent has written."""
        old = self.path.with_name("old.git")
        if os.path.lexists(self.path / ".git"):
            (self.path / ".git").rename(old)
        self.clone.lend_history(self.path, self.base)
        git = self.clone.git_in(self.path)
        git("config", "diff.ignoreSubmodules", "all")
        git("read-tree", self.base)
        self.take_history_from(old)

    def take_history_from(self, old: Path) -> None:
        """Copies an agent's commits, branches, stash and index from its old `.git`. None of these can run a program."""
        for path, status in walk(old) if os.path.lexists(old) else []:
            name = os.path.relpath(path, old).replace("objects/borrowed/", "objects/")
            if stat.S_ISREG(status.st_mode) and _HISTORY.fullmatch(name):
                remove_tree(target := self.path / ".git" / name)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, target)

    def collect(self, screen: Screen) -> Work:
        """Returns what the agent has left. `publish` stores it."""
        return self._collect(self.tree, screen)

    def preview(self, copy_without: Callable[[Iterable[str]], Path]) -> Work:
        """Returns the work of an agent that is still at it. This reads a copy, which lacks what the set-up made."""
        copied = copy.copy(self.tree)
        copied.path = copy_without(self.installed)
        return self._collect(copied, lambda _: True)

    def _collect(self, tree: Tree, screen: Screen) -> Work:
        found = agent_changes.take(tree, self.base, self.installed)
        work = self.examine(self.clone.commit(found.tree, self.base, subject_for(self._tender)), screen)
        work.findings.unstored = work.findings.unstored or clean(", ".join(found.unstored))
        return replace(work, left_out=found.left_out)

    def adopt(self, revision: str, screen: Screen) -> Work:
        """Returns work that is in the repository already, merged with the base, which may have moved on."""
        theirs = self.clone.repository.commit(revision)
        if self.clone.git("log", "-1", "--no-show-signature", "--format=%s", theirs) == _UNDOING:
            theirs = self.clone.repository.commit(f"{theirs}^")  # What is protected may have changed.
        try:
            return self.examine(merge_commits(self.clone, self.base, theirs, f"Merge {revision}"), screen)
        except MergeConflict as files:
            raise Invalid(f"{revision} conflicts with the tender's base in {files}") from None

    def publish(self, work: Work, branch: str = "") -> Findings:
        found = work.findings
        if not found.commit:
            return found
        self.clone.export_lfs(found.base, found.commit)
        self.clone.export(found.commit, branch or self.clone.branch)
        return found.model_copy(update={"branch": branch or self.clone.branch})

    def set_aside(self, names: list[str], place: Path) -> None:
        """Moves what was left out of the work to `place`, unless a tool can make it again."""
        sources = [self.path / name for name in names if not is_behind_a_link(self.path, name)]
        for source in sorted(sources):
            if source.exists() and not agent_changes.is_a_tools(source):
                target = place / source.relative_to(self.path)
                target.parent.mkdir(parents=True, exist_ok=True)
                source.rename(target)

    def detach(self) -> None:
        """Gives the agent's `.git` what it borrows from the bare clone, so that the folder outlasts the run."""
        objects = self.path / ".git" / "objects"
        if not is_behind_a_link(self.path, ".git/objects/info/alternates") and (objects / "info").is_dir():
            (self.clone.path / "objects").rename(objects / "borrowed")
            (objects / "info" / "alternates").unlink(missing_ok=True)
            (objects / "info" / "alternates").write_text("borrowed\n", encoding="utf-8")

    def examine(self, commit: str, screen: Screen) -> Work:
        """Returns the work that a commit on top of the base holds."""
        clone, base = self.clone, self.base
        diff = diffs.read(clone, base, commit, self._is_secret)
        if not diff.paths:
            return Work(Findings(base=base), changed=False)
        if not screen(diff.new_text):
            stopped = Findings(base=base, diff_summary=clone.summary(base, commit), unstored="its change")
            return Work(stopped, changed=True)
        # What people have pushed to a pull request is not the agent's change, and must not be undone as one.
        kept = pull_request_branch.started_from(self._tender) or base
        changed = (
            clone.git.paths("diff-tree", "-r", "--name-only", "--no-renames", kept, commit)
            if kept != base
            else diff.paths
        )
        if undone := protected_by(self._tender.protect, changed):
            # With a commit on top, the branch ends with what was checked and the agent's version is not lost.
            commit = clone.commit_with(commit, {path: clone.files(kept).get(path) for path in undone}, _UNDOING)
            diff = diffs.read(clone, base, commit, self._is_secret)
        split = change_split.split(clone, base, commit, diff, self._tender, self._folder)
        tests = {*split.test_files, *split.settings}
        if (
            kept != base
            and tests.isdisjoint(changed)
            and tests & pull_request_branch.changed_by_people(clone, base, kept)
        ):
            split = replace(split, has_peoples_tests=True)
        findings = Findings(base=base, commit=commit, diff_summary=clone.summary(base, commit))
        return Work(findings, bool(diff.paths), split, undone=undone, large=diff.large)
