"""A peer's tasks. Each is a tender, whose document also holds the task's id, its context and how it has ended."""

import uuid
from dataclasses import dataclass
from functools import partial

from tenderhall_base.errors import Conflict, Invalid, NotFound
from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.wire.agents.roster import Offer
from tenderhall_base.wire.common import valid
from tenderhall_base.wire.peers import TaskTerms
from tenderhall_base.wire.tenders import (
    DEFAULT_LANE,
    DispatchTender,
    NewTender,
    Remark,
    Status,
    TenderSummary,
    title_and_body,
)
from tenderhall_constitution import roles
from tenderhall_federation.commands import dispatch_and_cancel, new_tenders
from tenderhall_federation.config import Rules
from tenderhall_federation.governance import text_gates
from tenderhall_federation.peers import letters, standing
from tenderhall_federation.peers.letters import Letter
from tenderhall_federation.peers.standing import Standing
from tenderhall_federation.state import lifecycle, projects, queries
from tenderhall_federation.storage.caller_permissions import THE_HALL, Caller
from tenderhall_federation.storage.transaction import Store, Tx

MAX_UNFINISHED = 100
_UNFINISHED = [Status.MINTED, Status.CLAIMED, Status.AWARDED, Status.BLOCKED]


@dataclass(frozen=True)
class Task:
    id: str
    context: str
    tender: str
    standing: Standing
    cost_usd: float

    @property
    def status_id(self) -> str:
        """Returns the id of the message that tells of its status, which is the same at every look."""
        return str(uuid.uuid5(uuid.UUID(self.id), self.standing.since + self.standing.text))


async def local_agents(db: Database) -> list[Offer]:
    """Agents whose runner is away count too, or a hall that is starting would turn tasks away."""
    offers = [Offer.model_validate(doc["offer"]) for doc in await db["agents"].find({"runner": {"$gt": ""}})]
    return [offer for offer in offers if offer.enabled and not offer.is_remote]


async def _has_no_taker(db: Database, rules: Rules, tender: TenderSummary) -> bool:
    if (tender.status, tender.waiting) != (Status.MINTED, "agent"):
        return False
    agents = await local_agents(db)
    if tender.agent:
        return all(offer.name != tender.agent for offer in agents)
    lanes, lead = {tender.lane.casefold(), DEFAULT_LANE}, roles.lead_of(rules.charter, tender.lane)
    return not any(offer.name == lead or lanes & set(map(str.casefold, offer.lanes)) for offer in agents)


async def _stored(db: Database, caller: Caller, task_id: str) -> Doc:
    if doc := await db["tenders"].one({"task.id": task_id, "task.peer": caller.peer}):
        return doc
    raise NotFound("there is no such task")


async def _from(db: Database, doc: Doc) -> Task:
    task, tender = doc["task"], await queries.with_runs(db, TenderSummary.model_validate(doc))
    now = Standing.model_validate(task["ending"]) if task["ending"] else await standing.of(db, tender)
    below = await db["tenders"].find({"ancestors": tender.id}, only=["_id"]) if tender.children else []
    runs = await queries.runs_where(db, {"tender": {"$in": [each["_id"] for each in below]}}) if below else []
    return Task(task["id"], task["context"], tender.id, now, round(sum(r.cost_usd for r in tender.runs + runs), 6))


async def read(store: Store, caller: Caller, task_id: str) -> Task:
    """A task that was seen to end stays so, as A2A demands, whatever the operator later does with its tender."""

    async def look(db: Database) -> tuple[Task, bool]:
        doc = await _stored(db, caller, task_id)
        task, tender = await _from(db, doc), TenderSummary.model_validate(doc)
        ends = not doc["task"]["ending"] and (task.standing.has_ended or await _has_no_taker(db, store.rules, tender))
        return task, ends

    task, ends = await store.db.read(look)
    return await store.command(THE_HALL, partial(_note_ending, task.tender)) if ends else task


async def _note_ending(tender_id: str, tx: Tx) -> Task:
    tender = await queries.summary(tx.db, tender_id)
    if await _has_no_taker(tx.db, tx.rules, tender):
        await lifecycle.fail(tx, tender, f"{standing.NO_AGENT} {tender.lane}")
    now = await standing.of(tx.db, await queries.tender(tx.db, tender_id))
    if now.has_ended:
        ending = {"$set": {"task.ending": now.model_dump(mode="json")}}
        await tx.db["tenders"].update({"_id": tender_id, "task.ending": None}, ending)
    doc = await tx.db["tenders"].one({"_id": tender_id})
    assert doc is not None
    return await _from(tx.db, doc)


async def listing(store: Store, caller: Caller, context: str) -> list[tuple[str, Standing]]:
    """Returns the id, the state and the time of each of the caller's tasks."""
    query = {"task.peer": caller.peer, **({"task.context": context} if context else {})}
    found = []
    for doc in await store.db["tenders"].find(query, only=["task.id", "task.ending.state", "task.ending.since"]):
        task_id, ending = doc["task"]["id"], doc["task"].get("ending")
        found.append((task_id, Standing(**ending) if ending else (await read(store, caller, task_id)).standing))
    return found


async def take(tx: Tx, letter: Letter) -> str:
    """Starts a task or answers its question, unless this letter has been here before. Returns the task's id."""
    if task_id := await letters.task_of(tx.db, tx.caller.peer, letter.id):
        if letter.task not in ("", task_id):
            raise Invalid("this messageId was used for another task")
        return task_id
    return await (_answer(tx, letter) if letter.task else _start(tx, letter))


async def _start(tx: Tx, letter: Letter) -> str:
    peer, task_id = tx.caller.peer, str(uuid.uuid4())
    asked = valid(TaskTerms, **{name: value for name, value in letter.metadata.items() if value is not None})
    project = await _project_for(tx, asked.project)
    if await tx.db["tenders"].count({"task.peer": peer, "status": {"$in": _UNFINISHED}}) >= MAX_UNFINISHED:
        raise Conflict(f"you have {MAX_UNFINISHED} unfinished tasks, which is the most; wait for one, or cancel one")
    await letters.keep(tx, peer, task_id, letter)
    text, attachments = await letters.file_attachments(tx, letter, [])
    title, body = title_and_body(text)
    new = valid(NewTender, title=title, body=body, project=project, auto=True, **_lane(asked))
    terms = await projects.terms_for(tx, new)
    if terms.get("agent") not in [offer.name for offer in await local_agents(tx.db)]:
        terms.pop("agent", None)  # The project's usual agent may be a remote one.
    terms["budget_usd"] = min(filter(None, [asked.budget_usd, terms.get("budget_usd")]), default=None)
    terms |= {"peer": peer, "attachments": attachments, "wanted_base": (asked.base or "").lower() if project else ""}
    minted = await new_tenders.through_the_gate(
        tx, new, tx.caller.name, None, is_anothers=True, attached=letter.attached_text, **terms
    )
    task = {"id": task_id, "peer": peer, "context": letter.context or str(uuid.uuid4()), "ending": None}
    await tx.db["tenders"].update({"_id": minted.id}, {"$set": {"task": task}})
    return task_id


def _lane(asked: TaskTerms) -> Doc:
    """A lane that is left out comes from the project."""
    return {"lane": asked.lane} if asked.lane else {}


async def _project_for(tx: Tx, named: str | None) -> str:
    if tx.caller.is_operator:
        if named and not await projects.find(tx.db, named):
            raise Invalid(f"there is no project {named}")
        return named or ""
    # This write makes the command collide with a revocation, a change of limits, and the peer's other sends.
    peer = await tx.db["peers"].update({"_id": tx.caller.peer, "token": {"$exists": True}}, {"$inc": {"tasks": 1}})
    if peer is None:
        raise Conflict("this token has been revoked")
    own: list[str] = peer["projects"]
    if named is None:
        return own[0] if len(own) == 1 else ""
    if named and named not in own:
        raise Invalid(f"the project {named} is not open to this token, which has {', '.join(own) or 'none'}")
    return named


async def _answer(tx: Tx, letter: Letter) -> str:
    doc = await _stored(tx.db, tx.caller, letter.task)
    task, tender = await _from(tx.db, doc), TenderSummary.model_validate(doc)
    if letter.context not in ("", task.context):
        raise Invalid("the task belongs to another contextId")
    if task.standing.has_ended:
        raise Conflict(f"the task is {task.standing.state}; send a new one")
    if task.standing.state != "input_required":
        raise Conflict("the task has asked you nothing, and takes a message only as an answer")
    whole = f"{letter.text}\n\n{letter.attached_text}"
    ruling = text_gates.ruling_on(tx, "input", "answer", whole, is_anothers=True)
    if not ruling.passes:
        text_gates.record(tx, ruling, tender.id)
        tx.refusal = Invalid(f"the answer is refused, since {ruling.account}")
        return task.id
    await letters.keep_question(tx, task.id, task.status_id, task.standing.text)
    await letters.keep(tx, tx.caller.peer, task.id, letter)
    text, attachments = await letters.file_attachments(tx, letter, tender.attachments)
    await lifecycle.change(tx, tender, attachments=[each.model_dump() for each in attachments])
    await dispatch_and_cancel.go_on(tx, await queries.tender(tx.db, tender.id), valid(DispatchTender, note=text))
    return task.id


async def cancel(tx: Tx, task_id: str) -> None:
    task = await _from(tx.db, await _stored(tx.db, tx.caller, task_id))
    if task.standing.state == "canceled":  # The caller may have lost the first reply.
        return
    if task.standing.has_ended:
        raise Conflict(f"the task is {task.standing.state} already")
    await dispatch_and_cancel.cancel(tx, task.tender, Remark(reason=f"{tx.caller.name} cancelled it by A2A"))
