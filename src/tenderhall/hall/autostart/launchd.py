"""A job as a launchd agent, which runs while its user is logged in."""

import os
import plistlib
import shlex
from pathlib import Path

from tenderhall.hall.autostart.job import MARK, SECONDS_TO_RESTART, Job
from tenderhall.hall.embedded.platforms import OPEN_FILES_ON_ANY_MAC

WHEN = "each time you log in"

# launchd waits no longer than this for an agent. So a runner cuts its drain short, and has time to suspend its runs.
_SECONDS_TO_STOP = 60
_LONGEST_DRAIN = 30


def path_of(name: str) -> Path:
    return Path.home() / "Library" / "LaunchAgents" / f"{name}.plist"


def links_to(path: Path) -> list[Path]:
    """Returns none, since launchd loads every agent in the folder."""
    return []


def steps_to_start(path: Path) -> list[str]:
    """launchd refuses to load an agent again while it has the earlier one."""
    return [f"{steps_to_stop(path)[0]} 2>/dev/null", f"launchctl bootstrap gui/{os.getuid()} {shlex.quote(str(path))}"]


def steps_to_stop(path: Path) -> list[str]:
    return [f"launchctl bootout gui/{os.getuid()}/{path.stem}"]


def content_of(job: Job) -> bytes:
    log = str(job.home.log(job.name))
    drain = {"DRAIN_TIMEOUT": str(_LONGEST_DRAIN)} if job.seconds_to_drain > _LONGEST_DRAIN else {}
    agent = {
        "Label": job.name,
        "ProgramArguments": job.argv,
        "WorkingDirectory": str(job.folder),
        "EnvironmentVariables": job.variables | drain,
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},  # The job exits with 0 after `tenderhall down`.
        "ThrottleInterval": SECONDS_TO_RESTART,
        "ExitTimeOut": _SECONDS_TO_STOP,
        "ProcessType": "Interactive",  # Any other type is throttled, and so would be the checks that it runs.
        "SoftResourceLimits": {"NumberOfFiles": OPEN_FILES_ON_ANY_MAC},  # The default of 256 is too few for MongoDB.
        "StandardOutPath": log,
        "StandardErrorPath": log,
    }
    return plistlib.dumps(agent).replace(b"<plist ", f"<!-- {MARK} -->\n<plist ".encode(), 1)
