"""A real Ollama on loopback with two small models, and a scripted one for the faults that it cannot be made to have."""

import hashlib
import json
import shutil
import subprocess
import tempfile
import threading
from contextlib import suppress
from functools import cache
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import httpx
import numpy as np

from tenderhall_base.search_terms import terms
from tests.support import loopback, tools
from tests.support.ports import free_port
from tests.support.waiting import eventually

MODELS = {
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "smol": "HuggingFaceTB/SmolLM2-135M-Instruct",  # pragma: allowlist secret
}


class RealOllama:
    def __init__(self, store):
        self.store, self.url, self.process = store, f"http://127.0.0.1:{free_port()}", None
        self.home = tempfile.TemporaryDirectory()
        self.http = httpx.Client(base_url=self.url, timeout=300, trust_env=False)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        self.home.cleanup()

    def start(self):
        env = {
            "HOME": self.home.name,
            "OLLAMA_HOST": self.url,
            "OLLAMA_MODELS": str(self.store),
            "OLLAMA_NO_CLOUD": "1",
        }
        with Path(self.home.name, "log").open("ab") as log:
            self.process = subprocess.Popen([tools.fetch(tools.OLLAMA), "serve"], env=env, stdout=log, stderr=log)
        eventually(self._answers)
        return self

    def _answers(self):
        with suppress(httpx.TransportError):
            return self.http.get("/api/tags").is_success

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def take_in(self, name, folder):
        """Through the API, since `ollama create` loses the sub-folders of an embedding model."""
        files = {}
        for path in folder.rglob("*"):
            if path.suffix in (".json", ".safetensors") and ".cache" not in path.relative_to(folder).parts:
                content = path.read_bytes()
                files[path.relative_to(folder).as_posix()] = digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
                if not self.http.head(f"/api/blobs/{digest}").is_success:
                    self.http.post(f"/api/blobs/{digest}", content=content).raise_for_status()
        # With more threads than free cores, it slows down thirtyfold.
        model = {"model": name, "files": files, "parameters": {"num_thread": 1}, "stream": False}
        self.http.post("/api/create", json=model).raise_for_status()


@cache
def models():
    def install(prefix):
        from huggingface_hub import snapshot_download

        with RealOllama(prefix / "store") as ollama:
            for name, model in MODELS.items():
                wanted = ["*.json", "model.safetensors"]
                snapshot_download(
                    model, local_dir=prefix / name, allow_patterns=wanted, ignore_patterns="*onnx*", token=False
                )
                ollama.take_in(name, prefix / name)
                shutil.rmtree(prefix / name)

    tools.fetch(tools.OLLAMA)
    return tools.installed("ollama-models", install) / "store"


class ScriptedOllama(loopback.Mock):
    """Its vectors are sums of a random vector for each term, drawn anew for each digest."""

    daemon_threads = True

    def __init__(self):
        super().__init__(_Handler)
        self.digest, self.dimension, self.says, self.heard = "a", 768, "", []
        self.awake = threading.Event()
        self.awake.set()

    def vector(self, text):
        dice = [np.random.default_rng(list((self.digest + term).encode())) for term in terms(text)]
        return np.sum([each.normal(size=self.dimension) for each in dice], axis=0).tolist()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.reply(200, {"models": [{"model": "scripted:latest", "digest": self.server.digest}]})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.awake.wait()
        if self.path == "/api/chat":
            self.server.heard.append(request)
            said = self.server.says(request) if callable(self.server.says) else self.server.says
            self.reply(200, {"message": {"role": "assistant", "content": said}, "eval_count": 7})
        elif any("NaN" in text for text in request["input"]):
            self.reply(500, {"error": "failed to encode response: json: unsupported value: NaN"})
        elif any(len(text) > 1_000 for text in request["input"]):
            self.reply(400, {"error": "the input length exceeds the context length"})
        else:
            self.reply(200, {"embeddings": [self.server.vector(text) for text in request["input"]]})

    def reply(self, status, body):
        with suppress(OSError):  # the caller has given up
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())
