"""Files that runs produced, kept under the SHA-256 of their content."""

import hashlib

from tenderhall_base.errors import Invalid, NotFound
from tenderhall_base.stores.mongo import Database
from tenderhall_base.wire.common import Receipt
from tenderhall_federation.storage.transaction import Tx


async def keep(tx: Tx, sha256: str, content: bytes) -> Receipt:
    if hashlib.sha256(content).hexdigest() != sha256:
        raise Invalid("the content does not have that SHA-256")
    await tx.db["files"].insert_new(sha256, {"content": content})
    return Receipt(status="kept", id=sha256)


async def content(db: Database, sha256: str) -> bytes:
    if doc := await db["files"].one({"_id": sha256}):
        return bytes(doc["content"])
    raise NotFound(f"there is no file {sha256}")
