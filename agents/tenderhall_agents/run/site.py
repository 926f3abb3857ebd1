"""The folder, the shell and the checks that one run or one preflight has on this host."""

import posixpath
import threading
from functools import partial

from tenderhall_agents.config import Config
from tenderhall_agents.process.environment_variables import allowed
from tenderhall_agents.process.spawner import Spawner
from tenderhall_agents.process.transcript import Recorder
from tenderhall_agents.projects import detection, toolchains
from tenderhall_agents.projects.install_cache import Installs
from tenderhall_agents.projects.setup import Setup
from tenderhall_agents.proof.runs_and_reruns import Checks
from tenderhall_agents.sandbox.bubblewrap import Sandbox
from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_base.errors import Invalid
from tenderhall_base.files_and_disk import remove_tree
from tenderhall_base.wire.projects import Found, Project
from tenderhall_base.wire.runs import Run


class Site:
    def __init__(self, config: Config, run: Run, repo: str, project: Project | None) -> None:
        self.stop = threading.Event()
        self.recorder = Recorder({**config.environment, **(project.variables if project else {})})
        self.folder = config.work / run.id
        self._check_folder = self.folder.with_suffix(".check")
        self._config, self._run, self._repo = config, run, repo
        variables = {
            **allowed(config.environment, [*toolchains.VARIABLES, *config.shared_variables]),
            "TENDERHALL_TENDER": run.tender,
            "TENDERHALL_AGENT": run.agent,
            "TENDERHALL_ATTEMPT": str(run.attempt),
            "GIT_CEILING_DIRECTORIES": str(config.work),  # the home may itself be inside a repository
        }
        readable = config.agents / run.agent, repo
        sandbox = Sandbox(config.sandbox, self.folder, self.folder / "store.git", readable) if config.sandbox else None
        self.spawner = Spawner(run.id, config.environment, variables, self.stop, sandbox)

    def clone(self) -> BareClone:
        return BareClone(self.folder, self._repo, self._run, self._config.mirrors, self._config.environment, self.stop)

    def setup(self, project: Project, clone: BareClone, base: str) -> Setup:
        config = self._config
        installs = Installs(config.installs, config.install_cache_bytes)
        return Setup(project, project.setup, clone, base, installs, config.check_timeout, self.spawner, self.recorder)

    def checks(self, command: str, setup: Setup | None) -> Checks:
        timeout, results = self._config.check_timeout, self._config.results
        made = Checks(command, timeout, self._check_folder, self.spawner, self.recorder, results, setup)
        made.require_runnable()
        return made

    def clear(self) -> None:
        remove_tree(self.folder)
        remove_tree(self._check_folder)


def examined(project: Project, clone: BareClone, commit: str, *, guesses: bool) -> list[Project]:
    """Returns the project as the repository shows it. With `guesses`, there is one for each set-up worth a try."""
    folder = posixpath.join(clone.repository.folder, project.folder).strip("/")
    if folder and not any(path.startswith(f"{folder}/") for path in clone.files(commit)):
        raise Invalid(f"the repository {clone.repository.name} has no folder {folder} in {commit[:12]}")
    placed = project.model_copy(update={"repo": clone.repository.name, "folder": folder})
    if not (guesses and project.guessed):
        return [placed]
    guess = detection.guess(detection.Files(clone.files(commit), partial(clone.content, commit), folder))
    check = guess.check if "check" in project.guessed else project.check
    setups = guess.setups if "setup" in project.guessed else [project.setup]
    return [placed.model_copy(update={"setup": setup, "check": check}) for setup in setups]


def as_found(project: Project, base: str) -> Found:
    return Found(repo=project.repo, folder=project.folder, base=base, setup=project.setup, check=project.check)
