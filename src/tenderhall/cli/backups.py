"""The `backup` and `restore` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from tenderhall.cli.common.help import Commands
from tenderhall.present.terminal import AsJson, show_result, tell, waiting, warn

if TYPE_CHECKING:
    from tenderhall.backups.backup import Summary

commands = Commands()

WithoutMemory = Annotated[bool, Option("--without-memory", help="Leave the agents' memories out.")]


def _report(summary: "Summary", as_json: bool, opening: str, *more: str) -> None:
    memory = "with" if summary.has_memory else "without"
    counts = f"Tenders: {summary.tenders}, posts: {summary.posts}, events: {summary.events}"
    lines = [
        f"{opening} {summary.file} ({summary.bytes / 1e6:,.2f} MB).",
        f"It is hall {summary.hall} as of {summary.taken[:19].replace('T', ' ')} UTC, {memory} memory.",
        f"{counts}, files of the home: {summary.home_files}.",
    ]
    show_result(as_json, summary, "\n".join([*lines, *filter(None, more)]))
    for warning in summary.warnings:
        warn(warning)


@commands.command()
def backup(
    file: Annotated[
        str | None,
        Argument(
            help="The file to write, or a folder for one that is named by its time."
            " By default, BACKUP_DIR, which keeps BACKUP_ROTATION of them."
        ),
    ] = None,
    keep: Annotated[
        int | None, Option(min=1, help="FILE is a folder: remove all but the newest N of this hall's backups in it.")
    ] = None,
    without_memory: WithoutMemory = False,
    as_json: AsJson = False,
) -> None:
    """Write the running hall into one file."""
    from tenderhall.backups.backup import take
    from tenderhall.config import settings
    from tenderhall.config.location import locate

    loaded = settings.load()
    path, keep = (loaded.backups, keep or loaded.backup_rotation) if file is None else (file, keep)
    with waiting("Backing up"):
        taken = take(loaded.home, locate(loaded), path, keep=keep or 0, without_memory=without_memory)
    _report(taken, as_json, "Wrote", *(f"Removed {path}." for path in taken.removed))


@commands.command()
def restore(
    file: Annotated[Path, Argument(help="What `tenderhall backup` wrote.")],
    check: Annotated[bool, Option("--check", help="Only check the file. This needs no hall.")] = False,
    without_memory: WithoutMemory = False,
    as_json: AsJson = False,
) -> None:
    """Fill a hall that is up and empty from a backup."""
    from tenderhall.backups import restore as restoring
    from tenderhall.config import settings
    from tenderhall.config.location import locate

    if check:
        return _report(restoring.check(file), as_json, "Found no damage in")
    loaded = settings.load()
    with waiting("Restoring"):
        done = restoring.restore(loaded.home, locate(loaded), file, without_memory=without_memory)
    _report(
        done,
        as_json,
        "Restored",
        "The audit passes." if done.is_audited else "",
        f"Work that was under way will start again: {', '.join(done.interrupted)}." if done.interrupted else "",
        f"Agents' tokens that are valid here too: {done.agent_tokens}." if done.agent_tokens else "",
        done.set_aside and f"The files that were in the way are in {done.set_aside}.",
    )
    tell("The hall is paused. Settings such as budgets are in no backup: check them, then run `tenderhall resume`.")
    if not done.is_audited:
        raise typer.Exit(1)
    return None
