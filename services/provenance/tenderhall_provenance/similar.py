"""Earlier decisions like a scenario: by meaning where memory-core answers, and always by words."""

import asyncio
import re

import httpx

from tenderhall_base.calls import call
from tenderhall_base.errors import HallError
from tenderhall_base.mongo import Database, Doc
from tenderhall_base.wire.provenance import Decision, Precedent, Precedents
from tenderhall_base.wire.search import Found

_CANDIDATES = 200
_PATIENCE = 5


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.casefold()))


async def _by_meaning(memory: httpx.AsyncClient | None, scenario: str) -> tuple[dict[str, float], str]:
    if memory is None:
        return {}, "memory is switched off"
    try:
        async with asyncio.timeout(_PATIENCE):
            found = await call(memory, "/decisions/alike", Found, q=scenario[:2_000], k=_CANDIDATES)
    except (HallError, TimeoutError) as error:
        return {}, f"memory-core cannot be used: {error or 'it is too slow'}"
    return {each.path: each.score for each in found.results}, found.problem


async def find(
    db: Database, memory: httpx.AsyncClient | None, scenario: str, category: str | None, most: int, least: float
) -> Precedents:
    asked, scope = _words(scenario), {"category": category} if category else {}
    likeness, problem = await _by_meaning(memory, scenario)
    by_words: list[Doc] = [
        {"$match": {"$text": {"$search": " ".join(sorted(asked)[:100])}, **scope}},
        {"$sort": {"score": {"$meta": "textScore"}, "seq": -1}},
        {"$limit": _CANDIDATES},
    ]
    docs = await db["nodes"].aggregate(by_words) + await db["nodes"].find(
        {"document": {"$in": list(likeness)}, **scope}
    )
    results = []
    for doc in sorted({doc["_id"]: doc for doc in docs}.values(), key=lambda doc: -doc["seq"]):
        own = _words(doc["words"])
        score = round(max(len(asked & own) / max(len(asked | own), 1), likeness.get(doc.get("document", ""), 0)), 4)
        if score and score >= least:
            decision = Decision.model_validate_json(doc["decision"])
            results.append(Precedent(decision=decision, similarity=score, content_similarity=score))
    best = sorted(results, key=lambda each: -each.similarity)[:most]
    query = {"scenario": scenario, "category": category}
    return Precedents(query=query, count=len(best), results=best, by="words" if problem else "meaning", problem=problem)
