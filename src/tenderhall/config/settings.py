"""Settings, from the environment, then `./.env` if that is the hall's, then the home's `.env`."""

import difflib
import io
import os
import re
import shutil
import socket
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

from dotenv.parser import Binding, parse_stream
from dotenv.variables import parse_variables
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from tenderhall.config import setting_types as types
from tenderhall.config.home import Home
from tenderhall_base.config_files import CURLY_QUOTES
from tenderhall_base.errors import Invalid
from tenderhall_base.files_and_disk import read_text
from tenderhall_base.http import host_check
from tenderhall_base.llm.ollama import CONTEXT_TOKENS, OllamaConfig
from tenderhall_base.wire.common import Count, Dollars, describe
from tenderhall_base.wire.memory.memories import Faculty, WakeTokens
from tenderhall_council.providers_and_prices import ModelSettings

_OURS = re.compile(
    r"(TENDERHALL|FEDERATION|PROVENANCE|SEMANTICA|CLAUDE|ANTHROPIC|OLLAMA|NEO4J|COUNCIL|TRIP)_", re.IGNORECASE
)
_IN_THE_FOLDER = Path(".env")
# Every copy of .env.example has this line as a comment, and no other program has a reason to.
_MARK = re.compile(rb"\W*(export\s+)?TENDERHALL[_-]HOME\s*=", re.IGNORECASE)
CLAUDE_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CONFIG_DIR")
_UNDECODABLE = re.compile("[\udc80-\udcff]")
_INVISIBLE = re.compile("[\ufeff\u200b]")  # joining files, or copying from a web page, leaves these
_ONLY_A_COMMENT = re.compile(r"[^=]*=[^\S\n]+#")
_IN_SINGLE_QUOTES = re.compile(r"[^=]*=\s*'")
# An empty value could loosen these limits, so an unset ${VARIABLE} in one stays as written and is refused.
_LIMITS = ("DAILY_BUDGET_USD", "DAILY_BUDGET_TOKENS", "APPROVAL_THRESHOLD_USD")


class Settings(BaseModel):
    model_config = ConfigDict(alias_generator=str.upper, frozen=True, str_strip_whitespace=True)

    tenderhall_home: str = "~/.tenderhall"
    federation_port: types.Port | None = None
    provenance_port: types.Port | None = Field(None, validation_alias=AliasChoices("PROVENANCE_PORT", "SEMANTICA_PORT"))
    memory_search_port: types.Port | None = None
    memory_core_port: types.Port | None = None
    explorer_port: Annotated[types.Port | Literal["off"] | None, types.AnyCase] = None
    bind_host: str = "127.0.0.1"
    allowed_hosts: types.Words = []
    federation_url: str = ""
    provenance_url: str = ""
    memory_core_url: str = ""
    memory_search_url: str = ""
    federation_token: types.Token = ""
    open_reads: bool = False
    cors_origins: types.Words = []
    mongo_url: str = Field("", repr=False)
    conda_channel: str = "conda-forge"
    agent_names: types.Words | None = None
    claude_bin: str = ""
    minion_names: str = "grunt,scribe,skeptic"
    minion_model: str = "ollama/llama3.2:3b"
    run_env: types.Words = []
    run_sandbox: bool = True
    run_sandbox_read: types.Paths = []
    run_sandbox_write: types.Paths = []
    run_sandbox_hide: types.Paths = []
    run_memory_gb: Annotated[float, Field(gt=0, le=1e6)] | None = None
    run_processes: Annotated[int, Field(ge=64, le=2**22)] = 4_096
    runner_name: Annotated[str, Field(pattern=r"^[\w.-]{0,100}$")] = ""
    runner_token: types.Token = ""
    drain_timeout: Annotated[float, Field(ge=0, le=7 * 86_400)] = 600
    workspace_retention_days: types.Days = 30
    install_cache_gb: Annotated[float, Field(ge=0, le=1e6)] = 10
    max_runs: Annotated[int, Field(ge=1, le=256)] = 4
    lease_seconds: Annotated[types.Seconds, Field(ge=2)] = 30
    check_timeout: types.Seconds = 900
    dispatch_timeout: types.Seconds = 300
    transcript_retention_days: types.Days = 365
    backup_dir: str = "backups"
    backup_rotation: Annotated[int, Field(ge=1)] = 7
    award_policy: types.AnyCasePolicy = "balanced"
    lane_policies: types.LanePolicies = {}
    daily_budget_usd: Annotated[Dollars | None, types.NoLimit] = 50
    daily_budget_tokens: Annotated[Count | None, types.NoLimit] = None
    approval_threshold_usd: Annotated[Dollars | None, types.NoLimit] = None
    sub_tender_budget_usd: Dollars = 5
    sub_tender_depth: Annotated[int, Field(ge=0, le=10)] = 2
    breaker_failures: Annotated[int, Field(ge=0, le=100)] = 3
    quota_reserve: types.Reserve = 0.2
    claim_timeout: types.Seconds = 3_600
    request_timeout: types.Seconds = 900
    memory_enabled: bool = True
    memory_roots: types.Roots = []
    memory_off: Annotated[list[Faculty], types.AnyCaseWords] = []
    memory_rank_by: Annotated[list[Literal["affect", "goals"]], types.AnyCaseWords] = []
    memory_wake_tokens: WakeTokens = 2_000
    memory_retention_days: types.Days = 30
    memory_postgres_url: str = Field("", repr=False)
    neo4j_uri: str = ""
    neo4j_user: str = Field("neo4j", validation_alias=AliasChoices("NEO4J_USER", "NEO4J_USERNAME"))
    neo4j_password: str = Field("", repr=False)
    ollama_api: types.OllamaUrl = Field(
        "http://127.0.0.1:11434", validation_alias=AliasChoices("OLLAMA_API", "OLLAMA_HOST")
    )
    ollama_in_compose: bool = False
    embed_model: str = "nomic-embed-text"
    llm_model: str = "llama3.2:3b"
    llm_timeout: types.Seconds = 120
    council_api: types.EndpointUrl = ""
    council_model: str = ""
    council_key: str = Field("", repr=False)  # read from `environment` by its name, as every provider's key is
    ollama_model: str = ""
    anthropic_model: str = "claude-sonnet-5-6"
    council_claude_model: str = "sonnet"
    council_local_only: bool = False
    council_budget_usd: Dollars = 2
    council_timeout: types.Seconds = 300
    council_context_tokens: Annotated[Count, Field(ge=2_048)] = CONTEXT_TOKENS
    advisors_json: types.JsonOrPath = ""
    transport: types.Transports = "off"
    discord_bot_token: types.Token = ""
    discord_allowed_users: types.DiscordIds = []
    discord_channels: types.DiscordIds = []
    discord_api: types.WebAddress = ""
    # Other programs use these names too, so chat checks their values only if it needs them.
    telegram_bot_token: str = Field("", repr=False)
    telegram_allowed_users: types.Words = []
    telegram_groups: types.Words = []
    telegram_api: str = "https://api.telegram.org"
    email_address: str = ""
    email_user: str = ""
    email_password: str = Field("", repr=False)
    email_imap: str = ""
    email_smtp: str = ""
    email_folder: str = "INBOX"
    email_ca_file: str = ""
    email_allowed_users: str = ""
    email_secret: str = Field("", repr=False)
    email_poll_seconds: types.Seconds = 10
    webhook_url: types.WebAddress = Field("", repr=False)
    notify_urls: types.SecretUrls = []
    notify_link_url: types.WebAddress = ""
    notify_digest_at: types.TimeOfDay = None
    forge_tokens: types.ForgeTokens = {}
    forge_poll_seconds: Annotated[types.Seconds, Field(ge=1)] = 30
    paperclip_api_url: types.WebAddress = ""
    paperclip_company_id: str = ""
    paperclip_api_key: types.Token = ""
    paperclip_invite: str = Field("", repr=False)
    paperclip_agent_name: str = "tenderhall"
    paperclip_confirm: bool = False
    hermes_api_url: types.WebAddress = ""
    hermes_api_key: str = Field("", repr=False)
    # This holds all three sources, merged. Harnesses get an allowlisted part of it.
    environment: dict[str, str] = Field({}, repr=False)

    @property
    def home(self) -> Home:
        return Home(_absolute(self.tenderhall_home))

    @property
    def transports(self) -> list[str]:
        return [] if self.transport == "off" else self.transport.replace("both", "local,discord").split(",")

    @property
    def cache(self) -> Path:
        return _absolute(self.environment.get("XDG_CACHE_HOME") or "~/.cache") / "tenderhall"

    @property
    def backups(self) -> Path:
        return _absolute(self.backup_dir)

    @property
    def host_names(self) -> list[str]:
        """Returns the host names under which a caller with no token may reach the hall."""
        named = [*self.allowed_hosts, self.bind_host, self.federation_url, socket.gethostname()]
        return [host_check.name_in(each) for each in named if each]

    @property
    def ollama(self) -> OllamaConfig:
        return OllamaConfig(self.ollama_api, self.embed_model, self.llm_model, self.llm_timeout)

    @property
    def chat_models(self) -> ModelSettings:
        anthropic_url = self.environment.get("ANTHROPIC_BASE_URL", "https://api.anthropic.com").strip()
        return ModelSettings(
            endpoint_url=self.council_api,
            endpoint_model=self.council_model or self.ollama_model or self.llm_model,
            ollama_url=self.ollama_api,
            ollama_model=self.ollama_model or (self.council_model if not self.council_api else "") or self.llm_model,
            anthropic_url=anthropic_url if "ANTHROPIC_API_KEY" in self.environment else "",
            anthropic_model=self.anthropic_model,
            claude_model=self.council_claude_model,
            context_tokens=self.council_context_tokens,
            seconds=self.council_timeout,
            local_only=self.council_local_only,
        )

    @property
    def models(self) -> Path:
        return self.cache / "models"


def names() -> set[str]:
    """Returns the names of all settings, with their other spellings."""
    aliases = (field.validation_alias for field in Settings.model_fields.values())
    found = {str(name) for each in aliases for name in (each.choices if isinstance(each, AliasChoices) else [each])}
    return found - {"ENVIRONMENT"}


def misspelt_in(env_file: Path) -> dict[str, str]:
    """Maps each name that is nearly a setting's to that setting. It is no error: agents may be given any variable."""
    known = names()
    return {
        name: meant
        for name in sorted(values_in(env_file).keys() - known)
        for spelling in (name.upper().removeprefix("TENDERHALL_"), name.upper())
        for meant in difflib.get_close_matches(spelling, known, 1, 0.85)
    }


def find_home() -> Home:
    """Finds the home without reading other settings, so that a hall can be stopped and examined while one is wrong."""
    return Home(_home_in(_outer_sources()))


def _home_in(sources: dict[str, str]) -> Path:
    return _absolute(sources.get("TENDERHALL_HOME") or Settings().tenderhall_home)


def config_folder() -> Path:
    """Returns the folder in which the user's other programs keep their settings."""
    return _absolute(os.environ.get("XDG_CONFIG_HOME") or "~/.config")


def folders_file() -> Path | None:
    """Returns ./.env if it is the hall's, which it shows by naming TENDERHALL_HOME, even in a comment."""
    try:
        content = _IN_THE_FOLDER.read_bytes() if _IN_THE_FOLDER.is_file() else b""
    except OSError:
        return None
    # Another program's file may have any encoding. Without its NULs, UTF-16 reads like the others.
    is_marked = any(map(_MARK.match, content.replace(b"\0", b"").splitlines()))
    return _IN_THE_FOLDER.absolute() if is_marked and not _is_tracked() else None


def _is_tracked() -> bool:
    """A tracked file may have come with a stranger's repository, and could send the hall's token elsewhere."""
    # Git must answer for another user's repository too, and run no program that it names.
    git = ["git", "-c", "safe.directory=*", "-c", "core.fsmonitor="]
    argv = [*git, "ls-files", "--error-unmatch", str(_IN_THE_FOLDER)]
    return bool(shutil.which("git")) and subprocess.run(argv, capture_output=True).returncode == 0


def ignored_file_notice() -> str:
    """Returns a warning if ./.env is ignored although it names settings, and otherwise an empty string."""
    own = find_home().path / ".env"
    try:
        if folders_file() or _IN_THE_FOLDER.resolve() == own.resolve():
            return ""
        named = {_name_of(each.key) for each in _bindings(_IN_THE_FOLDER) if each.key and each.value}
    except (Invalid, OSError):
        return ""
    if not (ignored := sorted(named & {*names(), *CLAUDE_VARIABLES})):
        return ""
    step = "add the line `#TENDERHALL_HOME=` to it" + (" and run `git rm --cached .env`" if _is_tracked() else "")
    return (
        f"{_IN_THE_FOLDER.absolute()} is ignored, so its {', '.join(ignored)} will not be used. If the file is meant"
        f" for the hall, {step}, or move its settings to {own}"
    )


def _outer_sources() -> dict[str, str]:
    path = folders_file()
    return (values_in(path) if path else {}) | _set_values(dict(os.environ))


def load() -> Settings:
    outer = _outer_sources()
    home = _home_in(outer)
    merged = values_in(home / ".env") | outer | {"TENDERHALL_HOME": str(home)}
    if claude := merged.get("CLAUDE_BIN"):  # the runner works in other folders
        merged["CLAUDE_BIN"] = str(types.expanded(claude).absolute()) if "/" in claude else claude
    try:
        return Settings.model_validate({**merged, "ENVIRONMENT": merged})
    except ValidationError as error:
        raise Invalid(
            f"a setting is wrong (in the environment, ./.env or {home / '.env'}): {describe(error)}"
        ) from None


def load_for_a_start(warn: Callable[[str], None]) -> Settings:
    """Loads the settings that a hall or a runner will keep, so this is the time to say that a file is ignored."""
    if notice := ignored_file_notice():
        warn(notice)
    return load()


def _absolute(path: str) -> Path:
    return types.expanded(path).resolve()


def _set_values(values: dict[str, str]) -> dict[str, str]:
    """Drops undecodable and empty values, except that an empty AGENT_NAMES means no agents."""
    texts = {key: value for key, value in values.items() if not _UNDECODABLE.search(key + value)}
    return {key: value for key, value in texts.items() if value.strip() or key == "AGENT_NAMES"}


def _name_of(key: str) -> str:
    """Returns a setting's name in its usual spelling. Any other variable keeps its own, such as `no_proxy`."""
    name = key.upper().replace("-", "_")
    return name if _OURS.search(name) or any(each in name.lower() for each in Settings.model_fields) else key


def _bindings(path: Path) -> list[Binding]:
    if not os.path.isfile(path):  # noqa: PTH113  (Path.is_file raises where a folder is unreadable)
        return []
    return list(parse_stream(io.StringIO(_INVISIBLE.sub("", read_text(path)))))


def values_in(path: Path) -> dict[str, str]:
    found: dict[str, str] = {}
    for binding in _bindings(path):
        text = binding.original.string
        if text.strip().startswith("```"):  # Settings that are copied from Markdown may bring its fence along.
            continue
        if binding.error or (binding.key and binding.value is None):
            line = binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")
            raise Invalid(f"{path}, line {line}: expected NAME=value, with any quotes closed")
        if binding.key and binding.value is not None:
            name = _name_of(binding.key)
            value = "" if _ONLY_A_COMMENT.match(text) else binding.value.strip(CURLY_QUOTES)
            if not _IN_SINGLE_QUOTES.match(text):
                filled = "".join(part.resolve({**os.environ, **found}) for part in parse_variables(value))
                if filled or name not in _LIMITS or ":-" in value:
                    value = filled
            found[name] = value
    return _set_values(found)
