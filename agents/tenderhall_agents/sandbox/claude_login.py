"""The user's login, as it is lent to a sandboxed Claude Code.

It gets a config folder of its own, so it cannot leave settings or hooks for the user's next session. A refresh makes
the older tokens worthless, so the newer ones are copied in whichever direction is needed. Mounting the one file would
not do: Claude Code replaces it, and the mount would keep the old one.
"""

import json
import logging
import os
import stat
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tenderhall_agents.sandbox.hidden_paths import user_home
from tenderhall_base.files_and_disk import write_text

CREDENTIALS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")  # Each can replace a login.

_LOGIN, _STATE, _TOKENS = ".credentials.json", ".claude.json", "claudeAiOauth"
_OF_THE_ACCOUNT = ("oauthAccount", "primaryApiKey")
_LARGEST_FILE = 64 * 2**20
_one_writer = threading.Lock()

log = logging.getLogger(__name__)


class ClaudeLogin:
    def __init__(self, environment: Mapping[str, str], folder: Path) -> None:
        moved, user = environment.get("CLAUDE_CONFIG_DIR"), user_home(environment)
        self._users = (Path(moved or user / ".claude") / _LOGIN).resolve()
        self._runs = folder / _LOGIN
        self._seen: object = None
        state = _read((Path(moved or user) / _STATE).resolve())
        write_text(folder / _STATE, json.dumps({key: state[key] for key in _OF_THE_ACCOUNT if key in state}))
        self.exchange()

    def exchange(self) -> None:
        """Copies the newer tokens over the older ones. This is cheap while neither file changes."""
        if (versions := (_version(self._users), _version(self._runs))) == self._seen:
            return
        self._seen = versions
        with _one_writer:
            users = _read(self._users)
            ours, theirs = users.get(_TOKENS), _read(self._runs).get(_TOKENS)
            try:
                if _expiry(ours) > _expiry(theirs):
                    write_text(self._runs, json.dumps({_TOKENS: ours}))
                elif _expiry(theirs) > _expiry(ours) and isinstance(ours, dict):  # A sign-out must hold.
                    write_text(self._users, json.dumps(users | {_TOKENS: theirs}))
            except OSError as error:
                log.error("cannot pass on Claude Code's refreshed login: %s", error)


def _version(path: Path) -> tuple[int, int, int] | None:
    try:
        found = path.lstat()
    except OSError:
        return None
    return found.st_ino, found.st_mtime_ns, found.st_size


def _expiry(tokens: Any) -> float:
    if not (isinstance(tokens, dict) and tokens.get("accessToken")):
        return -1
    return tokens["expiresAt"] if isinstance(tokens.get("expiresAt"), int | float) else 0


def _read(path: Path) -> dict[str, Any]:
    """Returns the JSON object in a plain file, or else {}. The run could have put a link or a pipe in its place."""
    try:
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK)) as file:
            found = json.loads(file.read(_LARGEST_FILE)) if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else {}
    except (OSError, ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}
