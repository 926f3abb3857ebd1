"""The answer to `why`: the story of the tender that something came from, told from the hash-chained records."""

from collections import Counter
from itertools import groupby

from tenderhall_base.stores.mongo import Doc
from tenderhall_base.wire.events import payloads
from tenderhall_base.wire.events.log import Event
from tenderhall_base.wire.events.payloads import GateRuled, Payload
from tenderhall_base.wire.provenance import Story, Told
from tenderhall_provenance import index, traces, why_wording
from tenderhall_provenance.hash_chain import Journal, events_in
from tenderhall_provenance.nodes import Ref

_MOST_EVENTS = 20_000
_USES_NAMED = 10


async def of(journal: Journal, name: str) -> Story:
    doc = await index.find(journal.db, name)
    story = Story(subject=doc["id"], tender=doc.get("tender", ""), summary="", lines=[])
    events: list[Event] = []
    if filed_under := story.tender or (doc["id"] if doc["type"] in ("approval", "council") else doc.get("council", "")):
        async for docs in journal.batches(filed_under):
            events += events_in(docs)
            if len(events) > _MOST_EVENTS:
                story.problem = f"only its first {len(events):,} records are told; an export has all"
                break
    elif "seq" in doc:
        events = events_in(await journal.db["records"].find({"_id": doc["seq"]}))
    read: list[tuple[Event, Payload | None]] = []
    for event in events:
        try:
            read.append((event, payloads.payload_of(event)))
        except ValueError:
            story.problem = f"record {event.seq}, of the type {event.type}, cannot be put into words"
    said = [data for _, data in read if data]
    story.summary = await _summary(journal, doc, said)
    asked = {(each.run, each.n): each.id for each in said if isinstance(each, payloads.ApprovalChanged)}
    for call in (each for each in said if isinstance(each, GateRuled) and each.n):
        call.approval = asked.get((call.run, call.n), "")
    for is_routine, group in groupby(read, lambda each: _is_a_routine_call(each[1])):
        together = list(group)
        calls = [data for _, data in together if isinstance(data, GateRuled)]
        for event, data in together[:1] if is_routine else together:
            if text := _calls(calls) if is_routine else why_wording.told(data, event.actor):
                ts = data.at if isinstance(data, GateRuled) and data.at else event.ts
                story.lines.append(Told(record=event.seq, ts=ts, text=text))
    if any(each.is_imported for each in said):  # An import takes each kind of record in turn.
        story.lines.sort(key=lambda line: line.ts)
    return story


def _is_a_routine_call(data: Payload | None) -> bool:
    return isinstance(data, GateRuled) and data.gate == "tool" and data.passes


def _calls(calls: list[GateRuled]) -> str:
    tools = Counter(call.about for call in calls)
    listed = ", ".join(tool if count == 1 else f"{tool} {count} times" for tool, count in tools.items())
    return f"{calls[0].agent} called {listed}; the tool gate had no objection."


async def _summary(journal: Journal, doc: Doc, said: list[Payload]) -> str:
    ref, tender = Ref.of(doc["_id"]), doc.get("tender")
    started = next((each for each in said if isinstance(each, payloads.RunStarted) and each.id == doc.get("run")), None)
    origin = f"{why_wording.who(started.agent)}'s run {started.id} on {tender}" if started else tender
    match ref.kind:
        case "tender":
            moves = [each for each in said if isinstance(each, payloads.TenderMinted | payloads.TenderMoved)]
            status = next((each.status for each in reversed(moves) if each.tender == ref.name), "only mentioned")
            return f"{ref.name} is {'in review' if status == 'review' else status}."
        case "commit" if started and started.kind in ("check", "external"):
            return f"Commit {ref.name[:12]} was handed in by {started.agent} for {tender}."
        case "commit" if origin:
            return f"Commit {ref.name[:12]} was made by {origin}."
        case "commit":
            return f"Commit {ref.name[:12]} was not made by a run of this hall, but one started from it or checked it."
        case "council":
            return f"{ref.name} is a session of the council."
        case "memory":
            source = f"was learned from {origin}" if origin else "came from no tender"
            return f"{ref.name} {source}. {await _uses(journal, ref)}"
    trace = await traces.trace(journal.db, doc["id"], 1)
    causes = [path.hops[0].from_scenario for path in trace.chain if hasattr(path, "hops")]
    return f"{ref.id}: {doc['label']}" + (f"\nIts recorded causes: {'; '.join(causes)}" if causes else "")


async def _uses(journal: Journal, memory: Ref) -> str:
    in_prompts = {"links.to": memory.key, "type": "prompt"}
    newest = await journal.db["nodes"].find(in_prompts, [("seq", -1)], _USES_NAMED, only=["tender"])
    tenders = ", ".join(dict.fromkeys(doc["tender"] for doc in newest))
    count = await journal.db["nodes"].count(in_prompts)
    return f"It was in {count} prompt(s), lately for {tenders}." if newest else "It has been in no prompt."
