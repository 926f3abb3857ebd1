"""The queue of runs to learn from. It is filled from the event log, and commits with its position in that log."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime

from psycopg.types.json import Jsonb

from tenderhall_base.errors import Unavailable
from tenderhall_base.redaction import scrub
from tenderhall_base.text import clean, clip, headline
from tenderhall_base.wire.common import is_agent_name
from tenderhall_base.wire.events import payloads
from tenderhall_base.wire.events.log import Event
from tenderhall_base.wire.memory.memories import Outcome
from tenderhall_base.wire.operations.imports import NOBODY
from tenderhall_base.wire.verdicts import HALTS, LOSSES, WINS, Verdict
from tenderhall_memory_core.context import Core
from tenderhall_memory_core.storage import memory_rows, scopes
from tenderhall_memory_core.storage.kinds import number_of
from tenderhall_memory_core.storage.memory_rows import Draft
from tenderhall_memory_core.storage.postgres import Postgres, Row, Session
from tenderhall_memory_core.storage.vector_spaces import Embedded

# Any other verdict says nothing of the work: it awaits review, or the fault was not the agent's.
_LEARNED_FROM: dict[Outcome, tuple[Verdict, ...]] = {"passed": WINS, "blocked": HALTS, "failed": LOSSES}
_OUTCOMES: dict[str, Outcome] = {each: outcome for outcome, verdicts in _LEARNED_FROM.items() for each in verdicts}
_ENDINGS = {"run.ended", "run.reviewed", "run.counted", "run.rechecked"}
_ENDINGS |= {"tender.closed", "tender.revived", "council.concluded"}
_REPORT_CHARS = 20_000

log = logging.getLogger(__name__)


async def position(postgres: Postgres) -> int:
    async with postgres.read() as db:
        return int((await db.rows("store.state"))[0]["event"])


async def append(core: Core, events: list[Event]) -> None:
    """Queues what the events tell, in one transaction. If that breaks, each half goes alone, down to the bad event."""
    try:
        async with core.db.write() as db:
            reached, intake = (await db.rows("store.state"))[0]["event"], _Intake(db)
            for event in (event for event in events if event.seq > reached):
                await intake.take(event)
            await intake.flush()
            await db.rows("runs.advance", event=events[-1].seq)
    except Unavailable:
        raise
    except Exception as error:
        if half := len(events) // 2:
            await append(core, events[:half])
            await append(core, events[half:])
            return
        log.error("parked event %d (%s): %r", events[0].seq, events[0].type, error)
        async with core.db.write() as db:
            await db.rows("runs.park", event=events[0].seq, problem=clean(repr(error)))
            await db.rows("runs.advance", event=events[0].seq)
    if any(event.type in _ENDINGS for event in events):
        core.background.nudge()


async def work_on(postgres: Postgres, runs: Sequence[Row], step: Callable[[Sequence[Row]], Awaitable[None]]) -> bool:
    """Runs `step` on the runs together, or if that breaks, on each alone. Returns whether there were any.

    A run that breaks its step is parked, so that it does not hold up those behind it. An outage is waited out.
    """
    if not runs:
        return False
    try:
        await step(runs)
    except Unavailable:
        raise
    except Exception as error:
        if len(runs) > 1:
            for run in runs:
                await work_on(postgres, [run], step)
            return True
        log.exception("parked run %s", runs[0]["id"])
        async with postgres.write() as db:
            await db.rows("runs.park", event=runs[0]["event"], problem=clean(repr(error)))
            await db.rows("runs.give_up", id=runs[0]["id"], outcome=runs[0]["outcome"])
    return True


class _Intake:
    """Most events add a tender or a run. Those are gathered, and written before any statement that may read them."""

    def __init__(self, db: Session) -> None:
        self._db = db
        self._tenders: list[Row] = []
        self._runs: list[Row] = []

    async def take(self, event: Event) -> None:
        db = self._db
        match data := payloads.payload_of(event):
            case payloads.TenderMinted():
                tender: Row = {"id": data.tender, "title": scrub(data.title), "body": scrub(clip(data.body, 2_000))}
                tender |= {"lane": data.lane, "repo": data.repo, "kin": [*data.after, *data.ancestors]}
                # A peer could otherwise teach an agent what it likes, for work on the operator's own tenders.
                is_unjudged = bool(data.answers or data.peer or (data.team and data.team.is_part))
                self._tenders.append(tender | {"is_mail": is_unjudged, "scope": scopes.at(data.repo, data.folder)})
            case payloads.TenderAmended() if repo := (changed := data.as_stored()).get("repo"):
                await self.flush()
                scope = scopes.at(repo, changed.get("folder", ""))
                await db.rows("runs.move_tender", id=data.tender, repo=repo, scope=scope)
            case payloads.CouncilChanged(type="council.concluded"):
                await _remember_session(db, event, data)
            case payloads.RunEnded() if data.is_attempt:
                printed = " ".join(data.check_output.split())[-400:] if data.verdict == Verdict.CHECK_FAILED else ""
                reason = f"{data.reason} It printed: {printed}" if printed else data.reason
                report = "" if data.remote else data.report  # A stranger must not write into other agents' prompts.
                run = {"id": data.id, "agent": data.agent, "report": report, "memories": data.memories}
                # Work that was only interrupted is judged as one. Work that was sent back for a revision is not.
                if (earlier := data.continuation) and earlier.cause in ("suspension", "answer"):
                    await db.rows("runs.hand_on", id=data.id, tender=data.tender, earlier=earlier.run)
                run["commit"] = data.commit or data.base
                self._add_run(event, data.tender, run | {"outcome": _outcome_of(data), "reason": reason})
            case payloads.RunRejudged():
                await self.flush()
                await _judge(db, event, data.id, _outcome_of(data), data.reason)
            # This work was claimed and handed in, with no run.
            case payloads.TenderMoved(type="tender.closed", run=""):
                if is_agent_name(data.holder) and data.holder != NOBODY:
                    run = {"id": f"{data.tender}/{data.closings}", "agent": data.holder, "report": data.evidence}
                    run |= {"memories": [], "commit": "", "outcome": "passed", "reason": "It was accepted."}
                    self._add_run(event, data.tender, run)
            case payloads.TenderMoved(type="tender.revived") if data.reversals:
                await self.flush()
                if handed_in := await db.value("runs.last_handed_in", tender=data.tender):
                    await _judge(db, event, handed_in, "failed", data.note)

    async def flush(self) -> None:
        db, tenders, runs = self._db, self._tenders, self._runs
        self._tenders, self._runs = [], []
        if tenders:
            await db.rows("runs.add_tenders", rows=Jsonb(tenders))
        if not runs:
            return
        known = {row["id"]: row for row in await db.rows("runs.tenders", ids=[run["tender"] for run in runs])}
        for run in runs:
            if run["tender"] not in known:
                raise ValueError(f"{run['tender']} was never minted")
            run.update({name: known[run["tender"]][name] for name in ("title", "body", "lane", "repo", "scope")})
        # Mail is private, and nothing verifies an answer or a team's part.
        await add(db, [run for run in runs if not known[run["tender"]]["is_mail"]])

    def _add_run(self, event: Event, tender: str, run: Row) -> None:
        self._runs.append(run | {"event": event.seq, "tender": tender, "ended": datetime.fromisoformat(event.ts)})


def _outcome_of(run: payloads.RunEnded | payloads.RunRejudged) -> str:
    return "" if run.is_excused else _OUTCOMES.get(run.verdict or "", "")


async def _remember_session(db: Session, event: Event, data: payloads.CouncilChanged) -> None:
    """Stores each persona's last word in a session. The vectors follow later."""
    session, at = data.id, datetime.fromisoformat(event.ts)
    topic = headline(" ".join(data.topic.split()), 300)
    drafts = [
        Draft(persona, persona, "thread", f'In {session}, on "{topic}", I said: {text}', ref=session, at=at)
        for persona, text in data.remembered.items()
    ]
    if data.revision:
        said_before = await db.column("index.of_session", readers=list(data.remembered), ref=session)
        await memory_rows.archive(db, said_before, "withdrawn", reason=f"{session} was resumed, and concluded anew.")
    if drafts:
        await memory_rows.add(db, drafts, Embedded(None, [None] * len(drafts)))


async def add(db: Session, runs: Sequence[Row]) -> None:
    await db.rows("runs.add", rows=Jsonb([_as_stored(run) for run in runs]))


def _as_stored(run: Row) -> Row:
    scrubbed = {"report": clip(scrub(run["report"]), _REPORT_CHARS), "reason": clip(scrub(run["reason"]), 1_000)}
    return run | scrubbed | {"memories": list(map(number_of, run["memories"])), "ended": run["ended"].isoformat()}


async def _judge(db: Session, event: Event, run: str, outcome: str, reason: str) -> None:
    await db.rows("runs.judge", id=run, event=event.seq, outcome=outcome, reason=clip(scrub(reason), 1_000))
