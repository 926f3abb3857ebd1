"""The workspace of a tender with a repository.

The agent gets a clone that borrows the user's objects, not a `git worktree`: that would share the user's branches,
stash and config with it. The runner keeps a second, bare clone for itself, since the agent can edit the first one's
config. All that reaches the user's repository is one new branch.
"""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tenderhall_agents.protection import Change, Protection, named_paths
from tenderhall_agents.workspaces.git import Git, Repository
from tenderhall_agents.workspaces.work import LITTER, Copy, Work
from tenderhall_base.errors import Invalid
from tenderhall_base.text import clean, clip, headline
from tenderhall_base.wire.runs import Findings, Run
from tenderhall_base.wire.tenders import Tender

BRANCH_PREFIX = "tenderhall"
_ABSENT = "000000"


@dataclass(frozen=True)
class _GitChange(Change):
    undo: str  # a line for `git update-index --index-info`


def protection_for(repository: Repository, base: str, check: str, globs: list[str], wording: str) -> Protection:
    files = repository.files(base)
    if not globs and (missing := named_paths(check, set(repository.untracked()) - files)):
        raise Invalid(f"the check needs {', '.join(missing)}, which is not committed; agents see only commits")
    return Protection(check, globs, files, wording)


class GitWorkspace:
    holds_unstored_work = False

    def __init__(self, path: Path, tender: Tender, run: Run, environment: Mapping[str, str]) -> None:
        self.path = path
        self._tender, self._run, self._environment = tender, run, environment
        self._repository = Repository(Path(tender.repo), environment)
        self._base = self._repository.commit(tender.base or "HEAD")
        wording = f"{tender.title} {tender.body} {tender.acceptance}"
        self._protection = protection_for(self._repository, self._base, tender.check, tender.protect, wording)
        self.protected = self._protection.describe()
        # Git cannot hold both a branch "tenderhall" and branches under "tenderhall/".
        separator = "-" if self._repository.git("branch", "--list", BRANCH_PREFIX) else "/"
        self._branch = f"{BRANCH_PREFIX}{separator}{tender.id}-{run.id[:6]}"

        self._store = path.with_name("store.git")
        Git(path.parent, environment)(
            "clone", "-q", "--bare", "--shared", "--template=", "--", tender.repo, self._store
        )
        author = {"NAME": run.agent, "EMAIL": "agent@tenderhall.invalid"}
        identity = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in author.items()}
        self._git = Git(path, environment, GIT_DIR=str(self._store), GIT_WORK_TREE=str(path), **identity)
        self._check_out(self._base, path)
        # The index remembers the files as checked out, so only those that the agent touches are read again.
        shutil.copy2(path / ".git" / "index", self._store / "index")
        self._ignore_litter(self._store)

    def collect(self) -> Work:
        self._git("add", "--all")
        message = f"{self._tender.id}: {headline(self._tender.title, 60)}"
        return self._publish(self._commit(self._git("write-tree"), self._base, message))

    def adopt(self, revision: str) -> Work:
        """Work that its holder did elsewhere and put into the repository."""
        return self._publish(self._repository.commit(revision))

    def _publish(self, commit: str) -> Work:
        changes = self._changes(commit)
        if not changes:
            return Work(Findings(base=self._base), changed=False, copies=[])
        undone = [change for change in changes if self._protection.forbids(change)]
        kept = [change for change in changes if change not in undone]
        # A commit on top, so that the branch ends with what was checked and the agent's version is not lost.
        commit = self._undo(commit, undone, "Put protected files back as they were")
        copies = [Copy(partial(self._check_out, commit))]
        if added := self._protection.added_tests(kept):
            without = self._undo(commit, added, "Leave out new tests")
            copies.append(Copy(partial(self._check_out, without), "without the tests that the agent added"))

        ref = f"refs/heads/{self._branch}"
        self._git("update-ref", ref, commit)
        fetch = ("fetch", "-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune")
        self._repository.git(*fetch, self._store, f"{ref}:{ref}")
        summary = clip(clean(self._git("diff-tree", "-r", "-M", "--stat=100", self._base, commit)), 10_000)
        findings = Findings(base=self._base, commit=commit, branch=self._branch, diff_summary=summary)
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
        return self._commit(self._git("write-tree"), commit, message)

    def _commit(self, tree: str, parent: str, subject: str) -> str:
        message = f"{subject}\n\nTenderhall-Tender: {self._tender.id}\nTenderhall-Run: {self._run.id}\n"
        return self._git("commit-tree", "-p", parent, tree, stdin=message.encode())

    def _check_out(self, commit: str, destination: Path) -> None:
        clone = ("clone", "-q", "--shared", "--no-checkout", "--template=", "--origin=origin")
        Git(destination.parent, self._environment)(*clone, "--", self._store, destination)
        git = Git(destination, self._environment)
        git("checkout", "-q", "-B", self._branch, commit)
        git("config", "--remove-section", "remote.origin")
        self._ignore_litter(destination / ".git")

    def _ignore_litter(self, git_folder: Path) -> None:
        own = self._repository.git.cwd / self._repository.git("rev-parse", "--git-path", "info/exclude")
        (git_folder / "info").mkdir(exist_ok=True)
        users_rules = own.read_bytes() if own.is_file() else b""
        (git_folder / "info" / "exclude").write_bytes("\n".join([*LITTER, ""]).encode() + users_rules)
