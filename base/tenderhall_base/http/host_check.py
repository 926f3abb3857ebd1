"""The Host check. Another site can point its own name at this machine, and its pages could then make open reads."""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from tenderhall_base.errors import Forbidden
from tenderhall_base.text import clean


def name_in(host: str) -> str:
    """Of a Host header or a URL, without its port."""
    try:
        return (urlsplit(host if "://" in host else f"//{host}").hostname or "").rstrip(".")
    except ValueError:
        return host


def is_own(host: str, allowed: Collection[str]) -> bool:
    """No other site can be loaded from an address, or from localhost."""
    name = name_in(host)
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name in ("", "localhost", *allowed) or name.endswith(".localhost") or "*" in allowed
    return True


def stranger(host: str) -> Forbidden:
    return Forbidden(f"this hall is not known as {clean(name_in(host))[:100]}; add that name to ALLOWED_HOSTS")
