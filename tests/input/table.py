"""The rows of access.toml, each of which is a valid request."""

import json
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

import httpx

KNOWN = ["agent", "run", "other", "runner", "guest", "service", "operator"]
CALLERS = ["none", "wrong", "ended", "indexer", *KNOWN]


@dataclass(frozen=True)
class Row:
    service: str
    route: str
    who: str
    at: str = ""
    json: dict | None = None
    answers: int | None = None
    refusal: int = 403
    hidden_from: str = ""

    def __str__(self):
        return f"{self.service} {self.route}"

    @property
    def method(self):
        return self.route.split()[0]

    @property
    def any_address(self):
        """For a request that is refused before anything is looked up."""
        return re.sub(r"\{\w+\}", "1", self.at or self.route.split()[1])

    def let_in(self, *, open_reads=True):
        groups = {
            "owners": ["agent", "run", "operator"],
            "members": ["agent", "run", "other", "operator"],
            "known": KNOWN,
            "anyone": CALLERS,
            "open": CALLERS if open_reads else KNOWN,
            "public": ["none"] if open_reads else [],
            "visitors": ["none", *KNOWN] if open_reads else KNOWN,
        }
        return [caller for word in self.who.split() for caller in groups.get(word, [word])]

    def request(self, stage):
        """Its address and body, with things that are made anew."""
        written = json.dumps([self.at or self.route.split()[1], self.json])
        return json.loads(re.sub(r"\{(\w+)\}", lambda name: str(getattr(stage, name[1])()), written))

    def send(self, stage, caller, address, body=None, content=None):
        headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        http, content = stage.http(caller, self.service), content if body is None else json.dumps(body)
        with http.stream(self.method, address, content=content, headers=headers) as response:
            http.cookies.clear()  # /sign-in sets one
            if "event-stream" in response.headers.get("content-type", ""):
                return httpx.Response(response.status_code)
            response.read()
            return response


ROWS = [
    Row(service, route, **row)
    for service, rows in tomllib.loads(Path(__file__).with_name("access.toml").read_text()).items()
    for route, row in rows.items()
]
