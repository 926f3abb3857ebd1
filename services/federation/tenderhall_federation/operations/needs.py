"""Needs: all that will not go on until the operator acts."""

import asyncio
import shlex
from datetime import UTC, datetime
from typing import Any

from tenderhall_base import account_faults
from tenderhall_base.errors import Conflict
from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.text import clip, headline
from tenderhall_base.wire.council import SessionSummary
from tenderhall_base.wire.forge import LIVE
from tenderhall_base.wire.gates import Approval
from tenderhall_base.wire.operations.status import Need, NeedKind, Needs
from tenderhall_base.wire.tenders import Status, TenderSummary
from tenderhall_base.wire.waiting_reasons import WAITS, next_command
from tenderhall_federation.council import sessions
from tenderhall_federation.market.lanes_and_runners import AWARD_LOCK
from tenderhall_federation.messages import conversations
from tenderhall_federation.operations import forge_needs, merge_needs, proof_needs
from tenderhall_federation.state import approvals, goals, queries, versions
from tenderhall_federation.storage.caller_permissions import THE_OPERATOR

_WHOLE = {"team.is_part": {"$ne": True}}  # a team goes on without a part that is stuck
BLOCKED: Doc = {"status": Status.BLOCKED, **_WHOLE}
IN_REVIEW: Doc = {"status": Status.REVIEW, "reviewing": False, **_WHOLE}

_DETAIL = 2_000
_OF_A_TENDER = [*versions.TENDER_FIELDS, "title", "note", "waiting", "updated", "awarded_to", "claimed_by", "baseline"]


async def listing(db: Database, limit: int) -> Needs:
    async def tenders(query: Doc) -> list[Doc]:
        return await db["tenders"].find(query, [("number", -1)], limit + 1, only=_OF_A_TENDER)

    asked, blocked, in_review, due = await asyncio.gather(
        approvals.listing(db, "pending", limit, None),
        tenders(BLOCKED),
        tenders(IN_REVIEW),
        sessions.listing(db, THE_OPERATOR, True, limit, None),
    )
    requests, halts, parked, paused = await asyncio.gather(
        db["mail"].find(conversations.WAITING_FOR_THE_OPERATOR, [("stamp", -1)], limit + 1),
        db["market"].find({**AWARD_LOCK, "paused": True}),
        db["parked"].find({"until": {"$gt": datetime.now(UTC)}}, [("first", -1)], limit + 1),
        db["breakers"].find({"paused": True}, [("since", -1)], limit + 1),
    )
    (unlanded, has_more_unlanded), forges, pulls, held_up, unproven = await asyncio.gather(
        merge_needs.listing(db),
        forge_needs.of_forges(db),
        forge_needs.of_pull_requests(db, limit + 1),
        _of_plans(db, limit + 1),
        proof_needs.listing(db, limit + 1),
    )
    needs = [
        *map(_of_approval, asked.approvals),
        *map(_of_pause, halts),
        *map(_of_account, parked[:limit]),
        *map(_of_agent, paused[:limit]),
        *forges[:limit],
        *map(_of_request, requests[:limit]),
        *held_up[:limit],
        *unproven[:limit],
        *map(_of_tender, [*_one_for_each_cause(blocked[:limit]), *in_review[:limit]]),
        *unlanded[:limit],
        *pulls[:limit],
        *map(_of_session, due.sessions),
    ]
    kinds = (requests, parked, paused, blocked, in_review, unlanded, forges, pulls, held_up, unproven)
    left_out = asked.next or due.next or has_more_unlanded or any(each[limit:] for each in kinds)
    return Needs(needs=needs, more=bool(left_out))


def _one_for_each_cause(blocked: list[Doc]) -> list[Doc]:
    """Tenders that one failing check holds make one need, for which the oldest stands."""
    groups: dict[str, list[Doc]] = {}
    for doc in blocked:
        groups.setdefault(doc["baseline"] if doc["waiting"] == "baseline" else doc["_id"], []).append(doc)
    for *others, oldest in groups.values():
        if others:
            oldest["note"] += f"\nThis also holds {', '.join(doc['_id'] for doc in reversed(others))}."
    return [docs[-1] for docs in groups.values()]


async def require(db: Database, tender_id: str, key: str, seen: str) -> None:
    """Refuses the key of a need that is gone. It changes with each move, and with a budget that awaits approval."""
    doc = await db["tenders"].one({"_id": tender_id.upper()})
    if not doc or _of_tender(doc).key != key:
        raise Conflict("that matter is settled or has changed meanwhile")
    versions.require(doc["_id"], seen, versions.of_tender(doc))


def _need(kind: NeedKind, name: str, occasion: str, **fields: Any) -> Need:
    return Need(kind=kind, id=name, key=f"{kind}/{name}/{occasion}", **fields)


def _of_approval(asked: Approval) -> Need:
    act = {"post": "post on the board", "mail": "send mail"}.get(asked.about, f"call {asked.about}")
    return _need(
        "approval",
        asked.id,
        "",
        title=f"{asked.agent} asks to {act}",
        detail=asked.why,
        input=asked.input,
        tender=asked.tender,
        since=asked.asked,
        command=f"tenderhall approve {asked.id}",
    )


def _of_request(doc: Doc) -> Need:
    """The title and the detail may go to a public topic, so only `input` has the mail's text."""
    name, sender = doc["_id"], doc["from"]
    return _need(
        "request",
        name,
        "",
        title=f"{sender} has a question for you",
        detail="It waits for your answer.",
        input=clip(doc["message"], _DETAIL),
        sender=sender,
        since=doc["ts"],
        command=f'tenderhall send {shlex.quote(sender)} "..." --reply-to {name}',
    )


def _of_tender(doc: Doc) -> Need:
    name, note = doc["_id"], doc["note"]
    action = WAITS[doc["waiting"]].action
    kind: NeedKind = "permission" if action == "approve" else "blocked"
    if doc["status"] == Status.REVIEW:
        kind, action = "review", "accept"
        note = note or f"{doc['awarded_to'] or doc['claimed_by']} has handed in its work."
    told = {"title": headline(doc["title"], 200), "detail": clip(note, _DETAIL), "command": next_command(name, action)}
    since, seen = doc.get("moved") or doc["updated"], {name: versions.of_tender(doc)}
    # An approval covers the budget that the operator saw.
    occasion = f"{since}/{doc['budget_usd']}" if kind == "permission" else since
    return _need(kind, name, occasion, tender=name, since=since, action=action, versions=seen, **told)


async def _of_plans(db: Database, limit: int) -> list[Need]:
    """A plan's failed step waits until the operator mends it or gives it up, even if it failed after it had closed."""
    found = []
    for doc in await db["tenders"].find(goals.FAILED_STEPS | {"pull_request.state": {"$nin": LIVE}}, limit=limit):
        step = TenderSummary.model_validate(doc)
        progress = await goals.progress(db, await queries.summary(db, step.goal))
        behind = ", ".join([*progress.behind(step.id), f"the goal {step.goal}"])
        cause = "; ".join(filter(None, [clip(step.note, _DETAIL), goals.way_to_more(step)]))
        told = {"title": headline(step.title, 200), "detail": f"It holds up {behind}: {cause}", "since": doc["moved"]}
        told |= {"command": next_command(step.id, "dispatch"), "tender": step.id, "action": "dispatch"}
        found.append(_need("plan", step.id, doc["moved"], versions={step.id: versions.of_tender(step)}, **told))
    return found


def _of_account(doc: Doc) -> Need:
    """A parked account stays one need while each new try meets the same fault."""
    name, since = doc["_id"], doc.get("first", "")
    title = f"{name} is parked until {doc['until']:%Y-%m-%d %H:%M} UTC"
    detail = f"{account_faults.FAULTS[doc['cause']].advice}\n\n{doc['detail']}"
    needs_a_token = doc["cause"] == "login" and "`tenderhall login`" in doc["detail"]
    command = "tenderhall login" if needs_a_token else shlex.join(["tenderhall", "resume", name])
    return _need("account", name, since, title=title, detail=detail, since=since, command=command)


def _of_agent(doc: Doc) -> Need:
    name, since = doc["_id"], doc.get("since", "")
    detail = "It failed too often in a row, at a cost. It gets no work until you resume it."
    command = f"tenderhall resume {name}"
    return _need("agent", name, since, title=f"{name} is paused", detail=detail, since=since, command=command)


def _of_pause(doc: Doc) -> Need:
    title, detail, since = "The hall is paused", "No work starts until you resume it.", doc.get("since", "")
    return _need("pause", "hall", since, title=title, detail=detail, since=since, command="tenderhall resume")


def _of_session(session: SessionSummary) -> Need:
    return _need(
        "check_in",
        session.id,
        session.check_in or "",
        title=headline(session.topic, 200),
        detail="The advisors spoke on this. What has come of it?",
        since=session.check_in or "",
        command=f'tenderhall council outcome {session.id} "what happened" --result good|bad|mixed',
    )
