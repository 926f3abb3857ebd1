"""`tenderhall import ...`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from tenderhall.cli.helping import Commands
from tenderhall.cli.output import AsJson, show, show_json, show_table, waiting

commands = Commands("Bring another system's data into the hall.")

_MOST_SHOWN = 50


@commands.command("syndicate-os")
def syndicate_os(
    folder: Annotated[Path, Argument(metavar="DIR", help="Holds its data, at any depth. It is only read.")],
    as_json: AsJson = False,
) -> None:
    """Import posts, tenders, mail, balances, decisions and memory files. It is safe to repeat."""
    from tenderhall import settings
    from tenderhall.importing.syndicate_os import bring_over
    from tenderhall.locating import locate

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
