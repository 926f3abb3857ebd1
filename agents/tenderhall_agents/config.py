from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tenderhall_agents.sandbox.config import SandboxConfig
from tenderhall_base.llm.ollama import OllamaConfig
from tenderhall_council.providers_and_prices import ModelSettings


@dataclass(frozen=True)
class Config:
    name: str
    federation_url: str
    memory_url: str  # empty if memory is switched off
    token: str = field(repr=False)
    ollama: OllamaConfig
    models: ModelSettings
    home: Path
    agents: Path
    work: Path
    sessions: Path  # An agent works here, and what a later run may go on from stays here.
    spool: Path
    kept: Path  # for work that could not be stored anywhere else
    mirrors: Path
    installs: Path
    install_cache_bytes: float
    project_homes: Path
    results: Path  # Checks' results are kept here, so that one baseline serves many tenders.
    retention_days: float  # It applies to `sessions`, `kept`, `mirrors` and `project_homes`. 0 means for ever.
    max_runs: int
    check_timeout: float
    shared_variables: list[str]
    sandbox: SandboxConfig | None
    environment: Mapping[str, str] = field(repr=False)
    saved_settings: Mapping[str, str] = field(repr=False)  # The home's .env held these when the hall started.
    forge_tokens: Mapping[str, str] = field(repr=False)  # They are kept by site, and apart from all that a run may get.
    saved_forge_tokens: Mapping[str, str] = field(repr=False)
    only_agents: list[str] | None = None  # A guest runner's token names the agents that it may run.

    @property
    def landings(self) -> Path:
        """Returns the folder of notes on the checkouts that are being changed."""
        return self.home / "run" / "landings"
