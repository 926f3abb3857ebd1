"""A repository's own settings for an agent's CLI, which are kept out of the workspace while that CLI starts."""

import os
from collections.abc import Iterable
from pathlib import Path

from tenderhall_base.files_and_disk import remove_tree

_FOLDER = "aside"


def take_out(workspace: Path, names: Iterable[str]) -> None:
    for name in (name for name in names if os.path.lexists(workspace / name)):
        workspace.with_name(_FOLDER).mkdir(exist_ok=True)
        (workspace / name).rename(workspace.with_name(_FOLDER) / name)


def put_back(workspace: Path) -> None:
    """What the CLI has put in their place at its start is discarded."""
    for each in sorted(workspace.with_name(_FOLDER).glob("*")) if workspace.is_dir() else []:
        remove_tree(workspace / each.name)
        each.rename(workspace / each.name)
