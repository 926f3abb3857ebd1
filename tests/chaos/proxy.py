"""A proxy on loopback that can lose the reply to a write which the server has done."""

import contextlib
import select
import socket
import threading
from collections import Counter
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

_BAD_GATEWAY = b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


class Proxy(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.upstream = f"http://127.0.0.1:{self.server_address[1]}", ("127.0.0.1", urlsplit(url).port)
        self.dropped = 0
        self._to_drop, self._seen, self._lock = 0, Counter(), threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def drop_next(self, count):
        """Of each kind of write, so that the rare kinds are hit as surely as the frequent ones."""
        with self._lock:
            self._to_drop, self._seen = count, Counter()

    def drops(self, kind):
        with self._lock:
            self._seen[kind] += 1
            is_dropped = self._seen[kind] <= self._to_drop
            self.dropped += is_dropped
            return is_dropped


class _Handler(BaseRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError):
            try:
                upstream = socket.create_connection(self.server.upstream)
            except ConnectionRefusedError:
                self.request.recv(2**16)
                return self.request.sendall(_BAD_GATEWAY)
            with upstream:
                return self.relay(self.request, upstream)

    def relay(self, client, upstream):
        kind = None
        for end in (client, upstream):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := (source := select.select([client, upstream], [], [])[0][0]).recv(2**16):
            if source is client:
                if data.startswith((b"POST /", b"PUT /")):
                    kind = _kind_of(data)
                upstream.sendall(data)
            elif kind and data.startswith(b"HTTP/1.1 2") and self.server.drops(kind):
                # In turn as a network loses it, and as a reverse proxy does.
                return client.sendall(_BAD_GATEWAY) if self.server.dropped % 2 else None
            else:
                kind = None
                client.sendall(data)
        return None


def _kind_of(request):
    method, target, _ = request.split(b" ", 2)
    return method if method == b"PUT" else target.partition(b"?")[0].rpartition(b"/")[2]
