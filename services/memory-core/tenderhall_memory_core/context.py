"""The settings, stores and models that all of memory-core's operations share."""

from dataclasses import dataclass
from typing import get_args

from tenderhall_base.background import Background
from tenderhall_base.llm.ollama import Ollama
from tenderhall_base.wire.memory.memories import Faculty, Signal
from tenderhall_memory_core.config import Config
from tenderhall_memory_core.models.reranker import Reranker
from tenderhall_memory_core.storage.neo4j import Projection
from tenderhall_memory_core.storage.postgres import Postgres
from tenderhall_memory_core.storage.vector_spaces import Spaces

# Our benchmark has no real moods or goals, so it cannot vouch for these. They rank only when asked to.
_UNPROVEN: set[Signal] = {"affect", "goals"}
_SIGNAL_OF: dict[Faculty, Signal] = {"utility": "utility", "decay": "freshness", "affect": "affect", "goals": "goals"}


@dataclass(frozen=True)
class Core:
    config: Config
    db: Postgres
    ollama: Ollama
    spaces: Spaces
    reranker: Reranker
    projection: Projection | None
    background: Background

    def has(self, faculty: Faculty) -> bool:
        return faculty not in self.config.off

    @property
    def signals(self) -> set[Signal]:
        """Returns the signals that rank by default."""
        chosen = set(get_args(Signal)) - _UNPROVEN | set(self.config.also_rank_by)
        return chosen - {signal for faculty, signal in _SIGNAL_OF.items() if not self.has(faculty)}
