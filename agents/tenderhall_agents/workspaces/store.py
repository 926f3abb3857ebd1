"""The runner's own bare clone of a user's repository, in which it makes and combines commits.

It borrows the user's objects, and shares none of their branches, stash or config, as a `git worktree` would.
"""

import threading
from collections.abc import Mapping
from pathlib import Path

from tenderhall_agents.disk_watch import await_room
from tenderhall_agents.workspaces.git import FETCH, Git, GitFailed, Repository
from tenderhall_agents.workspaces.mirror import Mirror
from tenderhall_agents.workspaces.work import LITTER, remove_tree
from tenderhall_base.errors import Invalid
from tenderhall_base.repositories import is_url
from tenderhall_base.text import clean, clip
from tenderhall_base.wire.runs import Findings, Run
from tenderhall_base.wire.tenders import Tender

BRANCH_PREFIX = "tenderhall"


class MergeConflict(Invalid):
    """Its message lists the files."""


class Store:
    def __init__(
        self,
        folder: Path,
        tender: Tender,
        run: Run,
        mirrors: Path,
        environment: Mapping[str, str],
        stop: threading.Event,
    ) -> None:
        self.path = folder / "store.git"
        self.repository = (
            Mirror(tender.repo, mirrors, environment)
            if is_url(tender.repo)
            else Repository(Path(tender.repo), environment)
        )
        # Git cannot hold both a branch "tenderhall" and branches under "tenderhall/".
        separator = "-" if self.repository.git("branch", "--list", BRANCH_PREFIX) else "/"
        self.branch = f"{BRANCH_PREFIX}{separator}{tender.id}-{run.id[:6]}"
        self._environment, self._stop = environment, stop
        self._trailers = f"Tenderhall-Tender: {tender.id}\nTenderhall-Run: {run.id}\n"
        author = {"NAME": run.agent, "EMAIL": "agent@tenderhall.invalid"}
        self._identity = {
            f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in author.items()
        }
        Git(folder, environment)(
            "clone", "-q", "--bare", "--shared", "--template=", "--", self.repository.git.cwd, self.path
        )
        self.git = self.git_in(folder, GIT_DIR=str(self.path))
        self._ignore_litter(self.path)

    def git_in(self, folder: Path, **variables: str) -> Git:
        return Git(folder, self._environment, **self._identity, **variables)

    def commit(self, tree: str, parent: str, subject: str) -> str:
        return self.git("commit-tree", "-p", parent, tree, stdin=f"{subject}\n\n{self._trailers}".encode())

    def check_out(self, commit: str, destination: Path) -> None:
        clone = ("clone", "-q", "--shared", "--no-checkout", "--template=", "--origin=origin")
        self.git_in(destination.parent)(*clone, "--", self.path, destination)
        git = self.git_in(destination)
        git("checkout", "-q", "-B", self.branch, commit)
        git("config", "--remove-section", "remote.origin")
        self._ignore_litter(destination / ".git")

    def contains(self, commit: str, other: str) -> bool:
        return not self.git("rev-list", "--max-count=1", other, f"^{commit}")

    def commits_between(self, base: str, commit: str) -> dict[str, str]:
        """Their subjects by their ids, without merges."""
        lines = self.git("log", "--no-merges", "--no-show-signature", "--format=%H %s", commit, f"^{base}").split("\n")
        return {line.partition(" ")[0]: line.partition(" ")[2] for line in lines if line}

    def merge(self, commit: str, other: str, subject: str) -> str:
        """A commit that holds both. Where one holds the other already, it is that one."""
        if self.contains(commit, other):
            return commit
        if self.contains(other, commit):
            return other
        folder = self.path.with_name("merging")
        try:
            self.check_out(commit, folder)
            git = self.git_in(folder)
            try:
                git("merge", "-q", "--no-ff", "--no-verify-signatures", "-m", f"{subject}\n\n{self._trailers}", other)
            except GitFailed as error:
                if conflicts := git.paths("diff", "--name-only", "--diff-filter=U"):
                    raise MergeConflict(clip(clean(", ".join(conflicts)), 1_000)) from error
                raise
            self.git(*FETCH, folder, "HEAD")
            return git("rev-parse", "HEAD")
        finally:
            remove_tree(folder)

    def export(self, commit: str, branch: str = "") -> None:
        """Gives the user's repository the commit, and moves `branch` forward to it."""
        ref = f"refs/heads/{self.branch}"
        self.git("update-ref", ref, commit)
        has_had_room = False
        while True:
            try:
                return self.repository.receive(self.path, ref, branch)
            except GitFailed:
                # The work is paid for, so a full disk is waited out. Room may also have come just after git failed.
                was_full = await_room(self.repository.git.cwd, self._stop)
                if has_had_room and not was_full:
                    raise
                has_had_room = not was_full

    def summary(self, base: str, commit: str) -> str:
        return clip(clean(self.git("diff-tree", "-r", "-M", "--stat=100", base, commit)), 10_000)

    def added_lines(self, base: str, commit: str) -> dict[str, str]:
        """By file. A line that was only moved is not new."""
        patch = self.git("diff-tree", "-r", "-p", "-U0", "--text", "--no-renames", "--no-prefix", base, commit)
        added: dict[str, list[str]] = {}
        removed = set()
        for section in f"\n{patch}".split("\ndiff --git ")[1:]:
            header, _, hunks = section.partition("\n@@")
            lines = hunks.split("\n")
            removed |= {line[1:] for line in lines if line.startswith("-")}
            path = header.rpartition("\n+++ ")[2].strip('"\t')
            added.setdefault(path, []).extend(line[1:] for line in lines if line.startswith("+"))
        return {
            path: "\n".join(line for line in lines if line not in removed) for path, lines in added.items() if lines
        }

    def patch(self, run: Findings) -> str:
        return clean(self.git("diff-tree", "-r", "-M", "-p", run.base, run.commit))

    def _ignore_litter(self, git_folder: Path) -> None:
        (git_folder / "info").mkdir(exist_ok=True)
        (git_folder / "info" / "exclude").write_bytes("\n".join([*LITTER, ""]).encode() + self.repository.ignore_rules)
