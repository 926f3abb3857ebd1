"""The `tenderhall` command. Each command imports what it needs when it runs, so that `--help` stays quick."""

import gc
import io
import os
import sys

# This comes before the imports, some of which would fail there with no word of the cause.
if sys.platform in ("win32", "cygwin"):
    sys.exit("error: Tenderhall does not run on Windows itself. Run `wsl --install`, and install it inside WSL 2.")

from tenderhall.cli import (
    agent,
    backups,
    board_and_mail,
    constitution,
    council,
    hall,
    import_and_register,
    market,
    memory,
    needs_and_approvals,
    notify,
    peer,
    projects,
    provenance,
    runner,
    schedules,
    search,
    service,
    trials,
)
from tenderhall.cli.common.help import Commands
from tenderhall.cli.tender import (
    decisions,
    dispatch_and_demo,
    import_and_pr,
    merge,
    new_and_edit,
    plan,
    revise_steer_and_attach,
    show,
)
from tenderhall.present.terminal import tell
from tenderhall.unused_modules import leave_out_unused_modules
from tenderhall_base.errors import HallError

app = Commands(
    help="A self-hosted federation of agents whose work is proven, not believed.",
    name="tenderhall",
    epilog="`tenderhall COMMAND --help` says more. Every command that reports something takes --json.",
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # Typer's tracebacks can show variables, which may hold tokens.
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
app.add_typer(hall.commands)
tenders = Commands("Post work, and see and judge what came of it.")
for group in (
    new_and_edit.commands,
    plan.commands,
    import_and_pr.commands,
    show.commands,
    decisions.commands,
    merge.commands,
    revise_steer_and_attach.commands,
):
    tenders.add_typer(group)
app.add_typer(tenders, name="tender")
projects.commands.add_typer(trials.commands)
app.add_typer(projects.commands, name="project")
app.add_typer(dispatch_and_demo.top_level)
app.add_typer(market.commands, name="market")
app.add_typer(market.top_level)
app.add_typer(agent.commands, name="agent")
app.add_typer(runner.commands, name="runner")
app.add_typer(peer.commands, name="peer")
app.add_typer(schedules.commands, name="schedule")
app.add_typer(board_and_mail.commands)
app.add_typer(memory.commands, name="memory")
app.add_typer(search.commands)
app.add_typer(council.commands, name="council")
app.add_typer(constitution.commands, name="constitution")
app.add_typer(needs_and_approvals.commands)
app.add_typer(notify.commands)
app.add_typer(backups.commands)
app.add_typer(import_and_register.import_commands, name="import")
app.add_typer(service.commands, name="service")
app.add_typer(import_and_register.register_commands, name="register")
app.add_typer(provenance.top_level)
app.add_typer(provenance.audit, name="audit")
app.add_typer(provenance.commands, name="provenance")


def main() -> None:
    if sys.getfilesystemencoding() == "ascii":  # Titles and paths that are not ASCII would arrive mangled.
        os.execv(sys.executable, [sys.executable, "-P", "-X", "utf8", "-m", "tenderhall", *sys.argv[1:]])
    gc.set_threshold(50_000)
    leave_out_unused_modules()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # The locale may lack a character that an agent wrote.
    try:
        app(prog_name="tenderhall")
    except (HallError, OSError) as error:
        tell(f"error: {error}")
        sys.exit(1)
    finally:
        gc.freeze()  # This spares the exit a last garbage collection over every object.
