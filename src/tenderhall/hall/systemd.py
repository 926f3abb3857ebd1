"""The systemd user unit of a hall, or of a runner by itself. Only files are touched; systemd is never called."""

import hashlib
import math
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from tenderhall.config import settings as settings_module
from tenderhall.config.home import Home
from tenderhall.config.settings import Settings
from tenderhall_base.errors import Conflict, Invalid
from tenderhall_base.files_and_disk import write_bytes

_HEADER = "# Written by `tenderhall service install`. Put changes of your own into a drop-in: systemctl --user edit\n"
_TARGET = "default.target"
# The unit carries these, since they say where things are and the home's .env cannot pass them on.
_CARRIED = ("PATH", "XDG_CACHE_HOME")
_OF_A_RUNNER = ("FEDERATION_URL", "RUNNER_TOKEN")
_SECONDS_TO_STOP = 120


@dataclass(frozen=True)
class Unit:
    home: Home
    is_runner: bool

    @property
    def name(self) -> str:
        """Returns the unit's name, which differs for each home."""
        is_usual = self.home == Settings().home
        suffix = "" if is_usual else f"-{hashlib.sha256(os.fsencode(self.home.path)).hexdigest()[:8]}"
        return f"tenderhall{'-runner' if self.is_runner else ''}{suffix}.service"

    @property
    def path(self) -> Path:
        return settings_module.config_folder() / "systemd" / "user" / self.name

    @property
    def link(self) -> Path:
        """Returns the symlink that `systemctl --user enable` would make."""
        return self.path.with_name(f"{_TARGET}.wants") / self.name

    def install(self, settings: Settings) -> list[str]:
        """Writes and enables the unit. Returns a warning for each setting that the service will lack."""
        self._require_ours()
        folder = Path.cwd() if settings_module.folders_file() else self.home.path
        text = self._text(settings, folder)
        self.home.make()
        write_bytes(self.path, [text.encode()], 0o644)
        self.link.parent.mkdir(exist_ok=True)
        self.link.unlink(missing_ok=True)
        self.link.symlink_to(self.path)
        saved = {name for each in (folder, self.home.path) for name in settings_module.values_in(each / ".env")}
        wanted = {name for name in _setting_names() if name in settings.environment}
        if self.is_runner:
            wanted.update(_OF_A_RUNNER)
        lacking = wanted - saved - {"TENDERHALL_HOME"}
        return [f"the service will not have {name}; put it into {self.home.path / '.env'}" for name in sorted(lacking)]

    def uninstall(self) -> bool:
        """Removes the unit. Returns whether it was installed."""
        self._require_ours()
        was_installed = self.path.exists()
        for path in (self.link, self.path):
            path.unlink(missing_ok=True)
        return was_installed

    def _require_ours(self) -> None:
        if self.path.exists() and not self.path.read_bytes().startswith(_HEADER.encode()):
            raise Conflict(f"{self.path} was not written by `tenderhall service install`; move it away first")

    def _text(self, settings: Settings, folder: Path) -> str:
        if re.search(r"""["'\\]""", sys.executable):
            raise Invalid(f"systemd cannot start {sys.executable}; install Tenderhall under a path with no quotes")
        variables = {name: os.environ[name] for name in _CARRIED if os.environ.get(name)}
        variables["TENDERHALL_HOME"] = str(self.home.path)
        command = "runner" if self.is_runner else "service run"
        lines = [
            "[Unit]",
            f"Description=Tenderhall{' runner' if self.is_runner else ''} in {_literal(f'{self.home.path}/')}",
            "StartLimitIntervalSec=0",
            "",
            "[Service]",
            "Type=exec",
            # The colon keeps a $ in the path from being read as a variable.
            f"ExecStart={_quoted(f':{sys.executable}')} -P -X utf8 -m tenderhall {command}",
            f"WorkingDirectory={_literal(f'{folder}/')}",
            *(f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items()),
            "Restart=on-failure",
            "RestartSec=10",
            "# systemd before 254 passes over the next two, and always waits RestartSec.",
            "RestartSteps=5",
            "RestartMaxDelaySec=300",
            "# SIGTERM goes to the main process alone, which ends the others in order.",
            "KillMode=mixed",
            "OOMPolicy=continue",
            f"TimeoutStopSec={_SECONDS_TO_STOP + (math.ceil(settings.drain_timeout) if self.is_runner else 0)}",
            "",
            "[Install]",
            f"WantedBy={_TARGET}",
        ]
        return _HEADER + "\n".join(lines) + "\n"


def _setting_names() -> set[str]:
    return {*settings_module.names(), *settings_module.CLAUDE_VARIABLES}


def _literal(text: str) -> str:
    if not text.isprintable():
        raise Invalid(f"a unit cannot hold {text!r}, which has a character that is not printable")
    return text.replace("%", "%%")


def _quoted(text: str) -> str:
    return '"' + _literal(text).replace("\\", "\\\\").replace('"', '\\"') + '"'
