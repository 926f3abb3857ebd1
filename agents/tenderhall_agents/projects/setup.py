"""The preparation of a checkout for an agent or a check: its submodules, the files copied in, and its set-up."""

import contextlib
import hashlib
import os
import re
import shutil
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from tenderhall_agents.process.cancellation import holding
from tenderhall_agents.process.spawner import Spawner
from tenderhall_agents.process.transcript import Capture, Recorder
from tenderhall_agents.projects import install_cache_inputs, package_sources, toolchains
from tenderhall_agents.projects.install_cache import Install, Installs, for_one_run
from tenderhall_agents.projects.project_home import ProjectHome
from tenderhall_agents.sandbox import package_clients
from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_agents.workspaces.file_rules.manifests import is_manifest
from tenderhall_agents.workspaces.submodule_sources import links_in
from tenderhall_agents.workspaces.tree import Tree, is_behind_a_link
from tenderhall_base.errors import Invalid
from tenderhall_base.text import clip
from tenderhall_base.wire.projects import Project

_INSTALLS_WITH_PIP = re.compile(r"\bpip3? install\b")
_HAS_ITS_OWN_PYTHON = re.compile(r"venv|virtualenv|conda|poetry install|uv sync|--target|--prefix|\s-t\s")
# This builds the dependencies. `cargo test` later builds whatever source is newer than that.
_BUILDS_AHEAD = re.compile(r"cargo test --no-run[\w =-]*")
_LINES_SHOWN = 200


class SetupFailed(Invalid):
    def __init__(self, command: str, output: str, refusals: dict[str, str] | None = None) -> None:
        super().__init__(f"the set-up failed: {command}\n{clip(output, 3_000)}")
        self.output, self.refusals = output, refusals or {}


@dataclass
class Setup:
    project: Project
    command: str
    clone: BareClone
    base: str
    installs: Installs
    timeout: float
    spawner: Spawner
    recorder: Recorder
    home: ProjectHome | None  # There is none without a sandbox.
    own_commit: str  # The operator's branch is at this commit, so it holds no agent's unmerged work.
    keeps_installs: bool = True  # If not, what it installs serves only this run.
    must_run: bool = False  # The next time, no cached install may stand in for it.
    _own_home: str = ""  # The tree that was last prepared has this copy of the project's home, if any.
    _editable: dict[str, list[str]] = field(default_factory=dict)

    @property
    def folder(self) -> str:
        return self.project.folder

    def identity(self, check: str = "") -> str:
        """Returns a text that changes with all outside the commit that an install or a check's result depends on."""
        stamps = [(name, (self._checkout / name).lstat().st_mtime_ns) for name in self._copied]
        place = self.clone.repository.name, self.folder, self.command, sorted(self.project.variables.items())
        tools = toolchains.fingerprint(f"{self.command}\n{check}", self._of_the_host)
        box = self.spawner.sandbox
        reach = box and self.home and (self.home.mark, self.project.access.hosts, box.config.readable)
        return repr([place, stamps, sorted(self._of_the_host.items()), tools, reach])

    def found_hosts(self) -> list[str]:
        """Returns the hosts that the package clients are set to use, and those that the set-up has reached."""
        return sorted(self.home.hosts() | self._hosts_of_the_clients) if self.home else []

    def confine(self, spawner: Spawner, commit: str | None = None, *, is_installing: bool = False) -> Spawner:
        """Gives a sandbox the project's hosts and home. Only the operator's own commit may add to either."""
        if not (spawner.sandbox and self.home):
            return spawner
        packages = [path for text in self._naming_sources for path in package_sources.packages_in(text)]
        indexes = tuple(url for text in self._naming_sources for url in package_sources.indexes_in(text))
        is_own, home = commit == self.own_commit, Path(self._own_home or self.home.path)
        box = replace(spawner.sandbox, variables=self.project.variables, indexes=indexes)
        box = replace(box, project_home=home, keeps_home=is_own or is_installing)
        if is_own and is_installing:
            box = replace(box, network=replace(box.network, on_reached=self.home.note_host))
        return replace(spawner, sandbox=box).allowing(self.found_hosts(), commands=[self.command], readable=packages)

    def variables(self, root: Path, check: str = "") -> dict[str, str]:
        """Returns the variables that the project's commands get beyond the run's own."""
        here = root / self.folder
        own = [place / name for place in dict.fromkeys([here, root]) for name in (".venv/bin", "node_modules/.bin")]
        found = toolchains.FIXED | (toolchains.FOR_PNPM if "pnpm" in self.command else {}) | self.project.variables
        path = found.get("PATH", self.spawner.environment()["PATH"])
        found["PATH"] = os.pathsep.join(map(str, [*own, path, self._stand_ins]))
        if venv := next((place / ".venv" for place in (here, root) if (place / ".venv").is_dir()), None):
            found["VIRTUAL_ENV"] = str(venv)
        if first := [str(root / each) for each in self._editable_roots(check)]:
            found["PYTHONPATH"] = os.pathsep.join(filter(None, [found.get("PYTHONPATH"), *first]))
        return found

    def prepare(self, tree: Tree, commit: str, spawner: Spawner, head: str = "") -> set[str]:
        """Checks the commit out and sets it up. Returns the paths that are there beside the commit's."""
        self.clone.require_lfs(commit)
        self._own_home = ""
        tree.reset(commit, head)
        problems = self.clone.submodules.problems
        told = set(problems)
        tree.fill_submodules(self.base)
        for path in problems.keys() - told:
            self.recorder.add("note", f"The submodule {path} stays empty: {problems[path]}")
        for name in (name for name in self._copied if not is_behind_a_link(tree.path, name)):
            if not os.path.lexists(tree.path / name):
                (tree.path / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(self._checkout / name, tree.path / name, follow_symlinks=False)
        if not (self.command or self._copied):
            return set()
        if self.command:
            self._install(tree, spawner)
        installed = tree.untracked_with_submodules()
        return {*installed, *tree.git.paths("ls-files", "--others", "--exclude-standard"), *self._copied}

    def _install(self, tree: Tree, spawner: Spawner) -> None:
        files = self.clone.files(tree.commit)
        manifests = [(path, entry) for path, entry in files.items() if is_manifest(path)]
        submodules = links_in(files), sorted(self.clone.submodules.problems)
        key = hashlib.sha256(repr([self.identity(), manifests, submodules]).encode()).hexdigest()[:32]
        builds_ahead = any(_BUILDS_AHEAD.fullmatch(part.strip()) for part in self.command.split("&&"))
        # On an agent's commit, a set-up gets a copy of the home. What it installs then serves no other run.
        is_apart = self.home is not None and tree.commit != self.own_commit
        kept_as = for_one_run(key, self.spawner.run_id) if is_apart or not self.keeps_installs else key
        keys, digest = dict.fromkeys([key, kept_as]), partial(install_cache_inputs.digest, files)
        with contextlib.ExitStack() as locks:
            for each in keys:
                locks.enter_context(holding(self.installs.lock(each), spawner.stop))
            cached = (self.installs.restore(each, digest, tree.path) for each in keys)
            if self.must_run or not (found := next(filter(None, cached), None)):
                if is_apart and self.home:
                    self._own_home = str(self.home.copy_into(self.clone.path))
                with install_cache_inputs.watching(tree.path, files) as read:
                    self._run(tree, spawner)
                if _BUILDS_AHEAD.fullmatch(self.command):
                    read.clear()
                needs = {name: digest(name) for name in read}
                made = Install(needs=needs, paths=tree.untracked_with_submodules(), home=self._own_home)
                self.installs.keep(kept_as, made, tree.path)
                tree.restore()  # An installer may have rewritten a lock file, and that is not the agent's work.
                self.must_run = False
                return
            self._own_home = found.home
            if builds_ahead:  # What was built may be newer than these files, and yet come from other ones.
                for path in (path for path, entry in files.items() if entry.startswith("100")):
                    os.utime(tree.path / path)

    def _run(self, tree: Tree, spawner: Spawner) -> None:
        command, scratch = self.command, tree.path.with_name("tmp")
        if _INSTALLS_WITH_PIP.search(command) and not _HAS_ITS_OWN_PYTHON.search(command):
            command = f"python3 -m venv .venv && {command}"  # Otherwise pip would change the host's own Python.
        scratch.mkdir(exist_ok=True)
        env = spawner.environment() | self.variables(tree.path) | {"TMPDIR": str(scratch)}
        self.recorder.add("note", f"Running the set-up: {command}")
        output = Capture(self.recorder, "check", _LINES_SHOWN)
        if not (tree.path / self.folder).is_dir():
            raise SetupFailed(command, f"The project's folder, {self.folder}, is gone.")
        spawner = self.confine(spawner, tree.commit, is_installing=True)
        ended = spawner.run(["sh", "-ec", command], tree.path / self.folder, env, self.timeout, output)
        if ended.code or ended.timed_out:
            how = f"It was stopped after {self.timeout:g} s." if ended.timed_out else f"It exited with {ended.code}."
            raise SetupFailed(command, output.text + how, ended.refusals)

    @property
    def _checkout(self) -> Path:
        return self.clone.repository.git.cwd

    @property
    def _of_the_host(self) -> dict[str, str]:
        return {name: value for name, value in self.spawner.environment().items() if not name.startswith("TENDERHALL_")}

    @cached_property
    def _hosts_of_the_clients(self) -> set[str]:
        clients = package_clients.Clients(self.spawner.host_environment, self._of_the_host | self.project.variables)
        return clients.hosts | package_sources.default_hosts(self.clone.files(self.base), self._of_the_host)

    @cached_property
    def _naming_sources(self) -> list[str]:
        """Returns the operator's own texts that may name an index or a package file: the set-up and the manifests."""
        files = self.clone.files(self.own_commit) if self.own_commit else {}
        own = (path for path in files if package_sources.MAY_NAME_ONE.fullmatch(path.removeprefix(f"{self.folder}/")))
        return [self.command, *(os.fsdecode(self.clone.content(self.own_commit, path)) for path in own)]

    @cached_property
    def _stand_ins(self) -> Path:
        return toolchains.stand_ins(self.clone.path / "tools")

    @cached_property
    def _copied(self) -> list[str]:
        listed = self._checkout / ".worktreeinclude"
        lines = listed.read_text(encoding="utf-8-sig", errors="replace").splitlines() if listed.is_file() else []
        patterns = [line.strip() for line in lines if line.strip() and not line.startswith("#")]
        return [name for name in self.clone.repository.ignored(patterns + self.project.copy_in) if name[-1] != "/"]

    def _editable_roots(self, check: str) -> list[str]:
        """Returns the workspace's folders that must come ahead of an editable install of the user's checkout."""
        if check not in self._editable:
            is_python = bool(check) and any(path.endswith(".py") for path in self.clone.files(self.base))
            found = toolchains.editable_roots(self._checkout, check, self.spawner.environment()) if is_python else []
            self._editable[check] = found
        return self._editable[check]
