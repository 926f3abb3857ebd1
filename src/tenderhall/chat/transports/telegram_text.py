"""The text of Telegram's messages: what a user has written, and what keeps a reply plain."""

import re

import telegram
from telegram import MessageEntity

from tenderhall.chat.message_split import size
from tenderhall_base.text import clean

_QUOTES = (MessageEntity.BLOCKQUOTE, MessageEntity.EXPANDABLE_BLOCKQUOTE)
_SLASH_COMMAND = re.compile(r"/([a-z]\w*(?:-\w+)*)(?:@(\w+))?(?=[\s:]|$)", re.IGNORECASE)
_SPELLINGS = {"start": "help", "board_inbox": "board-inbox", "local_only": "local-only"}
_LIVE = re.compile(r"(?<![\w/])[@/]\w[\w@]*+(?!/)")


def is_users_own(message: telegram.Message) -> bool:
    """Returns whether a person has written it just now, under their own name."""
    is_passed_on = message.forward_origin or message.is_automatic_forward or message.via_bot
    is_from_a_person = message.from_user and not message.from_user.is_bot and not message.sender_chat
    return bool(is_from_a_person and not is_passed_on and not message.is_from_offline)


def quotes_in(message: telegram.Message) -> list[MessageEntity]:
    return [each for each in message.entities or message.caption_entities if each.type in _QUOTES]


def written_in(message: telegram.Message, bot: str) -> tuple[str, bool] | None:
    """Returns the text without its quotes, and whether it names the bot. A command for another bot gives None."""
    units = (message.text or message.caption or "").encode("utf-16-le", "surrogatepass")
    for quote in sorted(quotes_in(message), key=lambda each: -each.offset):
        units = units[: 2 * quote.offset] + units[2 * (quote.offset + quote.length) :]
    text = clean(units.decode("utf-16-le", "surrogatepass")).strip()
    text, mentions = re.subn(rf"^@{re.escape(bot)}\b[\s,:]*", "", text, flags=re.IGNORECASE)
    if command := _SLASH_COMMAND.match(text):
        if command[2] and command[2].lower() != bot.lower():
            return None
        text = f"!{_SPELLINGS.get(command[1].lower(), command[1])}{text[command.end() :]}"
    return text, bool(mentions)


def inert(text: str) -> list[MessageEntity]:
    """Marks each @name and /word as code. Otherwise one would notify its owner, and a tap would send the other."""
    return [
        MessageEntity(MessageEntity.CODE, size(text[: found.start()]), size(found[0])) for found in _LIVE.finditer(text)
    ]
