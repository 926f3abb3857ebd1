"""Mail that wants an answer: the agent that it wakes, its answer, and its escalation if none comes."""

from tenderhall_base.errors import NotFound
from tenderhall_base.stores.mongo import Doc
from tenderhall_base.text import timestamp_in
from tenderhall_base.wire.board import OPEN_REQUEST, NewMail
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
from tenderhall_federation.messages.inbox import UNANSWERED
from tenderhall_federation.state import queries
from tenderhall_federation.storage.transaction import Tx

WITH_AN_AGENT = {"request": "open", "to": {"$ne": OPERATOR}}


async def answer(tx: Tx, new: NewMail, audience: list[str]) -> None:
    """Settles the request that `new` names in `reply_to`. None is guessed, since a "yes" may be meant for another."""
    own = [{"audience": {"$in": [new.sender, BROADCAST]}}, {"from": new.sender}]
    if (named := await tx.db["mail"].one({"_id": new.reply_to, "$or": own})) is None:
        raise NotFound(f"{new.sender} has had no mail {new.reply_to[:100]}")
    if named["from"] == new.sender and new.sender not in named["audience"]:
        return
    await inbox.mark_seen(tx, new.sender, [named["_id"]])
    reaches_the_asker = {named["from"], BROADCAST} & set(audience)
    if reaches_the_asker and named["request"] in OPEN_REQUEST:
        await tx.db["mail"].update({"_id": named["_id"]}, {"$set": {"request": "answered"}})
        tx.emit(MailChanged(type="mail.answered", id=named["_id"], agent=new.sender))


async def left_open(tx: Tx, new: NewMail) -> str:
    """Returns a reminder of the recipient's open requests, for a sender who may have meant to answer one."""
    asked = {"from": new.to, "request": UNANSWERED, "audience": new.sender}
    if not (docs := await tx.db["mail"].find(asked, [("stamp", 1)], 5, only=["_id"])):
        return ""
    return f"{new.to} still waits for an answer to {', '.join(doc['_id'] for doc in docs)}; only a reply to it counts."


async def wake(tx: Tx, agent: str, mail_id: str, sender: str) -> str:
    """Mints a tender to answer a request, or returns why not. From a run it is a sub-tender, so that chains end."""
    offers = [each for theirs in (await roster.live_runners(tx.db)).values() for each in theirs if each.name == agent]
    offer = next((each for each in offers if each.enabled), None)
    parent = await queries.summary(tx.db, tx.caller.tender) if tx.caller.tender else None
    if offer is None:
        return "it is switched off" if offers else "no runner offers it"
    if offer.is_remote:
        return "it is a remote agent, and gets no mail"
    if parent and (problem := await sub_tenders.why_no_child(tx, parent)):
        return problem
    wakes = await tx.db["market"].update({"_id": f"wakes:{today()}:{agent}"}, {"$inc": {"n": 1}}, upsert=True)
    if wakes and wakes["n"] > offer.wakes_per_day:
        return f"it may be woken only {offer.wakes_per_day} time(s) a day"
    new = NewTender(title=f"Answer {mail_id} from {sender}", agent=agent, auto=True, attempts=1)
    waking = await queries.summary(tx.db, (await new_tenders.create(tx, new, HALL, parent, answers=mail_id)).id)
    return "" if waking.holder or waking.waiting == "turn" else f"{waking.id} is {waking.status}: {waking.note}"


async def conclude_wake(tx: Tx, tender: TenderSummary, verdict: Verdict, findings: Findings) -> Verdict:
    """A woken agent's report is its answer, unless it has sent one. Its words go only to inboxes."""
    if verdict in HALTS:
        alert = f"{tender.holder}, woken by {tender.answers}, says:\n\n{findings.reason}"
        await inbox.alert_operator(tx, alert, tender.id)
    if verdict not in (Verdict.REVIEW, Verdict.NO_CHANGE):
        return verdict
    if request := await tx.db["mail"].one({"_id": tender.answers, "request": UNANSWERED}):
        if not findings.report.strip():
            return Verdict.NO_CHANGE
        envelope = {"to": request["from"], "mission_id": request["mission_id"], "reply_to": request["_id"]}
        reply = NewMail(sender=tender.holder, message=findings.report, **envelope)
        await answer(tx, reply, [reply.to])
        await inbox.deliver(tx, reply, [reply.to])
    return Verdict.ACCEPTED


def overdue(seconds: float) -> Doc:
    return {**WITH_AN_AGENT, "ts": {"$lte": timestamp_in(-seconds)}}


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
