"""Git's own traffic with the forge. The token goes in git's environment, so it is in no file and on no command line."""

import base64
import contextlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from tenderhall_agents.forge.errors import ForgeError, Outage, Refusal
from tenderhall_agents.forge.login import Login
from tenderhall_agents.forge.protocol import Pull
from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_agents.workspaces.git import FETCH, Git, GitFailed, as_variables
from tenderhall_agents.workspaces.local_repository import Repository
from tenderhall_agents.workspaces.remote_repository import GIVE_UP_ON_SILENCE, MAY_PASS, PUSH
from tenderhall_base.errors import Invalid
from tenderhall_base.repository_addresses import is_url
from tenderhall_base.text import clean, clip


def address_of(repo: str, base: str, environment: Mapping[str, str]) -> str:
    """Returns the URL of a project's remote, with git's `insteadOf` applied."""
    if is_url(repo):
        return repo
    repository = Repository(Path(repo), environment)
    if not (name := repository.remote_of(base)):
        raise ForgeError(f"{repo} has no remote; add one with `git remote add origin URL`")
    return repository.git("remote", "get-url", "--", name)


@contextlib.contextmanager
def telling_outages() -> Iterator[None]:
    """The copy of a project that is named by its URL raises the same error whether or not its fault will pass."""
    try:
        yield
    except Invalid as error:
        raise _outage(str(error)) or error from None


def _outage(said: str) -> Outage | None:
    """Another git at work on the same ref, here or on the forge, passes too."""
    is_refused = re.search(r"\[remote rejected\]|error: 4(?!29)", said)
    if not is_refused and (MAY_PASS.search(said) or "stale info" in said or "cannot lock ref" in said):
        return Outage(f"git cannot reach the forge. The hall keeps trying, and nothing is lost. {said}")
    return None


class Remote:
    def __init__(self, repository: Repository, base: str, login: Login, environment: Mapping[str, str]) -> None:
        self.repository, self._base, self._login, self._url = repository, base, login, f"{login.url}.git"
        basic = base64.b64encode(f"x-access-token:{login.token}".encode()).decode()
        settings = {f"http.{login.site}/.extraHeader": f"Authorization: Basic {basic}", "credential.helper": ""}
        self._variables, self._environment = as_variables(settings) | GIVE_UP_ON_SILENCE, environment

    def fetch(self, branch: str) -> str:
        """Brings a branch up to date as `git fetch` would. Returns its tip, or "" if the forge has no such branch."""
        ref = self.repository.tracking(branch, self._base)
        if is_url(self.repository.name):
            self.repository.refresh()
        else:
            try:
                self._git(self.repository.git_folder, *FETCH, "--", self._url, f"+refs/heads/{branch}:{ref}")
            except Refusal as error:
                if "couldn't find remote ref" in str(error):
                    return ""
                raise
        return self.repository.commit(ref) if self.repository.git.has(ref) else ""

    def last_run_in(self, pull: Pull) -> str:
        """Returns the run whose work was last pushed to a pull request, even if its branch is gone."""
        self._git(self.repository.git_folder, *FETCH, "--", self._url, f"refs/pull/{pull.number}/head")
        found = (
            "-1",
            "--no-show-signature",
            "--grep=^Tenderhall-Run: ",
            "--format=%(trailers:key=Tenderhall-Run,valueonly)",
        )
        return self.repository.git("log", *found, pull.head).strip() if self.repository.git.has(pull.head) else ""

    def push(self, clone: BareClone, commit: str, branch: str, was: str) -> None:
        """Moves the branch on only if it is still at `was`, which the commit builds on. So nothing is overwritten."""
        if objects := clone.lfs_objects(f"{commit}^", commit):
            self._git(clone.path, "lfs", "push", "--object-id", self._url, *objects)
        ref = f"refs/heads/{branch}"
        self._git(clone.path, *PUSH, f"--force-with-lease={ref}:{was}", "--", self._url, f"{commit}:{ref}")

    def _git(self, folder: Path, *arguments: str) -> None:
        try:
            Git(folder, self._environment, GIT_DIR=str(folder), **self._variables)(*arguments)
        except GitFailed as error:
            said = clip(clean(error.said, [self._login.token]), 1_000)
            raise _outage(said) or Refusal(f"{self._login.host} refuses git's {arguments[0]}: {said}") from None
