"""The bwrap command that starts a program, and the means to tell the program's failure from bwrap's."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from tenderhall_agents.sandbox import certificates, package_clients, shown_paths
from tenderhall_agents.sandbox.config import SandboxConfig
from tenderhall_agents.sandbox.keys import Key
from tenderhall_agents.sandbox.mounts import View
from tenderhall_agents.sandbox.network import PROXY_PORT, Network
from tenderhall_agents.sandbox.package_clients import Clients
from tenderhall_agents.sandbox.proxy import Proxy
from tenderhall_base.addresses import host_and_port, place_of
from tenderhall_base.errors import HallError
from tenderhall_base.files_and_disk import remove_tree

PYTHON = (sys.executable, "-I", "-S")

_FIRST_PROCESS = Path(__file__).with_name("first_process.py")
_FIRST_WITH_OVERLAYS = (0, 11)
# Our own process is the first inside. So it passes SIGINT on as the reaper does outside, and nothing outlives it.
_ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-net", "--unshare-cgroup-try"),
    *("--cap-drop", "ALL", "--as-pid-1", "--die-with-parent"),
)
_AUTHORITIES = Path("/run/tenderhall/certificates.pem")
_GIT_CONFIG = "[user]\n\tname = Tenderhall agent\n\temail = agent@tenderhall.invalid\n"
_UNSET = ("ALL_PROXY", "all_proxy", *package_clients.MOVING_A_CACHE)


class SandboxFailed(HallError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"The sandbox cannot be used, so nothing was run: {cause}")
        self.cause = cause


@dataclass(frozen=True)
class Launch:
    """The way in which one program starts. The defaults mean no sandbox."""

    env: dict[str, str]
    prefix: tuple[str, ...] = PYTHON  # It runs the Python script that follows it.
    descriptors: tuple[int, ...] = ()
    refusals: Mapping[str, str] = field(default_factory=dict)  # Each refused host is added, with its message.
    has_started: Callable[[], bool] = lambda: True  # The spawner asks this once the program has ended.


def find_bwrap(config: SandboxConfig, environment: Mapping[str, str]) -> str | None:
    own = shutil.which("bwrap", path=environment.get("PATH"))
    return own if own and _is_new_enough(own, Path(own).stat().st_mtime) else shutil.which(str(config.fetched_bwrap))


@lru_cache
def _is_new_enough(bwrap: str, _changed: float) -> bool:
    version = re.search(rb"(\d+)\.(\d+)", subprocess.run([bwrap, "--version"], capture_output=True, timeout=30).stdout)
    return not version or tuple(map(int, version.groups())) >= _FIRST_WITH_OVERLAYS


@dataclass(frozen=True)
class Sandbox:
    config: SandboxConfig
    folder: Path  # It is read-only, but for `work` in it and the program's TMPDIR.
    store: Path | None = None  # This is the runner's clone, from which the workspace borrows.
    readable: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()  # These count only if they are in `folder`.
    hidden: tuple[Path, ...] = ()  # These stay hidden, whatever else shows them.
    commands: tuple[str, ...] = ()  # The operator wrote these, so the programs that they run are shown.
    network: Network = field(default_factory=Network)
    keys: tuple[Key, ...] = ()  # Their hosts are reachable too.
    variables: Mapping[str, str] = field(default_factory=dict)  # The project's may name toolchains and mirrors too.
    indexes: tuple[str, ...] = ()  # The project names these in its own files.
    project_home: Path | None = None  # It stands in for the user's home. Without one, the home starts empty.
    keeps_home: bool = False  # Otherwise what the program writes to its home is thrown away.
    problem: str = ""  # The self-test has found this.

    @contextlib.contextmanager
    def launch(self, program: str, cwd: Path, env: dict[str, str], host: Mapping[str, str]) -> Iterator[Launch]:
        bwrap = find_bwrap(self.config, host)
        if self.problem or bwrap is None:
            raise SandboxFailed(self.problem or "bubblewrap 0.11 or later is not installed")
        user = shown_paths.user_home(host)
        clients = Clients(host, {**env, **self.variables}, self.indexes)
        keyed = {host_and_port(key.url) for key in self.keys}
        network = replace(self.network, hosts=self.network.hosts | keyed)
        authorities = certificates.trusted(clients.certificates)
        proxy = Proxy(network, [*self.keys, *clients.keys], authorities, _proxies_of(host, clients, keyed))
        inner, files = self._variables(env, clients, network), {user / ".gitconfig": _GIT_CONFIG, **clients.files}
        if any(key.is_tls and network.allows(*place_of(key.url)) for key in proxy.keys):
            files[_AUTHORITIES] = authorities + certificates.own_authority()
            inner |= dict.fromkeys(package_clients.NAMING_CERTIFICATES, str(_AUTHORITIES))
        with (
            _usage_file(env) as usage,
            tempfile.TemporaryDirectory() as copies,
            tempfile.TemporaryFile() as status,
            _setting(inner) as variables,
            proxy.serving() as line,
        ):
            view = self._view(program, {**self.variables, **env, "HOME": str(user)}, clients, usage)
            for number, (place, text) in enumerate(files.items()):
                Path(copies, str(number)).write_text(text, encoding="utf-8")
                view.put(place, Path(copies, str(number)))
            (empty := Path(copies, "empty")).touch()
            mounts = view.options(self._home(view), empty, self.config.memory_bytes)
            options = [*_ISOLATION, *mounts, "--chdir", cwd, "--args", variables, "--json-status-fd", status.fileno()]
            first = [*PYTHON, _FIRST_PROCESS, line, " ".join(map(str, (PROXY_PORT, *network.forwarded())))]
            yield Launch(
                {name: value for name, value in inner.items() if name.startswith("TENDERHALL_")},
                prefix=tuple(map(str, (bwrap, *options, "--", *first, *self._limits(view)))),
                descriptors=(status.fileno(), variables, line),
                refusals=proxy.refusals,
                has_started=lambda: b'"exit-code"' in os.pread(status.fileno(), 4096, 0),
            )

    def _variables(self, env: dict[str, str], clients: Clients, network: Network) -> dict[str, str]:
        inner = {name: clients.variables.get(name, value) for name, value in env.items() if name not in _UNSET}
        for key in (key for key in self.keys if key.variable in inner):
            inner[key.variable] = inner[key.variable].replace(key.secret, key.stand_in)
        return inner | network.variables(inner)

    def _limits(self, view: View) -> list[str | int]:
        """Returns the limits, and the folders whose files take memory."""
        folders = [each for each in map(Path, shown_paths.PRIVATE) if view.access_to(each) == "private"]
        if view.access_to(view.home) == "home" and not self.keeps_home:
            folders.append(view.home)
        return [self.config.memory_bytes, self.config.processes, "\n".join(map(str, ["/dev", *folders]))]

    def _view(self, program: str, env: dict[str, str], clients: Clients, usage: list[Path]) -> View:
        config, view = self.config, View(shown_paths.user_home(env))
        view.set("read", shown_paths.SYSTEM)
        view.set("private", shown_paths.PRIVATE)
        view.hide(shown_paths.secrets_of_the_system())
        programs = [Path(program), *(path for each in self.commands for path in shown_paths.programs_in(each, env))]
        programs += map(Path, self.variables.get("PATH", "").split(os.pathsep))
        tools = [*shown_paths.of_the_hall(), *shown_paths.toolchains(env, programs, config.home)]
        authorities = filter(certificates.holds_only_certificates, dict.fromkeys(clients.certificates))
        view.set("read", sorted([*tools, *authorities, *shown_paths.narrow(clients.folders, env)]))
        view.hide(folder / name for folder in tools for name in shown_paths.NOT_OF_A_TOOLCHAIN)
        view.set("read", config.readable)
        view.set("write", config.writable)
        view.set("hidden", [config.home])
        view.hide([*filter(Path.is_symlink, config.home.glob("*")), *config.secret])
        view.set("read", [self.folder])
        if self.store:
            view.hide([self.store])  # Its config may have a URL with a password.
            objects = self.store / "objects"
            view.set("read", [objects, self.store / "tools", *shown_paths.borrowed_objects(objects)])
        own = [self.folder / "work", Path(env.get("TMPDIR", "")), *usage, *self.writable]
        view.set("write", [each for each in own if each.resolve().is_relative_to(self.folder.resolve())])
        view.set("read", self.readable)
        view.hide(self.hidden)
        return view

    def _home(self, view: View) -> list[str | Path]:
        """Returns the option that mounts the home."""
        if self.project_home is None:
            return ["--size", str(self.config.memory_bytes), "--tmpfs"]
        home = self.project_home.resolve()
        # bwrap refuses to make a link where an earlier start has left another link or a mount point.
        for link, target in view.links().items():
            if link.is_relative_to(view.home) and os.path.lexists(left := home / link.relative_to(view.home)):
                is_current = left.is_symlink() and str(left.readlink()) == target
                if not is_current and left.parent.resolve() == left.parent:
                    remove_tree(left)
        return ["--bind", home] if self.keeps_home else ["--overlay-src", home, "--tmp-overlay"]


def _proxies_of(host: Mapping[str, str], clients: Clients, keyed: set[str]) -> dict[str, str]:
    """A proxy that only a package client names is not for the model's API or other services."""
    kinds = ("http", "https", "all", "no")
    found = {kind: host.get(f"{kind}_proxy") or host.get(f"{kind.upper()}_PROXY", "") for kind in kinds}
    if found["http"] or found["https"] or found["all"]:
        return found
    return {"all": clients.proxy, "no": ",".join([found["no"], clients.no_proxy, *keyed])}


@contextlib.contextmanager
def _setting(variables: dict[str, str]) -> Iterator[int]:
    """Yields a file of options. In bwrap's own environment, LD_LIBRARY_PATH could run an agent's code outside."""
    with tempfile.TemporaryFile() as file:
        file.writelines(
            os.fsencode(f"--setenv\0{name}\0{value}\0") for name, value in variables.items() if "\0" not in value
        )
        file.seek(0)
        yield file.fileno()


@contextlib.contextmanager
def _usage_file(env: dict[str, str]) -> Iterator[list[Path]]:
    """The runner reads the usage file outside the sandbox, so it is mounted and cannot be swapped for a link."""
    files = [Path(env["TENDERHALL_USAGE"])] if "TENDERHALL_USAGE" in env else []
    for file in files:
        file.write_bytes(b"")
    try:
        yield files
    finally:
        for file in files:
            if not file.stat().st_size:
                file.unlink()
