"""A subscription's quota, as Claude Code's `rate_limit_event` gives it."""

import contextlib
from typing import Any

from tenderhall_base.wire.quota import WINDOWS, WindowName, WindowReading

# Paid extra use takes a window a little over 1. Far more than that is not a share at all.
_MOST_USED = 2


def windows_in(info: Any) -> dict[WindowName, WindowReading]:
    """Claude Code's docs omit these fields, so a window of any other shape is left out."""
    found = {}
    for name in WINDOWS:
        with contextlib.suppress(ValueError, TypeError, LookupError):
            window = info["unifiedWindows"][name]
            if window["utilization"] <= _MOST_USED:
                found[name] = WindowReading(used=min(window["utilization"], 1), resets_at=window["resetsAt"])
    return found
