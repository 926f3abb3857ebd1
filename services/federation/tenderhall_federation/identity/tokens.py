"""The tokens of agents, runs and runners. Only their hashes are stored."""

import hashlib
import hmac

from tenderhall_base.errors import Forbidden, Unauthorized
from tenderhall_base.stores.mongo import Database
from tenderhall_base.text import SECRET_PREFIX, new_secret
from tenderhall_base.wire.agents.roster import NewToken, Role
from tenderhall_base.wire.common import PEER, Done
from tenderhall_base.wire.events.payloads import AgentChanged
from tenderhall_base.wire.runs import OF_A_TRIAL
from tenderhall_federation.identity import roster
from tenderhall_federation.storage.caller_permissions import THE_OPERATOR, Caller
from tenderhall_federation.storage.idempotency_keys import Once
from tenderhall_federation.storage.transaction import Tx

LASTING = ["agent", "runner"]
_NEEDS_A_PEER = "A2A needs a peer's valid token; this hall's operator gets one from `tenderhall peer token`"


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
        # A peer can have its task's agent report whatever that agent can read.
        if await db["tenders"].count({"_id": doc["tender"], "peer": {"$gt": ""}}, 1):
            raise Unauthorized("a run on a peer's tender has no access to the hall")
        return Caller("agent", doc["agent"], "" if doc["kind"] in OF_A_TRIAL else doc["tender"], doc["_id"])
    if await db["peers"].count({"token": hashed}, 1):
        raise Unauthorized("a peer's token opens only /a2a")
    raise Unauthorized(
        "this token is not valid here; on the hall's host, `tenderhall env` prints the operator's,"
        " and `tenderhall agent token` or `tenderhall runner token` a new one"
    )


async def identify_peer(db: Database, configured: dict[Role, str], token: str) -> Caller:
    """Identifies a caller of A2A. No other route knows a peer's token, so none can let a peer in by mistake."""
    if doc := await db["peers"].one({"token": digest(token)}):
        return Caller("peer", PEER + doc["_id"])
    try:
        caller = await identify(db, configured, token)
    except Unauthorized:
        raise Unauthorized(_NEEDS_A_PEER) from None
    if not caller.is_operator:
        raise Forbidden(_NEEDS_A_PEER)
    return THE_OPERATOR


async def issue(tx: Tx, name: str, token: str, request: NewToken) -> Done:
    await roster.enrol_agent(tx, name)
    if request.revoke_others:
        await tx.db["tokens"].delete({"kind": "agent", "name": name})
    await tx.db["tokens"].insert_new(digest(token), {"kind": "agent", "name": name})
    tx.emit(AgentChanged(type="token.issued", agent=name, revoked_others=request.revoke_others))
    return Done(status="issued")
