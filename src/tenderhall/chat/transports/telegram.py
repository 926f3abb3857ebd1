"""Telegram: private chats with the allowed users, and the groups that the settings name."""

import contextlib
import logging
import warnings
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import telegram
from telegram import InlineKeyboardButton, InlineKeyboardMarkup, LinkPreviewOptions, ReplyParameters, error
from telegram.request import HTTPXRequest
from telegram.warnings import PTBUserWarning

from tenderhall.chat import message_split
from tenderhall.chat.commands import command_table
from tenderhall.chat.config import TelegramConfig
from tenderhall.chat.journal import Journal, Message, Reply, Thread
from tenderhall.chat.transports import buttons, telegram_text
from tenderhall.chat.transports.allow_list import AllowList
from tenderhall.chat.transports.protocol import Transport
from tenderhall.chat.transports.refusal import AFTER_A_BAD_LOGIN, Refusal
from tenderhall_base.errors import HallError, Unavailable
from tenderhall_base.http.client import client_options
from tenderhall_base.text import clean, headline

_LONGEST_MESSAGE = 4_096
_LONG_POLL, _PATIENCE = 50, 20
_AFTER_A_CONFLICT = 30

log = logging.getLogger(__name__)


class Telegram(Transport):
    name = "Telegram"

    def __init__(self, config: TelegramConfig, journal: Journal) -> None:
        self._chats = {_place_of(chat): chat for chat in (*config.groups, *config.users)}
        self.places = list(self._chats)
        self._config, self._journal = config, journal
        self._allowed = AllowList(self.name, config.users, journal)
        options = {name: client_options(config.api, "")[name] for name in ("trust_env", "verify")}
        request = HTTPXRequest(read_timeout=_PATIENCE, connect_timeout=_PATIENCE, httpx_kwargs=options)
        self._bot = telegram.Bot(config.token, f"{config.api}/bot", request=request, get_updates_request=request)
        self._me: telegram.User | None = None
        self._offset: int | None = None
        self._is_connected = False
        self._refusals = {place: Refusal() for place in ("", *self.places)}
        self._told_groups: set[int] = set()
        # The library warns of the raw call in `listen`, and of a coming change that `_explained` allows for.
        warnings.filterwarnings("ignore", ".*(do_api_request|retry_after)", PTBUserWarning)

    async def listen(self) -> None:
        """Telegram repeats an update until a later call confirms it, and the journal knows a repeat.

        So no offset is stored. An old one could even lose updates, since Telegram numbers them anew after a quiet week.
        """
        # After a fault, the first call does not wait, so that the hall's status is soon right again.
        wait, self._is_connected = _LONG_POLL if self._is_connected else 0, False
        terms = {"offset": self._offset, "timeout": wait, "allowed_updates": ["message", "callback_query"]}
        with self._explained(""):
            self._me = self._me or await self._bot.get_me()
            # `get_updates` would fail on the whole batch, again and again, if it could not read one update.
            updates = await self._bot.do_api_request("getUpdates", terms, read_timeout=wait + _PATIENCE)
        for update in updates:
            await self._hear_update(update, self._me)
        self._journal.save()
        self._offset = updates[-1]["update_id"] + 1 if updates else None
        self._is_connected = True
        if self._allowed.problem:
            raise HallError(self._allowed.problem)

    async def send(self, reply: Reply) -> None:
        chat = self._chats[reply.place]
        pieces = message_split.split(message_split.without_bold(reply.text), _LONGEST_MESSAGE)
        with self._explained(reply.place):
            while (n := reply.pieces_sent) < len(pieces):
                need = reply.need if n == len(pieces) - 1 else ""
                if not await self._is_taken(chat, reply.thread, pieces[n], need):
                    reply.need = ""  # Not all of it was shown.
                reply.pieces_sent += 1
                self._journal.save()

    async def _is_taken(self, chat: int, thread: Thread | None, text: str, need: str) -> bool:
        """Writes the text, or else why it was refused. If the fault lies with the chat, that fails too, and raises."""
        try:
            await self._write(chat, thread, text, need)
        except error.BadRequest as refused:
            if thread:  # Its topic may be closed or gone.
                return await self._is_taken(chat, None, text, need)
            await self._write(chat, None, f"Telegram refused a part of this reply: {headline(refused.message, 200)}")
            return False
        return True

    async def _write(self, chat: int, thread: Thread | None, text: str, need: str = "") -> None:
        row = [InlineKeyboardButton(label, callback_data=button) for label, button in buttons.for_need(need).items()]
        await self._bot.send_message(
            chat,
            text,
            entities=telegram_text.inert(text) or None,
            message_thread_id=thread.topic if thread else None,
            reply_parameters=ReplyParameters(int(thread.ids[-1]), allow_sending_without_reply=True) if thread else None,
            reply_markup=InlineKeyboardMarkup([row]) if row else None,
            link_preview_options=LinkPreviewOptions(is_disabled=True),
        )

    async def _hear_update(self, raw: dict[str, Any], me: telegram.User) -> None:
        try:
            update = telegram.Update.de_json(raw, self._bot)
            if update.message and (refusal := self._hear(update.message, me)):
                await self._write(update.message.chat.id, _thread_of(update.message), refusal)
            elif update.callback_query:
                await self._hear_button(update.callback_query)
        except error.TelegramError as fault:
            log.info("Telegram did not take a refusal or a receipt (%s)", type(fault).__name__)
        except (TypeError, ValueError, KeyError, AttributeError):
            log.warning("Telegram's update %s cannot be read, and is passed over", raw["update_id"], exc_info=True)

    def _hear(self, message: telegram.Message, me: telegram.User) -> str:
        """Returns what to tell a writer who is not heard, if anything."""
        chat, is_private = message.chat.id, message.chat.type == telegram.Chat.PRIVATE
        written = telegram_text.written_in(message, me.username or "")
        if not (message.from_user and written and (message.text or message.effective_attachment)):
            return ""
        user, key = message.from_user.id, f"telegram/{me.id}/{chat}/{message.message_id}"
        if not telegram_text.is_users_own(message):
            is_told = is_private and message.forward_origin and user in self._config.users
            return "A forwarded message is not read." if is_told and self._journal.is_first(key) else ""
        text, names_the_bot = written
        earlier = message.reply_to_message
        answers_the_bot = bool(earlier and earlier.from_user == me and not earlier.forum_topic_created)
        heard = Message(
            key=key,
            place=_place_of(chat),
            thread=_thread_of(message),
            text=text,
            sent=min(message.date + timedelta(seconds=1), datetime.now(UTC)),  # Telegram drops the fraction.
            is_addressed=is_private or names_the_bot or answers_the_bot,
            has_files=bool(message.effective_attachment),
            is_trimmed=bool(telegram_text.quotes_in(message)),
        )
        if is_private or chat in self._config.groups:
            return self._allowed.hear(user, heard)
        if user in self._config.users and command_table.is_for_us(heard) and chat not in self._told_groups:
            self._told_groups.add(chat)
            return f"This group is not heard. To change that, add its id, {chat}, to TELEGRAM_GROUPS."
        return ""

    async def _hear_button(self, press: telegram.CallbackQuery) -> None:
        if not (shown := press.message):
            return
        place, user = _place_of(shown.chat.id), press.from_user.id
        if not (pressed := buttons.pressed(press.data or "", f"telegram/{press.id}", place, _thread_of(shown))):
            return
        if refusal := self._allowed.refusal_of(user):
            await press.answer(refusal, show_alert=True)
        elif place not in self.places:
            await press.answer("This group is not in TELEGRAM_GROUPS.", show_alert=True)
        else:
            self._allowed.hear(user, pressed)
            self._journal.save()
            with contextlib.suppress(error.BadRequest):  # A press that has waited for chat is too old to answer.
                await press.answer()
            await self._bot.edit_message_reply_markup(shown.chat.id, shown.message_id)

    @contextlib.contextmanager
    def _explained(self, place: str) -> Iterator[None]:
        """Explains a fault in writing to the place, or in listening. The library's errors may hold the token."""
        act = f"write to the Telegram chat {self._chats[place]}" if place else "read from Telegram"
        refusal = self._refusals[place]
        refusal.require_none()
        try:
            yield
        except error.InvalidToken:
            cause = "Telegram does not accept TELEGRAM_BOT_TOKEN; copy it from @BotFather, then restart the hall"
            raise refusal.note(cause, AFTER_A_BAD_LOGIN) from None
        except error.RetryAfter as busy:
            wait = busy.retry_after
            seconds = wait.total_seconds() if isinstance(wait, timedelta) else wait
            raise refusal.note(f"cannot {act} yet, since Telegram asks for a pause", seconds) from None
        except error.Conflict:
            cause = "another program reads this Telegram bot, or it has a webhook; give the hall a bot of its own"
            raise refusal.note(cause, _AFTER_A_CONFLICT) from None
        except error.ChatMigrated as moved:
            cause = f"cannot {act}: its id is now {moved.new_chat_id}; put that into TELEGRAM_GROUPS"
            raise refusal.note(cause, AFTER_A_BAD_LOGIN) from None
        except error.TelegramError as fault:
            detail = headline(clean(fault.message, [self._config.token, self._config.token.partition(":")[2]]), 200)
            is_unreached = place and isinstance(fault, error.Forbidden | error.BadRequest)
            advice = "send the bot /start there" if is_unreached else "it is tried again"
            raise Unavailable(f"cannot {act} ({detail}); {advice}") from None


def _place_of(chat: int) -> str:
    """A private chat has its user's id, and a group has a negative one."""
    return f"telegram-user-{chat}" if chat > 0 else f"telegram-{-chat}"


def _thread_of(message: telegram.MaybeInaccessibleMessage) -> Thread:
    topic = message.message_thread_id if isinstance(message, telegram.Message) and message.is_topic_message else None
    return Thread(ids=[str(message.message_id)], topic=topic)
