"""Choosing ports. One that was set must be used; any other gives way to whatever holds it."""

import errno
import socket

from tenderhall.settings import Settings
from tenderhall_base.errors import Conflict, Invalid

USUAL_PORTS = {"federation": 8080, "provenance": 8765}


def choose(settings: Settings, last_used: dict[str, int]) -> dict[str, int]:
    wanted = {"federation": settings.federation_port, "provenance": settings.provenance_port, "mongodb": None}
    if wanted["federation"] and wanted["federation"] == wanted["provenance"]:
        raise Invalid(f"FEDERATION_PORT and PROVENANCE_PORT are both {wanted['federation']}; they must differ")
    chosen: dict[str, int] = {}
    for part, port in wanted.items():
        host = "127.0.0.1" if part == "mongodb" else settings.bind_host
        if port and not _bound(host, port):
            raise Conflict(f"port {port} is in use; stop the program that holds it, or change {part.upper()}_PORT")
        taken = [*wanted.values(), *chosen.values()]
        candidates = (
            [port] if port else [each for each in (USUAL_PORTS.get(part), last_used.get(part)) if each not in taken]
        )
        chosen[part] = next(found for each in (*candidates, 0) if each is not None and (found := _bound(host, each)))
    return chosen


def all_free(host: str, ports: dict[str, int]) -> bool:
    return all(_bound(host, port) for port in ports.values())


def _bound(host: str, port: int) -> int | None:
    """The port that binding gave, or None if it is in use."""
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((host, port))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return None
            raise Invalid(
                f"cannot listen on {host}:{port} ({error.strerror}); check BIND_HOST and the ports"
            ) from error
        return int(probe.getsockname()[1])
