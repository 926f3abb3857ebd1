"""A server for a run's programs. Its socket is in the run's own folder, so it works from inside a sandbox too."""

import contextlib
import os
import shlex
import socket
import socketserver
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from tenderhall_agents.process.spawner import Stopped

_CLIENT = Path(__file__).with_name("socket_client.py")


def client_for(path: Path) -> str:
    """Returns a shell command that sends its stdin to the socket, and prints the answer."""
    return shlex.join([sys.executable, "-I", "-S", str(_CLIENT), str(path)])


@contextlib.contextmanager
def serving(path: Path, answer: Callable[[bytes], str]) -> Iterator[None]:
    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            with contextlib.suppress(Stopped, BrokenPipeError):
                self.wfile.write(answer(self.rfile.read()).encode())

    class Server(socketserver.ThreadingUnixStreamServer):
        daemon_threads = True
        request_queue_size = socket.SOMAXCONN

    path.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_PATH)
    try:
        server = Server(f"/proc/self/fd/{folder}/{path.name}", Handler)  # The real path may be too long to bind.
    finally:
        os.close(folder)
    is_over = threading.Event()

    def serve() -> None:
        while not is_over.is_set():
            server.handle_request()

    with server:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        try:
            yield
        finally:
            is_over.set()
            server.socket.shutdown(socket.SHUT_RDWR)  # This wakes the thread, which otherwise never does.
            thread.join()


@contextlib.contextmanager
def serving_in_turn(path: Path, answer: Callable[[bytes], str]) -> Iterator[None]:
    """Answers one question at a time. On exit it waits for the one in hand, and answers no other."""
    turn, is_over = threading.Lock(), threading.Event()

    def answer_in_turn(asked: bytes) -> str:
        with turn:
            return "" if is_over.is_set() else answer(asked)

    try:
        with serving(path, answer_in_turn):
            yield
    finally:
        is_over.set()
        with turn:
            pass
