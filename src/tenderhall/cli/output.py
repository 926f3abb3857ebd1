"""Printing. Results go to stdout; progress and advice go to stderr."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from pydantic import BaseModel

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

# Text from agents must not be able to drive the terminal.
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _inert(text: str) -> str:
    return _CONTROLS.sub("", _COLOURS.sub("", text))


def show(text: str = "") -> None:
    print(_inert(text), flush=True)


def tell(text: str = "") -> None:
    print(_inert(text), file=sys.stderr, flush=True)


def show_json(model: "BaseModel") -> None:
    show(json.dumps(model.model_dump(mode="json"), indent=2))


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(_inert(str(cell))) for cell in row))
    Console(width=None if sys.stdout.isatty() else 1_000).print(table)
