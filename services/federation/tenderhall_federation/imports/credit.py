"""Old balances, as opening entries. syndicate-os keeps too little for them to be worked out again."""

import json

from tenderhall_base.text import timestamp
from tenderhall_base.wire.common import is_agent_name
from tenderhall_base.wire.events.payloads import CreditPaid, MailChanged
from tenderhall_base.wire.ledger import CreditKind
from tenderhall_base.wire.operations.imports import NOBODY, SOURCE, OldAck, OldBalance, Result
from tenderhall_federation.imports.marks import Past
from tenderhall_federation.storage.schema import NEW_STAMP


async def take_balance(past: Past, old: OldBalance) -> Result:
    """A later import pays only what has been earned since."""
    if old.agent == NOBODY or not is_agent_name(old.agent):
        return Result(state="skipped", note=f"`{old.agent}` is no agent's name, so nobody can be given its credit")
    before, events = past.mark.get("totals", {}), old.events - past.mark.get("events", 0)
    gains: dict[CreditKind, float] = {kind: round(total - before.get(kind, 0), 2) for kind, total in old.totals.items()}
    if min([*gains.values(), events]) < 0:
        return Result(state="skipped", note=f"a higher balance has been imported for {old.agent} before")
    if not any(gains.values()):
        return Result(state="known") if past.mark else Result(state="skipped", note=f"{old.agent} has no credit")
    await past.enrol(old.agent)
    for kind, amount in ((kind, amount) for kind, amount in gains.items() if amount):
        credit = {"amount": amount, "kind": kind, "note": f"brought over from {SOURCE}", "ts": past.ts}
        key = json.dumps(["import", old.agent, kind, old.totals[kind]])
        await past.tx.db["ledger"].insert({"_id": key, "agent": old.agent, "tender": "", **credit, "stamp": NEW_STAMP})
        past.emit(CreditPaid(agent=old.agent, tender="", closings=0, **credit))
    change = {"$inc": {"altruism": gains.get("altruism", 0.0), "self": gains.get("self", 0.0), "events": events}}
    first = {"$setOnInsert": {"first": timestamp(), "last": credit}}
    await past.tx.db["balances"].update({"_id": old.agent}, change | first, upsert=True)
    past.mark = {"totals": old.totals, "events": old.events}
    return Result()


async def take_ack(past: Past, old: OldAck) -> Result:
    """Marks the ack as paid. Its credit is in the balance, so the ledger must not pay for it again."""
    mission = await past.tender_named(old.mission_id)
    await past.enrol(old.agent)
    past.emit(MailChanged(type="mission.acked", agent=old.agent, mission_id=mission))
    past.mark = {"acked": mission, "paid": old.agent}
    return Result()
