"""bubblewrap, for the tests."""

from functools import cache

import psutil

from tenderhall.hall.embedded.engine_downloads import BUBBLEWRAP
from tests.support import tools


@cache
def bwrap():
    return tools.fetch(BUBBLEWRAP)


def plant(path, text="decoy", mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def processes_with(marker):
    return [each.pid for each in psutil.process_iter(["cmdline"]) if marker in (each.info["cmdline"] or [])]
