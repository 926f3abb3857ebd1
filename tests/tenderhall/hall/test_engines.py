"""Fetching an engine, from a loopback channel that holds one small package."""

import hashlib
import io
import json
import os
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tenderhall import Unavailable
from tenderhall.hall.embedded import engine_downloads

ENGINE = engine_downloads.Engine("toy", "1", "toy")
PROGRAM = os.urandom(200_000)


def channel_files():
    index = {"name": "toy", "version": "1.0", "build": "0", "build_number": 0, "depends": [], "subdir": "linux-64"}
    paths = {"paths": [{"_path": "bin/toy", "path_type": "hardlink"}], "paths_version": 1}
    contents = {
        "info/index.json": json.dumps(index).encode(),
        "info/paths.json": json.dumps(paths).encode(),
        "bin/toy": PROGRAM,
    }
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:bz2") as tar:
        for name, content in contents.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    package = archive.getvalue()
    record = index | {"sha256": hashlib.sha256(package).hexdigest(), "size": len(package)}
    return {
        "/linux-64/toy-1.0-0.tar.bz2": package,
        "/linux-64/repodata.json": json.dumps({"packages": {"toy-1.0-0.tar.bz2": record}}).encode(),
        "/noarch/repodata.json": b'{"packages": {}}',
    }


class Channel(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_HEAD(self):
        content = self.server.files.get(self.path, b"")
        self.send_response(200 if content else 404)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        content = self.do_HEAD()
        cut = self.server.cuts and self.path.endswith(".tar.bz2")
        self.wfile.write(content[: len(content) // 2] if cut else content)


@pytest.fixture
def channel():
    with ThreadingHTTPServer(("127.0.0.1", 0), Channel) as server:
        server.files, server.cuts, server.url = channel_files(), False, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_download_cut_halfway_is_a_clear_error_and_the_next_try_works(channel, tmp_path):
    channel.cuts, said = True, []
    with pytest.raises(Unavailable, match="could not fetch toy 1"):
        engine_downloads.fetch(ENGINE, tmp_path, channel.url, said.append)
    assert ENGINE.installed(tmp_path) is None
    assert any("Fetching 1 packages" in line for line in said)

    channel.cuts = False
    assert engine_downloads.fetch(ENGINE, tmp_path, channel.url, said.append).read_bytes() == PROGRAM


def test_an_install_that_was_killed_is_done_again_and_a_whole_one_needs_no_network(channel, tmp_path):
    half = ENGINE.prefix(tmp_path) / "bin" / "toy"
    half.parent.mkdir(parents=True)
    half.write_bytes(PROGRAM[:100])
    assert engine_downloads.fetch(ENGINE, tmp_path, channel.url, print).read_bytes() == PROGRAM
    channel.files = {}
    assert engine_downloads.fetch(ENGINE, tmp_path, channel.url, print) == half
