"""Commands that start, stop and examine the hall."""

import time
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from tenderhall.cli.output import AsJson, show, show_json, show_table, tell
from tenderhall_base.errors import Invalid, Unavailable

if TYPE_CHECKING:
    from tenderhall.embedded.status import HallStatus
    from tenderhall.home import Home
    from tenderhall.settings import Settings

commands = typer.Typer()


def _settings() -> "Settings":
    from tenderhall import settings

    return settings.load()


def _home() -> "Home":
    from tenderhall import settings

    return settings.find_home()


def _show_status(now: "HallStatus") -> None:
    show_table(
        ["part", "state", "pid", ""], ([name, p.state, p.pid or "", p.detail or p.url] for name, p in now.parts.items())
    )
    if now.agents:
        show("Agents: " + ", ".join(a.name + ("" if a.state == "ready" else f" ({a.state})") for a in now.agents))
    if now.paused:
        show("The hall is paused. `tenderhall resume` starts it again.")
    for parked in now.parked:
        show(f"{parked.account} is parked until {parked.until[:19]}Z: {parked.detail}")


@commands.command()
def up(
    local: Annotated[
        bool, Option("--local/--compose", help="As local processes. Compose is not available yet.")
    ] = True,
) -> None:
    """Start the hall, and return once it is healthy."""
    from tenderhall.embedded import control

    if not local:
        raise Invalid("this release runs only as local processes; use --local")
    settings = _settings()
    now = control.up(settings, tell)
    _show_status(now)
    if not now.ok:
        tell("The hall is up, but not all is well. `tenderhall doctor` says more.")


@commands.command()
def down() -> None:
    """Stop the hall. Its data stays, and interrupted tenders start again with it."""
    from tenderhall.embedded import control

    show("The hall has stopped." if control.down(_home()) else "The hall was not running.")


@commands.command()
def status(as_json: AsJson = False) -> None:
    """Show how each part is doing. Exits with 0 only if all are well."""
    from tenderhall.embedded.status import of

    now = of(_home())
    if as_json:
        show_json(now)
    elif any(part.pid for part in now.parts.values()):
        _show_status(now)
    else:
        show(f"The hall in {now.home} is not running. Start it with `tenderhall up`.")
    raise typer.Exit(0 if now.ok else 1)


@commands.command()
def doctor() -> None:
    """Name each thing that is missing or broken, and its fix."""
    from tenderhall.doctor import examine

    failed = False
    for finding in examine():
        show(f"{finding.level:<5} {finding.subject}: {finding.detail}")
        if finding.fix:
            show(f"      fix: {finding.fix}")
        failed |= finding.level == "FAIL"
    raise typer.Exit(failed)


@commands.command()
def verify() -> None:
    """Smoke-test a running hall, and leave nothing on its board."""
    from tenderhall.locating import locate
    from tenderhall.verify import probes

    results = list(probes(locate(_settings())))
    for name, failure in results:
        show(f"FAIL  {name}: {failure}" if failure else f"ok    {name}")
    failures = sum(bool(failure) for _, failure in results)
    show(f"PASS={len(results) - failures} FAIL={failures}")
    raise typer.Exit(bool(failures))


@commands.command()
def logs(
    part: Annotated[str, Argument(help="One of the parts that `status` lists.")] = "",
    lines: Annotated[int, Option("--lines", "-n", min=0, help="How many of each log's last lines.")] = 30,
    follow: Annotated[bool, Option("--follow", "-f", help="Keep printing new lines.")] = False,
) -> None:
    """Show one part's log, or all but the databases'."""
    from tenderhall.embedded import marks
    from tenderhall.embedded.spawning import tail

    home, known = _home(), (marks.SUPERVISOR, *marks.PARTS)
    if part and part not in known:
        raise Invalid(f"there is no part {part!r}; choose from {', '.join(known)}")
    positions = {
        name: 0 for name in known if (name == part if part else name not in marks.ENGINES) and home.log(name).exists()
    }
    if not positions:
        tell(f"There are no logs yet in {home.path}.")
    count: int | None = lines
    while True:
        for name, start in positions.items():
            found, positions[name] = tail(home.log(name), count, start)
            for line in found:
                show(f"{name:<13} | {line}")
        if not (follow and positions):
            return
        count = None
        time.sleep(0.3)


@commands.command()
def env() -> None:
    """Print this hall's addresses and the operator's token as KEY=VALUE lines."""
    import shlex

    from tenderhall.embedded.ports import USUAL_PORTS, variable

    settings = _settings()
    address = settings.home.address()
    if address is None:
        raise Unavailable(f"the hall in {settings.home.path} has not been started; run `tenderhall up`")
    address.ports = USUAL_PORTS | address.ports
    for service in ("federation", "provenance", "memory-search", "memory-core"):
        show(f"{variable(service)}_URL={shlex.quote(address.url(service))}")
    show(f"FEDERATION_TOKEN={shlex.quote(address.token)}")


@commands.command("open")
def sign_in() -> None:
    """Print a link that signs a browser in to the board. It works once, within an hour."""
    from tenderhall.locating import locate
    from tenderhall_base.connection import Connection
    from tenderhall_base.wire.roster import SignIn

    location = locate(_settings())
    show(
        location.federation_url
        + Connection(location.federation_url, location.token).post("/sign-in-links", SignIn).path
    )
