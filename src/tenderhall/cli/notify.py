"""The `notify` command."""

import typer

from tenderhall.cli.common.help import Commands
from tenderhall.present.terminal import AsJson, show_result
from tenderhall_base.errors import Invalid

commands = Commands()


@commands.command()
def notify(as_json: AsJson = False) -> None:
    """Send a test message to each address of NOTIFY_URLS. Exits with 0 only if all have taken it."""
    from tenderhall.chat import config
    from tenderhall.chat.notifications import notices, targets
    from tenderhall.config import settings
    from tenderhall.config.location import locate

    loaded = settings.load()
    own, problems = config.of(loaded, locate(loaded)), {}
    if not own.notify_urls:
        raise Invalid(
            f"NOTIFY_URLS is not set; put a line such as NOTIFY_URLS=ntfy://TOPIC into {loaded.home.path / '.env'}"
        )
    for target in targets.services(own.notify_urls, own.desktop):
        try:
            target.send(notices.as_a_test(own.pages))
            problems[target.name] = ""
        except targets.NotSent as error:
            problems[target.name] = error.cause
    lines = (problem or f"{name} has taken the message" for name, problem in problems.items())
    result = {"targets": [{"name": name, "problem": problem} for name, problem in problems.items()]}
    show_result(as_json, result, "\n".join(lines))
    raise typer.Exit(int(any(problems.values())))
