"""syndicate-os's council scripts, with their arguments and variables. The files in `scripts/` call these."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from tenderhall.cli.common.help import Commands
from tenderhall.cli.council.arguments import Dose, names
from tenderhall.present.terminal import show, tell
from tenderhall_base.errors import Invalid

if TYPE_CHECKING:
    from tenderhall.config.settings import Settings

commands = Commands()

Problem = Annotated[list[str] | None, Argument(metavar="PROBLEM", help="Its words, with or without quotes.")]
Roles = Annotated[str, Option(metavar="A,B", help="Frames, by name.")]
Auto = Annotated[bool, Option("--auto", help="Choose the frames by the problem's words.")]
Api = Annotated[bool, Option("--api", help="Call a model. Without it, a prompt to paste is printed.")]
Backend = Annotated[
    Literal["anthropic", "ollama"] | None, Option(case_sensitive=False, help="By default, the router chooses.")
]

_USUAL_ROLES = ["leader", "architect", "security", "strategist"]
_RUN_DOSES = {
    "micro": (0.55, ["skeptic"]),
    "light": (0.65, ["architect", "skeptic"]),
    "standard": (0.75, _USUAL_ROLES),
    "heroic": (0.9, [*_USUAL_ROLES, "skeptic", "embodiment"]),
}


def _runs_folder(settings: "Settings", variable: str) -> Path:
    return Path(settings.environment.get(variable) or settings.home.council / "runs").expanduser()


def _trip_fields(
    settings: "Settings", problem: list[str] | None, dose: str, roles: str, auto: bool, backend: str | None
) -> dict[str, Any]:
    if backend == "anthropic" and not settings.chat_models.anthropic_url:
        raise Invalid("--backend anthropic needs ANTHROPIC_API_KEY")
    if not (limit := settings.environment.get("TRIP_MAX_TOKENS", "2000").strip()).isdigit():
        raise Invalid(f"TRIP_MAX_TOKENS must be a whole number, not {limit!r}")
    members = names([roles]) or ([] if auto else _USUAL_ROLES)
    fields = {"topic": " ".join(problem or []), "dose": dose, "members": members, "model": backend or ""}
    return fields | {"max_tokens": limit, "here": True}


def _hold_trip(settings: "Settings", variable: str, **fields: Any) -> None:
    from tenderhall.cli.council import live_session
    from tenderhall.council import trial_and_trip_folders
    from tenderhall.present.council import Narrator

    sitting, narrator = live_session.Sitting(settings, format="trip", **fields), Narrator(in_full=False)
    folder = trial_and_trip_folders.new_folder(_runs_folder(settings, variable))
    session = sitting.hold(narrator)
    trial_and_trip_folders.write_trip(folder, session, narrator.turns, fields["dose"])
    tell(f"The run is in {folder}")
    live_session.finish(session, narrator, as_json=False)


@commands.command("script-trip", hidden=True)
def trip(
    problem: Problem = None,
    dose: Dose = "standard",
    roles: Roles = "",
    auto: Auto = False,
    api: Api = False,
    backend: Backend = None,
    no_verify: Annotated[bool, Option("--no-verify", help="Leave out the gate.")] = False,
    output: Annotated[str, Option(help="With claude, the prompt is printed even with --api.")] = "",
    list_roles: Annotated[bool, Option("--list-roles", help="List the frames.")] = False,
    role_prompt: Annotated[str, Option(metavar="NAME|N", help="Print one frame.")] = "",
) -> None:
    """Look at a problem through frames."""
    from tenderhall.cli.council import live_session, voices_and_formats
    from tenderhall.config import settings
    from tenderhall_council.library import pick

    if list_roles or role_prompt:
        frames = {each.name: each for each in voices_and_formats.library().frames}
        numbered = {str(n): name for n, name in enumerate(frames, 1)}
        if role_prompt:
            return show(frames[numbered.get(role_prompt) or pick(role_prompt.lower(), frames, "frame")].lens)
        return show("\n".join(f"{n:>3}  {name:<18} {frames[name].summary}" for n, name in numbered.items()))
    loaded, is_printed = settings.load(), not api or output.lower() == "claude"
    fields = _trip_fields(loaded, problem, dose, roles, auto, None if is_printed else backend)
    fields["skip"] = ["gate"] if no_verify else []
    if is_printed:
        return live_session.convene(as_json=False, paste=True, format="trip", **fields)
    return _hold_trip(loaded, "TRIP_RUNS_DIR", **fields)


@commands.command("script-council-run", hidden=True)
def council_run(
    problem: Problem = None,
    dose: Dose = "standard",
    roles: Roles = "",
    verify: Annotated[bool, Option("--verify", help="The gate is always on.")] = False,
) -> None:
    """Hold a trip on COUNCIL_API, or else on Ollama."""
    from tenderhall.config import settings
    from tenderhall_council.library import pick
    from tenderhall_council.providers_and_prices import ENDPOINT

    loaded = settings.load()
    temperature, usual = _RUN_DOSES[pick(dose.lower(), _RUN_DOSES, "dose")]
    if not (url := loaded.council_api or loaded.ollama_api):
        raise Invalid("no model is set up; set COUNCIL_API or OLLAMA_API")
    is_ollama = "ollama" in url or not (loaded.council_api or "OLLAMA_API" in loaded.environment)
    chosen = {"council_api": "", "ollama_api": url.removesuffix("/v1")} if is_ollama else {"council_api": url}
    loaded = loaded.model_copy(update=chosen | {"ollama_model": loaded.council_model or loaded.ollama_model})
    fields = {"topic": " ".join(problem or []), "members": names([roles]) or usual, "temperature": temperature}
    _hold_trip(loaded, "COUNCIL_RUNS_DIR", **fields, dose=dose, model="ollama" if is_ollama else ENDPOINT, here=True)


@commands.command("script-ab-test", hidden=True)
def ab_test(
    problem: Problem = None,
    dose: Dose = "standard",
    roles: Roles = "",
    auto: Auto = False,
    api: Annotated[bool, Option("--api", help="Call a model; the script has no other way.")] = False,
    backend: Backend = None,
    reveal: Annotated[Path | None, Option(metavar="FOLDER", help="Say which arm was which.")] = None,
) -> None:
    """Run a trip and a plain prompt on the same problem, blind."""
    from tenderhall.cli.council import live_session, trials
    from tenderhall.config import settings

    if reveal:
        return trials.reveal(reveal.absolute(), "")
    if not api:
        raise Invalid("add --api: whoever pastes the two prompts by hand is not blind")
    loaded = settings.load()
    fields = _trip_fields(loaded, problem, dose, roles, auto, backend or loaded.environment.get("BACKEND"))
    runs = _runs_folder(loaded, "TRIP_RUNS_DIR")
    return live_session.convene(as_json=False, runs=runs, settings=loaded, format="ab", **fields)
