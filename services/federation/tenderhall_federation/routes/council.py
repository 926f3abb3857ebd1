from typing import Annotated

from fastapi import APIRouter, Path

from tenderhall_base.redaction import scrub
from tenderhall_base.stores.mongo import Database
from tenderhall_base.wire.common import Name, Receipt
from tenderhall_base.wire.council import (
    Backtest,
    Catalogue,
    Channel,
    ChannelChange,
    Conversation,
    CouncilSession,
    Entries,
    Entry,
    FindingTerms,
    Library,
    NewEntry,
    NewOutcome,
    NewSession,
    Preview,
    Resumption,
    Reveal,
    Sessions,
    Turns,
    Word,
)
from tenderhall_council import planner
from tenderhall_federation.council import (
    channels,
    commands,
    conclusions,
    findings,
    models,
    outcomes,
    rules_and_topics,
    sessions,
)
from tenderhall_federation.routes.dependencies import (
    OPEN_READ,
    After,
    Cursor,
    Limit,
    Member,
    MemberCommand,
    Operator,
    OperatorCommand,
    TheHall,
    Wait,
)

router = APIRouter(prefix="/council", tags=["council"])

Number = Annotated[int, Path(ge=1, le=2**53)]


@router.get("/library", dependencies=OPEN_READ)
async def read_library(hall: TheHall) -> Library:
    """Personas, advisors, formats, and frames with their track records."""
    library, records = commands.library(hall.config).listing(), await outcomes.frame_records(hall.db)
    for frame in library.frames:
        frame.record = records.get(frame.name, frame.record)
    return library


@router.get("/models")
async def read_models(hall: TheHall, _: Operator) -> Catalogue:
    await hall.charter.refresh()
    found = await models.on_offer(hall.db, hall.store.rules.charter)
    shown = [each.model_copy(update={"url": scrub(each.url)}) for each in found]
    return Catalogue(models=shown, local_only=hall.config.council.local_only)


@router.post("/preview")
async def preview(hall: TheHall, command: MemberCommand, body: NewSession) -> Preview:
    """Who would sit, and which model would speak. It calls none, and stores nothing."""
    prepared = await commands.prepare(hall.db, hall.config, hall.store.rules, command.caller, body)
    return planner.preview_of(prepared.plan, prepared.models, prepared.budget_usd)


@router.post("/sessions")
async def convene(hall: TheHall, command: MemberCommand, body: NewSession) -> Receipt:
    prepared = await commands.prepare(hall.db, hall.config, hall.store.rules, command.caller, body)
    if hall.memory and command.caller.is_operator:
        await commands.remind(prepared, hall.memory, hall.config.tokens["operator"], hall.store.rules)
    return await command(Receipt, lambda tx: commands.convene(tx, body, prepared))


@router.get("/sessions")
async def list_sessions(
    hall: TheHall, caller: Member, due: bool = False, limit: Limit = 50, cursor: Cursor = None
) -> Sessions:
    """With `due`, those whose check-in has fallen due."""
    return await sessions.listing(hall.db, caller, due, limit, cursor)


@router.get("/sessions/{session_id}")
async def read_session(hall: TheHall, caller: Member, session_id: Name, wait: Wait = 0) -> CouncilSession:
    """With `wait`, as soon as it has ended."""
    return await hall.store.signals.until(
        sessions.topic(session_id),
        lambda: sessions.read(hall.db, session_id, caller),
        lambda seen: seen.state != "running",
        wait,
    )


@router.get("/sessions/{session_id}/turns")
async def read_turns(hall: TheHall, caller: Member, session_id: Name, after: After = 0, wait: Wait = 0) -> Turns:
    """In the order in which they ended, each with all that its speaker was shown."""

    async def look(db: Database) -> Turns:
        return await sessions.turns_of(db, await sessions.read(db, session_id, caller), after)

    return await hall.store.signals.until(
        sessions.topic(session_id),
        lambda: hall.db.read(look),
        lambda seen: seen.turns or seen.state != "running",
        wait,
    )


@router.post("/sessions/{session_id}/resume")
async def resume_session(
    hall: TheHall, command: MemberCommand, session_id: Name, body: Resumption | None = None
) -> Receipt:
    local_only = hall.config.council.local_only
    return await command(
        Receipt, lambda tx: commands.resume(tx, session_id, body or Resumption(), local_only=local_only)
    )


@router.post("/sessions/{session_id}/cancel")
async def cancel_session(command: MemberCommand, session_id: Name) -> Receipt:
    return await command(Receipt, lambda tx: commands.cancel(tx, session_id))


@router.post("/sessions/{session_id}/reveal")
async def reveal(command: MemberCommand, session_id: Name, body: Reveal | None = None) -> Receipt:
    return await command(Receipt, lambda tx: conclusions.reveal(tx, session_id, body or Reveal()))


@router.post("/sessions/{session_id}/outcomes")
async def record_outcome(command: OperatorCommand, session_id: Name, body: NewOutcome) -> Receipt:
    return await command(Receipt, lambda tx: outcomes.record(tx, session_id, body))


@router.post("/sessions/{session_id}/findings/{n}/tender")
async def tender_from(command: MemberCommand, session_id: Name, n: Number, body: FindingTerms | None = None) -> Receipt:
    return await command(Receipt, lambda tx: findings.tender_from(tx, session_id, n, body or FindingTerms()))


@router.get("/backtest")
async def read_backtest(hall: TheHall, _: Operator, limit: Limit = 50) -> Backtest:
    return await outcomes.backtest(hall.db, limit)


@router.get("/channels/{name}")
async def read_channel(hall: TheHall, _: Member, name: Word) -> Channel:
    return await channels.read(hall.db, name)


@router.post("/channels/{name}")
async def change_channel(hall: TheHall, command: OperatorCommand, name: Word, body: ChannelChange) -> Channel:
    library, found = commands.library(hall.config), await models.on_offer(hall.db, hall.store.rules.charter)
    return await command(Channel, lambda tx: channels.change(tx, name, body, library, found))


@router.get("/channels/{name}/conversation")
async def read_conversation(
    hall: TheHall, _: Operator, name: Word, limit: Limit = 20, cursor: Cursor = None
) -> Conversation:
    return await channels.conversation(hall.db, name, limit, cursor)


@router.get("/rules")
async def list_rules(hall: TheHall, caller: Member) -> Entries:
    """Only the operator's reach a prompt."""
    return await rules_and_topics.listing(hall.db, caller, "rule")


@router.post("/rules")
async def teach(command: MemberCommand, body: NewEntry) -> Entry:
    return await command(Entry, lambda tx: rules_and_topics.add(tx, "rule", body))


@router.post("/rules/{n}/remove")
async def forget(command: MemberCommand, n: Number) -> Entry:
    return await command(Entry, lambda tx: rules_and_topics.remove(tx, "rule", n))


@router.get("/topics")
async def list_topics(hall: TheHall, caller: Member) -> Entries:
    return await rules_and_topics.listing(hall.db, caller, "topic")


@router.post("/topics")
async def queue_topic(command: MemberCommand, body: NewEntry) -> Entry:
    return await command(Entry, lambda tx: rules_and_topics.add(tx, "topic", body))


@router.post("/topics/{n}/remove")
async def unqueue_topic(command: MemberCommand, n: Number) -> Entry:
    return await command(Entry, lambda tx: rules_and_topics.remove(tx, "topic", n))
