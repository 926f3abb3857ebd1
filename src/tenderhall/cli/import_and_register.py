"""The `tenderhall register` and `tenderhall import` commands."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tenderhall.cli.common.help import Commands
from tenderhall.present.terminal import AsJson, show, show_json, show_result, show_table, tell, waiting
from tenderhall_base.errors import Invalid

register_commands = Commands("Make the roster known to Paperclip or to Hermes desktop. Both are safe to repeat.")
import_commands = Commands("Bring another system's data into the hall.")

_MOST_SHOWN = 50


@register_commands.command()
def paperclip(
    yes: Annotated[bool, Option("--yes", help="Hire those that are missing, as PAPERCLIP_CONFIRM=1 does.")] = False,
    as_json: AsJson = False,
) -> None:
    """Hire the roster into a company on the server at PAPERCLIP_API_URL."""
    from tenderhall.compat.paperclip import register
    from tenderhall.config import settings

    loaded, steps = settings.load(), []
    for step in register(loaded, is_confirmed=yes or loaded.paperclip_confirm):
        steps.append(step)
        if not as_json:
            show(f"{step.name}: {step.outcome}" + (f" ({step.id})" if step.id else ""))
    if as_json:
        show_json({"agents": [vars(step) for step in steps]})
    if any(step.outcome == "awaits approval" for step in steps):
        tell("Approve what waits on Paperclip's board, then run this again.")
    if any(step.outcome == "missing" for step in steps):
        raise Invalid("nobody was hired; confirm with --yes or PAPERCLIP_CONFIRM=1")


@register_commands.command()
def hermes(
    file: Annotated[str, Argument(help="Lines of NAME|URL or NAME|URL|TOKEN; - for stdin.")] = "",
    url: Annotated[
        str, Option("--url", metavar="URL", help="Instead, each agent of the roster at this Hermes gateway.")
    ] = "",
    as_json: AsJson = False,
) -> None:
    """Merge gateways into Hermes desktop's connection file. Close the app first."""
    from tenderhall.compat import hermes_desktop, registered_agents
    from tenderhall.config import settings
    from tenderhall_base.files_and_disk import decoded, read_text
    from tenderhall_base.http.client import segment

    if bool(file) == bool(url):
        raise Invalid("give either a FILE or --url; in the URL, {name} stands for the agent's name")
    if url:
        names = [member.name for member in registered_agents.members(settings.load())]
        gateways = [hermes_desktop.Gateway(name, url.replace("{name}", segment(name))) for name in names]
    elif file == "-":
        gateways = hermes_desktop.gateways_in(decoded(sys.stdin.buffer.read(), "stdin"), "stdin")
    else:
        gateways = hermes_desktop.gateways_in(read_text(Path(file)), file)
    outcomes = hermes_desktop.merge(path := hermes_desktop.connections_file(), gateways)
    lines = [*(f"{name}: {outcome}" for name, outcome in outcomes.items()), f"They are in {path}"]
    show_result(as_json, {"file": str(path), "connections": outcomes}, "\n".join(lines))


@import_commands.command("syndicate-os")
def syndicate_os(
    folder: Annotated[Path, Argument(metavar="DIR", help="Holds its data, at any depth. It is only read.")],
    as_json: AsJson = False,
) -> None:
    """Import posts, tenders, mail, balances, decisions and memory files. It is safe to repeat."""
    from tenderhall.compat.syndicate_os.importer import bring_over
    from tenderhall.config import settings
    from tenderhall.config.location import locate

    with waiting("Importing"):
        report = bring_over(folder, locate(settings.load()))
    if as_json:
        return show_json(report)
    rows = [(kind, tally.imported, tally.known) for kind, tally in report.counts.items()]
    show_table(["KIND", "IMPORTED", "ALREADY HERE"], rows, empty="Nothing could be imported.")
    for heading, remarks in (("Skipped", report.skipped), ("Imported with a change", report.changed)):
        if remarks:
            show(f"\n{heading}:")
        for remark in remarks[:_MOST_SHOWN]:
            show(f"  {remark.where}: {remark.why}")
        if more := remarks[_MOST_SHOWN:]:
            show(f"  and {len(more)} more, which --json lists")
    return None
