"""bubblewrap, for the tests."""

import ctypes
from functools import cache

from tenderhall.hall.embedded import engine_downloads
from tests.support import tools

BUBBLEWRAP = engine_downloads.Engine("bubblewrap", "0.11", "bwrap")


@cache
def bwrap():
    return tools.fetch(BUBBLEWRAP)


def landlock_version():
    """Negative where the kernel has none."""
    return ctypes.CDLL(None).syscall(444, None, ctypes.c_size_t(0), 1)
