"""The `tenderhall search` command."""

import textwrap
from typing import Annotated

from typer import Option

from tenderhall.cli.common import completion
from tenderhall.cli.common.help import Commands
from tenderhall.cli.memory import Most, Query, memory_client
from tenderhall.present.terminal import AsJson, show, show_json, tell, waiting, warn

commands = Commands()


@commands.command()
def search(
    query: Query,
    k: Most = 5,
    answer: Annotated[bool, Option("--answer", help="Have the local model answer, citing its sources.")] = False,
    agent: Annotated[
        str,
        Option(
            metavar="NAME",
            autocompletion=completion.agents,
            help="Also search this agent's private files and memories.",
        ),
    ] = "",
    as_json: AsJson = False,
) -> None:
    """Search your files, the board, outcomes, decisions and shared memories."""
    from tenderhall_base.wire.memory.search import Answered

    with waiting("Searching"):
        found = memory_client().answer(query, k, agent) if answer else memory_client().search(query, k, agent)
    if as_json:
        show_json(found)
        return
    if isinstance(found, Answered):
        show(f"{found.answer}\n")
    passages = found.sources if isinstance(found, Answered) else found.results
    for number, passage in enumerate(passages, 1):
        show(f"[{number}] {passage.path}\n{textwrap.indent(passage.snippet.strip(), '  ')}\n")
    warn(found.problem)
    if not (passages or answer):
        tell("Nothing was found.")
