"""A loopback server for the part of Telegram's documented Bot API that chat uses.

It keeps Telegram's rules where a mistake would otherwise pass: the token, the confirming of updates, and sizes.
"""

import itertools
import json
import threading
import time
from urllib.parse import parse_qsl

from tests.support import loopback
from tests.support.waiting import eventually

TOKEN = "7001:AAH-made_up-for-the-tests-0123456789"  # pragma: allowlist secret
BOT, OWNER, STRANGER = 7001, 5_000_000_001, 666
GROUP, OTHER_GROUP = -1001234567890, -1009
_IN_JSON = ("chat_id", "message_id", "message_thread_id", "offset", "timeout", "allowed_updates", "show_alert")
_OBJECTS = ("entities", "reply_parameters", "reply_markup", "link_preview_options")


def user(number):
    return {"id": number, "is_bot": number == BOT, "first_name": "A", "username": "hall_bot" if number == BOT else "a"}


def _chat(number):
    return {"id": number, "type": "private" if number > 0 else "supergroup"}


def refusal(code, description, **parameters):
    return {"ok": False, "error_code": code, "description": description, "parameters": parameters}


class Telegram(loopback.Mock):
    """A method answers with each of its `faults` first. `sent` has the terms of each message that the bot has sent."""

    def __init__(self):
        super().__init__(_Handler)
        self.updates, self.sent, self.alerts, self.calls = [], [], [], []
        self.faults = {"sendMessage": [], "getUpdates": []}
        self._news, self._ids = threading.Condition(), itertools.count(1)

    def settings(self, **changes):
        users = {"TELEGRAM_ALLOWED_USERS": str(OWNER), "TELEGRAM_GROUPS": str(GROUP)}
        return {"TELEGRAM_API": self.url, "TELEGRAM_BOT_TOKEN": TOKEN, **users, **changes}

    def message(self, text, chat=OWNER, by=OWNER, **fields):
        usual = {"message_id": next(self._ids), "date": int(time.time()), "chat": _chat(chat), "from": user(by)}
        return usual | ({"text": text} if text else {}) | fields

    def deliver(self, **update):
        with self._news:
            self.updates.append({"update_id": next(self._ids), **update})
            self._news.notify_all()

    def write(self, text, chat=OWNER, by=OWNER, **fields):
        self.deliver(message=(message := self.message(text, chat, by, **fields)))
        return message

    def press(self, sent, label, by=OWNER):
        (data,) = (each["callback_data"] for each in sent["buttons"] if each["text"] == label)
        press = {"id": str(next(self._ids)), "from": user(by), "chat_instance": "1", "data": data}
        self.deliver(callback_query=press | {"message": sent["message"]})

    def said(self, text=""):
        return [each for each in list(self.sent) if text in each["text"]]

    def await_said(self, text):
        return eventually(lambda: self.said(text))[-1]

    def answer(self, method, terms):
        self.calls.append(method)
        if self.faults.get(method):
            return self.faults[method].pop(0)
        result = {
            "getMe": lambda _: user(BOT),
            "getUpdates": self._get_updates,
            "sendMessage": self._send_message,
            "answerCallbackQuery": lambda terms: self.alerts.append(terms.get("text")) or True,
            "editMessageReplyMarkup": self._edit_buttons,
        }[method](terms)
        return refusal(400, f"Bad Request: {result}") if isinstance(result, str) else {"ok": True, "result": result}

    def _get_updates(self, terms):
        with self._news:
            self.updates[:] = [each for each in self.updates if each["update_id"] >= terms.get("offset", 0)]
            self._news.wait_for(lambda: self.updates, min(terms.get("timeout", 0), 0.5))
            return self.updates[:100]

    def _send_message(self, terms):
        (buttons,) = terms.get("reply_markup", {}).get("inline_keyboard", [[]])
        if not 0 < len(terms["text"].strip().encode("utf-16-le")) <= 2 * 4096:
            return "message is too long"
        if any(len(each["callback_data"].encode()) > 64 for each in buttons):
            return "BUTTON_DATA_INVALID"
        topic = terms.get("message_thread_id")
        where = {"message_thread_id": topic, "is_topic_message": True} if topic else {}
        message = self.message(terms["text"], terms["chat_id"], BOT, **where)
        self.sent.append(terms | {"buttons": buttons, "message": message})
        return message

    def _edit_buttons(self, terms):
        (sent,) = (each for each in self.sent if each["message"]["message_id"] == terms["message_id"])
        sent["reply_markup"] = terms.get("reply_markup")
        return sent["message"]


class _Handler(loopback.Handler):
    def answer(self, body):
        token, _, method = self.path.removeprefix("/bot").partition("/")
        terms = {name: json.loads(value) if name in _IN_JSON + _OBJECTS else value for name, value in parse_qsl(body)}
        if token != TOKEN:
            self.server.calls.append("a wrong token")
        answer = self.server.answer(method, terms) if token == TOKEN else refusal(401, "Unauthorized")
        self.reply(answer.get("error_code", 200), "application/json", json.dumps(answer))
