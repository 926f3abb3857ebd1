"""Storing claims with care: one that is known only gains a source, and a newer fact supersedes an older."""

from collections.abc import Sequence
from dataclasses import replace

from tenderhall_memory_core import shelving
from tenderhall_memory_core.kinds import EVERYONE, readers_for
from tenderhall_memory_core.language.sameness import says_the_same, updates
from tenderhall_memory_core.postgres import Row, Session
from tenderhall_memory_core.recall.gathering import by_words
from tenderhall_memory_core.recall.question import Query, pose
from tenderhall_memory_core.shelving import Draft
from tenderhall_memory_core.spaces import Embedded

_COMPARED = 20
_ADVICE = ("lesson", "fact")


async def absorb(db: Session, drafts: Sequence[Draft], embedded: Embedded) -> tuple[list[int], list[int]]:
    """The id of each draft, and the ids that are new."""
    ids, added = [], []
    for draft, vector in zip(drafts, embedded.vectors, strict=True):
        alike = await _lookalikes(db, draft)
        if twin := next((row for row in alike if _is_twin(draft, row)), None):
            # An agent's bare word must not keep alive a shared claim whose own run is rejected later.
            if draft.run or twin["reader"] == draft.reader:
                await db.rows("shelving.add_sources", ids=[twin["id"]], runs=[draft.run])
            ids.append(twin["id"])
            continue
        (memory,), fresh = await shelving.shelve(db, [draft], replace(embedded, vectors=[vector]))
        await shelving.archive(db, [row["id"] for row in alike if _is_outdated(row, draft)], "superseded", memory)
        ids.append(memory)
        added += fresh
    return ids, added


async def _lookalikes(db: Session, draft: Draft) -> list[Row]:
    kinds = _ADVICE if draft.kind in _ADVICE else [draft.kind]
    question = await pose(db, Query(draft.text, readers_for(draft.agent), kinds, {"words"}))
    rows = await db.rows("shelving.by_id", ids=await by_words(db, question, _COMPARED))
    return [
        row
        for row in rows
        if row["warning"] == draft.warning and (row["repo"] == draft.repo or not (row["repo"] and draft.repo))
    ]


def _is_twin(draft: Draft, row: Row) -> bool:
    are_apart = draft.subject and row["subject"] and draft.subject != row["subject"]
    return not are_apart and says_the_same(draft.text, row["text"])


def _is_outdated(row: Row, draft: Draft) -> bool:
    """A private claim never supersedes a shared one."""
    may_replace = (
        draft.reader in (row["reader"], EVERYONE) and row["kind"] == draft.kind == "fact" and row["at"] <= draft.at
    )
    return may_replace and not (draft.subject and row["subject"]) and updates(draft.text, row["text"])
