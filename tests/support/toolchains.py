"""This machine's compilers and package clients, for halls that set up real projects."""

import os
import shutil
from functools import cache
from pathlib import Path

from tenderhall.hall.embedded import engine_downloads
from tenderhall_agents.projects.toolchains import VARIABLES
from tests.support import tools
from tests.support.hall import BIN

GIT_LFS = engine_downloads.Engine("git-lfs", "3", "git-lfs")
_WHERE_MISSING = {
    "go": engine_downloads.Engine("go-nocgo", "1", "go"),
    "cargo": engine_downloads.Engine("rust", "1", "cargo"),
}
_WHERE_MISSING["npm"] = tools.NODE


@cache
def programs():
    found = [shutil.which(name) or tools.fetch(engine) for name, engine in _WHERE_MISSING.items()]
    return [*map(Path, found), tools.fetch(GIT_LFS)]


@cache
def node_runners():
    """The `node_modules` of Jest and Vitest."""

    def install(prefix):
        packages = ["jest@29.7.0", "vitest@3.2.4"]
        tools.run_beside(programs()[2], "install", "--ignore-scripts", "--prefix", prefix, *packages)

    return tools.installed("node-runners", install) / "node_modules"


def settings():
    """They say where the toolchains are and how to reach a registry. None is a key or a login."""
    folders = dict.fromkeys(map(str, [BIN, *(program.parent for program in programs()), "/usr/bin", "/bin"]))
    homes = {"RUSTUP_HOME": Path.home() / ".rustup", "CARGO_HOME": tools.CACHE / "test-tools" / "cargo"}
    own = {name: os.environ[name] for name in VARIABLES if name in os.environ}
    return {name: str(path) for name, path in homes.items()} | own | {"PATH": os.pathsep.join(folders)}
