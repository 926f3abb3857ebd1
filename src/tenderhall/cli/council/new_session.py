"""The commands that start a council session, and the code that holds and follows one."""

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from tenderhall.api.council import CouncilClient
from tenderhall.cli.common.arguments import options_of
from tenderhall.cli.common.help import Commands
from tenderhall.cli.council import arguments, trials
from tenderhall.compat.syndicate_os import council_folders
from tenderhall.config import settings as settings_module
from tenderhall.config.settings import Settings
from tenderhall.council import hall_session, material
from tenderhall.council.offline_session import Alone
from tenderhall.present.council import Narrator, report
from tenderhall.present.terminal import AsJson, show, show_json, show_table, tell, waiting
from tenderhall_base.errors import HallError, Invalid
from tenderhall_base.files import decoded
from tenderhall_base.wire.common import Receipt, valid
from tenderhall_base.wire.council import CouncilSession, NewSession, Preview
from tenderhall_council.library import advisors_in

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
    trials.reveal(Path(trial), prefer, as_json)


class Sitting:
    """A request for a session. The hall holds the session if it is running, and otherwise this process does."""

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        paths: Sequence[Path] | None = None,
        repo: Path | None = None,
        here: bool = False,
        local_only: bool = False,
        **fields: Any,
    ) -> None:
        self._settings = settings = settings or settings_module.load()
        council = CouncilClient.if_running(settings)
        request = valid(
            NewSession,
            **fields,
            files=material.gather(fields.get("topic", ""), paths or [], repo, settings.environment, tell),
            advisors=advisors_in(settings.advisors_json),
            local_only=local_only or settings.council_local_only,
            own_models=council and hall_session.own_models(council, settings, here=here),
        )
        if request.budget_usd is None and "COUNCIL_BUDGET_USD" in settings.environment:
            request.budget_usd = settings.council_budget_usd
        self._request, self.holder = request, council or Alone(settings, request)

    def preview(self) -> Preview:
        if isinstance(self.holder, Alone):
            return self.holder.preview()
        return self.holder.post("preview", Preview, self._request)

    def hold(self, narrator: Narrator) -> CouncilSession:
        if isinstance(self.holder, Alone):
            tell("No hall is running, so this session is not stored.")
            narrator.open("", self.holder.preview().seats, [])
            with waiting("The council is in session"):
                return self.holder.hold(narrator)
        return attend(self.holder, self._settings, self.holder.post("sessions", Receipt, self._request).id, narrator)

    def keep_trial(self, session: CouncilSession, runs: Path | None) -> None:
        folder = council_folders.new_folder(runs or self._settings.home.council / "runs", "ab-")
        key = self.holder.revealed().key if isinstance(self.holder, Alone) else {}
        council_folders.write_trial(folder, session, key)
        tell(f"The arms and a score sheet are in {folder}; `tenderhall council reveal` takes that folder.")


def attend(
    council: CouncilClient, settings: Settings, session_id: str, narrator: Narrator, after: int = 0
) -> CouncilSession:
    """Follows a session that this command has started, and calls its models if it uses this command's own."""
    session = council.session(session_id)
    narrator.open(session.id, session.seats, session.notes)
    calls = (
        hall_session.making_calls(council, settings, session.id) if session.has_own_models else contextlib.nullcontext()
    )
    with calls, waiting(f"{session.id} is running"):
        try:
            return hall_session.follow(council, session.id, narrator, tell, after)
        except KeyboardInterrupt:
            if session.has_own_models:
                with contextlib.suppress(HallError):
                    council.act(session.id, "cancel")
                tell(f"\n{session.id} has stopped. `tenderhall council resume {session.id}` goes on with it.")
            else:
                tell(f"\n{session.id} goes on. `tenderhall council cancel {session.id}` stops it.")
            raise


def convene(
    *, as_json: bool, preview: bool = False, paste: bool = False, runs: Path | None = None, **fields: Any
) -> None:
    sitting = Sitting(**fields)
    if not (preview or paste):
        narrator = Narrator(in_full=not as_json)
        finish(session := sitting.hold(narrator), narrator, as_json)
        return sitting.keep_trial(session, runs) if session.arms else None
    planned = sitting.preview()
    if as_json:
        return show_json(planned)
    if paste:
        return show(planned.prompt)
    show_table(["seat", "role", "model", "why"], ([s.name, s.role, s.model, s.why] for s in planned.seats))
    return show(f"Steps: {', '.join(planned.steps)}\nModel: {planned.routing}")


def finish(session: CouncilSession, narrator: Narrator, as_json: bool) -> None:
    if as_json:
        show_json(session)
    has_more_to_show = bool(session.findings or session.cut or session.arms or not narrator.in_full)
    report(session, with_summary=not as_json and has_more_to_show)
    if session.state != "done":
        raise typer.Exit(1)
