"""The `tenderhall service` commands."""

from typing import Annotated

from typer import Option

from tenderhall.cli.common.help import Commands
from tenderhall.present.terminal import AsJson, show_result, tell, warn

commands = Commands("Have systemd start the hall, or a runner, at boot.")

OfRunner = Annotated[bool, Option("--runner", help="The unit of `tenderhall runner`, for a host that joins a hall.")]


@commands.command()
def install(runner: OfRunner = False, as_json: AsJson = False) -> None:
    """Write and enable a systemd user unit for this home."""
    from tenderhall.config import settings
    from tenderhall.hall.systemd import Unit

    loaded = settings.load_for_a_start(warn)
    unit = Unit(loaded.home, runner)
    for warning in (warnings := unit.install(loaded)):
        warn(warning)
    steps = ["systemctl --user daemon-reload", f"systemctl --user restart {unit.name}", "loginctl enable-linger"]
    words = "\n  ".join([f"Wrote {unit.path}\nTo start it now, and at each boot before you log in:", *steps])
    show_result(as_json, {"unit": unit.name, "path": str(unit.path), "next": steps, "warnings": warnings}, words)


@commands.command()
def uninstall(runner: OfRunner = False, as_json: AsJson = False) -> None:
    """Remove this home's unit. Its data stays."""
    from tenderhall.config import settings
    from tenderhall.hall.systemd import Unit

    unit = Unit(settings.find_home(), runner)
    was_installed = unit.uninstall()
    steps = [f"systemctl --user stop {unit.name}", "systemctl --user daemon-reload"] if was_installed else []
    words = "\n  ".join([f"Removed {unit.path}\nIf it is running:", *steps] if steps else [f"There is no {unit.path}"])
    show_result(as_json, {"unit": unit.name, "was_installed": was_installed, "next": steps}, words)


@commands.command(hidden=True)
def run() -> None:
    """Keep the hall up until SIGTERM or `tenderhall down`. The unit runs this."""
    from tenderhall.config import settings
    from tenderhall.hall import main, up_and_down

    up_and_down.keep_up(settings.load_for_a_start(warn), tell, main.stop_signal())
