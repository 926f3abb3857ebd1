"""The `tenderhall constitution` commands."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import tenderhall
from tenderhall.cli.common import completion
from tenderhall.cli.common.help import Commands
from tenderhall.present.terminal import AsJson, show, show_json, show_result, warn
from tenderhall_base.errors import Invalid

commands = Commands("See, validate and try out the hall's charter.")

File = Annotated[Path | None, Argument(help="A council-config.json; by default, this hall's.")]


def _file(given: Path | None) -> Path:
    from tenderhall.config import charter, settings

    return given or charter.own_copy(settings.find_home())


@commands.command("path")
def show_path(as_json: AsJson = False) -> None:
    """Print where this hall's charter is. An edit takes effect at once."""
    from tenderhall.config import charter, settings

    path = str(charter.own_copy(settings.find_home(), must_exist=False))
    show_result(as_json, {"path": path}, path)


@commands.command("show")
def show_in_force(
    version: Annotated[str, Option(help="An earlier one, as `why` names it.")] = "", as_json: AsJson = False
) -> None:
    """Print the constitution that the running hall enforces."""
    from tenderhall_constitution import charter_file, charter_text

    found = tenderhall.Client().constitution(version=version)
    charter = charter_file.parse(found.config)
    if as_json:
        show_json(charter)
    else:
        show(charter_text.document(charter).rstrip())
    if found.problem:
        warn(f"the hall's file is not in force: {found.problem}")


@commands.command()
def validate(file: File = None, as_json: AsJson = False) -> None:
    """Say what is wrong with a charter, and what in it will have no effect."""
    from tenderhall.config import settings
    from tenderhall_agents.agent_settings import AgentFolders
    from tenderhall_constitution import charter_file

    charter = charter_file.load(path := _file(file))
    warnings = list(charter_file.warnings(path, set(AgentFolders(settings.find_home().agents).folders())))
    for warning in warnings:
        warn(warning)
    found = {"path": str(path), "version": charter.digest, "warnings": warnings}
    show_result(as_json, found, f"{path} is valid. Its version is {charter.digest}.")


@commands.command()
def render(
    file: File = None,
    check: Annotated[bool, Option("--check", help="Write nothing, and fail if it is out of date.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write CONSTITUTION.md beside a charter."""
    from tenderhall.config import charter
    from tenderhall_constitution import charter_file, charter_text

    document = (path := _file(file)).with_name(charter_text.DOCUMENT_NAME)
    if not check:
        charter.render(path)
    elif not charter.is_rendered(path, charter_file.load(path)):
        raise Invalid(f"{document} does not match its charter; run `tenderhall constitution render {path}`")
    show_result(as_json, {"path": str(document)}, f"{document} is up to date.")


@commands.command("check")
def check_text(
    text: Annotated[str, Argument(help="A tender's text, a report or a shell command; - for stdin.")],
    gate: Annotated[
        Literal["input", "tool", "output"] | None, Option(help="By default, it is read both as text and as a command.")
    ] = None,
    agent: Annotated[str, Option(metavar="NAME", autocompletion=completion.agents, help="Whose command it is.")] = "",
    file: Annotated[Path | None, Option(help="Try another council-config.json.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the gates' verdict with its trail. Nothing is run. Exits with 3 if Constrained, and 4 if Prohibited."""
    from tenderhall.config import settings
    from tenderhall_base.files_and_disk import decoded
    from tenderhall_constitution import charter_file

    material = decoded(sys.stdin.buffer.read(), "stdin") if text == "-" else text
    from tenderhall.gate_check import ruling_on

    ruling = ruling_on(settings.load(), charter_file.load(_file(file)), material, gate, agent)
    if as_json:
        show_json(ruling)
    else:
        show(f"{ruling.verdict}: {ruling.floor}. The {ruling.gate} gate's score is {ruling.score:g}.")
        for each in ruling.findings:
            spoken_of = ", but only spoken of" if each.modality == "impossible" else ""
            show(f"  finding: {each.rule} ({each.concern}, rated {each.rating}{spoken_of}): {each.why}")
        for step in ruling.trail:
            show(f"  axiom:   {step}")
    raise typer.Exit({"Flourishing": 0, "Constrained": 3, "Prohibited": 4}[ruling.verdict])
