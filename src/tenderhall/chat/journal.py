"""The state that chat keeps over a restart. It is saved whole after each step, so chat may be killed at any moment.

A place is where people write: `local`, one Discord channel, one Telegram chat, or one person's mail.
"""

import uuid
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from pathlib import Path

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from tenderhall.chat.message_split import closed
from tenderhall_base.errors import HallError
from tenderhall_base.files_and_disk import read_text, write_text
from tenderhall_base.stores import format_versions
from tenderhall_base.wire.common import describe

FORMAT_VERSION = 1
LOCAL = "local"
BY_MAIL = "email-"  # Each place of that transport starts with this.

_KEYS_KEPT = 1_000


def _new_key() -> str:
    return uuid.uuid4().hex[:24]  # it serves as Discord's nonce, which has at most 25 characters


class Thread(BaseModel):
    """Where in a place the replies to a message belong."""

    ids: list[str] = Field(description="The message's own id comes last, after those that it refers to.")
    topic: int | None = Field(default=None, description="The topic of a Telegram forum.")
    subject: str = ""


class Message(BaseModel):
    key: str = Field(default_factory=_new_key, description="It stays the same if the message is delivered again.")
    place: str
    thread: Thread | None = None
    text: str
    subject: str = Field(default="", description="A new mail's subject, which counts if the text holds no command.")
    sent: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    is_addressed: bool = Field(default=True, description="False for what people say among themselves in a channel.")
    has_files: bool = False
    is_trimmed: bool = Field(default=False, description="Text that its writer has quoted or forwarded was left out.")
    need: str = Field(default="", description="For a button press, the mark of the need that the button answers.")
    tries: int = 0


class Reply(BaseModel):
    key: str = Field(default_factory=_new_key)
    place: str
    thread: Thread | None = None
    text: str
    need: str = Field(default="", description="The mark of a need that can be approved or rejected.")
    is_echo: bool = Field(default=False, description="It repeats what the operator wrote.")
    pieces_sent: int = 0
    is_joined: bool = Field(default=False, description="It has taken in the other replies that go into its mail.")


class Watch(BaseModel):
    """A tender or a council session whose result is owed to a place."""

    id: str
    place: str
    thread: Thread | None = None
    told: int = Field(default=0, description="How many of its turns or attempts the place has been shown.")


class MailCursor(BaseModel):
    """How far chat has read a mailbox."""

    mailbox: str
    since: AwareDatetime = Field(description="When chat first read it. Mail that is older does not run.")
    validity: int = Field(description="Its UIDVALIDITY. With another, the server has numbered the mail anew.")
    last: int
    postponed: list[int] = Field(default=[], description="Mail that could not be fetched or proven yet.")


class State(BaseModel):
    format: int = FORMAT_VERSION
    unanswered: list[Message] = []
    heard: list[str] = []
    unsent: list[Reply] = []
    watches: list[Watch] = []
    announced: dict[str, list[str]] = Field(default={}, description="Keys of needs, for each place and each target.")
    digests: dict[str, AwareDatetime] = Field(default={}, description="Until when each target has had its digest.")
    last_read: dict[str, int] = Field(default={}, description="The id of each Discord channel's last message.")
    taken: dict[str, list[str]] = Field(default={}, description="Digests of what each page of inbox.md has sent.")
    mail: MailCursor | None = None


class Journal:
    """Chat's state and its file. Only the event loop's thread may change it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        format_versions.require_readable_file(path, FORMAT_VERSION)
        try:
            self.state = State.model_validate_json(read_text(path)) if path.exists() else State()
        except ValidationError as error:
            raise HallError(f"{path} is damaged ({describe(error)}); delete it, and chat starts afresh") from None
        self._saved = ""

    def save(self) -> None:
        if (text := self.state.model_dump_json()) != self._saved:
            write_text(self._path, text)
            self._saved = text

    def is_first(self, key: str) -> bool:
        """Records the key, and returns whether it is new."""
        if is_new := key not in self.state.heard:
            self.state.heard = [*self.state.heard[-_KEYS_KEPT:], key]
        return is_new

    def hear(self, message: Message) -> None:
        if self.is_first(message.key):
            self.state.unanswered.append(message)

    def next_reply(self, place: str) -> Reply | None:
        """Returns a place's oldest reply. By mail, the others that wait in its thread become a part of it."""
        waiting = [each for each in self.state.unsent if each.place == place]
        if not waiting:
            return None
        first = waiting[0]
        if place.startswith(BY_MAIL) and not first.is_joined:
            for other in (each for each in waiting[1:] if each.thread == first.thread):
                first.text = f"{closed(first.text)}\n\n{other.text}"
                self.state.unsent.remove(other)
            first.is_joined = True  # A mail that is sent again keeps its id, so it must keep its text.
            self.save()
        return first

    def announced_at(self, place: str) -> set[str]:
        return set(self.state.announced.get(place, []))

    def note_announced(self, place: str, keys: Iterable[str], waiting: Collection[str]) -> None:
        """Records announced needs. A key outlives its need, since a parked account is unlisted whenever it is tried."""
        known = list(dict.fromkeys([*self.state.announced.get(place, []), *keys]))
        self.state.announced[place] = [key for key in known[:-_KEYS_KEPT] if key in waiting] + known[-_KEYS_KEPT:]

    def keep_only(self, places: Collection[str]) -> None:
        """Drops the messages and replies of every place that the settings no longer name."""
        state = self.state
        state.unanswered = [each for each in state.unanswered if each.place in places]
        state.unsent = [each for each in state.unsent if each.place in places]
        state.watches = [each for each in state.watches if each.place in places]
        state.last_read = {place: last for place, last in state.last_read.items() if place in places}
        state.mail = state.mail if any(place.startswith(BY_MAIL) for place in places) else None
