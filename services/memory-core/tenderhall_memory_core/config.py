from dataclasses import dataclass, field
from pathlib import Path

from tenderhall_base.llm.ollama import OllamaConfig
from tenderhall_base.wire.memory.memories import Faculty, Signal


@dataclass(frozen=True)
class Neo4jLogin:
    uri: str
    user: str
    password: str = field(repr=False)


@dataclass(frozen=True)
class Config:
    hall: str
    host: str
    port: int
    postgres_url: str = field(repr=False)
    neo4j: Neo4jLogin | None
    federation_url: str
    token: str = field(repr=False)  # It reads the event log.
    operator_token: str = field(repr=False)
    search_token: str = field(repr=False)  # memory-search presents this one.
    open_reads: bool  # This opens only the metrics. Memories always need a token.
    host_names: list[str]
    ollama: OllamaConfig
    models: Path
    off: list[Faculty]
    also_rank_by: list[Signal]
    wake_tokens: int
    retention_days: float
