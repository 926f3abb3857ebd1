"""Web addresses that people give the hall to call."""

import ipaddress

import httpx


def web_address(text: str) -> str:
    """Returns the text if it is an HTTP address. The error does not repeat it, since it may be a secret."""
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or " " in text or not 0 <= (url.port or 0) < 2**16:
        raise ValueError("expected an address that starts with https:// or http://")
    return text


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
