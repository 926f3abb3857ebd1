"""The `tenderhall council` commands."""

from tenderhall.cli.common.help import Commands
from tenderhall.cli.council import (
    channels_and_seats,
    models,
    new_session,
    outcomes,
    rules_and_topics,
    sessions,
    syndicate_os_scripts,
    voices_and_formats,
)

commands = Commands("Debates, advisors and trips.")
for group in (
    new_session,
    sessions,
    outcomes,
    voices_and_formats,
    models,
    channels_and_seats,
    rules_and_topics,
    syndicate_os_scripts,
):
    commands.add_typer(group.commands)
