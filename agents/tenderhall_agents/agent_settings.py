"""An agent is a folder: `agent.toml`, `persona.md` and, if it has skills of its own, `skills/`."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Self

import tomlkit
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from tenderhall_base.addresses import address_for_a_token
from tenderhall_base.config_files import listed, plain_key, toml_in
from tenderhall_base.errors import Invalid, NotFound
from tenderhall_base.files_and_disk import read_text, write_text
from tenderhall_base.stores import format_versions
from tenderhall_base.wire.agents.settings import AgentSettings, Effort, folder_name
from tenderhall_base.wire.common import Count, Dollars, Line, Name, describe
from tenderhall_base.wire.projects import Access
from tenderhall_base.wire.tenders import DEFAULT_LANE, TokenBudget

FORMAT_VERSION = 1
CONFIG_FILE = "agent.toml"
PERSONA_FILE = "persona.md"
# In `allowed_tools`, the first word stands for a developer's tools in the sandbox, and for the narrow rules outside it.
DEFAULT_TOOLS, ALL_TOOLS = "default", "all"
# Claude Code keeps these commands inside the workspace, whatever their arguments.
NARROW_RULES = ["Edit(./**)", "Bash(mkdir *)", "Bash(mv *)", "Bash(cp *)", "Bash(rm *)"]

_OF_THE_USERS_NAMES = ("keys", "mcp_servers")
_OF_A_REMOTE_AGENT = {"url", "projects"}
_SHIPPED = Path(__file__).parent
_USUAL = AgentSettings()

_OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
_Listed = BeforeValidator(listed)
_AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


def _with_the_words(rules: list[str]) -> list[str]:
    """The narrow rules together mean `default`, since earlier releases wrote them out for every agent."""
    rules = [rule.lower() if rule.lower() in (DEFAULT_TOOLS, ALL_TOOLS) else rule for rule in rules]
    if set(NARROW_RULES) <= set(rules):
        rules = [DEFAULT_TOOLS, *(rule for rule in rules if rule not in NARROW_RULES)]
    return list(dict.fromkeys(rules))


class AgentConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, allow_inf_nan=False)

    enabled: bool = True
    harness: Annotated[Name, _AnyCase] = "claude"
    model: Name = ""
    command: str = ""
    url: Annotated[Line, AfterValidator(lambda url: url and address_for_a_token(url))] = ""
    projects: Annotated[list[Name], _Listed, Field(max_length=100)] = []
    executor: Annotated[Name, Field(min_length=1)] = "haiku"
    bypass_approvals: bool = False
    input_usd: Dollars | None = None
    output_usd: Dollars | None = None
    lanes: Annotated[list[Name], _Listed, Field(max_length=100)] = [DEFAULT_LANE]
    reviews: Annotated[list[Name], _Listed, Field(max_length=100)] = []
    allowed_tools: Annotated[list[str], _OneOrMore, AfterValidator(_with_the_words)] = [DEFAULT_TOOLS]
    effort: Annotated[Effort | None, _AnyCase] = None
    env: Annotated[list[str], _Listed] = []
    skills: Annotated[list[str], _Listed] = ["using-the-hall", "verifying-with-evidence", "citing-sources"]
    timeout_seconds: Annotated[float, Field(gt=0)] = _USUAL.timeout_seconds
    max_turns: Annotated[int, Field(gt=0)] = _USUAL.max_turns
    max_cost_usd: Dollars = _USUAL.max_cost_usd
    max_tokens: TokenBudget = 10_000_000
    daily_budget_usd: Dollars | None = None
    daily_budget_tokens: Count | None = None
    prior_chance: Annotated[float, Field(gt=0, lt=1)] | None = None
    prior_cost_usd: Dollars | None = None
    wakes_per_day: Count = 10
    access: Access = Access()

    @model_validator(mode="after")
    def _fits_its_harness(self) -> Self:
        if (self.harness in ("command", "acp")) != bool(self.command):
            raise ValueError("the command harness needs a command, as does acp, and no other harness takes one")
        if self.is_remote != bool(self.url):
            raise ValueError("the a2a harness needs a url, and no other harness takes one")
        if self.is_through_claude and not self.max_cost_usd:
            raise ValueError("max_cost_usd can be 0 only for a command or a model that spends nothing")
        if (self.input_usd is None) != (self.output_usd is None):
            raise ValueError("input_usd and output_usd go together")
        for key in ("executor", "bypass_approvals", "input_usd", "effort", "projects", "reviews"):
            if key in self.unused and getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"the {self.harness} harness does not take {key}")
        if (self.access.web_search or self.access.mcp_servers) and not self.is_through_claude:
            raise ValueError(f"web search and MCP servers are for Claude Code, and this harness is {self.harness}")
        return self

    @property
    def is_through_claude(self) -> bool:
        return self.harness in ("claude", "local")

    @property
    def is_remote(self) -> bool:
        return self.harness == "a2a"

    @property
    def remote_projects(self) -> dict[str, str]:
        """Returns the projects that are open to it, each with its name there. `shop=store` names both."""
        pairs = (entry.partition("=") for entry in self.projects)
        return {here.strip(): (there or here).strip() for here, _, there in pairs}

    @property
    def unused(self) -> set[str]:
        """Returns the settings that this agent's harness does not read."""
        of_adapters = {"bypass_approvals", "input_usd", "output_usd"}
        of_a_program = {"model", "executor", "allowed_tools", "effort", "max_turns", *of_adapters}
        if self.is_remote:
            return {"command", "reviews", "env", "skills", "wakes_per_day", *of_a_program}
        own = {
            "claude": {"command", "executor", *of_adapters},
            "local": {"command", *of_adapters},
            "command": of_a_program,
            "acp": {"executor", "allowed_tools", "effort"},
        }
        return own.get(self.harness, {"command", "executor", "allowed_tools", "effort"}) | _OF_A_REMOTE_AGENT


@dataclass(frozen=True)
class Agent:
    name: str
    config: AgentConfig
    persona: str
    skills: list[str]


def valid_name(name: str) -> str:
    try:
        return folder_name(name)
    except ValueError as error:
        raise Invalid(str(error)) from None


class AgentFolders:
    def __init__(self, root: Path) -> None:
        self.root = root

    def folders(self) -> dict[str, Path]:
        found = sorted(self.root.iterdir()) if self.root.is_dir() else []
        return {path.name.lower(): path for path in found if path.is_dir() and not path.name.startswith(".")}

    def folder(self, name: str) -> Path:
        folders = self.folders()
        if name.lower() not in folders:
            raise NotFound(f"there is no agent {name!r} in {self.root}; it has {', '.join(folders) or 'none'}")
        return folders[name.lower()]

    def load(self, name: str, folder: Path | None = None) -> Agent:
        folder = folder or self.folder(name)
        config = _validated(toml_in(folder / CONFIG_FILE, _OF_THE_USERS_NAMES), folder)
        persona = read_text(folder / PERSONA_FILE) if (folder / PERSONA_FILE).exists() else ""
        return Agent(valid_name(name), config, persona, [_skill(folder, skill) for skill in config.skills])

    def config_of(self, name: str, settings: dict[str, Any]) -> AgentConfig:
        return _validated(settings, self.root / valid_name(name))

    def add(self, name: str, settings: dict[str, Any], persona: str = "") -> Path:
        name = valid_name(name)
        folder = self.root / name
        if name in self.folders():
            raise Invalid(f"the agent {name} exists already; change it in {self.folder(name) / CONFIG_FILE}")
        config = _validated(settings, folder)
        unused = config.unused | {name for name in ("model", "access") if not settings.get(name)}
        shipped = _SHIPPED / "personas" / f"{name}.md"
        # The folder is built aside and then renamed, so that the runner never sees half an agent.
        draft = self.root / f".{name}"
        write_text(
            draft / PERSONA_FILE, persona or read_text(shipped if shipped.exists() else shipped.with_stem("default"))
        )
        write_text(draft / CONFIG_FILE, tomlkit.dumps(config.model_dump(exclude=unused, exclude_none=True)))
        return draft.rename(folder)

    def change(self, name: str, settings: dict[str, Any]) -> None:
        """Changes settings in `agent.toml`, and keeps the file's comments and layout. None removes a setting."""
        folder = self.folder(name)
        _validated(toml_in(folder / CONFIG_FILE, _OF_THE_USERS_NAMES) | settings, folder)
        document = tomlkit.parse(read_text(folder / CONFIG_FILE))
        spelling = {plain_key(key): key for key in document}
        for key, value in settings.items():
            if value is None:
                document.pop(spelling.get(key, key), None)
            else:
                document[spelling.get(key, key)] = value
        write_text(folder / CONFIG_FILE, tomlkit.dumps(document))

    def remove(self, name: str) -> None:
        """Moves the folder aside, so that its persona and skills can be had back."""
        folder, removed = self.folder(name), self.root / ".removed"
        removed.mkdir(exist_ok=True)
        folder.rename(removed / f"{folder.name}-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}")

    def seed(self, names: list[str]) -> None:
        """Each name is seeded once, so that an agent whose folder was deleted stays deleted."""
        record = self.root / ".seeded"
        seeded = read_text(record).split() if record.exists() else []
        for name in map(valid_name, names):
            if name not in seeded:
                if name not in self.folders():
                    self.add(name, {})
                seeded.append(name)
                write_text(record, "\n".join(seeded) + "\n")


def _validated(settings: dict[str, Any], folder: Path) -> AgentConfig:
    settings = format_versions.without_format(folder / CONFIG_FILE, settings, FORMAT_VERSION)
    try:
        return AgentConfig.model_validate(settings)
    except ValidationError as error:
        problem = describe(error).replace("Extra inputs are not permitted", "there is no such setting")
        raise Invalid(f"{folder / CONFIG_FILE}: {problem}") from error


def _skill(folder: Path, name: str) -> str:
    for home in (folder, _SHIPPED):
        if (path := home / "skills" / f"{name}.md").is_file():
            return read_text(path)
    raise Invalid(f"{folder / CONFIG_FILE}: the skill {name!r} is neither shipped nor in {folder / 'skills'}")
