"""Mail that wants an answer: the agent that it wakes, its answer, and its escalation if none comes."""

from tenderhall_base.errors import NotFound
from tenderhall_base.stores.mongo import Doc
from tenderhall_base.text import timestamp_in
from tenderhall_base.wire.board import NewMail
from tenderhall_base.wire.common import BROADCAST, HALL, OPERATOR, is_agent_name
from tenderhall_base.wire.events.payloads import MailChanged
from tenderhall_base.wire.runs import Findings
from tenderhall_base.wire.tenders import DEFAULT_LANE, NewTender, TenderSummary
from tenderhall_base.wire.verdicts import HALTS, Verdict
from tenderhall_constitution import roles
from tenderhall_federation.commands import new_tenders, sub_tenders
from tenderhall_federation.identity import roster
from tenderhall_federation.market.budgets import today
from tenderhall_federation.messages import inbox
from tenderhall_federation.state import queries
from tenderhall_federation.storage.transaction import Tx

_UNANSWERED = {"$in": ["open", "escalated"]}


async def answer(tx: Tx, new: NewMail) -> str:
    """Returns the id of the mail that `new` answers: the one named, or the oldest open request to its sender."""
    mail, to_sender = tx.db["mail"], {"audience": {"$in": [new.sender, BROADCAST]}}
    if new.reply_to:
        answered = await mail.one({"_id": new.reply_to, **to_sender})
        if answered is None:
            raise NotFound(f"{new.sender} has had no mail {new.reply_to[:100]}")
    else:
        asked = {"from": new.to, "request": _UNANSWERED, **to_sender}
        same_mission = {"mission_id": {"$in": [new.mission_id, ""]}} if new.mission_id else {}
        answered = await mail.one(asked | same_mission, [("stamp", 1)])
    if answered is None:
        return ""
    if await mail.update({"_id": answered["_id"], "request": _UNANSWERED}, {"$set": {"request": "answered"}}):
        tx.emit(MailChanged(type="mail.answered", id=answered["_id"], agent=new.sender))
    return str(answered["_id"])


async def wake(tx: Tx, agent: str, mail_id: str, sender: str) -> None:
    """Mints a tender to answer a request. From a run it is a sub-tender, so the depth limit ends any chain."""
    offer = (await roster.working_offers(tx.db)).get(agent)
    parent = await queries.summary(tx.db, tx.caller.tender) if tx.caller.tender else None
    if offer is None or (parent and await sub_tenders.why_no_child(tx, parent)):
        return
    wakes = await tx.db["market"].update({"_id": f"wakes:{today()}:{agent}"}, {"$inc": {"n": 1}}, upsert=True)
    if wakes and wakes["n"] <= offer.wakes_per_day:
        new = NewTender(title=f"Answer {mail_id} from {sender}", agent=agent, auto=True, attempts=1)
        await new_tenders.create(tx, new, HALL, parent, answers=mail_id)


async def conclude_wake(tx: Tx, tender: TenderSummary, verdict: Verdict, findings: Findings) -> Verdict:
    """A woken agent's report is its answer, unless it has sent one. Its words go only to inboxes."""
    if verdict in HALTS:
        alert = f"{tender.holder}, woken by {tender.answers}, says:\n\n{findings.reason}"
        await inbox.alert_operator(tx, alert, tender.id)
    if verdict not in (Verdict.REVIEW, Verdict.NO_CHANGE):
        return verdict
    if request := await tx.db["mail"].one({"_id": tender.answers, "request": _UNANSWERED}):
        if not findings.report.strip():
            return Verdict.NO_CHANGE
        envelope = {"to": request["from"], "mission_id": request["mission_id"], "reply_to": request["_id"]}
        reply = NewMail(sender=tender.holder, message=findings.report, **envelope)
        await answer(tx, reply)
        await inbox.deliver(tx, reply, [reply.to])
    return Verdict.ACCEPTED


def overdue(seconds: float) -> Doc:
    before = timestamp_in(-seconds)
    return {"request": "open", "ts": {"$lte": before}, "to": {"$ne": OPERATOR}}


async def escalate(tx: Tx, mail_id: str) -> None:
    seconds = tx.rules.request_seconds
    if mail := await tx.db["mail"].update({"_id": mail_id, **overdue(seconds)}, {"$set": {"request": "escalated"}}):
        tx.emit(MailChanged(type="mail.escalated", id=mail_id))
        heading = f"{mail['to']} has not answered {mail['from']}'s request {mail_id} within {seconds:g} s"
        await pass_up(tx, mail["from"], mail["audience"], f"{heading}:\n\n{mail['message']}", mail["mission_id"])


async def pass_up(tx: Tx, sender: str, have_it: list[str], message: str, mission: str) -> None:
    """Sends the message to the nearest rank above the sender in the charter's hierarchy, and to the operator."""
    tender = await tx.db["tenders"].one({"_id": mission or tx.caller.tender})
    offer = (await roster.working_offers(tx.db)).get(sender)
    lane = tender["lane"] if tender else offer.lanes[0] if offer and offer.lanes else DEFAULT_LANE
    others = set(await roster.names(tx.db)) - {sender, *have_it}
    above = roles.superiors(tx.rules.charter, sender, lane, others) if is_agent_name(sender) else []
    for reader in (*above, OPERATOR):
        await inbox.notify(tx, reader, message, mission)
