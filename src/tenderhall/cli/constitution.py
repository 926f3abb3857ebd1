"""`tenderhall constitution ...`, and the operator's answers to what must be asked."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import tenderhall
from tenderhall.cli.output import AsJson, show, show_json, tell
from tenderhall_base.errors import Invalid

commands = typer.Typer(help="See, validate and try out the hall's charter.", no_args_is_help=True)
top_level = typer.Typer()

File = Annotated[Path | None, Argument(help="A council-config.json; by default, this hall's.")]
ApprovalId = Annotated[
    str, Argument(metavar="ASK-n", parser=lambda given: f"ASK-{given}" if given.isdigit() else given)
]


def _file(given: Path | None) -> Path:
    from tenderhall import charter, settings

    return given or charter.own_copy(settings.find_home())


@commands.command("path")
def show_path() -> None:
    """Print where this hall's charter is. An edit takes effect at once."""
    from tenderhall import charter, settings

    show(str(charter.own_copy(settings.find_home(), must_exist=False)))


@commands.command("show")
def show_in_force(
    version: Annotated[str, Option(help="An earlier one, as `why` names it.")] = "", as_json: AsJson = False
) -> None:
    """Print the constitution that the running hall enforces."""
    from tenderhall_constitution import loading, rendering

    found = tenderhall.Client().constitution(version=version)
    charter = loading.parse(found.config)
    if as_json:
        show_json(charter)
    else:
        show(rendering.document(charter).rstrip())
    if found.problem:
        tell(f"warning: the hall's file is not in force: {found.problem}")


@commands.command()
def validate(file: File = None) -> None:
    """Say what is wrong with a charter, and what in it will have no effect."""
    from tenderhall import settings
    from tenderhall_agents.agent import AgentFolders
    from tenderhall_constitution import loading

    charter = loading.load(path := _file(file))
    for warning in loading.warnings(path, set(AgentFolders(settings.find_home().agents).folders())):
        tell(f"warning: {warning}")
    show(f"{path} is valid. Its version is {charter.digest}.")


@commands.command()
def render(
    file: File = None,
    check: Annotated[bool, Option("--check", help="Write nothing, and fail if it is out of date.")] = False,
) -> None:
    """Write CONSTITUTION.md beside a charter."""
    from tenderhall import charter
    from tenderhall_constitution import loading, rendering

    document = (path := _file(file)).with_name(rendering.DOCUMENT_NAME)
    if not check:
        charter.render(path)
    elif not charter.is_rendered(path, loading.load(path)):
        raise Invalid(f"{document} does not match its charter; run `tenderhall constitution render {path}`")
    show(f"{document} is up to date.")


@commands.command("check")
def check_text(
    text: Annotated[str, Argument(help="A tender's text, a report or a shell command; - for stdin.")],
    gate: Annotated[
        Literal["input", "tool", "output"] | None, Option(help="By default, it is read both as text and as a command.")
    ] = None,
    agent: Annotated[str, Option(help="Whose command it is.")] = "",
    file: Annotated[Path | None, Option(help="Try another council-config.json.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the gates' verdict with its trail. Nothing is run. Exits with 3 if Constrained, and 4 if Prohibited."""
    from tenderhall import settings, trying
    from tenderhall_base.files import decoded
    from tenderhall_constitution import loading

    material = decoded(sys.stdin.buffer.read(), "stdin") if text == "-" else text
    ruling = trying.ruling_on(settings.load(), loading.load(_file(file)), material, gate, agent)
    if as_json:
        show_json(ruling)
    else:
        show(f"{ruling.verdict}: {ruling.floor}. The {ruling.gate} gate's score is {ruling.score:g}.")
        for each in ruling.findings:
            spoken_of = ", but only spoken of" * (each.modality == "impossible")
            show(f"  finding: {each.rule} ({each.concern}, rated {each.rating}{spoken_of}): {each.why}")
        for step in ruling.trail:
            show(f"  axiom:   {step}")
    raise typer.Exit({"Flourishing": 0, "Constrained": 3, "Prohibited": 4}[ruling.verdict])


@top_level.command()
def approvals(
    settled: Annotated[bool, Option("--all", help="Also those that are settled.")] = False,
    limit: int = 50,
    as_json: AsJson = False,
) -> None:
    """List the tool calls and messages that wait for your word, each in full."""
    import textwrap

    found = tenderhall.Client().approvals(state=None if settled else "pending", limit=limit)
    if as_json:
        return show_json(found)
    for each in reversed(found.approvals):
        until = f" until {each.expires[:19]}Z" if each.expires and each.state == "pending" else ""
        show(f"{each.id}  {each.state}{until}  {each.agent}  {each.tender}\n  why: {each.why}\n  {each.about}:")
        # Escaped, not dropped as elsewhere: what is approved must be what is seen.
        seen = "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in each.input)
        show(textwrap.indent(seen, "    | ", lambda _: True))
    return tell("Answer with `tenderhall approve ID` or `tenderhall deny ID`." if found.approvals else "Nothing waits.")


@top_level.command("approve")
def approve_once(approval_id: ApprovalId, reason: Annotated[str, Option(help="It is recorded.")] = "") -> None:
    """Let one waiting tool call run, or one held message go out."""
    _answer(approval_id, reason, approve=True)


@top_level.command()
def deny(approval_id: ApprovalId, reason: Annotated[str, Option(help="The agent is told this.")] = "") -> None:
    """Refuse a waiting tool call or a held message. The run goes on without it."""
    _answer(approval_id, reason, approve=False)


def _answer(approval_id: str, reason: str, *, approve: bool) -> None:
    if approval_id.upper().startswith("TENDER-"):
        raise Invalid(f"for a tender, use `tenderhall tender {'approve' if approve else 'cancel'} {approval_id}`")
    settled = tenderhall.Client().answer(approval_id, approve=approve, reason=reason)
    show(f"{settled.id} is {settled.state}.")
