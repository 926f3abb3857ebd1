"""What both kinds of workspace yield."""

import shutil
import stat
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tenderhall_base.wire.runs import Findings

# What running a check leaves behind. It is no change, even where nothing tells git to ignore it.
LITTER = [
    "__pycache__",
    "*.pyc",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".coverage",
    ".tox",
    ".venv",
    "node_modules",
    ".DS_Store",
]


# Given the new lines of each file that changed, it says whether the change may be stored.
Screen = Callable[[Mapping[str, str]], bool]


@dataclass(frozen=True)
class Copy:
    """One version of the work that the check must pass on."""

    make: Callable[[Path], object]
    label: str = ""


@dataclass(frozen=True)
class Work:
    findings: Findings
    changed: bool
    copies: list[Copy]
    undone: list[str] = field(default_factory=list)


def remove_tree(folder: Path) -> None:
    """Also where a tool has made its folders read-only."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        folder.chmod(stat.S_IRWXU)
        for child in folder.iterdir():
            if child.is_dir() and not child.is_symlink():
                remove_tree(child)
        shutil.rmtree(folder)
