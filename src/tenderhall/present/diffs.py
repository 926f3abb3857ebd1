"""A patch, printed for a terminal or a pipe."""

import sys

from tenderhall_base.text import visible


def show_diff(patch: str) -> None:
    """Prints a patch: unchanged in a pipe, for `git apply`; on a terminal, coloured and with no character hidden."""
    patch = patch.removesuffix("\n")
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(f"{patch}\n".encode())
        sys.stdout.buffer.flush()
        return
    from rich.console import Console
    from rich.syntax import Syntax

    coloured = Syntax("", "diff", theme="ansi_dark").highlight(visible(patch))
    Console(soft_wrap=True).print(coloured, end="")
