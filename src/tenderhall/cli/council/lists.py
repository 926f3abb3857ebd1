"""Taught rules, and the queue of topics."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument

from tenderhall.cli.common.help import Commands
from tenderhall.cli.council.arguments import council
from tenderhall.present.terminal import AsJson, show_json, show_result, show_table

if TYPE_CHECKING:
    from tenderhall_base.wire.council import Entry

commands = Commands()

Which = Annotated[str, Argument(metavar="N|TEXT", help="Its number, or some of its words.")]


def _add(kind: str, text: str) -> "Entry":
    from tenderhall_base.wire.common import valid
    from tenderhall_base.wire.council import Entry, NewEntry

    return council().post(f"{kind}s", Entry, valid(NewEntry, text=text))


def _remove(kind: str, which: str, as_json: bool) -> None:
    entry = council().remove(kind, which)
    show_result(as_json, entry, f"Removed {kind} {entry.n}: {entry.text}")


def _list(kind: str, as_json: bool) -> None:
    from tenderhall_base.wire.common import OPERATOR
    from tenderhall_base.wire.council import Entries

    found = council().get(f"{kind}s", Entries)
    idle = " (reaches no prompt)" * (kind == "rule")
    rows = ([each.n, each.by + idle * (each.by != OPERATOR), each.text] for each in found.entries)
    show_json(found) if as_json else show_table(["n", "by", kind], rows, f"There are no {kind}s.")


@commands.command()
def teach(rule: Annotated[str, Argument(help="One sentence, in quotes.")], as_json: AsJson = False) -> None:
    """Give every later session a standing rule."""
    added = _add("rule", rule)
    show_result(as_json, added, f"It is rule {added.n}.")


@commands.command()
def forget(rule: Which, as_json: AsJson = False) -> None:
    """Remove a rule."""
    _remove("rule", rule, as_json)


@commands.command()
def rules(as_json: AsJson = False) -> None:
    """List the rules. Only the operator's reach a prompt."""
    _list("rule", as_json)


@commands.command()
def queue(
    topic: Annotated[str, Argument(help="With none, the queue is listed.")] = "", as_json: AsJson = False
) -> None:
    """Keep a topic for later, or list those that wait."""
    if not topic:
        return _list("topic", as_json)
    added = _add("topic", topic)
    return show_result(as_json, added, f"Queued. To take it up: tenderhall council board --queued {added.n}")


@commands.command()
def unqueue(topic: Which, as_json: AsJson = False) -> None:
    """Remove a topic from the queue."""
    _remove("topic", topic, as_json)
