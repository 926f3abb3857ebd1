"""Commands for a channel's seats, model and conversation."""

import textwrap
from typing import Annotated, Any

from typer import Argument, Option

from tenderhall.cli.common.arguments import Limit
from tenderhall.cli.common.help import Commands
from tenderhall.cli.council.arguments import ChannelName, council, names
from tenderhall.present.terminal import AsJson, show, show_json, show_result

commands = Commands()

Seats = Annotated[
    list[str], Argument(metavar="NAME[@MODEL]...", help="The voices, each with its own model if you like.")
]
Names = Annotated[list[str], Argument(metavar="NAME...", help="The voices.")]


def _change(name: str, as_json: bool, **fields: Any) -> None:
    from tenderhall_base.http.client import segment
    from tenderhall_base.wire.common import valid
    from tenderhall_base.wire.council import Channel, ChannelChange

    request, path = valid(ChannelChange, **fields), f"channels/{segment(name)}"
    found = council().get(path, Channel) if request == ChannelChange() else council().post(path, Channel, request)
    advisors = [("always", found.invited), ("never", found.kicked)]
    lines = [
        f"Channel:  {found.name}",
        f"Model:    {found.model or 'the router chooses'}" + (", local-only" if found.local_only else ""),
        f"Personas: {', '.join(found.personas) or 'all, until one is spawned'}",
        "; ".join(["Advisors: by topic", *(f"{when} {', '.join(who)}" for when, who in advisors if who)]),
    ]
    show_result(as_json, found, "\n".join(lines))


@commands.command()
def channel(
    name: Annotated[str, Argument(help="The channel.")] = "main",
    model: Annotated[str | None, Option(help="Forces a model on its sessions; auto leaves it to the router.")] = None,
    local_only: Annotated[
        bool | None, Option("--local-only/--any-model", help="Whether it stays on this machine.")
    ] = None,
    clear: Annotated[bool, Option("--clear", help="Start a new conversation.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show or change a channel's model and seats."""
    _change(name, as_json, model=model, local_only=local_only, clear=clear)


@commands.command()
def spawn(persona: Seats, channel: ChannelName = "main", as_json: AsJson = False) -> None:
    """Seat personas in a channel. Once one is spawned, only spawned ones sit."""
    _change(channel, as_json, spawn=names(persona))


@commands.command()
def dismiss(persona: Names, channel: ChannelName = "main", as_json: AsJson = False) -> None:
    """Take personas out of a channel. They keep their memories."""
    _change(channel, as_json, dismiss=names(persona))


@commands.command()
def invite(advisor: Seats, channel: ChannelName = "main", as_json: AsJson = False) -> None:
    """Seat advisors on every board of a channel."""
    _change(channel, as_json, invite=names(advisor))


@commands.command()
def kick(advisor: Names, channel: ChannelName = "main", as_json: AsJson = False) -> None:
    """Keep advisors off a channel's boards, unless they are named."""
    _change(channel, as_json, kick=names(advisor))


@commands.command()
def conversation(channel: ChannelName = "main", limit: Limit = 20, as_json: AsJson = False) -> None:
    """Show the end of a channel's continuing conversation."""
    from tenderhall_base.http.client import segment
    from tenderhall_base.wire.council import Conversation

    found = council().get(f"channels/{segment(channel)}/conversation", Conversation, limit=limit)
    if as_json:
        return show_json(found)
    for remark in reversed(found.remarks):
        show(f"{remark.speaker}, in {remark.session}\n{textwrap.indent(remark.text, '  ')}\n")
    return None
