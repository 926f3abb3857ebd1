"""The embedding model in use, and its vectors. Each model has its own space, so two models' vectors never meet."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from pgvector import HalfVector

from tenderhall_base.errors import HallError, Unavailable
from tenderhall_base.llm.ollama import Ollama
from tenderhall_memory_core.models.embedders import BuiltIn, Embedder, FromOllama
from tenderhall_memory_core.models.transformer import Vector
from tenderhall_memory_core.storage.kinds import REMEMBERED
from tenderhall_memory_core.storage.postgres import Postgres, Session

_BATCH = 32
# A model's mean cosine between these sentences is its baseline for unrelated texts.
_UNRELATED = [
    "The invoice was paid by bank transfer.",
    "Knead the dough until it is smooth.",
    "A comet passed close to Jupiter.",
    "Rename the variable and rerun the compiler.",
    "She scored twice in the second half.",
    "The hedge needs trimming before it rains.",
]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Space:
    id: int
    model: str
    digest: str
    dimension: int
    baseline: float

    def likeness(self, cosine: float) -> float:
        """Rescales a cosine to run from 0 for unrelated texts to 1, whatever the model."""
        return min(1.0, max(0.0, (cosine - self.baseline) / (1 - self.baseline)))


@dataclass(frozen=True)
class Embedded:
    space: Space | None
    vectors: Sequence[Vector | None]
    problem: str = ""


class Spaces:
    def __init__(self, db: Postgres, ollama: Ollama, cache: Path, on_change: Callable[[], None]) -> None:
        self._db, self._ollama, self._cache, self._on_change = db, ollama, cache, on_change
        self._built_in: BuiltIn | None = None
        self._active: tuple[Embedder, Space] | None = None
        self.why_inactive = "the embedding model is still loading"

    @property
    def space(self) -> Space | None:
        return self._active[1] if self._active else None

    async def choose(self, *, afresh: bool = False) -> None:
        """Picks Ollama's model if it has it, else the built-in one. An Ollama that is only down keeps its space."""
        async with self._db.read() as db:
            row = await db.row("vector_spaces.current")
        current = Space(**row) if row else None
        try:
            embedder = await self._wanted(current)
            is_as_before = current and (embedder.model, embedder.digest) == (current.model, current.digest)
            if afresh or not is_as_before or self.space != current:
                self._active = embedder, await self._enter(embedder)
                self._on_change()
        except HallError as error:
            self._active, self.why_inactive = None, str(error)
            raise Unavailable(f"{error}; recall goes by words alone") from error

    async def _wanted(self, current: Space | None) -> Embedder:
        try:
            digest = await self._ollama.digest_of(self._ollama.config.embed_model)
        except HallError:
            if self._ollama.config.url and current and current.model == FromOllama(self._ollama, "").model:
                raise
            digest = None
        if digest is not None:
            return FromOllama(self._ollama, digest)
        self._built_in = self._built_in or await asyncio.to_thread(BuiltIn, self._cache)
        return self._built_in

    async def _enter(self, embedder: Embedder) -> Space:
        probes = [vector for vector in await embedder.embed(_UNRELATED) if vector is not None]
        if len(probes) < 2 or len({len(vector) for vector in probes}) > 1:
            raise Unavailable(f"{embedder.model} gives no usable vectors")
        cosines = [float(a @ b) for a, b in combinations(probes, 2)]
        facts = {"model": embedder.model, "digest": embedder.digest, "dimension": len(probes[0])}
        async with self._db.write() as db:
            row = await db.row("vector_spaces.current")
            if row and facts.items() <= row.items():
                return Space(**row)
            await db.rows("vector_spaces.retire")
            (row,) = await db.rows("vector_spaces.enter", **facts, baseline=min(0.95, sum(cosines) / len(cosines)))
            await db.rows("vector_spaces.create", space=row["id"], dimension=row["dimension"])
            await db.rows("vector_spaces.queue_missing", space=row["id"])
        log.info("embedding with %s, in %d dimensions", embedder.model, row["dimension"])
        return Space(**row)

    async def embed(self, texts: Sequence[str], *, is_query: bool = False) -> Embedded:
        """Embeds what it can, and never fails: a text without a vector is found by its words until it gets one."""
        if self._active is None:
            return Embedded(None, [None] * len(texts), self.why_inactive if texts else "")
        embedder, space = self._active
        vectors: list[Vector | None] = []
        try:
            for start in range(0, len(texts), _BATCH):
                batch = await embedder.embed(texts[start : start + _BATCH], is_query=is_query)
                fits = all(vector is None or len(vector) == space.dimension for vector in batch)
                if not (fits and await embedder.is_unchanged()):
                    await self.choose(afresh=True)
                    raise Unavailable(f"{space.model} has changed, and memories are being embedded anew")
                vectors += batch
        except HallError as error:
            return Embedded(space, vectors + [None] * (len(texts) - len(vectors)), str(error))
        refused = sum(vector is None for vector in vectors)
        return Embedded(space, vectors, f"{space.model} could not embed {refused} of {len(texts)}" if refused else "")

    async def catch_up(self) -> bool:
        """Embeds some memories that lack a vector. Returns whether there were any."""
        async with self._db.read() as db:
            due = await db.rows("vector_spaces.due", limit=_BATCH) if self._active else []
        if not due:
            return False
        ids = [row["id"] for row in due]
        embedded = await self.embed([indexed_text(row["text"], row["about"]) for row in due])
        async with self._db.write() as db:
            await db.rows("vector_spaces.postpone", ids=await keep(db, ids, embedded))
        return any(vector is not None for vector in embedded.vectors)


def indexed_text(text: str, about: str) -> str:
    return f"{text}\n{about}" if about else text


async def keep(db: Session, ids: Sequence[int], embedded: Embedded) -> list[int]:
    """Stores the vectors if their space is still the current one. Returns the memories that are left without."""
    if embedded.space is None or embedded.space.id != await db.value("vector_spaces.current"):
        return list(ids)
    found = {memory: HalfVector(v) for memory, v in zip(ids, embedded.vectors, strict=True) if v is not None}
    if found:
        vectors = list(found.values())
        await db.rows("vector_spaces.keep", space=embedded.space.id, ids=list(found), vectors=vectors, kinds=REMEMBERED)
    return [memory for memory in ids if memory not in found]
