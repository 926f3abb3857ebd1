"""A stand-in for the server at which Claude Code refreshes its login. It is the CLI's proxy, and passes nothing on."""

import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HOST = "platform.claude.com"
SCOPES = ["user:inference", "user:profile"]
EXPIRED = {"claudeAiOauth": {"accessToken": "first", "refreshToken": "first-refresh", "expiresAt": 1, "scopes": SCOPES}}


class Server(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        key, certificate = folder / "key.pem", folder / "certificate.pem"
        request = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={HOST} -addext subjectAltName=DNS:{HOST}"
        subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, key)
        self.settings = {"HTTPS_PROXY": f"http://127.0.0.1:{self.server_port}", "NODE_EXTRA_CA_CERTS": str(certificate)}
        self.refreshed = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        if self.path != f"{HOST}:443":
            return self.send_error(403)
        self.send_response(200)
        self.end_headers()
        with self.server.tls.wrap_socket(self.connection, server_side=True) as inner:
            return _Handler(inner, self.client_address, self.server)

    def do_POST(self):
        self.server.refreshed.append(json.loads(self.rfile.read(int(self.headers["content-length"])))["refresh_token"])
        tokens = {"access_token": "second", "refresh_token": "second-refresh", "expires_in": 28_800}
        body = json.dumps({**tokens, "scope": " ".join(SCOPES)}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
