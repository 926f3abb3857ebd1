"""Sign-in links, and the browser sessions that they open. Only their hashes are stored."""

import hmac
from datetime import UTC, datetime, timedelta

from tenderhall_base.errors import Unauthorized
from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.text import new_secret
from tenderhall_base.wire.common import OPERATOR, Done
from tenderhall_federation.identity.tokens import digest
from tenderhall_federation.storage.transaction import Tx

CODE_LIFETIME = timedelta(hours=1)
SESSION_LIFETIME = timedelta(days=30)


async def offer_sign_in(tx: Tx, code: str) -> Done:
    await _keep(tx, code, "code", CODE_LIFETIME)
    return Done(status="offered")


async def sign_in(tx: Tx, code: str) -> str:
    if not await tx.db["tokens"].delete(_unexpired(code, "code")):
        raise Unauthorized("this sign-in link was used already or has expired; `tenderhall open` prints a new one")
    session = new_secret()
    await _keep(tx, session, "session", SESSION_LIFETIME)
    return session


async def sign_out(tx: Tx, session: str) -> Done:
    await tx.db["tokens"].delete({"_id": digest(session), "kind": "session"})
    return Done(status="signed out")


def page_key(session: str, operator_token: str) -> str:
    """Returns the key that a browser must send with its cookie. Other sites and ports never get it."""
    return hmac.new(operator_token.encode(), b"page key " + session.encode(errors="replace"), "sha256").hexdigest()


def pass_for(path: str, key: str) -> str:
    """Returns what stands in for the page key on a GET of one path, since a link cannot send a header."""
    return hmac.new(key.encode(), path.encode(errors="replace"), "sha256").hexdigest()[:32]


async def is_signed_in(db: Database, session: str) -> bool:
    return await db["tokens"].one(_unexpired(session, "session")) is not None


async def _keep(tx: Tx, secret: str, kind: str, lifetime: timedelta) -> None:
    doc = {"kind": kind, "name": OPERATOR, "expires": datetime.now(UTC) + lifetime}
    await tx.db["tokens"].insert_new(digest(secret), doc)


def _unexpired(secret: str, kind: str) -> Doc:
    return {"_id": digest(secret), "kind": kind, "expires": {"$gt": datetime.now(UTC)}}
