"""The runner's own bare clone of a user's repository, in which it makes and combines commits.

It borrows the user's objects, and shares none of their branches or stash, as a `git worktree` would. Of their config it
takes what decides how files are stored.
"""

import os
import shutil
import threading
from collections.abc import Mapping
from pathlib import Path

from tenderhall_agents.process.full_disk_wait import await_room
from tenderhall_agents.workspaces.branch_and_commit_names import branch_for, identity_of, trailers_for
from tenderhall_agents.workspaces.file_rules import large_files
from tenderhall_agents.workspaces.file_rules.ignored_files import NEVER_WORK
from tenderhall_agents.workspaces.git import STREAMING, Git, GitFailed, as_input, excluding
from tenderhall_agents.workspaces.local_repository import Repository
from tenderhall_agents.workspaces.remote_repository import Mirror
from tenderhall_agents.workspaces.submodule_sources import Submodules
from tenderhall_base.errors import Invalid
from tenderhall_base.repository_addresses import is_url
from tenderhall_base.text import clean, clip
from tenderhall_base.wire.runs import Findings, Run

PATCH_CHARS = 1_000_000

# A user's global config must not make git overlook a change.
_WATCHFUL = ["core.ignoreStat=false", "core.trustCtime=true", "core.checkStat=default", "core.sparseCheckout=false"]
_LFS = {"filter.lfs.process": "git-lfs filter-process", "filter.lfs.required": "true"}


def repository_at(repo: str, mirrors: Path, environment: Mapping[str, str]) -> Repository:
    return Mirror(repo, mirrors, environment) if is_url(repo) else Repository(Path(repo), environment)


class BareClone:
    def __init__(
        self,
        folder: Path,
        repo: str,
        run: Run,
        mirrors: Path,
        environment: Mapping[str, str],
        stop: threading.Event,
        before: str = "",
    ) -> None:
        """With `before`, it borrows nothing, and has only the history that led up to that commit."""
        self.path = folder / "store.git"
        self.repository = repository_at(repo, mirrors, environment)
        self.branch, self.trailers = branch_for(run, self.repository.git), trailers_for(run)
        self.environment, self._stop = environment, stop
        self._identity = identity_of(run.agent)
        self._has_lfs = bool(shutil.which("git-lfs", path=environment.get("PATH")))
        self._files: dict[str, dict[str, str]] = {}
        self._sizes: dict[tuple[str, str], dict[str, tuple[int, int]]] = {}
        if before:
            self._copy_history(self.repository.commit(f"{before}^"))
        elif not self.path.exists():  # An interrupted run's clone is taken up, since its workspace borrows from it.
            self._clone(self.repository.git.cwd, self.path, "--bare", *(f"--config={each}" for each in STREAMING))
        # A clone of a shallow repository copies its branches, and would lack the work that is on no branch.
        alternates = self.path / "objects/info/alternates"
        if not (before or alternates.exists()):
            alternates.write_bytes(os.fsencode(self.repository.git_folder / "objects") + b"\n")
        self._adopt_rules(self.path)
        self.git = self.git_in(folder, GIT_DIR=str(self.path))
        if self._has_lfs:
            # LFS content is read from the user's repository and written to it. What it lacks comes from its origin.
            storage = self.repository.git_folder / self.repository.settings.get("lfs.storage", "lfs")
            storage.mkdir(exist_ok=True)
            (self.path / "lfs").unlink(missing_ok=True)
            (self.path / "lfs").symlink_to(storage)
            self.git("config", "remote.origin.url", self.repository.upstream)
        self.submodules = Submodules(self.repository, mirrors, environment)

    def git_in(self, folder: Path, **variables: str) -> Git:
        return Git(folder, self.environment, **self._identity, **variables)

    def files(self, commit: str) -> dict[str, str]:
        if commit not in self._files:
            self._files[commit] = self.git.files(commit)
        return self._files[commit]

    def content(self, commit: str, path: str) -> bytes:
        """Returns a file's content, which is empty if the commit has no such file."""
        _, kind, name = self.files(commit).get(path, "- - -").split()
        return self.git.raw("cat-file", "blob", name) if kind == "blob" else b""

    def stored(self, content: bytes, mode: str = "100644") -> str:
        """Stores a file's content, and returns its entry."""
        return f"{mode} blob {self.git('hash-object', '-w', '--stdin', stdin=content)}"

    def commit(self, tree: str, parent: str, subject: str) -> str:
        return self.git("commit-tree", "-p", parent, tree, stdin=f"{subject}\n\n{self.trailers}".encode())

    def commit_with(self, parent: str, entries: Mapping[str, str | None], subject: str) -> str:
        """Makes a commit in which these paths have these entries. A path with none is removed."""
        git = self.git_in(self.path, GIT_DIR=str(self.path), GIT_INDEX_FILE=str(self.path / "index"))
        git("read-tree", parent)
        absent = f"0 {'0' * len(parent)}"
        rows = sorted(f"{entry or absent}\t{path}" for path, entry in entries.items())
        git("update-index", "-z", "--index-info", stdin=as_input(rows))
        return self.commit(git("write-tree"), parent, subject)

    def lend_history(self, folder: Path, commit: str) -> None:
        """Gives a folder of files a `.git` of its own, on this run's branch."""
        clone = folder.with_name("clone")
        self._clone(self.path, clone, "--no-checkout", "--origin=origin")
        (clone / ".git").rename(folder / ".git")
        clone.rmdir()
        # A clone of a shallow repository copies its branches, and would lack the commits that we have made.
        (folder / ".git/objects/info/alternates").write_bytes(os.fsencode(self.path / "objects") + b"\n")
        git = self.git_in(folder)
        git("symbolic-ref", "HEAD", f"refs/heads/{self.branch}")
        git("update-ref", "HEAD", commit)
        git("config", "--remove-section", "remote.origin")
        self._adopt_rules(folder / ".git")

    def require_lfs(self, commit: str) -> None:
        """Without git-lfs an agent would get pointers, and large files would be stored raw."""
        if self._has_lfs:
            return
        for path in self.files(commit):
            if path.endswith(".gitattributes") and b"filter=lfs" in self.content(commit, path):
                raise Invalid(f"{self.repository.name} uses Git LFS, but `git-lfs` is not on the runner's PATH")

    def contains(self, commit: str, other: str) -> bool:
        return not self.git("rev-list", "--max-count=1", other, f"^{commit}")

    def commits_between(self, base: str, commit: str) -> dict[str, str]:
        """Returns the commits' subjects by their ids, without merges."""
        lines = self.git("log", "--no-merges", "--no-show-signature", "--format=%H %s", commit, f"^{base}").split("\n")
        return {line.partition(" ")[0]: line.partition(" ")[2] for line in lines if line}

    def export_lfs(self, base: str, commit: str) -> None:
        """Sends LFS content to a server. A repository on this host has it already."""
        if is_url(self.repository.name) and (objects := self.lfs_objects(base, commit)):
            self.git("lfs", "push", "--object-id", "origin", *objects)

    def lfs_objects(self, base: str, commit: str) -> list[str]:
        rows = self.git("lfs", "ls-files", "--long", base, commit).splitlines() if self._has_lfs else []
        return [row.split()[0] for row in rows]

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

    def sizes(self, base: str, commit: str) -> dict[str, tuple[int, int]]:
        """Returns the size of each changed file, before and after."""
        if (base, commit) not in self._sizes:
            fields = self.git.paths("diff-tree", "-r", "--no-renames", base, commit)
            blobs = {path: header.split()[2:4] for header, path in zip(fields[::2], fields[1::2], strict=True)}
            names = "".join(f"{name}\n" for pair in blobs.values() for name in pair).encode()
            rows = self.git("cat-file", "--batch-check=%(objectname) %(objectsize)", stdin=names).splitlines()
            known = {name: int(size) for name, size in map(str.split, rows) if size.isdigit()}
            self._sizes[base, commit] = {p: (known.get(old, 0), known.get(new, 0)) for p, (old, new) in blobs.items()}
        return self._sizes[base, commit]

    def summary(self, base: str, commit: str) -> str:
        renames = "--no-renames" if large_files.uncomparable(self.sizes(base, commit)) else "-M"
        return clip(clean(self.git("diff-tree", "-r", renames, "--stat=100", base, commit)), 10_000)

    def patch(self, run: Findings) -> str:
        """Returns the beginning of a run's patch. If any was left out, the result is longer than PATCH_CHARS."""
        huge = large_files.uncomparable(self.sizes(run.base, run.commit))
        named = "".join(f"diff --git a/{p} b/{p}\nBinary files a/{p} and b/{p} differ\n" for p in huge)
        with self.git.spooled("diff-tree", "-r", "-M", "-p", run.base, run.commit, "--", *excluding(huge)) as output:
            return clean((named + output.read(4 * PATCH_CHARS + 4).decode(errors="replace")).rstrip("\n"))

    def _settings(self) -> list[str]:
        conversions = self.repository.conversions | (_LFS if self._has_lfs else {})
        return [*_WATCHFUL, *(f"{name}={value}" for name, value in conversions.items())]

    def _clone(self, source: Path, destination: Path, *options: str) -> None:
        shared = ("-q", "--shared", "--template=", *(f"--config={each}" for each in self._settings()))
        self.git_in(destination.parent)("clone", *shared, *options, "--", source, destination)

    def _copy_history(self, commit: str) -> None:
        """A fetch takes only what the commit reaches, and the tags on that. A build may read its version from those."""
        kind = f"--object-format={self.repository.git('rev-parse', '--show-object-format')}"
        self.git_in(self.path.parent)("init", "-q", "--bare", "--template=", "--initial-branch=base", kind, self.path)
        git = self.git_in(self.path.parent, GIT_DIR=str(self.path))
        for name, _, value in (each.partition("=") for each in (*self._settings(), *STREAMING)):
            git("config", "--", name, value)
        lenient = ("-c", "protocol.version=2", "-c", "fetch.fsckObjects=false")
        wanted = self.repository.git_folder, f"{commit}:refs/heads/base"
        git(*lenient, "fetch", "-q", "--no-write-fetch-head", "--update-shallow", "--", *wanted)

    def _adopt_rules(self, git_folder: Path) -> None:
        info = git_folder / "info"
        info.mkdir(exist_ok=True)
        own = "\n".join([*NEVER_WORK, ""]).encode()
        (info / "exclude").write_bytes(own + self.repository.ignore_rules)
        (info / "attributes").write_bytes(self.repository.attributes)
