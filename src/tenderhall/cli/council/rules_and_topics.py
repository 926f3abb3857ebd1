"""Commands for the council's standing rules and its queue of topics."""

from typing import Annotated

from typer import Argument

from tenderhall.cli.common.help import Commands
from tenderhall.cli.council.arguments import council
from tenderhall.present.terminal import AsJson, show_listing, show_result

commands = Commands()

Which = Annotated[str, Argument(metavar="N|TEXT", help="Its number, or some of its words.")]


def _add(kind: str, text: str, as_json: bool, reply: str) -> None:
    from tenderhall_base.wire.common import valid
    from tenderhall_base.wire.council import Entry, NewEntry

    entry = council().post(f"{kind}s", Entry, valid(NewEntry, text=text))
    show_result(as_json, entry, reply.format(n=entry.n))


def _remove(kind: str, which: str, as_json: bool) -> None:
    entry = council().remove(kind, which)
    show_result(as_json, entry, f"Removed {kind} {entry.n}: {entry.text}")


def _list(kind: str, as_json: bool) -> None:
    from tenderhall_base.wire.common import OPERATOR
    from tenderhall_base.wire.council import Entries

    found = council().get(f"{kind}s", Entries)
    note = " (reaches no prompt)" if kind == "rule" else ""
    rows = ([each.n, each.by if each.by == OPERATOR else each.by + note, each.text] for each in found.entries)
    show_listing(as_json, found, ["n", "by", kind], rows, f"There are no {kind}s.")


@commands.command()
def teach(rule: Annotated[str, Argument(help="One sentence, in quotes.")], as_json: AsJson = False) -> None:
    """Give every later session a standing rule."""
    _add("rule", rule, as_json, "It is rule {n}.")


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
    return _add("topic", topic, as_json, "Queued. To take it up: tenderhall council board --queued {n}")


@commands.command()
def unqueue(topic: Which, as_json: AsJson = False) -> None:
    """Remove a topic from the queue."""
    _remove("topic", topic, as_json)
