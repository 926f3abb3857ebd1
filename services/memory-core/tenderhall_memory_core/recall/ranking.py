"""The score of a memory: a sum of signals, so that it can be explained. Pure.

The weights of words, meaning, neighbours, author, time and form were fitted together, as log odds of being evidence.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from tenderhall_base.wire.memory import Signal
from tenderhall_memory_core.mind import affect, decay
from tenderhall_memory_core.recall.question import Question

# People tell of a thing some days after it happened.
TOLD_WITHIN = timedelta(days=14)

_K1, _B = 1.2, 0.75
_MEANING, _BM25, _COVERAGE = 5.0, 1.5, 2.8
_NEIGHBOURS = {-2: 0.8, -1: 0.4, 1: 0.1, 2: 0.7}
_ANSWERS_A_QUESTION, _BEST_IN_THREAD, _IN_PLACE_OF_NEIGHBOURS = 1.7, 3.6, 1.0
_SOLE_AUTHOR, _FIRST_AUTHOR = 2.4, 1.3
_DURING, _SOON_AFTER, _TELLS_TIME = 5.3, 4.0, 2.5
_LENGTH, _OPENS, _ENDS_ASKING = 0.35, 1.6, -0.75
_GRAPH, _COMMUNITY = 0.6, 0.1
# These are shares of a memory's own relevance, so that none of them can lift what is beside the point.
_UTILITY, _FRESHNESS, _FOCUS_GOAL, _OTHER_GOAL = 1.2, 0.04, 0.15, 0.05
_SAME_LANE, _SAME_REPO, _OTHER_REPO = 0.1, 0.15, -0.25

_RELATED_LIKENESS, _RELATED_SHARE, _ENOUGH_TERMS = 0.22, 0.3, 10


@dataclass
class Candidate:
    id: int
    reader: str
    thread: str
    position: int
    at: float
    touched: float
    length: int
    asks: bool
    ends_asking: bool
    tells_time: bool
    q: float
    recalls: int
    core: bool
    valence: float
    lane: str
    repo: str
    community: int | None
    counts: Mapping[str, int]  # of the question's terms
    likeness: float | None  # None if it, or the question, has no vector
    why: dict[str, float] = field(default_factory=dict)

    @property
    def score(self) -> float:
        return sum(self.why.values())


def is_related(question: Question, candidate: Candidate) -> bool:
    """Whether it has to do with the question at all. A ranking alone always has a winner."""
    asked = min(len(question.rarities) + question.unseen, _ENOUGH_TERMS)
    shared = len(question.rarities.keys() & candidate.counts.keys())
    is_then = (
        question.period is not None and question.period[0].timestamp() <= candidate.at < question.period[1].timestamp()
    )
    return (candidate.likeness or 0) >= _RELATED_LIKENESS or shared >= max(1, _RELATED_SHARE * asked) or is_then


class Ranking:
    """`links` are the graph's edges from the best candidates: a seed, another memory and a weight."""

    def __init__(self, question: Question, pool: Mapping[int, Candidate], links: Iterable[tuple[int, int, float]] = ()):
        self._question, self._query, self._pool = question, question.query, pool
        rarities = question.rarities.values()
        self._weight_of_terms = (sum(rarities) or 1) * (1 + question.unseen / max(1, len(rarities)))
        self._bm25 = {each.id: self._words(each) for each in pool.values()}
        self._match = {each.id: self._meaning(each) + self._bm25[each.id] / 2 for each in pool.values()}
        self._places = {(each.reader, each.thread, each.position): each for each in pool.values() if each.thread}
        self._best_in_thread: dict[tuple[str, str], float] = {}
        for (reader, thread, _), each in self._places.items():
            self._best_in_thread[reader, thread] = max(
                self._best_in_thread.get((reader, thread), 0), self._match[each.id]
            )
        self._linked: dict[int, float] = {}
        for seed, other, weight in links:
            self._linked[other] = max(self._linked.get(other, 0), weight * self._match[seed])
        leaders = sorted(pool, key=self._match.__getitem__)[-3:]
        self._communities = {
            pool[leader].community: self._match[leader] for leader in leaders if pool[leader].community
        }

    def best_first(self) -> list[Candidate]:
        for candidate in self._pool.values():
            candidate.why = self._explain(candidate)
        return sorted(self._pool.values(), key=lambda each: (each.score, each.at, each.id), reverse=True)

    def _explain(self, each: Candidate) -> dict[str, float]:
        query, match = self._query, self._match[each.id]
        near = {step: self._places.get((each.reader, each.thread, each.position + step)) for step in _NEIGHBOURS}
        covered = self._coverage([each])
        relevance = (_MEANING + _BEST_IN_THREAD) * match + _COVERAGE * covered
        parts: dict[Signal, float] = {
            "words": _BM25 * self._bm25[each.id] + _COVERAGE * covered,
            "meaning": _MEANING * self._meaning(each),
            "neighbours": self._neighbours(each, near, covered),
            "author": self._author(each),
            "time": self._time(each),
            "form": self._form(each),
            "graph": _GRAPH * self._linked.get(each.id, 0),
            "community": _COMMUNITY * self._communities.get(each.community, 0),
            "freshness": relevance
            * _FRESHNESS
            * decay.activation(query.now.timestamp() - each.touched, each.recalls, each.core),
            "utility": relevance * _UTILITY * (each.q - 0.5),
            "affect": relevance * affect.congruence(query.mood, each.valence),
            "goals": relevance * self._goals(each),
        }
        why: dict[str, float] = {signal: part for signal, part in parts.items() if part and signal in query.signals}
        if setting := self._setting(each):
            why["setting"] = relevance * setting
        return why

    def _words(self, each: Candidate) -> float:
        """BM25, scaled so that short and long questions give about the same range."""
        rarities, padding = self._question.rarities, _K1 * (1 - _B + _B * each.length / self._question.mean_length)
        bm25 = sum(rarities.get(term, 0) * count * (_K1 + 1) / (count + padding) for term, count in each.counts.items())
        return bm25 / (3 * math.sqrt(self._weight_of_terms))

    def _meaning(self, each: Candidate) -> float:
        """With no vector, its words stand in, so that a memory awaiting one is not buried by those that have one."""
        if each.likeness is not None or "meaning" not in self._query.signals:
            return each.likeness or 0
        return 0.6 * self._coverage([each])

    def _coverage(self, together: Iterable[Candidate | None]) -> float:
        found = {term for each in together if each for term in each.counts}
        return sum(self._question.rarities.get(term, 0) for term in found) / self._weight_of_terms

    def _neighbours(self, each: Candidate, near: Mapping[int, Candidate | None], covered: float) -> float:
        if not any(near.values()):
            best = self._best_in_thread.get((each.reader, each.thread), self._match[each.id])
            return _BEST_IN_THREAD * best + _IN_PLACE_OF_NEIGHBOURS * self._match[each.id]
        total = sum(weight * self._match[other.id] for step, weight in _NEIGHBOURS.items() if (other := near[step]))
        if (before := near[-1]) and before.asks:
            total += _ANSWERS_A_QUESTION * self._match[before.id]
        covered_nearby = self._coverage([near[-2], before, each, near[1]]) - covered
        return total + _COVERAGE * covered_nearby + _BEST_IN_THREAD * self._best_in_thread[each.reader, each.thread]

    def _author(self, each: Candidate) -> float:
        authors = self._question.authors
        if not (authors and authors[0] in each.counts):
            return 0
        return _SOLE_AUTHOR if len(authors) == 1 else _FIRST_AUTHOR

    def _time(self, each: Candidate) -> float:
        total = _TELLS_TIME if self._question.asks_time and each.tells_time else 0
        if self._question.period:
            start, end = (moment.timestamp() for moment in self._question.period)
            if each.at >= end:
                # After a date on the calendar, a report may still be of that date. After "yesterday", it is today's.
                lag = min(TOLD_WITHIN.total_seconds(), (self._query.now.timestamp() - end) / 2)
                return total + (_SOON_AFTER * max(0, 1 - (each.at - end) / lag) if lag > 0 else 0)
            return total + _DURING * (each.at >= start)
        return total

    def _form(self, each: Candidate) -> float:
        """News comes early in a thread, takes some words, and is not itself a question."""
        opens = 1 / (1 + each.position) if each.thread else 0.3
        weight = _LENGTH * math.log1p(min(each.length, 30)) + _OPENS * opens + _ENDS_ASKING * each.ends_asking
        return weight * min(1, 3 * self._match[each.id])

    def _goals(self, each: Candidate) -> float:
        shares = [len(goal & each.counts.keys()) / min(len(goal), 3) for goal in self._query.goals if goal]
        return max(
            (min(1, share) * (_OTHER_GOAL if rank else _FOCUS_GOAL) for rank, share in enumerate(shares)), default=0
        )

    def _setting(self, each: Candidate) -> float:
        """For a wake: whether it was learned in the same lane and repository."""
        lane, repo = self._query.lane, self._query.repo
        of_repo = (_SAME_REPO if each.repo == repo else _OTHER_REPO) if repo and each.repo else 0
        return of_repo + _SAME_LANE * bool(lane and lane.casefold() == each.lane.casefold())
