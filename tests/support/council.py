"""A scripted chat model on loopback that speaks OpenAI's, Anthropic's and Ollama's APIs, and keeps what it was sent."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler

from tenderhall.config.settings import Settings
from tenderhall.council.offline_session import Alone
from tenderhall_base.wire.council import NewSession
from tests.support import loopback

CONSENSUS = """AGREEMENTS:
- Start small.
DISAGREEMENTS:
- The cost, between critic and architect.
POSITION: Try it on one service.
OBJECTIONS HELD:
- critic: nobody owns it.
OBJECTIONS FAILED: none
"""


@dataclass
class Heard:
    path: str
    headers: dict
    body: dict

    @property
    def system(self):
        return self.body.get("system") or self.body["messages"][0]["content"]

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]

    @property
    def all(self):
        return f"{self.system}\n{self.prompt}"

    @property
    def step(self):
        return re.search(r"^# Your turn: (.+)$", self.prompt, re.MULTILINE)[1]

    @property
    def speaker(self):
        return named[1] if (named := re.search(r"^You are (\S+), in a council", self.system, re.MULTILINE)) else ""

    @property
    def is_repair(self):
        return "could not be read" in self.prompt

    @property
    def voices(self):
        """The scripted remarks that it was shown."""
        return re.findall(r"<<(\S+/\S+)>>", self.all)


def finding(frame, n=1):
    return (
        f"FINDING {n}\nCONFIDENCE: high\nIMAGE: A drowned lighthouse of {frame}.\n"
        f"PLAIN: The {frame} claim number {n} holds.\nTEST: Measure {frame} {n} and see no change.\n\n"
    )


def sensibly(heard):
    """Keeps to whichever contract it is given, and marks all else with who said it in which step."""
    mark = f"<<{heard.speaker or 'bare'}/{heard.step}>>"
    claims = len(re.findall(r"^Claim \d+$", heard.prompt, re.MULTILINE))
    if "IMAGE: <" in heard.prompt:
        return finding(heard.speaker) + f"THE ONE THING: the beacon of {heard.speaker}"
    if "PLAIN: <" in heard.prompt:
        return "PLAIN: An ordinary claim holds.\nTEST: Look, and see that it does not.\nTHE ONE THING: that"
    if "KEEP <numbers>" in heard.prompt:
        return "\n".join(f"KEEP {n} | medium impact | soon | non-obvious" for n in range(1, claims + 1))
    if "<GRADE>" in heard.prompt:
        return "\n".join(f"{n}: {'DIAMOND' if n % 2 else 'GLASS'} - as it stands" for n in range(1, claims + 1))
    if "STANCE: <" in heard.prompt:
        return f"STANCE: {'against' if heard.speaker in ('cfo', 'neighbor') else 'for'}\n{mark}"
    return CONSENSUS if "AGREEMENTS: <" in heard.prompt else mark


class Endpoint(loopback.Mock):
    """`says` gives text, or a status, body and headers. `scripts` has others, each for topics that hold its key."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, says=sensibly, cost=None):
        super().__init__(_Handler)
        self.says, self.cost, self.scripts, self.heard = says, cost, {}, []

    def on(self, topic="", step=None, speaker=None):
        return [
            each
            for each in list(self.heard)
            if topic in each.prompt and step in (None, each.step) and speaker in (None, each.speaker)
        ]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.reply(404, {"error": "nothing here"})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        heard = Heard(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        self.server.heard.append(heard)
        topic = heard.prompt.split("\n")[2]
        said = next((says for key, says in list(self.server.scripts.items()) if key in topic), self.server.says)(heard)
        if isinstance(said, tuple):
            return self.reply(*said)
        message = {"role": "assistant", "content": said}
        if self.path == "/api/chat":
            return self.reply(200, {"message": message, "prompt_eval_count": 100, "eval_count": 20})
        if self.path.endswith("/messages"):
            usage = {"input_tokens": 100, "output_tokens": 20}
            return self.reply(200, {"content": [{"type": "text", "text": said}], "usage": usage})
        usage = {"prompt_tokens": 100, "completion_tokens": 20, "cost": self.server.cost}
        return self.reply(200, {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage})

    def reply(self, status, body, *headers):
        with suppress(OSError):  # the caller has given up
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())


def settings_for(home, **variables):
    variables = {"OLLAMA_API": "off", "CLAUDE_BIN": str(home / "no-claude"), "TENDERHALL_HOME": str(home), **variables}
    return Settings.model_validate({**variables, "ENVIRONMENT": variables})


def hold(settings, form, topic="Should we split the service?", **fields):
    """With no hall: the session, and its turns."""
    turns = []
    return Alone(settings, NewSession(format=form, topic=topic, **fields)).hold(turns.append), turns


def convene(hall, form, topic, *, by=None, wait=True, **fields):
    """In a hall: the session once it has ended, or else its id."""
    http = by or hall.http
    response = http.post("/council/sessions", json={"format": form, "topic": topic, **fields})
    assert response.status_code == 200, response.text
    return ended(hall, response.json()["id"]) if wait else response.json()["id"]


def ended(hall, session_id):
    session = hall.http.get(f"/council/sessions/{session_id}", params={"wait": 60}).json()
    assert session["state"] != "running", session
    return session


def turns_of(hall, session_id, **query):
    return hall.http.get(f"/council/sessions/{session_id}/turns", params=query).json()["turns"]
