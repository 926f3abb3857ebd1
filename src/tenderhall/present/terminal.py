"""Output to the terminal. Results go to stdout; progress and advice go to stderr."""

import contextlib
import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

# Text from agents must not be able to drive the terminal.
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def inert(text: str) -> str:
    return _CONTROLS.sub("", _COLOURS.sub("", text))


def show(text: str = "") -> None:
    print(inert(text), flush=True)


def tell(text: str = "") -> None:
    print(inert(text), file=sys.stderr, flush=True)


def warn(problem: str) -> None:
    if problem:
        tell(f"warning: {problem}")


def show_json(shown: object) -> None:
    """Prints a value as JSON, with any pydantic models that are nested in it."""
    show(json.dumps(shown, indent=2, default=lambda model: model.model_dump(mode="json")))


def show_result(as_json: bool, result: object, words: str) -> None:
    show_json(result) if as_json else show(words)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "") -> None:
    """Prints a table: in a pipe, one plain line a row; on a terminal, wrapped to fit, or `empty` if it has no rows."""
    from rich.cells import cell_len, set_cell_size

    cells = [[" ".join(inert(str(cell)).split()) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(headings, *cells, strict=True)]
    if not sys.stdout.isatty():
        for row in (headings, *cells):
            show("  ".join(map(set_cell_size, row, widths)).rstrip())
    elif cells or not empty:
        _show_fitted(headings, cells)
    else:
        tell(empty)


def show_listing(
    as_json: bool, result: object, headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str = ""
) -> None:
    show_json(result) if as_json else show_table(headings, rows, empty)


def _show_fitted(headings: Sequence[str], cells: list[list[str]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    filled = [n for n in range(len(headings)) if not cells or any(row[n] for row in cells)]
    table = Table(*(Column(Text(headings[n]), overflow="fold") for n in filled), box=None, pad_edge=False)
    for row in cells:
        table.add_row(*(Text(row[n]) for n in filled))
    Console().print(table)


@contextlib.contextmanager
def waiting(what: str) -> Iterator[None]:
    """Shows a spinner with the time so far, if stderr is a terminal, and erases it afterwards."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    console = Console(file=sys.stderr, soft_wrap=True)
    spinner = SpinnerColumn("line" if console.options.ascii_only else "dots")
    columns = spinner, TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty(), disable=console.is_dumb_terminal
    ) as progress:
        progress.add_task(inert(what), total=None)
        yield


def full_id(given: str) -> str:
    return f"TENDER-{given}" if given.isdigit() else given
