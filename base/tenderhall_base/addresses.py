"""Web addresses that people give the hall to call."""

import ipaddress
import re
from urllib.parse import urlsplit

import httpx

LOCALHOST = "localhost"

_ALSO_LOCALHOST = ("127.0.0.1", "::1", "0.0.0.0")
_HOST_NAME = re.compile(r"(\*\.)?[a-z\d_-]+(\.[a-z\d_-]+)*|[a-f\d.]*:[a-f\d.:]+")


def web_address(text: str) -> str:
    """Returns the text if it is an HTTP address. The error does not repeat it, since it may be a secret."""
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or " " in text or not 0 <= (url.port or 0) < 2**16:
        raise ValueError("expected an address that starts with https:// or http://")
    return text


def address_for_a_token(text: str) -> str:
    """Returns the text if a token and source code can be sent there, and the address itself can be shown."""
    url = httpx.URL(web_address(text))
    if url.userinfo or url.query or url.fragment:
        raise ValueError("expected an address with no password, `?` or `#`, since everyone in the hall sees it")
    if url.scheme == "http" and not is_loopback(url.host):
        raise ValueError("expected https://, since http:// would send the token and the work unencrypted")
    return text


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == LOCALHOST


def place_of(url: str) -> tuple[str, int]:
    """Returns a URL's host and port. This machine is always `localhost`."""
    parts = urlsplit(url)
    host = (parts.hostname or "").rstrip(".")
    return LOCALHOST if host in _ALSO_LOCALHOST else host, parts.port or (443 if parts.scheme == "https" else 80)


def with_port(host: str, port: int | None) -> str:
    return (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")


def host_and_port(url: str) -> str:
    """Returns a URL's host with its port written out, which is how a sandbox's list names that one server."""
    return with_port(*place_of(url))


def listed_host(text: str) -> str:
    """Returns a host or a URL as a sandbox's list has it: `*`, `name`, `*.name`, `name:port` or `localhost:port`."""
    if (text := text.strip()) == "*":
        return text
    has_scheme = "://" in text
    try:
        host, port = place_of(url := text if has_scheme else f"https://{text}")
        has_port = urlsplit(url).port is not None
    except ValueError:
        host, port, has_port = "", 0, False
    if not _HOST_NAME.fullmatch(host) or host.isdigit():
        raise ValueError("expected a host such as example.com, *.example.com or example.com:8443")
    if host == LOCALHOST and not (has_scheme or has_port):
        raise ValueError("localhost needs a port, as in localhost:5432")
    is_usual = port in (80, 443) and host != LOCALHOST if has_scheme else not has_port
    return with_port(host, None if is_usual else port)
