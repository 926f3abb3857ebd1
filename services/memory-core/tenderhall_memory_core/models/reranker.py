"""The cross-encoder of `deep` recall, loaded on first use."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from tenderhall_base.errors import Invalid
from tenderhall_memory_core.models import downloads
from tenderhall_memory_core.models.transformer import Transformer


class Reranker:
    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._loading = asyncio.Lock()
        self._transformer: Transformer | None = None

    async def scores(self, question: str, texts: Sequence[str]) -> list[float]:
        async with self._loading:
            if self._transformer is None:
                if not downloads.has_deep_extra():
                    raise Invalid("deep recall needs the `deep` extra: install onnx and safetensors beside Tenderhall")
                self._transformer = await asyncio.to_thread(Transformer, self._cache, downloads.CROSS_ENCODER, 160)
        pairs = [(question, text[:1_000]) for text in texts]
        return [float(score[0]) for score in await self._transformer.means(pairs)]
