from dataclasses import dataclass, field
from pathlib import Path

from tenderhall_base.llm.ollama import OllamaConfig


@dataclass(frozen=True)
class Root:
    path: Path
    reader: str  # an agent, or `all`


@dataclass(frozen=True)
class Config:
    hall: str
    host: str
    port: int
    federation_url: str
    token: str = field(repr=False)  # It reads the event log.
    core_url: str
    core_token: str = field(repr=False)
    open_reads: bool
    host_names: list[str]
    ollama: OllamaConfig
    roots: list[Root]
    agents: Path  # A file in an agent's folder is that agent's alone.
