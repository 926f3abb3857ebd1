"""From the event log to the queue of sleeps. The queue commits with the cursor."""

import logging
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Any

from tenderhall_base.errors import Unavailable
from tenderhall_base.redaction import scrub
from tenderhall_base.text import clean, clip, headline
from tenderhall_base.wire.common import is_agent_name
from tenderhall_base.wire.events import Event
from tenderhall_base.wire.imports import NOBODY
from tenderhall_base.wire.memory.memories import Outcome
from tenderhall_base.wire.runs import Run
from tenderhall_base.wire.verdicts import HALTS, LOSSES, WINS, Verdict
from tenderhall_memory_core.storage import index
from tenderhall_memory_core.storage.index import Draft
from tenderhall_memory_core.storage.kinds import number_of
from tenderhall_memory_core.storage.postgres import Postgres, Row, Session
from tenderhall_memory_core.storage.vector_spaces import Embedded

# Any other verdict says nothing of the work: it awaits review, or the fault was not the agent's.
_LEARNED_FROM: dict[Outcome, tuple[Verdict, ...]] = {"passed": WINS, "blocked": HALTS, "failed": LOSSES}
_OUTCOMES: dict[str, Outcome] = {each: outcome for outcome, verdicts in _LEARNED_FROM.items() for each in verdicts}
_REPORT_CHARS = 20_000

log = logging.getLogger(__name__)


class Intake:
    ENDINGS: tuple[str, ...] = ("run.ended", "run.reviewed", "run.counted", "run.rechecked")
    ENDINGS += ("tender.closed", "tender.revived", "council.concluded")

    def __init__(self, db: Postgres) -> None:
        self._db = db

    async def position(self) -> int:
        async with self._db.read() as db:
            return int((await db.rows("store.state"))[0]["event"])

    async def append(self, events: list[Event]) -> None:
        async with self._db.write() as db:
            position = (await db.rows("store.state"))[0]["event"]
            for event in (event for event in events if event.seq > position):
                try:
                    await _take(db, event)
                except (KeyError, TypeError, ValueError, AttributeError) as error:
                    log.error("parked event %d (%s): %r", event.seq, event.type, error)
                    await db.rows("runs.park", event=event.seq, problem=clean(repr(error)))
            await db.rows("runs.advance", event=max(position, events[-1].seq))


async def work_on_next(postgres: Postgres, statement: str, step: Callable[[Row], Awaitable[None]]) -> bool:
    """Returns whether `statement` found a run.

    A run that breaks its step is parked, so that it does not hold up those behind it. An outage is waited out.
    """
    async with postgres.read() as db:
        run = await db.row(statement)
    if run is None:
        return False
    try:
        await step(run)
    except Unavailable:
        raise
    except Exception as error:
        log.exception("parked run %s", run["id"])
        async with postgres.write() as db:
            await db.rows("runs.park", event=run["event"], problem=clean(repr(error)))
            await db.rows("runs.give_up", id=run["id"], outcome=run["outcome"])
    return True


async def _take(db: Session, event: Event) -> None:
    data = event.data
    match event.type:
        case "tender.minted":
            told = {"title": scrub(data["title"]), "body": scrub(clip(data["body"], 2_000))}
            where = {"lane": data["lane"], "repo": data["repo"], "kin": [*data["after"], *data["ancestors"]]}
            is_unjudged = bool(data.get("answers") or (data.get("team") or {}).get("is_part"))
            await db.rows("runs.add_tender", id=data["tender"], is_mail=is_unjudged, **told, **where)
        case "council.concluded":
            await _remember_session(db, event)
        case "run.ended" if (run := Run.model_validate(data)).is_attempt:
            printed = " ".join(run.check_output.split())[-400:] if run.verdict == Verdict.CHECK_FAILED else ""
            reason = f"{run.reason} It printed: {printed}" if printed else run.reason
            outcome = "" if run.is_excused else _OUTCOMES.get(run.verdict or "", "")
            await _add(db, event, run.id, run.agent, run.report, reason, outcome, run.memories)
        case "run.rechecked":
            outcome = "" if data["is_excused"] else _OUTCOMES.get(data["verdict"], "")
            await _judge(db, event, data["id"], outcome, data["reason"])
        case "run.reviewed" | "run.counted":
            await _judge(db, event, data["id"], _OUTCOMES[data["verdict"]], data["reason"])
        # Work that was claimed and handed in, with no run.
        case "tender.closed" if not data["run"] and is_agent_name(data["holder"]) and data["holder"] != NOBODY:
            name = f"{data['tender']}/{data['closings']}"
            await _add(db, event, name, data["holder"], data["evidence"], "It was accepted.", "passed", [])
        case "tender.revived" if "reversals" in data:
            if handed_in := await db.value("runs.last_handed_in", tender=data["tender"]):
                await _judge(db, event, handed_in, "failed", data["note"])


async def _remember_session(db: Session, event: Event) -> None:
    """Each persona keeps its last word. The vectors follow."""
    session, at = event.data["id"], datetime.fromisoformat(event.ts)
    topic = headline(" ".join(event.data["topic"].split()), 300)
    drafts = [
        Draft(persona, persona, "thread", f'In {session}, on "{topic}", I said: {text}', ref=session, at=at)
        for persona, text in event.data["remembered"].items()
    ]
    if drafts:
        await index.shelve(db, drafts, Embedded(None, [None] * len(drafts)))


async def _add(
    db: Session, event: Event, run: str, agent: str, report: str, reason: str, outcome: str, memories: list[str]
) -> None:
    tender = await db.row("runs.tender", id=event.data["tender"])
    if tender is None:
        raise ValueError(f"{event.data['tender']} was never minted")
    if not tender["is_mail"]:  # mail is private, and nothing verifies an answer or a team's part
        terms = {name: tender[name] for name in ("title", "body", "lane", "repo")}
        ended = datetime.fromisoformat(event.ts)
        place = {"id": run, "event": event.seq, "agent": agent, "tender": tender["id"], "ended": ended}
        await queue(db, report, reason, outcome, memories, **place, **terms)


async def queue(db: Session, report: str, reason: str, outcome: str, memories: list[str], **fields: Any) -> None:
    told = {"report": clip(scrub(report), _REPORT_CHARS), "reason": clip(scrub(reason), 1_000)}
    await db.rows("runs.add", outcome=outcome, memories=list(map(number_of, memories)), **told, **fields)


async def _judge(db: Session, event: Event, run: str, outcome: str, reason: str) -> None:
    await db.rows("runs.judge", id=run, event=event.seq, outcome=outcome, reason=clip(scrub(reason), 1_000))
