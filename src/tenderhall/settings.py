"""Settings, from the environment, then `./.env`, then the home's `.env`."""

import io
import os
import re
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from dotenv.main import resolve_variables
from dotenv.parser import parse_stream
from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from tenderhall.home import Home
from tenderhall_base.errors import Invalid
from tenderhall_base.files import read_text
from tenderhall_base.local_models import OllamaConfig
from tenderhall_base.wire.common import BROADCAST, Count, Dollars, describe
from tenderhall_base.wire.market import Policy
from tenderhall_base.wire.memory import Faculty, WakeTokens

Port = Annotated[int, Field(ge=1, le=65535)]
Seconds = Annotated[float, Field(gt=0, le=7 * 86_400)]
Words = Annotated[list[str], BeforeValidator(lambda text: re.findall(r"[^\s,;]+", text))]
AnyCasePolicy = Annotated[Policy, BeforeValidator(lambda text: text.strip().lower())]
_AnyCaseWords = BeforeValidator(lambda text: re.findall(r"[^\s,;]+", text.lower()))


def _lane_pairs(text: str) -> dict[str, str]:
    pairs = [re.split(r"[:=]", pair) for pair in re.split(r"[,;]", text) if pair.strip()]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError("expected pairs such as docs:thrifty,security:best")
    return {lane.strip().casefold(): policy for lane, policy in pairs}


def _roots(text: str) -> list[tuple[str, str]]:
    """Each root's reader and absolute path. Only commas part them, since a path may hold spaces."""
    roots = []
    for entry in filter(None, (entry.strip(f" \t\n'\"{_CURLY_QUOTES}") for entry in text.split(","))):
        named = re.fullmatch(r"([\w-]+) *= *(.+)", entry)
        reader, path = (named[1].lower(), named[2]) if named else (BROADCAST, entry)
        roots.append((reader, os.path.abspath(os.path.expanduser(path))))  # noqa: PTH100, PTH111
    return roots


def _ollama_url(text: str) -> str:
    """Also as Ollama's own OLLAMA_HOST is written: with no scheme, or no port."""
    if text.lower() in ("off", "none", "false"):
        return ""
    url = urlsplit(text if "://" in text else f"http://{'127.0.0.1' * text.startswith(':')}{text}")
    if url.scheme not in ("http", "https") or not url.hostname:
        raise ValueError("expected an address such as http://127.0.0.1:11434, or off")
    port = "" if url.port or "://" in text else ":11434"
    return f"{url.scheme}://{url.netloc}{port}{url.path}".replace("//0.0.0.0", "//127.0.0.1").rstrip("/")


_OURS = re.compile(r"(TENDERHALL|FEDERATION|PROVENANCE|SEMANTICA|CLAUDE|ANTHROPIC|OLLAMA|NEO4J)_", re.IGNORECASE)
_UNDECODABLE = re.compile("[\udc80-\udcff]")
_CURLY_QUOTES = "\u201c\u201d\u2018\u2019"


class Settings(BaseModel):
    model_config = ConfigDict(alias_generator=str.upper, frozen=True, str_strip_whitespace=True)

    tenderhall_home: str = "~/.tenderhall"
    federation_port: Port | None = None
    provenance_port: Port | None = Field(None, validation_alias=AliasChoices("PROVENANCE_PORT", "SEMANTICA_PORT"))
    memory_search_port: Port | None = None
    memory_core_port: Port | None = None
    bind_host: str = "127.0.0.1"
    federation_url: str = ""
    provenance_url: str = ""
    memory_core_url: str = ""
    memory_search_url: str = ""
    federation_token: Annotated[str, Field(pattern="^[!-~]*$", repr=False)] = ""
    open_reads: bool = True
    cors_origins: Words = []
    mongo_url: str = Field("", repr=False)
    conda_channel: str = "conda-forge"
    agent_names: Words | None = None
    claude_bin: str = ""
    run_env: Words = []
    max_runs: Annotated[int, Field(ge=1, le=256)] = 4
    lease_seconds: Annotated[Seconds, Field(ge=2)] = 30
    check_timeout: Seconds = 900
    dispatch_timeout: Seconds = 300
    award_policy: AnyCasePolicy = "balanced"
    lane_policies: Annotated[dict[str, AnyCasePolicy], BeforeValidator(_lane_pairs)] = {}
    daily_budget_usd: Dollars | None = None
    daily_budget_tokens: Count | None = None
    approval_threshold_usd: Dollars | None = None
    sub_tender_budget_usd: Dollars = 5
    sub_tender_depth: Annotated[int, Field(ge=0, le=10)] = 2
    breaker_failures: Annotated[int, Field(ge=0, le=100)] = 3
    claim_timeout: Seconds = 3_600
    request_timeout: Seconds = 900
    memory_enabled: bool = True
    memory_roots: Annotated[list[tuple[str, str]], BeforeValidator(_roots)] = []
    memory_off: Annotated[list[Faculty], _AnyCaseWords] = []
    memory_rank_by: Annotated[list[Literal["affect", "goals"]], _AnyCaseWords] = []
    memory_wake_tokens: WakeTokens = 2_000
    memory_retention_days: Annotated[float, Field(ge=0, le=36_500)] = 30
    memory_postgres_url: str = Field("", repr=False)  # a plain POSTGRES_URL in ./.env would be another program's
    neo4j_uri: str = ""
    neo4j_user: str = Field("neo4j", validation_alias=AliasChoices("NEO4J_USER", "NEO4J_USERNAME"))
    neo4j_password: str = Field("", repr=False)
    ollama_api: Annotated[str, AfterValidator(_ollama_url)] = Field(
        "http://127.0.0.1:11434", validation_alias=AliasChoices("OLLAMA_API", "OLLAMA_HOST")
    )
    embed_model: str = "nomic-embed-text"
    llm_model: str = "llama3.2:3b"
    llm_timeout: Seconds = 120
    # All three sources merged. Harnesses get an allowlisted part of it.
    environment: dict[str, str] = Field({}, repr=False)

    @property
    def home(self) -> Home:
        return Home(_absolute(self.tenderhall_home))

    @property
    def cache(self) -> Path:
        return _absolute(self.environment.get("XDG_CACHE_HOME") or "~/.cache") / "tenderhall"

    @property
    def ollama(self) -> OllamaConfig:
        return OllamaConfig(self.ollama_api, self.embed_model, self.llm_model, self.llm_timeout)

    @property
    def models(self) -> Path:
        return self.cache / "models"


def find_home() -> Home:
    """Needs no other setting to be right, so that a hall can be stopped and examined while one is wrong."""
    return Home(_absolute(_outer_sources().get("TENDERHALL_HOME") or Settings().tenderhall_home))


def _outer_sources() -> dict[str, str]:
    return _read_env_file(Path(".env"), is_ours=False) | _set_values(dict(os.environ))


def load() -> Settings:
    home = find_home().path
    merged = _read_env_file(home / ".env", is_ours=True) | _outer_sources() | {"TENDERHALL_HOME": str(home)}
    if claude := merged.get("CLAUDE_BIN"):  # the runner works in other folders
        merged["CLAUDE_BIN"] = str(Path(claude).expanduser().absolute()) if "/" in claude else claude
    try:
        return Settings.model_validate({**merged, "ENVIRONMENT": merged})
    except ValidationError as error:
        raise Invalid(
            f"a setting is wrong (in the environment, ./.env or {home / '.env'}): {describe(error)}"
        ) from None


def _absolute(path: str) -> Path:
    return Path(path).expanduser().resolve()


def _set_values(values: dict[str, str]) -> dict[str, str]:
    """An empty value is no value, except that an empty AGENT_NAMES means no agents."""
    texts = {key: value for key, value in values.items() if not _UNDECODABLE.search(key + value)}
    return {key: value for key, value in texts.items() if value.strip() or key == "AGENT_NAMES"}


def _is_setting(text: str) -> bool:
    return bool(_OURS.search(text)) or any(name in text.lower() for name in Settings.model_fields)


def _read_env_file(path: Path, *, is_ours: bool) -> dict[str, str]:
    """`./.env` may belong to another program, so there only a bad line that names one of our settings is an error."""
    if not os.path.isfile(path):  # noqa: PTH113  (Path.is_file raises where a folder is unreadable)
        return {}
    pairs = []
    for binding in parse_stream(io.StringIO(read_text(path))):
        text = binding.original.string
        if binding.error or (binding.key and binding.value is None):
            if is_ours or _is_setting(text):
                line = binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")
                raise Invalid(f"{path.absolute()}, line {line}: expected NAME=value, with any quotes closed")
        elif binding.key and binding.value is not None:
            key = binding.key.upper() if _is_setting(binding.key) else binding.key
            pairs.append((key, binding.value.strip(_CURLY_QUOTES)))
    return _set_values({key: value or "" for key, value in resolve_variables(pairs, override=True).items()})
