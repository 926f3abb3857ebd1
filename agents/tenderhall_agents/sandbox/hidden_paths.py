"""The host's files as a sandboxed program sees them: all read-only, except for the rules here."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

# `private` is an empty folder that may be written, and is thrown away.
Access = Literal["private", "hidden", "read", "write"]

_PRIVATE = ("/tmp", "/var/tmp")
# Services' sockets are here, and a read-only mount does not stop a connection.
_OF_THE_SYSTEM = (
    *("/run", "/var/run", "/var/snap", "/var/lib/lxd", "/var/lib/incus", "/var/lib/docker", "/var/lib/containers"),
    *("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private", "/mnt/wsl", "/mnt/wslg"),
)
_IN_HOME = """
    .tenderhall .ssh .gnupg .pki .password-store .netrc .git-credentials .git-credential-cache .cache/git .Xauthority
    .aws .azure .oci .kube .docker .lima .colima .rd .terraform.d .vault-token .pgpass .my.cnf .s3cfg .boto .env
    .npmrc .pypirc .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml
    .gradle/gradle.properties .cache/huggingface/token .cache/huggingface/stored_tokens .ollama/id_ed25519
    .claude .claude.json .claude.json.backup .codex .gemini .openclaw .openharness .hermes/.env .hermes/auth.json
    .local/share/keyrings .local/share/kwalletd .local/share/containers .mozilla .thunderbird snap .var/app
    .bash_history .zsh_history .python_history .psql_history .local/share/fish
"""
_IN_CONFIG = """
    gh hub glab-cli git/credentials gcloud doctl rclone sops op containers anthropic Hermes
    google-chrome chromium BraveSoftware microsoft-edge mozilla
"""
_NAMING_A_SECRET = ("XDG_RUNTIME_DIR", "SSH_AUTH_SOCK", "GNUPGHOME", "KUBECONFIG", "DOCKER_CONFIG", "CLAUDE_CONFIG_DIR")
_NAMING_A_SOCKET = ("DOCKER_HOST", "CONTAINER_HOST", "DBUS_SESSION_BUS_ADDRESS")
_SOCKET = re.compile(r"unix:(?://|path=)([^,;]+)")


@dataclass(frozen=True)
class SandboxConfig:
    home: Path  # This is the hall's home, not the user's.
    secret: list[Path]  # whatever else holds the hall's secrets
    readable: list[Path]
    writable: list[Path]


class View:
    """Rules of access by path. The longest path's rule holds, and of two for one path, the later one does."""

    def __init__(self) -> None:
        self._rules: dict[Path, Access] = {Path("/"): "read"}
        self._links: dict[Path, Path] = {}

    def set(self, access: Access, paths: Iterable[str | Path]) -> None:
        for path in paths:
            if os.path.isabs(path) and os.path.exists(path):  # noqa: PTH110, PTH117  (Path.exists may raise)
                real = self._links[Path(os.path.normpath(path))] = Path(path).resolve()
                self._rules[real] = access

    def show(self, path: Path) -> None:
        """Makes a path readable. One that is so already gets no rule of its own, so that a rule around it holds."""
        real = Path(os.path.realpath(path))
        if self.access_to(real) != "read":
            self.set("read", [path])
        elif path.is_absolute() and os.path.exists(path):  # noqa: PTH110
            self._links[Path(os.path.normpath(path))] = real

    def access_to(self, path: Path) -> Access:
        return next(self._rules[each] for each in (path, *path.parents) if each in self._rules)

    def mounts(self, empty_file: Path) -> Iterator[str | Path]:
        """Yields the rules as bwrap's options."""
        emptied = []
        for path, access in sorted(self._rules.items()):
            if access == "hidden" and self.access_to(path.parent) in ("hidden", "private") and not path.is_dir():
                continue
            if access in ("read", "write"):
                yield from ("--bind" if access == "write" else "--ro-bind", path, path)
            elif path.is_dir():
                yield from ("--tmpfs", path)
                if access == "hidden":
                    emptied.append(path)
            else:
                yield from ("--ro-bind", empty_file, path)
            if path == path.parent:
                # Without its capabilities, root could still change the kernel's settings.
                yield from ("--dev", "/dev", "--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys")
        yield from self._lost_links()
        for path in emptied:
            yield from ("--remount-ro", path)

    def _lost_links(self) -> Iterator[str | Path]:
        """Yields options that restore links from emptied folders, since a shown path may be known by such a link."""
        shown = [path for path, real in self._links.items() if self.access_to(real) in ("read", "write")]
        for link in sorted({step for path in shown for step in (path, *path.parents) if step.is_symlink()}):
            if self.access_to(folder := link.parent.resolve()) in ("hidden", "private"):
                yield from ("--symlink", link.resolve(), folder / link.name)


def of_host(config: SandboxConfig, environment: Mapping[str, str], programs: Iterable[str]) -> View:
    """Returns the view without a run's own folders. `programs` stay in sight even if they lie in /tmp or /run."""
    view, user = View(), user_home(environment)
    view.set("private", _PRIVATE)
    view.set("hidden", _OF_THE_SYSTEM)
    python = [sys.prefix, sys.base_prefix, sys.executable, *sys.path, str(Path(__file__).parents[1])]
    for path in sorted(map(Path, [*programs, *python, str(user), "/etc/resolv.conf"])):
        if str(path) not in (*_PRIVATE, *_OF_THE_SYSTEM) and not path.resolve().is_relative_to(config.home):
            view.show(path)
    view.set("hidden", _credentials(environment))
    view.set("read", [user / ".claude" / "local", *config.readable])
    view.set("write", config.writable)
    view.set("hidden", [config.home, *filter(Path.is_symlink, config.home.glob("*")), *config.secret])
    return view


def user_home(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("HOME") or "/nonexistent")


def _credentials(environment: Mapping[str, str]) -> Iterator[str | Path]:
    user = user_home(environment)
    yield from (user / name for name in _IN_HOME.split())
    for folder in (user / ".config", Path(environment.get("XDG_CONFIG_HOME", ""))):
        yield from (folder / name for name in _IN_CONFIG.split())
    for name in _NAMING_A_SECRET:
        yield from environment.get(name, "").split(os.pathsep)
    for name in _NAMING_A_SOCKET:
        yield from _SOCKET.findall(environment.get(name, ""))


def borrowed_objects(objects: Path) -> Iterator[Path]:
    """Yields the folders from which a repository borrows objects, however indirectly."""
    seen, waiting = {objects}, [objects]
    while waiting:
        folder = waiting.pop()
        alternates = folder / "info" / "alternates"
        for line in os.fsdecode(alternates.read_bytes()).split("\n") if alternates.is_file() else []:
            if line and not line.startswith("#") and (lender := (folder / line).resolve()) not in seen:
                seen.add(lender)
                waiting.append(lender)
                yield folder / line
