"""The `tenderhall council` commands."""

from tenderhall.cli.common.help import Commands
from tenderhall.cli.council import channels, models, new_session, outcomes, rules_and_topics, scripts, seats, sessions

commands = Commands("Debates, advisors and trips.")
for group in (new_session, sessions, outcomes, seats, models, channels, rules_and_topics, scripts):
    commands.add_typer(group.commands)
