"""`why`: the story of the tender that something came from, told from the hash-chained records."""

from collections import Counter
from itertools import groupby

from tenderhall_base.stores.mongo import Doc
from tenderhall_base.wire.events import Event
from tenderhall_base.wire.provenance import Story, Told
from tenderhall_provenance import index, story_lines, traces
from tenderhall_provenance.hash_chain import UNDESCRIBABLE, Journal, events_in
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
    story.summary = await _summary(journal, doc, events)
    asked = {(each.data["run"], each.data["n"]): each.data["id"] for each in events if each.type == "approval.asked"}
    for call in (each.data for each in events if each.type == "gate.ruled" and each.data["n"]):
        call["approval"] = asked.get((call["run"], call["n"]), "")
    for is_routine, group in groupby(events, _is_a_routine_call):
        together = list(group)
        lines = [(together[0], _calls(together))] if is_routine else [(event, _told(event)) for event in together]
        story.lines += [
            Told(record=event.seq, ts=event.data.get("at", event.ts), text=text) for event, text in lines if text
        ]
    if any(event.data.get("is_imported") for event in events):  # an import takes each kind of record in turn
        story.lines.sort(key=lambda line: line.ts)
    return story


def _told(event: Event) -> str:
    try:
        return story_lines.told(event)
    except UNDESCRIBABLE:
        return f"A record of the type {event.type} cannot be put into words."


def _is_a_routine_call(event: Event) -> bool:
    return event.type == "gate.ruled" and (event.data["gate"], event.data["verdict"]) == ("tool", "Flourishing")


def _calls(events: list[Event]) -> str:
    tools = Counter(event.data["about"] for event in events)
    listed = ", ".join(tool if count == 1 else f"{tool} {count} times" for tool, count in tools.items())
    return f"{events[0].data['agent']} called {listed}; the tool gate had no objection."


async def _summary(journal: Journal, doc: Doc, events: list[Event]) -> str:
    ref, tender = Ref.of(doc["_id"]), doc.get("tender")
    started = next(
        (each.data for each in events if each.type == "run.started" and each.data["id"] == doc.get("run")), None
    )
    origin = f"{story_lines.who(started['agent'])}'s run {started['id']} on {tender}" if started else tender
    match ref.kind:
        case "tender":
            moves = [
                each.data["status"] for each in events if "status" in each.data and each.data.get("tender") == ref.name
            ]
            return (
                f"{ref.name} is {'in ' * (moves[-1] == 'review')}{moves[-1]}."
                if moves
                else f"{ref.name} is only mentioned."
            )
        case "commit" if started and started["kind"] in ("check", "external"):
            return f"Commit {ref.name[:12]} was handed in by {started['agent']} for {tender}."
        case "commit":
            made = (
                f"was made by {origin}"
                if origin
                else "was not made by a run of this hall, but one started from it or checked it"
            )
            return f"Commit {ref.name[:12]} {made}."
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
