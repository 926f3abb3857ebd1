"""What the scripted model servers share. Each is also its CLI's proxy, and refuses what is for another host."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Mock(ThreadingHTTPServer):
    """A server on loopback that answers in a thread until its `with` block ends."""

    daemon_threads = True

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()  # Or its thread would spin on the closed socket for the rest of the run.
        self.server_close()


class Server(Mock):
    def __init__(self, handler):
        super().__init__(handler)
        self.as_proxy = {"HTTPS_PROXY": self.url, "NO_PROXY": "127.0.0.1"}
        self.refused_hosts = []


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        self.server.refused_hosts.append(self.path)
        self.send_error(403)

    def do_GET(self):
        self.send_error(404)

    def do_POST(self):
        self.answer(self.rfile.read(int(self.headers["content-length"])).decode())

    def reply(self, status, content_type, text, headers=None):
        content = text if isinstance(text, bytes) else text.encode()
        headers = {"content-type": content_type, "content-length": len(content), **(headers or {})}
        with suppress(OSError):  # the CLI was stopped
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)
