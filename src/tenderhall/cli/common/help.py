"""The typer classes that give every command one style of help."""

from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption
from typer.models import CommandFunctionType

_VALUE_NAMES = {"<str>": "TEXT", "<int>": "N", "<int range>": "N", "<float>": "N", "<path>": "PATH"}


class _Command(TyperCommand):
    """A command whose help names values in capitals, where typer would show Python types."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(_name(each) for each in self.params if isinstance(each, TyperArgument))]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for each in self.get_params(ctx):
            if isinstance(each, TyperArgument):
                default = f"  [default: {each.default}]" if each.default else ""
                sections["Arguments"].append((_name(each), f"{each.help}{default}"))
            elif isinstance(each, TyperOption) and (record := each.get_help_record(ctx)):
                flags, opening, value = record[0].partition("<")
                sections["Options"].append((flags + _VALUE_NAMES.get(opening + value, value.rstrip(">")), record[1]))
        _write(formatter, sections)


class _Group(TyperGroup):
    """A group whose help lists its commands by topic, each with its whole first sentence."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        if self.name == "tenderhall":
            _write(formatter, {"An ordinary day": _ORDINARY_DAY}, width=32)
        super().format_options(ctx, formatter)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        listed = {name: command for name, command in self.commands.items() if not command.hidden}
        topics = {name: topic for topic, names in _TOPICS.get(self.name or "", {}).items() for name in names.split()}
        sections: dict[str, list[tuple[str, str]]] = {}
        for name in dict.fromkeys([*topics, *listed]):
            row = name.ljust(max(map(len, listed))), listed[name].get_short_help_str(200)
            sections.setdefault(topics.get(name, "More commands" if topics else "Commands"), []).append(row)
        _write(formatter, sections)


_ORDINARY_DAY = [
    ("tenderhall up", "Start the hall."),
    ("tenderhall project add .", "Find how to install and test this repository."),
    ("tenderhall tender new TITLE", "Post a piece of work for an agent."),
    ("tenderhall needs", "See what waits for you."),
    ("tenderhall tender show ID", "Read the result and its proof."),
    ("tenderhall tender revise ID TEXT", "Have its agent change it."),
    ("tenderhall tender merge ID", "Land the work in your repository."),
]
_TOPICS = {
    "tenderhall": {
        "The hall": "up login demo tui open needs down",
        "Work": "project tender dispatch agent runner peer market council schedule pause resume",
        "Board and mail": "board post inbox send notify",
        "Memory": "memory search",
        "Oversight": "approvals approve deny constitution why audit provenance",
        "Maintenance": "status doctor verify logs env backup restore import service register",
    },
    "council": {
        "Convene": "ask debate consensus board trip ab run",
        "Sessions": "list show follow conversation resume cancel reveal tender outcome checkins backtest",
        "Seats and models": "channel spawn dismiss invite kick personas advisors frames formats models",
        "Rules and topics": "rules teach forget queue unqueue",
    },
}


class Commands(typer.Typer):
    def __init__(self, help: str | None = None, **options: Any) -> None:
        super().__init__(help=help, cls=_Group, no_args_is_help=True, **options)

    def command(self, name: str | None = None, **options: Any) -> Callable[[CommandFunctionType], CommandFunctionType]:
        return super().command(name, cls=_Command, **options)


def _name(argument: TyperArgument) -> str:
    name = argument.metavar or (argument.name or "").upper()
    return name if argument.required else f"[{name}]"


def _write(formatter: Any, sections: dict[str, list[tuple[str, str]]], width: int = 24) -> None:
    for title, rows in sections.items():
        if rows:
            with formatter.section(title):
                formatter.write_dl(rows, col_max=width)
