"""A repository that is named by a URL. This host keeps a bare copy of its branches, and pushes to it."""

import contextlib
import hashlib
import re
import time
from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock

from tenderhall_agents.workspaces.git import Git, GitFailed
from tenderhall_agents.workspaces.local_repository import Repository
from tenderhall_base.errors import Invalid
from tenderhall_base.files_and_disk import remove_tree

GIVE_UP_ON_SILENCE = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "60"}
_EVERYTHING = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", "+refs/tenderhall/*:refs/tenderhall/*")
MAY_PASS = re.compile(
    r"resolve host|connection (reset|refused|closed|timed)|(failed|unable) to connect|unreachable|no route to"
    r"|too slow|early EOF|hung up unexpectedly|empty reply|error: (429|5\d\d)",
    re.IGNORECASE,
)
PUSH = ("push", "-q", "--no-follow-tags", "--signed=no")
_PAUSES = (1, 4, 10)
_SHA256_LENGTH = 64


class Refused(Invalid):
    """The server's own rules stand in the way, so another try would not help."""


def lock_of(mirror: Path) -> FileLock:
    return FileLock(mirror.with_suffix(".lock"))


class Mirror(Repository):
    def __init__(self, url: str, mirrors: Path, environment: Mapping[str, str], commit: str = "") -> None:
        """If only one `commit` is needed and the copy has it, nothing is fetched."""
        self._path = mirrors / f"{hashlib.sha256(url.encode()).hexdigest()[:24]}.git"
        self.name, self._environment = url, environment
        mirrors.mkdir(mode=0o700, parents=True, exist_ok=True)
        with lock_of(self._path):
            if not any(self._path.glob("objects/*/*")):
                self._make()
            self._path.touch()  # The clean-up goes by this time.
        super().__init__(self._path, environment)
        self.name = url
        if not (commit and self.git.has(commit)):
            self.refresh()

    def _make(self) -> None:
        """Creates the empty copy. The length of the server's ids tells which hash it uses."""
        remove_tree(self._path)
        first = self._over_the_network(self._path, "ls-remote", "--heads").partition("\t")[0]
        object_format = "sha256" if len(first) == _SHA256_LENGTH else "sha1"
        git = Git(self._path.parent, self._environment)
        git("init", "-q", "--bare", "--template=", f"--object-format={object_format}", self._path)

    @property
    def upstream(self) -> str:
        return self.name

    def tracking(self, branch: str, base: str) -> str:
        return f"refs/heads/{branch}"

    def refresh(self) -> None:
        with lock_of(self._path):
            for stale in self._path.rglob("*.lock"):  # A git that was killed leaves these.
                stale.unlink()
            self._over_the_network(self._path, "fetch", "-q", "--prune", "--no-write-fetch-head", *_EVERYTHING)
            self.git("symbolic-ref", "HEAD", self._default_branch())
            # Nothing is pruned, since a run may still borrow a commit that was since pushed over.
            self.git("-c", "gc.auto=6700", "-c", "gc.autoDetach=false", "gc", "-q", "--auto", "--prune=never")

    def _default_branch(self) -> str:
        """A server's HEAD may name a branch that was never pushed."""
        if named := re.match(r"ref: (\S+)\tHEAD", self._over_the_network(self._path, "ls-remote", "--symref", "HEAD")):
            return named[1]
        branches = self.git("for-each-ref", "--format=%(refname)", "refs/heads").split()
        own = [branch for branch in branches if not branch.startswith("refs/heads/tenderhall")]
        usual = [branch for branch in ("refs/heads/main", "refs/heads/master") if branch in own]
        if usual:
            return usual[0]
        return own[0] if len(own) == 1 else "refs/heads/main"

    def require_writable(self, commit: str, branch: str) -> None:
        """Tries a push, since a refusal would otherwise come out only once the work is paid for."""
        self._over_the_network(self._path, "push", "-q", "--dry-run", f"{commit}:refs/heads/{branch}")

    def receive(self, source: Path, ref: str, branch: str) -> None:
        self._over_the_network(source, *PUSH, f"{ref}:refs/heads/{branch}")

    def move_ref(self, old: str, new: str, commit: str) -> None:
        """A server may refuse the new ref, or hide it. So the old one goes only once the new one can be fetched."""
        self._replace(new, "", commit)
        try:
            if commit not in self._over_the_network(self._path, "ls-remote", new):
                raise Refused(f"{self.name} does not show {new}")
            self._replace(old, commit, "")
        except Invalid:
            with contextlib.suppress(Invalid):
                # The old ref may be gone after all, if only the server's reply was lost.
                if self._over_the_network(self._path, "ls-remote", old):
                    self._replace(new, commit, "")
            raise

    def _replace(self, ref: str, was: str, commit: str) -> None:
        self._over_the_network(self._path, *PUSH, f"--force-with-lease={ref}:{was}", f"{commit}:{ref}")

    def _over_the_network(self, folder: Path, command: str, *arguments: str) -> str:
        options, refs = ([each for each in arguments if each.startswith("-") == wanted] for wanted in (True, False))
        git, pauses = Git(folder.parent, self._environment, GIT_DIR=str(folder), **GIVE_UP_ON_SILENCE), iter(_PAUSES)
        while True:
            try:
                return git(command, *options, "--", self.name, *refs)
            except GitFailed as error:
                if not MAY_PASS.search(error.said) or (pause := next(pauses, None)) is None:
                    act = "push to" if command == "push" else "fetch"
                    kind = Refused if "[remote rejected]" in error.said else Invalid
                    raise kind(f"the runner's git cannot {act} {self.name}: {error.said}") from error
                time.sleep(pause)
