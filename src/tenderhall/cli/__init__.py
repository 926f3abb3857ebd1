"""The `tenderhall` command. Each command imports what it needs when it runs, so that `--help` stays quick."""

import gc
import io
import os
import sys

import typer

from tenderhall.cli import agent, board, constitution, hall, judging, market, memory, posting, provenance, tender
from tenderhall.cli.output import tell
from tenderhall_base.errors import HallError

app = typer.Typer(
    help="A self-hosted federation of agents whose work is checked, not believed.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # its tracebacks can show variables, and so tokens
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
app.add_typer(hall.commands)
tenders = typer.Typer(help="Post work, and see and judge what came of it.", no_args_is_help=True)
for group in (posting.commands, tender.commands, judging.commands):
    tenders.add_typer(group)
app.add_typer(tenders, name="tender")
app.add_typer(posting.top_level)
app.add_typer(market.commands, name="market")
app.add_typer(market.top_level)
app.add_typer(agent.commands, name="agent")
app.add_typer(board.commands)
app.add_typer(memory.commands, name="memory")
app.add_typer(memory.top_level)
app.add_typer(constitution.commands, name="constitution")
app.add_typer(constitution.top_level)
app.add_typer(provenance.top_level)
app.add_typer(provenance.audit, name="audit")
app.add_typer(provenance.commands, name="provenance")


def main() -> None:
    if sys.getfilesystemencoding() == "ascii":  # titles and paths that are not ASCII would arrive mangled
        os.execv(sys.executable, [sys.executable, "-P", "-X", "utf8", "-m", "tenderhall", *sys.argv[1:]])
    gc.set_threshold(50_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # the locale may lack what an agent wrote
    try:
        app(prog_name="tenderhall")
    except (HallError, OSError) as error:
        tell(f"error: {error}")
        sys.exit(1)
