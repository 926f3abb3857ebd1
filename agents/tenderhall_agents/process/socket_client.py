"""Hands its stdin to the runner, and prints the answer. Usage: socket_client.py SOCKET

It starts before each of Claude Code's tool calls, so it is run as a script and imports only the standard library.
"""

import os
import socket
import sys


def main(path: str) -> int:
    folder, name = os.path.split(path)
    os.chdir(folder)  # a socket's whole path may be longer than an address can be
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(name)
        line.sendall(sys.stdin.buffer.read())
        line.shutdown(socket.SHUT_WR)
        answer = line.makefile("rb").read()
    sys.stdout.buffer.write(answer)
    return 0 if answer else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
