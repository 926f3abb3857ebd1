"""Copies a folder that may be changing. Usage: copy_folder.py SOURCE TARGET, with the paths to leave out on stdin.

It runs in the sandbox, so it is run as a script and imports only the standard library.
"""

import contextlib
import os
import shutil
import sys
from pathlib import Path


def main(source: str, target: str) -> None:
    unwanted = {Path(source, name) for name in os.fsdecode(sys.stdin.buffer.read()).split("\n")}

    def left_out(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(folder, name) in unwanted]

    with contextlib.suppress(shutil.Error):  # It comes at the end, for pipes, sockets and files that have gone.
        shutil.copytree(source, target, symlinks=True, ignore=left_out, dirs_exist_ok=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
