"""The text of inbox.md: which messages it sends, and what is still a draft."""

import re
import secrets
from dataclasses import dataclass

_HEADER = re.compile(r"<!--[^<>]*?\bPage\s+([0-9a-f]{8})\W*?-->")
_SEND = re.compile(r"^[^\S\n]*/send[^\S\n]*$", re.IGNORECASE | re.MULTILINE)
_INVISIBLE = re.compile("[\ufeff\u200b]")


@dataclass(frozen=True)
class Page:
    """The parsed inbox.md. Each clearing gives it a new `number`, to tell an editor's old copy from a repeat."""

    number: str
    messages: list[str]
    draft: str
    is_sent: bool


def read(text: str) -> Page:
    text = _INVISIBLE.sub("", text)
    header = _HEADER.search(text)
    *sent, draft = _SEND.split(_HEADER.sub("", text))
    messages = [each.strip() for each in sent if each.strip()]
    return Page(header[1] if header else "", messages, draft.lstrip("\n") if draft.strip() else "", bool(sent))


def fresh(draft: str = "") -> str:
    advice = "Write a message, put /send on a line below it, and save. Answers come to conversation.md. Try !help."
    return f"<!-- {advice} Page {secrets.token_hex(4)} -->\n\n{draft}"
