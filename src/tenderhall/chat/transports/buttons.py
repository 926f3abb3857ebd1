"""The Approve and Reject buttons. A button's id holds all that a press needs, so it works after a restart."""

import re

from tenderhall.chat.journal import Message, Thread

_ID = re.compile(r"(approve|reject):(\w+)")


def for_need(need: str) -> dict[str, str]:
    """Returns each button's id by its label. An id has 40 bytes at most, and Telegram allows 64."""
    return {name.capitalize(): f"{name}:{need}" for name in ("approve", "reject") if need}


def pressed(button: str, key: str, place: str, thread: Thread | None = None) -> Message | None:
    """Returns the command that a press stands for, or None if the button is not one of these."""
    found = _ID.fullmatch(button)
    return Message(key=key, place=place, thread=thread, text=f"!{found[1]}", need=found[2]) if found else None
