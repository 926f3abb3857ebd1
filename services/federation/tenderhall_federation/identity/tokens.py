"""Agents', runs' and runners' tokens, sign-in codes and browser sessions. Only their hashes are stored."""

import hashlib
import hmac
from datetime import UTC, datetime, timedelta

from tenderhall_base.errors import Unauthorized
from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.text import SECRET_PREFIX, new_secret
from tenderhall_base.wire.agents.roster import NewToken, Role
from tenderhall_base.wire.common import OPERATOR, Done
from tenderhall_base.wire.events.payloads import AgentChanged
from tenderhall_federation.identity import roster
from tenderhall_federation.storage.caller import Caller
from tenderhall_federation.storage.transaction import Once, Tx

LASTING = ["agent", "runner"]
CODE_LIFETIME = timedelta(hours=1)
SESSION_LIFETIME = timedelta(days=30)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def secret_for(once: Once | None, operator_token: str) -> str:
    """A repeated request gets the same secret, derived again, so that no reply holding it need be stored."""
    if once is None:
        return new_secret()
    derived = hmac.new(operator_token.encode(), (once.key + once.request).encode(), "sha256")
    return SECRET_PREFIX + derived.hexdigest()[:48]


async def identify(db: Database, configured: dict[Role, str], token: str) -> Caller:
    hashed = digest(token)
    for role, expected in configured.items():
        if hmac.compare_digest(hashed, digest(expected)):
            return Caller(role, role)
    if doc := await db["tokens"].one({"_id": hashed, "kind": {"$in": LASTING}}):
        if doc["kind"] == "runner":
            return Caller("runner", "runner", guest=doc["name"], agents=tuple(doc["agents"]))
        return Caller("agent", doc["name"])
    if doc := await db["runs"].one({"token": hashed}):
        if doc["state"] != "running":
            raise Unauthorized("this token ended with its run")
        return Caller("agent", doc["agent"], doc["tender"], doc["_id"])
    raise Unauthorized(
        "this token is not valid here; on the hall's host, `tenderhall env` prints the operator's,"
        " and `tenderhall agent token` or `tenderhall runner token` a new one"
    )


async def issue(tx: Tx, name: str, token: str, request: NewToken) -> Done:
    await roster.enrol_agent(tx, name)
    if request.revoke_others:
        await tx.db["tokens"].delete({"kind": "agent", "name": name})
    await tx.db["tokens"].insert_new(digest(token), {"kind": "agent", "name": name})
    tx.emit(AgentChanged(type="token.issued", agent=name, revoked_others=request.revoke_others))
    return Done(status="issued")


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
    """Returns the key that a browser must send with its cookie to write. Other sites and ports never get it."""
    return hmac.new(operator_token.encode(), b"page key " + session.encode(errors="replace"), "sha256").hexdigest()


async def is_signed_in(db: Database, session: str) -> bool:
    return await db["tokens"].one(_unexpired(session, "session")) is not None


async def _keep(tx: Tx, secret: str, kind: str, lifetime: timedelta) -> None:
    doc = {"kind": kind, "name": OPERATOR, "expires": datetime.now(UTC) + lifetime}
    await tx.db["tokens"].insert_new(digest(secret), doc)


def _unexpired(secret: str, kind: str) -> Doc:
    return {"_id": digest(secret), "kind": kind, "expires": {"$gt": datetime.now(UTC)}}
