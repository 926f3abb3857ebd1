"""The `tenderhall council` commands."""

from tenderhall.cli.common.help import Commands
from tenderhall.cli.council import channels, lists, models, new_session, outcomes, scripts, seats, sessions

commands = Commands("Debates, advisors and trips.")
for group in (new_session, sessions, outcomes, seats, models, channels, lists, scripts):
    commands.add_typer(group.commands)
