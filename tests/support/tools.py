"""The real programs that the tests run, installed once into the user's cache."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from filelock import FileLock

from tenderhall.embedded import engines

CLAUDE_CODE = "2.1.358"
CACHE_HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = CACHE_HOME / "tenderhall"
NODE = engines.Engine("nodejs", "26", "npm")


def fetch(engine):
    channel = os.environ.get("CONDA_CHANNEL", "conda-forge")
    return engines.fetch(engine, CACHE, channel, lambda line: print(line, file=sys.stderr))


@cache
def mongod():
    return fetch(engines.MONGODB)


@cache
def claude():
    """Our own install, never the one that this machine's user is signed in to."""
    prefix = CACHE / "test-tools" / f"claude-code-{CLAUDE_CODE}"
    prefix.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix / ".lock"):
        if not (prefix / ".complete").exists():
            npm = Path(shutil.which("npm") or fetch(NODE))
            print(f"Installing Claude Code {CLAUDE_CODE} into {prefix} ...", file=sys.stderr)
            package = f"@anthropic-ai/claude-code@{CLAUDE_CODE}"
            env = {**os.environ, "PATH": f"{npm.parent}{os.pathsep}{os.environ['PATH']}"}
            subprocess.run([npm, "install", "--ignore-scripts", "--prefix", prefix, package], env=env, check=True)
            (prefix / ".complete").touch()
    # The native binary, which the package's install script would only have linked into place.
    return min(prefix.glob("node_modules/@anthropic-ai/claude-code-linux-*/claude"), key=lambda path: len(str(path)))


if __name__ == "__main__":
    mongod()
    claude()
