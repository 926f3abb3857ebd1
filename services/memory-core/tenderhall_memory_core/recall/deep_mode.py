"""Deep recall, in which a cross-encoder rereads the best hits."""

from tenderhall_base.wire.memory.memories import Hit
from tenderhall_memory_core.context import Core
from tenderhall_memory_core.storage.kinds import id_of
from tenderhall_memory_core.storage.postgres import Row

RERANKED, _CROSS_ENCODER, _LEAD_IN_WORDS = 24, 0.45, 25


async def reread(core: Core, question: str, hits: list[Hit], lead_ins: list[Row]) -> list[Hit]:
    """Reranks the best hits with the cross-encoder. It also reads the text before each, which a hit may answer."""
    before = {id_of(row["id"]): (row["text"] or "").split()[-_LEAD_IN_WORDS:] for row in lead_ins}
    best = hits[:RERANKED]
    scores = await core.reranker.scores(question[:300], [" ".join([*before[hit.id], hit.text]) for hit in best])
    for hit, score in zip(best, scores, strict=True):
        hit.why["cross_encoder"] = round(_CROSS_ENCODER * (score - min(scores)), 4)
        hit.score = round(sum(hit.why.values()), 4)
    return sorted(hits, key=lambda hit: hit.score, reverse=True)
