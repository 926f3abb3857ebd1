"""The commands that start a council session."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from tenderhall.cli.common.arguments import options_of
from tenderhall.cli.common.help import Commands
from tenderhall.cli.council import arguments
from tenderhall.present.terminal import AsJson
from tenderhall_base.errors import Invalid
from tenderhall_base.files_and_disk import decoded

commands = Commands()

# Only some of the commands have these options.
_PARTICULAR = {"member", "dose", "red", "examiner", "rounds", "skip", "lane", "form"}
# This maps each command to its help, and to those of the options above that it has.
_COMMANDS = {
    "ask": ("Ask one member, or all personas in turn. `-m auto` asks a bare model.", {"member"}),
    "debate": ("Debate in rounds with a Red Team, and end with a consensus.", _PARTICULAR - {"dose", "form"}),
    "consensus": ("Have the facilitator sum up the channel's conversation.", set()),
    "board": ("Ask the advisors who fit the topic, or those that you name.", {"member", "lane"}),
    "trip": ("Look at a problem through frames, and keep what passes the gate.", {"member", "dose", "skip", "lane"}),
    "ab": ("Run a trip and a plain prompt on the same problem, and show both blind.", {"member", "dose", "lane"}),
    "run": ("Hold a session of any format, named with --format.", _PARTICULAR),
}


def _session_fields(
    context: typer.Context,
    topic: Annotated[str, Argument(help="The question or problem; - reads it from stdin.")] = "",
    member: arguments.Members = None,
    file: arguments.Files = None,
    repo: arguments.Repo = None,
    dose: arguments.Dose = "",
    red: arguments.Red = "",
    examiner: arguments.Examiner = "",
    rounds: arguments.Rounds = None,
    form: Annotated[str, Option("--format", metavar="NAME", help="One that `council formats` lists.")] = "",
    queued: Annotated[int | None, Option(metavar="N", help="Take this topic off the queue.")] = None,
    skip: Annotated[list[str] | None, Option(metavar="STEP", help="Leave out a step, such as gate.")] = None,
    model: arguments.ModelName = "",
    hard: arguments.Hard = False,
    local_only: arguments.LocalOnly = False,
    budget: arguments.Budget = None,
    max_tokens: Annotated[int | None, Option(metavar="N", help="For each answer.")] = None,
    channel: arguments.ChannelName = "main",
    lane: arguments.Lane = "general",
    here: arguments.Here = False,
) -> dict[str, Any]:
    if not form and context.info_name == "run":
        raise Invalid("name the format with --format; `tenderhall council formats` lists them")
    return {
        "format": form or context.info_name,
        "topic": decoded(sys.stdin.buffer.read(), "stdin") if topic == "-" else topic,
        "members": arguments.names(member),
        "paths": file,
        "repo": repo,
        "dose": dose,
        "red": red,
        "examiner": examiner,
        "rounds": rounds,
        "queued": queued,
        "skip": arguments.names(skip),
        "model": model,
        "hard": hard,
        "local_only": local_only,
        "budget_usd": budget,
        "max_tokens": max_tokens,
        "channel": channel,
        "lane": lane,
        "here": here,
    }


def _convene(
    fields: dict[str, Any], preview: arguments.Preview = False, paste: arguments.Paste = False, as_json: AsJson = False
) -> None:
    from tenderhall.cli.council.live_session import convene

    convene(as_json=as_json, preview=preview, paste=paste, **fields)


for _name, (_help, _options) in _COMMANDS.items():
    commands.command(_name, help=_help)(options_of("fields", _session_fields, without=_PARTICULAR - _options)(_convene))


@commands.command()
def reveal(
    trial: Annotated[str, Argument(metavar="ID|FOLDER", help="The trial's session, or the folder of its arms.")],
    prefer: Annotated[str, Option(metavar="A|B|tie", help="Record which arm you found better.")] = "",
    as_json: AsJson = False,
) -> None:
    """Say which arm of a blind trial was the trip."""
    from tenderhall.cli.council import trials

    trials.reveal(Path(trial), prefer, as_json)
