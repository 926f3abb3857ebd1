"""The folder, the shell and the checks that one run or one preflight has on this host."""

import posixpath
import shlex
import threading
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from tenderhall_agents.agent_settings import AgentFolders
from tenderhall_agents.config import Config
from tenderhall_agents.process import sandbox_self_test
from tenderhall_agents.process.environment_variables import allowed
from tenderhall_agents.process.spawner import Spawner
from tenderhall_agents.process.transcript import Recorder
from tenderhall_agents.projects import detection, toolchains
from tenderhall_agents.projects.install_cache import Installs
from tenderhall_agents.projects.project_home import ProjectHome
from tenderhall_agents.projects.setup import Setup
from tenderhall_agents.proof.runs_and_reruns import Checks
from tenderhall_agents.run import access
from tenderhall_agents.sandbox.launch import PYTHON
from tenderhall_agents.sandbox.network import Network
from tenderhall_agents.sandbox.sandbox import Sandbox
from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_base.addresses import LOCALHOST
from tenderhall_base.errors import Invalid
from tenderhall_base.files_and_disk import remove_tree
from tenderhall_base.text import clean
from tenderhall_base.wire.projects import Found, Project
from tenderhall_base.wire.runs import Denial, Run

_COPY_FOLDER = Path(__file__).parents[1] / "process" / "copy_folder.py"


class Site:
    def __init__(
        self, config: Config, run: Run, repo: str, project: Project | None, worker: str = "", folder: Path | None = None
    ) -> None:
        """If there is no project, the check reaches the hosts of `worker`, the agent whose work it judges."""
        self.stop = threading.Event()
        self.recorder = Recorder({**config.environment, **(project.variables if project else {})})
        self._own_folder = config.work / run.id  # It also shows that the run's programs may be alive.
        self.folder, self._check_folder = folder or self._own_folder, self._own_folder.with_suffix(".check")
        self._config, self._run, self._repo, self._project = config, run, repo, project
        self._worker, self._agents = worker, AgentFolders(config.agents)
        self._installs = Installs(config.installs, config.install_cache_bytes)
        self.refused_hosts: dict[str, Denial] = {}
        variables = {
            **allowed(config.environment, [*toolchains.VARIABLES, *config.shared_variables]),
            "TENDERHALL_TENDER": run.tender,
            "TENDERHALL_AGENT": worker if run.kind == "recheck" else run.agent,
            "TENDERHALL_ATTEMPT": str(run.attempt),
            "GIT_CEILING_DIRECTORIES": f"{config.work}:{config.sessions}",  # the home may itself be in a repository
        }
        self.spawner = Spawner(run.id, config.environment, variables, self.stop)

    def open(self) -> None:
        """Makes the folder and the sandbox. If the sandbox does not hold, it will refuse to start any program."""
        config, project = self._config, self._project
        self._own_folder.mkdir(parents=True)
        if config.sandbox:
            problem = sandbox_self_test.problem_of(config.sandbox, config.environment)
            if not (problem and self._is_the_demo(config.sandbox.demo_command)):
                network, store = Network(on_refused=self._refuse), self.folder / "store.git"
                sandbox = Sandbox(config.sandbox, self.folder, store, network=network, problem=problem)
                self.spawner = replace(self.spawner, sandbox=sandbox)
        if project:
            self.spawner = access.granted(self.spawner, project.access, project.name, config, is_the_halls=True)
        elif self._worker in self._agents.folders():
            self.spawner = self.spawner.allowing(self._agents.load(self._worker).config.access.hosts)

    def _is_the_demo(self, command: str) -> bool:
        if self._run.kind != "work" or not Path(self._repo).is_relative_to(self._config.home / "demo"):
            return False
        return self._agents.load(self._run.agent).config.command == command

    def _refuse(self, host: str) -> str:
        """Notes a refused host once, and returns the message that the program gets."""
        option = (
            f"--port {host.partition(':')[2]}" if host.startswith(f"{LOCALHOST}:") else f"--host {shlex.quote(host)}"
        )
        whose = f"project edit {self._project.name}" if self._project else f"agent allow {self._worker}"
        denial = Denial(
            tool="Network",
            input=self.recorder.safe(host, 500),
            remedy=self.recorder.safe(f"tenderhall {whose} {option}", 1_000),
        )
        message = f"The sandbox refused {denial.input}. To allow it: {denial.remedy}"
        if self.refused_hosts.setdefault(host, denial) is denial:
            self.recorder.add("note", message)
        return message

    def clone(self, before: str = "") -> BareClone:
        config = self._config
        return BareClone(self.folder, self._repo, self._run, config.mirrors, config.environment, self.stop, before)

    def setup(self, project: Project, clone: BareClone, base: str, own_commit: str) -> Setup:
        """A trial starts with an empty home, since the project's caches may hold what was built from later code."""
        config, shell, is_shared = self._config, (self.spawner, self.recorder), not self._run.is_of_a_trial
        homes = config.project_homes if is_shared else self._own_folder / "homes"
        home = ProjectHome(homes, project) if self.spawner.sandbox else None
        place = clone, base, self._installs, config.check_timeout
        return Setup(project, project.setup, *place, *shell, home, own_commit, keeps_installs=is_shared)

    def checks(self, command: str, setup: Setup | None) -> Checks:
        timeout, results = self._config.check_timeout, self._config.results
        made = Checks(command, timeout, self._check_folder, self.spawner, self.recorder, results, setup)
        made.require_runnable()
        return made

    def copy_of_the_workspace(self, left_out: Iterable[str] = ()) -> Path:
        """Copies it inside the sandbox. An agent that is at work could swap a folder for a link while we read it."""
        copy, said = self.folder / "copy", list[str]()
        remove_tree(copy)
        copy.mkdir()
        argv = [*PYTHON, str(_COPY_FOLDER), str(self.folder / "work"), str(copy)]
        shell, names = self.spawner.allowing(writable=[copy]), clean("\n".join(left_out))
        if shell.run(argv, copy, shell.environment(), self._config.check_timeout, said.append, stdin=names).code:
            raise Invalid(f"the workspace cannot be copied: {' '.join(said[-1:])}")
        return copy

    def clear(self) -> None:
        remove_tree(self._own_folder)
        remove_tree(self._check_folder)
        self._installs.forget(self._run.id)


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


def as_found(setup: Setup, base: str) -> Found:
    known = setup.project.model_dump(include={"repo", "folder", "setup", "check"})
    return Found(**known, base=base, found_hosts=setup.found_hosts())
