"""The version, load and free disk space that a runner reports when it checks in."""

import os
import shutil
from importlib.metadata import version

from tenderhall_agents.config import Config
from tenderhall_base.wire.agents.roster import HostHealth


def health(config: Config) -> HostHealth:
    return HostHealth(
        version=version("tenderhall"),
        load=round(os.getloadavg()[0] / (os.cpu_count() or 1), 2),
        free_disk_bytes=shutil.disk_usage(config.home).free,
    )
