"""The choice of memories for a preamble. It changes nothing: a memory counts as used once its run has ended."""

import random
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from tenderhall_base.wire.memory.memories import Awake, Hit, Wake
from tenderhall_memory_core import mind_access
from tenderhall_memory_core.context import Core
from tenderhall_memory_core.mind import affect, utility
from tenderhall_memory_core.recall import expansion, search
from tenderhall_memory_core.recall.question import Query, pose
from tenderhall_memory_core.storage.kinds import number_of
from tenderhall_memory_core.storage.postgres import Session
from tenderhall_memory_core.storage.scopes import Scopes
from tenderhall_memory_core.storage.vector_spaces import Embedded
from tenderhall_memory_core.wake import preamble
from tenderhall_memory_core.wake.preamble import Line

_MOST = {"identity": 3, "procedures": 5, "hits": 5, "cases": 4, "lessons": 5, "shared": 3, "graph": 3}
_KINDS = {
    "identity": ["identity"],
    "procedures": ["procedure"],
    "hits": ["fact", "thread"],
    "cases": ["case"],
    "lessons": ["lesson"],
}
_ALWAYS = ("identity", "procedures")
_LOOKED_AT, _CORE, _COMMUNITIES = 20, 3, 2
_LOOKED_AT_FOR_THE_PAST = 200  # The best may all be too new.


def _latest_time_in(hit: Hit) -> datetime:
    """The librarian's digest of a week is dated at that week's start."""
    return hit.at + timedelta(weeks=int(hit.kind == "thread" and not hit.run))


class _Choice:
    def __init__(self, agent: str, dice: random.Random | None, before: datetime | None) -> None:
        self._agent, self._dice, self._before = agent, dice, before
        self._seen: set[str] = set()
        self.sections: dict[str, list[Hit]] = {name: [] for name in _MOST}

    def offer(self, section: str, hits: Sequence[Hit]) -> None:
        for hit in (hit for hit in hits if not (self._before and _latest_time_in(hit) >= self._before)):
            is_anothers = section in ("hits", "lessons") and hit.run and hit.agent != self._agent
            name = "shared" if is_anothers else section
            # The same failure, told again, would crowd out what worked.
            key = hit.text.partition("\n")[0] if hit.warning else hit.id
            if key not in self._seen and len(self.sections[name]) < _MOST[name]:
                self._seen.add(key)
                if section in _ALWAYS or not (self._dice and utility.sits_out(hit.q, self._dice)):
                    self.sections[name].append(hit)

    def ids(self) -> list[int]:
        return [number_of(hit.id) for name, hits in self.sections.items() if name not in _ALWAYS for hit in hits]


async def wake(core: Core, agent: str, request: Wake, scopes: Scopes, run: str = "") -> Awake:
    """Returns an agent's preamble. Doubted memories are sometimes left out, but only in a `run`."""
    cue = request.cue.strip()
    # A task is no question: the names and dates in it do not ask for an author or a period.
    signals = core.signals - {"form"} - ({"author", "time"} if run else set())
    query = replace(await mind_access.query_of(core, agent, cue, signals, scopes), lane=request.lane)
    embedded = await search.embedding(core, cue, signals)
    choice = _Choice(agent, random.Random(run) if run and core.has("utility") else None, request.before)
    most = _LOOKED_AT_FOR_THE_PAST if request.before else _LOOKED_AT
    async with core.db.read() as db:
        for section, kinds in _KINDS.items():
            narrowed = replace(query, kinds=kinds, only_related=section not in _ALWAYS)
            choice.offer(section, await _best(core, db, narrowed, embedded, most))
        await _add_context(core, db, query, choice)
        themes = await db.rows("graph.communities_of", ids=choice.ids(), limit=_COMMUNITIES)
        feeling, goals, narrative = mind_access.outlook(core, mind := await mind_access.load(db, agent), scopes)
    if request.before:  # These have no time of their own.
        themes, feeling, goals, narrative = [], None, [], ""
    sections = choice.sections.items()
    lines = {name: [preamble.line_for(hit, agent) for hit in hits] for name, hits in sections}
    lines["communities"] = [Line(f"{theme['summary']} ({theme['size']} memories)") for theme in themes]
    record = [narrative, affect.in_words(feeling) if feeling and mind.sessions else ""]
    lines["self"] = [Line(text) for text in record if text]
    lines["goals"] = [Line(goal.text) for goal in goals]
    text, used = preamble.compose(lines, request.tokens or core.config.wake_tokens)
    return Awake(
        preamble=text,
        tokens=preamble.tokens_in(text),
        memories=used,
        affect=feeling,
        goals=goals,
        narrative=narrative,
        problem=embedded.problem,
    )


async def _best(core: Core, db: Session, query: Query, embedded: Embedded, most: int) -> list[Hit]:
    question = await pose(db, query)
    can_rank = query.text and question.shelves
    hits = await search.as_hits(db, await search.rank(core, db, question, embedded, most) if can_rank else [])
    if question.shelves and not (query.only_related and query.text):
        newest = await db.column("recall.newest", shelves=question.shelf_ids, limit=most)
        hits += [search.hit_of(row, {}) for row in await db.rows("index.by_id", ids=newest) if question.may_get(row)]
    return hits


async def _add_context(core: Core, db: Session, query: Query, choice: _Choice) -> None:
    """Offers the core memories, whatever the cue, and those that the graph joins to the chosen ones."""
    question = await pose(db, replace(query, text=""))
    if core.has("promotion"):
        for row in filter(question.may_get, await db.rows("recall.core", shelves=question.shelf_ids, limit=_CORE)):
            choice.offer("lessons" if row["kind"] == "lesson" else "hits", [search.hit_of(row, {})])
    links = sorted(await expansion.links(core.projection, db, choice.ids()), key=lambda link: link[2])
    weights = {other: weight for _, other, weight in links}
    rows = await db.rows("index.by_id", ids=sorted(weights, key=weights.__getitem__, reverse=True))
    visible = filter(question.may_get, rows)
    hits = [search.hit_of(row, {"graph": weights[row["id"]]}) for row in visible if row["kind"] != "case"]
    choice.offer("graph", hits)
