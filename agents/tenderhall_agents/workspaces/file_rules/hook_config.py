"""A repository's `.pre-commit-config.yaml`: the hooks that it names, and what they run."""

import contextlib
import shlex
from collections.abc import Collection
from typing import Any

import yaml

from tenderhall_base.errors import Invalid
from tenderhall_base.text import headline

PATH = ".pre-commit-config.yaml"
_AT_A_COMMIT = {"pre-commit", "commit"}
# A hook may be told to read these, but they hold much more than its settings.
_SHARED_FILES = ("pyproject.toml", "setup.cfg", "package.json")


def read(content: bytes, skipped: Collection[str] = ()) -> dict[str, Any]:
    """Returns the config without skipped hooks and those of other stages, which pre-commit would install all the same.

    No hook stops the others, since a failure that the base has too would hide new ones.
    """
    try:
        config = yaml.safe_load(content)
        for repo in config["repos"]:
            repo["hooks"] = [{**hook, "fail_fast": False} for hook in repo["hooks"] if _runs(hook, skipped)]
        return {**config, "fail_fast": False, "repos": [repo for repo in config["repos"] if repo["hooks"]]}
    except (yaml.YAMLError, TypeError, LookupError, ValueError, RecursionError) as error:
        raise Invalid(f"{PATH} is not a list of `repos` with `hooks` ({headline(str(error), 200)})") from error


def _runs(hook: dict[str, Any], skipped: Collection[str]) -> bool:
    return hook["id"] not in skipped and not _AT_A_COMMIT.isdisjoint(hook.get("stages") or _AT_A_COMMIT)


def hooks_in(config: dict[str, Any]) -> list[dict[str, Any]]:
    return [hook for repo in config["repos"] for hook in repo["hooks"]]


def commands_in(content: bytes) -> list[str]:
    """Returns the commands as far as the config shows them. A hook such as `ruff-format` is named for its program."""
    commands = []
    with contextlib.suppress(Invalid):
        for hook in hooks_in(read(content)):
            with contextlib.suppress(ValueError, TypeError):
                words = shlex.split(str(hook.get("entry") or str(hook["id"]).partition("-")[0]))
                if hook.get("language") not in ("pygrep", "fail"):
                    words += map(str, hook.get("args", []))
                    commands.append(shlex.join(word for word in words if not word.endswith(_SHARED_FILES)))
    return commands
