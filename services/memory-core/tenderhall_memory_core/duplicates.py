"""The rules for duplicate claims: a known one only gains a source, and a newer fact supersedes an older."""

from collections.abc import Sequence
from dataclasses import replace

from tenderhall_memory_core.language.sameness import says_the_same, updates
from tenderhall_memory_core.recall.candidates import by_words
from tenderhall_memory_core.recall.question import Query, pose
from tenderhall_memory_core.storage import memory_rows
from tenderhall_memory_core.storage.kinds import EVERYONE, readers_for
from tenderhall_memory_core.storage.memory_rows import Draft
from tenderhall_memory_core.storage.postgres import Row, Session
from tenderhall_memory_core.storage.vector_spaces import Embedded

_COMPARED = 20
_ADVICE = ("lesson", "fact")


async def absorb(db: Session, drafts: Sequence[Draft], embedded: Embedded) -> tuple[list[int], list[int]]:
    """Stores the drafts that add something. Returns the id of each draft, and the ids that are new."""
    ids, added = [], []
    for draft, vector in zip(drafts, embedded.vectors, strict=True):
        alike = await _lookalikes(db, draft)
        same = [row for row in alike if says_the_same(draft.text, row["text"])]
        if twin := next((row for row in same if _stands_for(row, draft)), None):
            # An agent's bare word must not keep alive a shared claim whose own run is rejected later.
            if draft.run or twin["reader"] == draft.reader:
                await db.rows("index.add_sources", ids=[twin["id"]], runs=[draft.run])
            ids.append(twin["id"])
        elif forgotten := await _forgotten_twin(db, draft):
            ids.append(forgotten)
        else:
            (memory,), fresh = await memory_rows.add(db, [draft], replace(embedded, vectors=[vector]))
            outdated = [row for row in alike if _is_outdated(row, draft) or (row in same and _gives_way(row, draft))]
            await memory_rows.archive(db, [row["id"] for row in outdated if row["id"] != memory], "superseded", memory)
            ids.append(memory)
            added += fresh
    return ids, added


async def _lookalikes(db: Session, draft: Draft) -> list[Row]:
    kinds = _ADVICE if draft.kind in _ADVICE else [draft.kind]
    question = await pose(db, Query(draft.text, readers_for(draft.agent), kinds, {"words"}))
    rows = await db.rows("index.by_id", ids=await by_words(db, question, _COMPARED))
    in_scope = [row for row in rows if row["repo"] in ("", draft.repo) or not draft.run]
    return [row for row in in_scope if row["warning"] == draft.warning]


async def _forgotten_twin(db: Session, draft: Draft) -> int | None:
    """Finds a forgotten memory that says the same, since no run may bring back what a person had forgotten."""
    rows = await db.rows("index.forgotten", readers=readers_for(draft.agent)) if draft.run else []
    return next((row["id"] for row in rows if says_the_same(draft.text, row["text"])), None)


def _stands_for(row: Row, draft: Draft) -> bool:
    """Returns whether the draft would add nothing to a row that says the same."""
    if row["reader"] not in (draft.reader, EVERYONE):
        return False
    if draft.run:
        return not (draft.subject and row["subject"]) or draft.subject == row["subject"]
    return not row["repo"] and (not draft.subject or (draft.subject, draft.reader) == (row["subject"], row["reader"]))


def _gives_way(row: Row, draft: Draft) -> bool:
    """Returns whether a row that says the same is the draft's earlier form, before it was shared or had a subject."""
    return bool(row["run"] == draft.run if draft.run else row["reader"] == draft.reader and not row["subject"])


def _is_outdated(row: Row, draft: Draft) -> bool:
    """With no subject to go by, a run never supersedes a person's fact, nor a private claim a shared one."""
    may_replace = draft.reader in (row["reader"], EVERYONE) and (row["run"] or not draft.run)
    is_older_fact = row["kind"] == draft.kind == "fact" and row["at"] <= draft.at
    return may_replace and is_older_fact and not (draft.subject and row["subject"]) and updates(draft.text, row["text"])
