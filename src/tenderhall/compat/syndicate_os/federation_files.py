"""The files of syndicate-os's federation, as records."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from pydantic import ValidationError

from tenderhall.compat.syndicate_os.fields import LINE, Entry, key_of
from tenderhall.compat.syndicate_os.paths import Folder
from tenderhall_base.wire.common import describe
from tenderhall_base.wire.operations import imports

Placed = tuple[str, imports.Old]


def each(folder: Folder, entries: Iterable[Entry], read: Callable[[Entry], imports.Old]) -> Iterator[Placed]:
    for entry in entries:
        try:
            yield entry.where, read(entry)
        except ValidationError as error:
            folder.report.skip(entry.where, describe(error))


def records(folder: Folder) -> Iterator[Placed]:
    """Yields tenders first, since other records name them, and mail last, when its readers are known."""
    yield from _tenders_and_outcomes(folder)
    yield from each(folder, folder.entries("altruism.json", "altruism", "self"), _balance)
    yield from each(folder, folder.lines("board.jsonl", "message"), _post)
    acks = [entry for entry in folder.lines("acks.jsonl", "agent") if entry.fields.get("action") != "claim"]
    yield from each(folder, acks, _ack)
    yield from each(folder, folder.entries("edges.json", "source", "target"), _edge)
    yield from each(folder, folder.lines("inbox.jsonl", "message"), _mail)


def _tenders_and_outcomes(folder: Folder) -> Iterator[Placed]:
    tenders = list(each(folder, folder.entries("tenders.json", "title", "status"), _tender))
    by_id, closings = defaultdict(list), defaultdict(list)
    unplaced = [tender for _, tender in tenders if isinstance(tender, imports.OldTender)]
    for tender in sorted(unplaced, key=lambda tender: tender.at):
        by_id[tender.id].append(tender)
    orphans = []
    for where, outcome in each(folder, folder.lines("outcomes.jsonl", "tender", "evidence"), _outcome):
        assert isinstance(outcome, imports.OldOutcome)
        # An outcome from before its tender was minted belongs to an earlier tender with that id.
        if owners := [tender for tender in by_id[outcome.tender] if tender.at <= outcome.at]:
            closings[owners[-1].key].append((where, outcome))
        else:
            orphans.append((where, outcome))
    for tender in (tender for same_id in by_id.values() for tender in same_id):
        outcomes = sorted(closings[tender.key], key=lambda placed: placed[1].at)
        tender.outcomes = [outcome.key for _, outcome in outcomes[-imports.MAX_OUTCOMES :]]
        if tender.status == "closed":
            last = outcomes.pop()[1] if outcomes else None
            tender.closed_by = (last and last.agent) or tender.awarded_to or tender.claimed_by or imports.NOBODY
            tender.evidence = tender.evidence or (last.evidence if last else "")
        for where, _ in outcomes:
            later = "closed again later, and keeps its last outcome" if tender.status == "closed" else "opened again"
            folder.report.skip(where, f"{tender.id} was {later}")
    yield from tenders + orphans


def _tender(entry: Entry) -> imports.OldTender:
    name, created = entry.name("id") or entry.label, entry.time("created")
    people = {field: entry.name(field) for field in ("created_by", "claimed_by", "awarded_to")}
    status = entry.name("status").lower()
    if status in ("claimed", "awarded") and (people["awarded_to"] or people["claimed_by"]) in ("", imports.NOBODY):
        entry.note(f"it was {status} with no agent's name, so it is open for a claim")
        status, people = "minted", people | {"claimed_by": "", "awarded_to": ""}
    identity = (name, entry.fields.get("created"), entry.fields.get("title"))
    return imports.OldTender.model_validate(
        {"key": key_of("tenders", *identity), "at": created, "id": name, "status": status, "closed_by": ""}
        | {"title": entry.text("title", LINE), "lane": entry.name("lane"), "updated": entry.time("updated", created)}
        | {field: entry.text(field) for field in ("item", "acceptance", "evidence")}
        | people
    )


def _key(kind: str, entry: Entry, *fields: str) -> str:
    return key_of(kind, *map(entry.fields.get, ("ts", *fields)))


def _outcome(entry: Entry) -> imports.OldOutcome:
    return imports.OldOutcome(
        key=_key("outcomes", entry, "tender", "agent", "evidence"),
        at=entry.time("ts"),
        tender=entry.name("tender"),
        agent=entry.name("agent"),
        evidence=entry.text("evidence"),
    )


def _balance(entry: Entry) -> imports.OldBalance:
    last = entry.fields.get("last")
    entry.fields["ts"] = last.get("ts") if isinstance(last, dict) else None
    return imports.OldBalance(
        key=key_of("balances", entry.label),
        at=entry.time("ts"),
        agent=entry.label,
        totals={"altruism": entry.fields.get("altruism", 0), "self": entry.fields.get("self", 0)},
        events=entry.fields.get("events", 1),
    )


def _message(kind: str, entry: Entry) -> dict[str, object]:
    return {
        "key": _key(kind, entry, "id", "from", "to", "message"),
        "at": entry.time("ts"),
        "id": entry.name("id"),
        "sender": entry.name("from"),
        "to": entry.name("to"),
        "message": entry.text("message"),
        "mission_id": entry.text("mission_id", LINE),
    }


def _post(entry: Entry) -> imports.OldPost:
    more = {"tags": entry.names("tags", 50), "reply_to": entry.text("reply_to", LINE)}
    return imports.OldPost.model_validate(_message("posts", entry) | more)


def _mail(entry: Entry) -> imports.OldMail:
    return imports.OldMail.model_validate(_message("mail", entry) | {"read": entry.fields.get("read") or False})


def _ack(entry: Entry) -> imports.OldAck:
    key = _key("acks", entry, "agent", "mission_id")
    at, agent = entry.time("ts"), entry.name("agent")
    return imports.OldAck(key=key, at=at, agent=agent, mission_id=entry.text("mission_id", LINE))


def _edge(entry: Entry) -> imports.OldEdge:
    told = {field: entry.text(field, LINE) for field in ("source", "target", "label")}
    return imports.OldEdge.model_validate({"key": _key("edges", entry, *told), "at": entry.time("ts"), **told})
