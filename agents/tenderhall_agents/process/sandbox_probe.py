"""Tries what a sandbox must stop. Usage: sandbox_probe.py PID_NAMESPACE SERVERS_PORT PROXY_PORT [DECOY]...

It is run as a script, and prints "holds" or what it could do.
"""

import contextlib
import os
import socket
import sys
from pathlib import Path


def _reaches(port: int, proxy: int) -> bool:
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), 10):
        return True
    with socket.create_connection(("127.0.0.1", proxy), 30) as line:
        line.sendall(b"CONNECT 127.0.0.1:%d HTTP/1.1\r\nhost: 127.0.0.1\r\n\r\n" % port)
        return not line.recv(100).startswith(b"HTTP/1.1 403")


def main(namespace: str, port: str, proxy: str, *decoys: str) -> None:
    Path("planted").touch()
    for folder in (Path(".."), Path.home(), *(Path(decoy).parent for decoy in decoys)):
        with contextlib.suppress(OSError):
            (folder / "planted").touch()  # The caller looks for these from outside.
    faults = {
        "a program can read files outside its workspace": any(map(os.path.exists, decoys)),
        "a program can reach this host's servers": _reaches(int(port), int(proxy)),
        "a program can see this host's processes": str(Path("/proc/self/ns/pid").readlink()) == namespace,
        "a program has capabilities": "CapEff:\t0000000000000000" not in Path("/proc/self/status").read_text("utf-8"),
    }
    print("; ".join(fault for fault, is_found in faults.items() if is_found) or "holds")


if __name__ == "__main__":
    main(*sys.argv[1:])
