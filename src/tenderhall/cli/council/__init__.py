"""`tenderhall council ...`."""

from tenderhall.cli.council import channels, convening, hindsight, lists, models, scripts, seats, sessions
from tenderhall.cli.helping import Commands

commands = Commands("Debates, advisors and trips.")
for group in (convening, sessions, hindsight, seats, models, channels, lists, scripts):
    commands.add_typer(group.commands)
