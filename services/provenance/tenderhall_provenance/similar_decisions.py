"""Finding earlier decisions that are like a scenario: always by words, and by meaning if memory-core answers."""

import asyncio
import re

import httpx

from tenderhall_base.errors import HallError
from tenderhall_base.http.client import call
from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.wire.memory.search import Found
from tenderhall_base.wire.provenance import Decision, Precedent, Precedents
from tenderhall_provenance.nodes import Ref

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
        return {}, f"memory-core cannot be used: {str(error) or 'it is too slow'}"
    return {each.path: each.score for each in found.results}, found.problem


async def _standing(db: Database, decisions: list[Doc]) -> list[Doc]:
    """Drops the closes that were taken back, since they are no precedent."""
    closes = {doc["_id"]: doc["tender"] for doc in decisions if doc.get("document", "").startswith("outcomes/")}
    keys = [Ref("tender", tender).key for tender in closes.values()]
    tenders = await db["nodes"].find({"_id": {"$in": keys}}, only=["id", "revived"])
    revived = {doc["id"]: doc.get("revived", 0) for doc in tenders}
    return [doc for doc in decisions if doc["seq"] > revived.get(closes.get(doc["_id"]), 0)]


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
    docs = await db["nodes"].aggregate(by_words)
    docs += await db["nodes"].find({"document": {"$in": list(likeness)}, **scope})
    results = []
    for doc in sorted({doc["_id"]: doc for doc in await _standing(db, docs)}.values(), key=lambda doc: -doc["seq"]):
        own = _words(doc["words"])
        score = round(max(len(asked & own) / max(len(asked | own), 1), likeness.get(doc.get("document", ""), 0)), 4)
        if score and score >= least:
            decision = Decision.model_validate_json(doc["decision"])
            results.append(Precedent(decision=decision, similarity=score, content_similarity=score))
    best = sorted(results, key=lambda each: -each.similarity)[:most]
    query = {"scenario": scenario, "category": category}
    return Precedents(query=query, count=len(best), results=best, by="words" if problem else "meaning", problem=problem)
