"""Servers that a sandbox may try to reach. All are on loopback, and names lead to them only through `OuterProxy`."""

import select
import socket
import ssl
import subprocess
import sys
from urllib.parse import urlsplit

from tests.support import loopback

# This command prints a URL's content. The machine may have no curl.
GET = f"{sys.executable} -c 'import sys, urllib.request as web; print(web.urlopen(sys.argv[1]).read().decode())'"


def certificate_in(folder, names):
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=site -addext"
    listed = "subjectAltName=" + ",".join(f"DNS:{name}" for name in names)
    subprocess.run([*request.split(), listed, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    return certificate


def certified(server, folder, names):
    """Makes a server speak TLS under these names. Returns its certificate."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate := certificate_in(folder, names), folder / "key.pem")
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    return certificate


class Site(loopback.Mock):
    """It serves `files`, and otherwise repeats the request's headers."""

    def __init__(self, files=None):
        self.seen, self.files = [], files or {}
        super().__init__(_SiteHandler)


class _SiteHandler(loopback.Handler):
    def do_GET(self):  # noqa: N802
        self.server.seen.append((self.command, self.path, self.headers))
        self.rfile.read(int(self.headers.get("content-length", 0)))
        body = self.server.files.get(urlsplit(self.path).path) or f"served {self.path}\n{self.headers}".encode()
        self.send_response(200)
        self.send_header("content-type", "text/html")
        self.send_header("content-length", len(body))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_HEAD = do_POST = do_GET  # noqa: N815


class OuterProxy(Site):
    """The host's own proxy. It leads every tunnel to one server, and answers plain requests itself."""

    def __init__(self, to=None):
        super().__init__()
        self.RequestHandlerClass, self.to, self.tunnels = _ProxyHandler, to, []
        self.settings = {"HTTPS_PROXY": self.url, "HTTP_PROXY": self.url}


class _ProxyHandler(_SiteHandler):
    def do_CONNECT(self):  # noqa: N802
        self.server.tunnels.append((self.path, self.headers))
        with socket.create_connection(self.server.to.server_address) as onward:
            self.send_response(200)
            self.end_headers()
            ends = {self.connection: onward, onward: self.connection}
            while chunk := (ready := select.select(list(ends), [], [])[0][0]).recv(2**16):
                ends[ready].sendall(chunk)
