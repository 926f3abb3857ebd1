"""The local transport: the operator writes in inbox.md, and replies are appended to conversation.md."""

import hashlib
import os
import re
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from tenderhall.chat import message_split
from tenderhall.chat.journal import LOCAL, Journal, Message, Reply
from tenderhall.chat.transports import inbox_parser
from tenderhall.chat.transports.inbox_parser import Page
from tenderhall.chat.transports.protocol import Transport
from tenderhall.config.home import Home
from tenderhall_base.errors import Invalid
from tenderhall_base.files_and_disk import decoded

_PAGES_KEPT = 200
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # `tail -f` would hand them to a terminal


class Local(Transport):
    name = "inbox.md"

    def __init__(self, home: Home, journal: Journal) -> None:
        self.places = [LOCAL]
        self._home, self._journal = home, journal
        self._last: bytes | None = None
        self._carried = ""  # the draft that went on to the new page
        self._complaint = ""

    async def listen(self) -> None:
        try:
            self._look()
        except OSError as error:
            raise Invalid(f"cannot use {self._home.inbox}: {error.strerror}") from error

    async def send(self, reply: Reply) -> None:
        try:
            self._append(reply)
        except OSError as error:
            raise Invalid(f"cannot write to {self._home.conversation}: {error.strerror}") from error

    def _look(self) -> None:
        inbox = self._home.inbox.resolve()  # it may be a link into a folder of notes
        aside = inbox.with_name(f".{inbox.name}.sent")
        if aside.exists():
            self._finish(aside, inbox)
        raw, last = _bytes_of(inbox), self._last
        self._last = raw
        if raw != last:  # an editor may be in the middle of saving
            return
        if raw is None:
            self._start_page(inbox, "")
        elif (found := self._read(raw)).is_sent:
            if found.messages and not self._take(found):
                self._note("inbox.md held only what it had sent already. To repeat that, write it on the new page.")
            # The file is moved, not overwritten, so that a save at this moment lands in one file or the other.
            inbox.replace(aside)
            self._carried = found.draft if self._start_page(inbox, found.draft) else ""

    def _read(self, raw: bytes) -> Page:
        try:
            found = inbox_parser.read(decoded(raw, str(self._home.inbox)))
        except Invalid as error:
            if str(error) != self._complaint:
                self._note(f"Nothing was sent: {error}")
            self._complaint = str(error)
            raise
        self._complaint = ""
        return found

    def _take(self, found: Page) -> bool:
        """Queues the page's new messages, and returns whether it had any. An editor may save old ones again."""
        state = self._journal.state
        digests = [hashlib.sha256(" ".join(text.split()).encode()).hexdigest()[:16] for text in found.messages]
        earlier, is_news = Counter(state.taken.get(found.number, [])), False
        for digest, text in zip(digests, found.messages, strict=True):
            earlier[digest] -= 1
            if earlier[digest] < 0:
                self._journal.hear(Message(place=LOCAL, text=text))
                state.unsent.append(Reply(place=LOCAL, text=text, is_echo=True))
                is_news = True
        if is_news:
            # A file with no header is written whole each time, so only its last version counts.
            before = Counter(state.taken.pop(found.number, []) if found.number else [])
            state.taken = dict(list(state.taken.items())[-_PAGES_KEPT:])
            state.taken[found.number] = list((before | Counter(digests)).elements())
        self._journal.save()
        return is_news

    def _finish(self, aside: Path, inbox: Path) -> None:
        """Reads the old page once more, for text that an open editor has written since, or a crash has left."""
        try:
            found = inbox_parser.read(decoded(aside.read_bytes(), str(aside)))
        except Invalid:
            kept = aside.rename(inbox.with_name(f"inbox-{datetime.now(UTC):%Y%m%d-%H%M%S}.md"))
            return self._note(f"inbox.md was being saved as it was cleared. That text is in {kept}.")
        self._take(found)
        if found.draft not in ("", self._carried) and not self._start_page(inbox, found.draft):
            self._note(f"This was in inbox.md as it was cleared, and was not sent:\n\n{found.draft}")
        return aside.unlink()

    def _start_page(self, inbox: Path, draft: str) -> bool:
        """Creates a new inbox.md. Returns False if an editor has made the file meanwhile."""
        try:
            with open(inbox, "x", encoding="utf-8", opener=_privately) as stream:
                stream.write(inbox_parser.fresh(draft))
        except FileExistsError:
            return False
        return True

    def _note(self, text: str) -> None:
        self._journal.state.unsent.append(Reply(place=LOCAL, text=text))
        self._journal.save()

    def _append(self, reply: Reply) -> None:
        mark = f"<!-- {reply.key} -->"
        heading = f"## {'You' if reply.is_echo else 'Hall'}, {datetime.now(UTC).astimezone():%Y-%m-%d %H:%M}"
        text = _CONTROLS.sub("\ufffd", message_split.closed(reply.text.replace("\r\n", "\n")))
        ending = f"\n\n{mark}\n\n".encode()
        with open(self._home.conversation, "a+b", opener=_privately) as stream:
            stream.seek(max(0, stream.seek(0, os.SEEK_END) - len(ending)))
            if (last := stream.read()) != ending:  # otherwise it was written just before a crash
                gap = "\n\n" if last and not last.endswith(b"\n\n") else ""
                stream.write(f"{gap}{heading}\n\n{text}".encode() + ending)


def _privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _bytes_of(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
