"""One chat message while it is carried out: its parsed parts, and the replies to it."""

import re
from dataclasses import dataclass, field

from tenderhall.chat.clients import Clients
from tenderhall.chat.journal import LOCAL, Message, Reply, Watch
from tenderhall_base.errors import Invalid
from tenderhall_base.wire.council import DEFAULT_CHANNEL

COLON = "[:\uff1a]"


@dataclass
class Call:
    hall: Clients
    message: Message
    name: str = ""
    rest: str = ""  # all that follows the command's name
    head: str = ""  # In a mail, this is only the start of `rest`, since a signature may follow.
    usage: str = ""
    is_passed_over: bool = False  # It holds no command, and no model is asked either.
    replies: list[Reply] = field(default_factory=list)
    _followed: list[Watch] = field(default_factory=list)
    _finished: str = ""

    @property
    def place(self) -> str:
        return self.message.place

    @property
    def channel(self) -> str:
        """Returns the council's channel for this place. inbox.md shares the command line's channel."""
        return DEFAULT_CHANNEL if self.place == LOCAL else self.place

    def say(self, text: str) -> None:
        self.replies.append(Reply(place=self.place, text=text))

    def refuse(self, cause: str) -> None:
        self.replies = []
        self.say(f"Not done: {cause}")

    def follow(self, name: str, told: int = 0) -> None:
        self._followed.append(Watch(id=name, place=self.place, thread=self.message.thread, told=told))

    def finish(self, name: str) -> None:
        """Stops following a tender or session, since this call's reply is the last word on it."""
        self._finished = name

    def changed(self, watches: list[Watch]) -> list[Watch]:
        ours = {self._finished, *(each.id for each in self._followed)}
        return [each for each in watches if each.place != self.place or each.id not in ours] + self._followed

    def misuse(self) -> Invalid:
        return Invalid(f"write it as `{self.usage}`")

    def text(self) -> str:
        """Returns the text of `!name: text`. The colon may be left out."""
        if text := re.sub(f"^{COLON}", "", self.rest).strip():
            return text
        raise self.misuse()

    def words(self, fewest: int, most: int) -> list[str]:
        found = words_in(re.sub(f"^{COLON}", "", self.head))
        if not fewest <= len(found) <= most:
            raise self.misuse()
        return found

    def words_and_text(self) -> tuple[list[str], str]:
        """Parses `!name words: text`. Such commands spend money, so nothing is guessed if the colon is missing."""
        parts = re.fullmatch(rf"([^\n]*?){COLON}(?!//)(.*)", self.rest, re.DOTALL)
        if not (parts and parts[2].strip()):
            raise self.misuse()
        return words_in(parts[1]), parts[2].strip()

    def id_and_text(self, kind: str = "") -> tuple[str, str]:
        """Parses `!name ID: text`. Where only one `kind` of id makes sense, its number is enough."""
        parts = re.fullmatch(rf"{COLON}?\s*`?(?:([a-z]+)\W?)?(\d+)\b[`.]?\s*{COLON}?(.*)", self.rest, re.DOTALL | re.I)
        if not (parts and (parts[1] or kind)):
            raise self.misuse()
        return f"{(parts[1] or kind).upper()}-{parts[2]}", parts[3].strip()


def words_in(text: str) -> list[str]:
    return re.findall(r"[^\s,]+", text.lower())
