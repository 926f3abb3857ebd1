"""The Telegram transport, with the real python-telegram-bot against a loopback server."""

import asyncio
from datetime import timedelta

import pytest
import time_machine

from tenderhall.chat.config import telegram_of
from tenderhall.chat.journal import Journal, Reply, Thread
from tenderhall.chat.transports.telegram import Telegram as Transport
from tenderhall_base.errors import HallError
from tests.support.council import settings_for
from tests.support.telegram import BOT, GROUP, OTHER_GROUP, OWNER, STRANGER, TOKEN, Telegram, refusal, user

PRIVATE = f"telegram-user-{OWNER}"
FORWARDED = {"type": "hidden_user", "date": 1, "sender_user_name": "Eve"}


class Bot:
    def __init__(self, server, folder, loop):
        self.server, self._folder, self._loop = server, folder, loop
        self.restart()

    def restart(self, **settings):
        config = telegram_of(settings_for(self._folder, TRANSPORT="telegram", **self.server.settings(**settings)))
        self.journal = Journal(self._folder / "journal.json")
        self._transport = Transport(config, self.journal)

    def heard(self):
        self._loop.run(self._transport.listen())
        return [each.text for each in self.journal.state.unanswered]

    def send(self, reply):
        self._loop.run(self._transport.send(reply))


@pytest.fixture
def bot(tmp_path):
    with Telegram() as server, asyncio.Runner() as loop:
        yield Bot(server, tmp_path, loop)


def test_commands_may_start_with_a_slash_and_name_the_bot(bot):
    for text in ("/start", "/steer@Hall_Bot 7: go", "/local_only on", "!needs", "/pause@other_bot", "Lunch?"):
        bot.server.write(text, GROUP)
    bot.server.write("@hall_bot, what is it?", GROUP)
    bot.server.write("And then?", GROUP, reply_to_message=bot.server.message("!pause", GROUP, BOT))
    bot.server.write("/usr/bin is full")
    assert bot.heard() == [
        "!help",
        "!steer 7: go",
        "!local-only on",
        "!needs",
        "what is it?",
        "And then?",
        "/usr/bin is full",
    ]


def test_only_what_an_allowed_person_has_written_is_heard(bot):
    server = bot.server
    server.write("!pause", forward_origin=FORWARDED)
    server.write("!pause", via_bot=user(BOT))
    server.write("!pause", is_from_offline=True)
    server.write("!pause", GROUP, sender_chat={"id": GROUP, "type": "supergroup"})
    server.write("!pause", GROUP, BOT)
    server.write("", pinned_message=server.message("!pause"))
    server.deliver(edited_message=server.message("!pause"))
    server.deliver(message={"message_id": "what the library cannot read"})
    for _ in range(2):
        server.write("!pause", STRANGER, STRANGER)
        server.write("!pause", GROUP, STRANGER)
        server.write("!pause", OTHER_GROUP)
    server.write("!pause 🙂🙂\n!status", entities=[{"type": "blockquote", "offset": 0, "length": 11}])

    assert bot.heard() == ["!status"] and bot.journal.state.unanswered[0].is_trimmed
    forward, stranger, group = (each["text"] for each in server.sent)
    assert "forwarded" in forward and f"your id, {STRANGER}," in stranger and f"its id, {OTHER_GROUP}," in group


def test_an_update_that_comes_again_after_a_kill_is_heard_once_and_lower_numbers_are_not_lost(bot):
    bot.server.write("!first")
    assert bot.heard() == ["!first"] and bot.server.updates
    bot.restart()
    assert bot.heard() == bot.heard() == ["!first"] and not bot.server.updates
    bot.server.updates.append({"update_id": 1, "message": bot.server.message("!second")})
    assert bot.heard() == ["!first", "!second"]


def test_a_long_reply_is_split_in_its_topic_as_plain_text_with_buttons_for_the_allowed(bot):
    asked = bot.server.write("!needs", GROUP, message_thread_id=9, is_topic_message=True)
    bot.heard()
    (message,) = bot.journal.state.unanswered
    text = "**Look**: " + "🙂" * 3_000 + "\n```\n**kept** <b>x</b> @boss /resume /usr/bin\n```"
    bot.send(Reply(place=message.place, thread=message.thread, text=text, need="f" * 32))

    first, last = bot.server.sent
    assert first["text"].startswith("Look: ") and (first["text"] + last["text"]).count("🙂") == 3_000
    assert "**kept** <b>x</b>" in last["text"] and not first["buttons"]
    units = last["text"].encode("utf-16-le")
    inert = [units[2 * each["offset"] :][: 2 * each["length"]].decode("utf-16-le") for each in last["entities"]]
    assert inert == ["/b", "@boss", "/resume"]
    for each in (first, last):
        assert (each["message_thread_id"], each["reply_parameters"]["message_id"]) == (9, asked["message_id"])
        assert "parse_mode" not in each and each["link_preview_options"] == {"is_disabled": True}

    bot.server.press(last, "Approve", by=STRANGER)
    assert bot.heard() == ["!needs"] and "may not use" in bot.server.alerts[0] and last["reply_markup"]
    bot.server.press(last, "Reject")
    assert bot.heard() == ["!needs", "!reject"] and not last["reply_markup"]
    press = bot.journal.state.unanswered[-1]
    assert (press.need, press.thread.topic) == ("f" * 32, 9)


def test_it_waits_as_long_as_telegram_asks_and_then_sends_the_rest(bot):
    reply = Reply(place=PRIVATE, text="a" * 4_000 + "\n" + "b" * 4_000, pieces_sent=1)
    bot.server.faults["sendMessage"].append(refusal(429, "Too Many Requests: retry after 600", retry_after=600))
    for _ in range(2):
        with pytest.raises(HallError, match="asks for a pause"):
            bot.send(reply)
    with time_machine.travel(timedelta(seconds=601)):
        bot.send(reply)
    assert [each["text"] for each in bot.server.sent] == ["b" * 4_000]


def test_a_reply_outlives_its_topic_and_one_that_is_refused_does_not_hold_up_the_next(bot):
    faults = bot.server.faults["sendMessage"]
    faults.append(refusal(400, "Bad Request: TOPIC_CLOSED"))
    bot.send(Reply(place=PRIVATE, thread=Thread(ids=["1"], topic=9), text="Still here"))
    faults.append(refusal(400, "Bad Request: text is odd"))
    bot.send(Reply(place=PRIVATE, text="Odd"))
    assert bot.server.sent[0]["text"] == "Still here" and "refused a part" in bot.server.sent[1]["text"]
    faults += [refusal(400, "Bad Request: chat not found")] * 2
    with pytest.raises(HallError, match=f"chat {OWNER} .Chat not found.; send the bot /start"):
        bot.send(Reply(place=PRIVATE, text="Kept"))


@pytest.mark.parametrize(
    ("settings", "fault", "cause"),
    [
        ({"TELEGRAM_BOT_TOKEN": "7001:the-wrong-one"}, None, "does not accept TELEGRAM_BOT_TOKEN"),
        ({}, refusal(409, "Conflict: terminated by other getUpdates request"), "another program reads"),
    ],
)
def test_a_wrong_setup_is_named_and_telegram_is_not_pestered(bot, settings, fault, cause):
    bot.restart(**settings)
    bot.server.faults["getUpdates"].append(fault)
    calls = []
    for _ in range(2):
        with pytest.raises(HallError, match=cause) as caught:
            bot.heard()
        calls.append(len(bot.server.calls))
    assert calls[0] == calls[1] and "the-wrong-one" not in str(caught.value)


def test_an_error_does_not_hold_the_token_and_it_goes_on_afterwards(bot):
    bot.server.faults["getUpdates"].append(refusal(502, f"no upstream for /bot{TOKEN}/getUpdates"))
    bot.server.write("!status")
    with pytest.raises(HallError, match="o upstream") as caught:
        bot.heard()
    assert TOKEN not in str(caught.value) and bot.heard() == ["!status"]


def test_an_empty_list_allows_nobody(bot):
    bot.restart(TELEGRAM_ALLOWED_USERS="")
    bot.server.write("/start")
    with pytest.raises(HallError, match="is empty, so nobody"):
        bot.heard()
    assert bot.server.said(f"your id, {OWNER},") and not bot.journal.state.unanswered
