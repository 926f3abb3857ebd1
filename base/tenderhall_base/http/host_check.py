"""The Host check, which stops a site that points its own name at this machine from reading the hall."""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from tenderhall_base.errors import Forbidden
from tenderhall_base.text import clean


def name_in(host: str) -> str:
    """Returns the host name in a Host header or a URL, without its port."""
    try:
        return (urlsplit(host if "://" in host else f"//{host}").hostname or "").rstrip(".")
    except ValueError:
        return host


def is_own(host: str, allowed: Collection[str]) -> bool:
    """Returns whether the host is this hall's. An IP address or localhost always is, as no other site has one."""
    name = name_in(host)
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name in ("", "localhost", *allowed) or name.endswith(".localhost") or "*" in allowed
    return True


def stranger(host: str) -> Forbidden:
    return Forbidden(f"this hall is not known as {clean(name_in(host))[:100]}; add that name to ALLOWED_HOSTS")
