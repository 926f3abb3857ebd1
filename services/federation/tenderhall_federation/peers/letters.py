"""A letter is a message of a task, as the hall keeps it. Its attachments become files for the agent."""

import hashlib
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


@dataclass(frozen=True)
class Attachment:
    name: str
    content: bytes

    @classmethod
    def made_safe(cls, name: str, content: bytes) -> "Attachment":
        """Makes the name a plain file's. The bytes stay as they are, unless they hold a secret or a NUL."""
        text = content.decode(errors="replace")
        safe = without_keys(clean(text))
        plain = re.sub(r"[^A-Za-z0-9._-]+", "_", clean(name).rpartition("/")[2])[-100:].lstrip(".-")
        return cls(plain or "attachment.txt", content if safe == text else safe.encode())

    @property
    def text(self) -> str:
        return self.content.decode(errors="replace")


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
    """Stores the attachments. Returns the letter's text with an excerpt of each, and all of the task's attachments."""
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
        sections.append(f"Attached as {name}:\n\n{clip(textwrap.indent(each.text, '    '), room)}")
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
