"""A letter is a message of a task, as the hall keeps it. Its attachments become files for the agent."""

import hashlib
import mimetypes
import re
import textwrap
from dataclasses import dataclass, field
from typing import Any

from tenderhall_base.errors import Invalid
from tenderhall_base.redaction import without_keys
from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.text import clean, clip
from tenderhall_base.wire.common import MAX_TEXT
from tenderhall_base.wire.runs import ProducedFile
from tenderhall_federation.storage import files
from tenderhall_federation.storage.schema import NEW_STAMP
from tenderhall_federation.storage.transaction import Tx

MAX_ATTACHMENTS = 20
_SHOWN_OF_ATTACHMENTS = 20_000
_READABLE = re.compile(rb"[\s!-~]{16,}")
_TEXTUAL = re.compile(r"text/|application/(.+\+)?(json|xml|yaml|toml)$")


@dataclass(frozen=True)
class Attachment:
    name: str
    content: bytes
    is_text: bool

    @classmethod
    def made_safe(cls, name: str, media_type: str, content: bytes) -> "Attachment":
        """Makes the name a plain file's. The bytes stay as they are, unless they are text that holds a secret."""
        text = content.decode(errors="replace")
        is_text = "\0" not in text and bool(_TEXTUAL.match(media_type) if media_type else text.encode() == content)
        if is_text and (safe := without_keys(clean(text))) != text:
            content = safe.encode()
        plain = re.sub(r"[^A-Za-z0-9._-]+", "_", clean(name).rpartition("/")[2])[-100:].lstrip(".-")
        ending = mimetypes.guess_extension(media_type) or (".txt" if is_text else ".bin")
        return cls(plain or f"attachment{ending}", content, is_text)

    @property
    def text(self) -> str:
        """The input gate reads the sentences in other files too, since a media type is only the sender's word."""
        return (self.content if self.is_text else b"\n".join(_READABLE.findall(self.content))).decode(errors="replace")


@dataclass(frozen=True)
class Letter:
    id: str
    text: str
    task: str = ""
    context: str = ""
    attachments: list[Attachment] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)

    @property
    def attached_text(self) -> str:
        return "\n\n".join(each.text for each in self.attachments)


async def file_attachments(tx: Tx, letter: Letter, earlier: list[ProducedFile]) -> tuple[str, list[ProducedFile]]:
    """Stores the attachments. Returns the letter with an excerpt of each text, and all of the task's attachments."""
    if len(earlier) + len(letter.attachments) > MAX_ATTACHMENTS:
        raise Invalid(f"a task takes at most {MAX_ATTACHMENTS} attachments")
    stored, sections = {each.path: each for each in earlier}, [letter.text]
    for each in letter.attachments:
        name, sha256 = each.name, hashlib.sha256(each.content).hexdigest()
        while name.casefold() in map(str.casefold, stored):
            name = f"{len(stored)}-{name}"
        await files.keep(tx, sha256, each.content)
        stored[name] = ProducedFile(path=name, sha256=sha256, size=len(each.content), kept=True)
        room = _SHOWN_OF_ATTACHMENTS // len(letter.attachments)
        excerpt = f":\n\n{clip(textwrap.indent(each.text, '    '), room)}" if each.is_text else ", which is not text."
        sections.append(f"Attached as {name}{excerpt}")
    text = "\n\n".join(filter(None, sections))
    if len(text) > MAX_TEXT:
        raise Invalid(f"the message has more than {MAX_TEXT:,} characters; send the long part as an attachment")
    return text, list(stored.values())


def _key(peer: str, letter_id: str) -> str:
    return f"{peer} {letter_id}"


async def task_of(db: Database, peer: str, letter_id: str) -> str:
    """Returns the task that has had this letter already, or ""."""
    doc = await db["letters"].one({"_id": _key(peer, letter_id)})
    return str(doc["task"]) if doc else ""


async def keep(tx: Tx, peer: str, task: str, letter: Letter) -> None:
    """Of two commands that keep one letter, the second collides with the first, and then finds it."""
    text = without_keys(letter.text) or f"Attached: {', '.join(each.name for each in letter.attachments)}"
    doc = {"task": task, "id": letter.id, "is_ours": False, "text": text, "stamp": NEW_STAMP}
    await tx.db["letters"].insert({"_id": _key(peer, letter.id), **doc})


async def keep_question(tx: Tx, task: str, letter_id: str, text: str) -> None:
    doc = {"task": task, "id": letter_id, "is_ours": True, "text": text, "stamp": NEW_STAMP}
    await tx.db["letters"].insert({"_id": letter_id, **doc})


async def history(db: Database, task: str) -> list[Doc]:
    return await db["letters"].find({"task": task}, [("stamp", 1)])
