"""The process in a sandbox that has made a connection to the proxy, as the sandbox's own /proc shows it."""

import contextlib
import ipaddress
import struct
from pathlib import Path

Address = tuple[str, int]


def process_behind(proc: Path, theirs: Address, ours: Address) -> int | None:
    """Returns its id, or None if it has hung up or hides its files. psutil would look in the runner's own network."""
    tables = [proc / "1/net/tcp", proc / "1/net/tcp6"]
    rows = (line.split() for table in tables if table.exists() for line in table.read_text().splitlines()[1:])
    local, remote = _as_listed(theirs), _as_listed(ours)
    sockets = {f"socket:[{row[9]}]" for row in rows if row[1].endswith(local) and row[2].endswith(remote)}
    pids = sorted(int(each.name) for each in proc.iterdir() if each.name.isdigit())
    return next((pid for pid in pids if not sockets.isdisjoint(_open_in(proc / str(pid)))), None)


def _as_listed(address: Address) -> str:
    """An IPv4 address that a program reaches by IPv6 is listed with the same ending."""
    words = struct.iter_unpack("=I", ipaddress.ip_address(address[0]).packed)
    return "".join(f"{word:08X}" for (word,) in words) + f":{address[1]:04X}"


def _open_in(process: Path) -> set[str]:
    found = set()
    with contextlib.suppress(OSError):
        for descriptor in (process / "fd").iterdir():
            with contextlib.suppress(OSError):
                found.add(str(descriptor.readlink()))
    return found
