"""Chat's command layer in the test's own process, and a webhook on loopback."""

import asyncio
import json
from http.server import BaseHTTPRequestHandler

from tenderhall.chat.clients import Clients
from tenderhall.chat.journal import Journal, Message
from tenderhall.chat.message_queue import Dispatcher
from tenderhall.config.location import own_hall
from tests.support import loopback
from tests.support.waiting import eventually, unique


class Chat:
    """One place, with a council channel of its own, and no transport."""

    def __init__(self, hall, folder, place=None, is_home=False):
        self.place, self.path = place or unique("discord"), folder / f"{unique()}.json"
        self._hall, self._homes = Clients(own_hall(hall.home)), [self.place] * is_home
        self.restart()

    def restart(self):
        self.journal = Journal(self.path)
        self.dispatcher = Dispatcher(self._hall, self.journal, self._homes)

    @property
    def replies(self):
        return self.journal.state.unsent

    @property
    def text(self):
        return "\n\n".join(reply.text for reply in self.replies)

    def say(self, text, **fields):
        """What it answers at once."""
        before = len(self.replies)
        self.journal.hear(Message(place=self.place, text=text, **fields))
        while asyncio.run(self.dispatcher.answer()) or asyncio.run(self.dispatcher.answer_slow()):
            pass
        return "\n\n".join(reply.text for reply in self.replies[before:])

    def look(self):
        asyncio.run(self.dispatcher.look())
        return self.replies

    def hears(self, text):
        """The latest reply that holds `text`, once there is one."""
        return eventually(lambda: [reply for reply in self.look() if text in reply.text])[-1]


class Hook(loopback.Mock):
    """It answers with each of `statuses` first, and keeps the bodies that it then takes."""

    daemon_threads = True

    def __init__(self):
        super().__init__(_Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hooks/the-secret-part"
        self.statuses, self.taken = [], []

    def about(self, name):
        return [body for body in list(self.taken) if body["need"]["id"] == name]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        status = self.server.statuses.pop(0) if self.server.statuses else 204
        if status == 204 and self.server.url.endswith(self.path):
            self.server.taken.append(body)
        self.send_response(status)
        self.end_headers()
