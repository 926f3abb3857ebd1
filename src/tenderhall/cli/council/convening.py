"""The commands that convene the council."""

import functools
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, cast

import typer
from typer import Argument, Option

from tenderhall.cli.council.arguments import (
    Budget,
    ChannelName,
    Dose,
    Examiner,
    Files,
    Hard,
    Here,
    Lane,
    LocalOnly,
    Members,
    ModelName,
    Paste,
    Preview,
    Red,
    Repo,
    Rounds,
    names,
)
from tenderhall.cli.helping import Commands
from tenderhall.cli.output import AsJson

commands = Commands()

_PARTICULAR = {"member", "dose", "red", "examiner", "rounds", "skip", "lane", "form"}
# Each command's help, and which of the particular options it has.
_COMMANDS = {
    "ask": ("Ask one member, or all personas in turn. `-m auto` asks a bare model.", {"member"}),
    "debate": ("Debate in rounds with a Red Team, and end with a consensus.", _PARTICULAR - {"dose", "form"}),
    "consensus": ("Have the facilitator sum up the channel's conversation.", set()),
    "board": ("Ask the advisors who fit the topic, or those that you name.", {"member", "lane"}),
    "trip": ("Look at a problem through frames, and keep what passes the gate.", {"member", "dose", "skip", "lane"}),
    "ab": ("Run a trip and a plain prompt on the same problem, and show both blind.", {"member", "dose", "lane"}),
    "run": ("Hold a session of any format, named with --format.", _PARTICULAR),
}


def _convene(
    context: typer.Context,
    topic: Annotated[str, Argument(help="The question or problem; - reads it from stdin.")] = "",
    member: Members = None,
    file: Files = None,
    repo: Repo = None,
    dose: Dose = "",
    red: Red = "",
    examiner: Examiner = "",
    rounds: Rounds = None,
    form: Annotated[str, Option("--format", metavar="NAME", help="One that `council formats` lists.")] = "",
    queued: Annotated[int | None, Option(metavar="N", help="Take this topic off the queue.")] = None,
    skip: Annotated[list[str] | None, Option(metavar="STEP", help="Leave out a step, such as gate.")] = None,
    model: ModelName = "",
    hard: Hard = False,
    local_only: LocalOnly = False,
    budget: Budget = None,
    max_tokens: Annotated[int | None, Option(metavar="N", help="For each answer.")] = None,
    channel: ChannelName = "main",
    lane: Lane = "general",
    here: Here = False,
    preview: Preview = False,
    paste: Paste = False,
    as_json: AsJson = False,
) -> None:
    from tenderhall.cli.council import running
    from tenderhall_base.errors import Invalid
    from tenderhall_base.files import decoded

    if not form and context.info_name == "run":
        raise Invalid("name the format with --format; `tenderhall council formats` lists them")
    fields: dict[str, Any] = {
        "format": form or context.info_name,
        "topic": decoded(sys.stdin.buffer.read(), "stdin") if topic == "-" else topic,
        "members": names(member),
        "paths": file,
        "repo": repo,
        "dose": dose,
        "red": red,
        "examiner": examiner,
        "rounds": rounds,
        "queued": queued,
        "skip": names(skip),
        "model": model,
        "hard": hard,
        "local_only": local_only,
        "budget_usd": budget,
        "max_tokens": max_tokens,
        "channel": channel,
        "lane": lane,
        "here": here,
    }
    return running.convene(as_json=as_json, preview=preview, paste=paste, **fields)


def _with_only(options: set[str]) -> Callable[..., None]:
    """typer makes a command's options from its signature."""
    command: Any = functools.wraps(_convene)(lambda **given: _convene(**given))
    kept = [each for each in inspect.signature(_convene).parameters.values() if each.name not in _PARTICULAR - options]
    command.__signature__ = inspect.Signature(kept)
    command.__annotations__ = {each.name: each.annotation for each in kept}
    return cast(Callable[..., None], command)


for _name, (_help, _options) in _COMMANDS.items():
    commands.command(_name, help=_help)(_with_only(_options))


@commands.command()
def reveal(
    trial: Annotated[str, Argument(metavar="ID|FOLDER", help="The trial's session, or the folder of its arms.")],
    prefer: Annotated[str, Option(metavar="A|B|tie", help="Record which arm you found better.")] = "",
    as_json: AsJson = False,
) -> None:
    """Say which arm of a blind trial was the trip."""
    from tenderhall.cli.council import trials

    trials.reveal(Path(trial), prefer, as_json)
