from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tenderhall_base.local_models import OllamaConfig


@dataclass(frozen=True)
class Config:
    name: str
    federation_url: str
    memory_url: str  # empty if memory is switched off
    token: str = field(repr=False)
    ollama: OllamaConfig
    home: Path
    agents: Path
    work: Path
    spool: Path
    kept: Path  # for work that could not be stored anywhere else
    max_runs: int
    check_timeout: float
    shared_variables: list[str]
    environment: Mapping[str, str] = field(repr=False)
