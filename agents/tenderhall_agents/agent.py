"""An agent is a folder: `agent.toml`, `persona.md` and, if it has skills of its own, `skills/`."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomlkit
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from tomlkit.exceptions import TOMLKitError

from tenderhall_base.errors import Invalid, NotFound
from tenderhall_base.files import read_text, write_text
from tenderhall_base.wire.common import Count, Dollars, Name, describe, is_agent_name
from tenderhall_base.wire.tenders import DEFAULT_LANE, TokenBudget

CONFIG_FILE = "agent.toml"
PERSONA_FILE = "persona.md"

_SHIPPED = Path(__file__).parent
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")
# Claude Code keeps these commands inside the workspace, whatever their arguments.
_DEFAULT_TOOLS = ["Edit(./**)", "Bash(mkdir *)", "Bash(mv *)", "Bash(cp *)", "Bash(rm *)"]

_OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
_AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


class AgentConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, allow_inf_nan=False)

    enabled: bool = True
    harness: Annotated[Literal["claude", "command"], _AnyCase] = "claude"
    model: Name = ""
    command: str = ""
    lanes: Annotated[list[Name], _OneOrMore, Field(max_length=100)] = [DEFAULT_LANE]
    reviews: Annotated[list[Name], _OneOrMore, Field(max_length=100)] = []
    allowed_tools: Annotated[list[str], _OneOrMore] = _DEFAULT_TOOLS
    env: Annotated[list[str], _OneOrMore] = []
    skills: Annotated[list[str], _OneOrMore] = ["using-the-hall", "verifying-with-evidence", "citing-sources"]
    timeout_seconds: Annotated[float, Field(gt=0)] = 1800
    max_turns: Annotated[int, Field(gt=0)] = 100
    max_cost_usd: Dollars = 5
    max_tokens: TokenBudget = 10_000_000
    daily_budget_usd: Dollars | None = None
    daily_budget_tokens: Count | None = None
    prior_chance: Annotated[float, Field(gt=0, lt=1)] | None = None
    prior_cost_usd: Dollars | None = None
    wakes_per_day: Count = 10

    @model_validator(mode="after")
    def _command_fits_harness(self) -> Self:
        if (self.harness == "command") != bool(self.command):
            raise ValueError("the command harness needs a command, and no other harness takes one")
        if self.harness != "command" and not self.max_cost_usd:
            raise ValueError("max_cost_usd can be 0 only for a command that spends nothing")
        return self


@dataclass(frozen=True)
class Agent:
    name: str
    config: AgentConfig
    persona: str
    skills: list[str]


def valid_name(name: str) -> str:
    folded = name.strip().lower()
    if not (_NAME.fullmatch(folded) and is_agent_name(folded)):
        raise Invalid(
            f"{name!r} cannot be an agent's name: use up to 40 letters, digits, - and _, and none of operator, hall,"
            " all and board"
        )
    return folded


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
        config = _config(read_text(folder / CONFIG_FILE), folder)
        persona = read_text(folder / PERSONA_FILE) if (folder / PERSONA_FILE).exists() else ""
        return Agent(valid_name(name), config, persona, [_skill(folder, skill) for skill in config.skills])

    def add(self, name: str, settings: dict[str, Any]) -> Path:
        name = valid_name(name)
        folder = self.root / name
        if name in self.folders():
            raise Invalid(f"the agent {name} exists already; change it in {self.folder(name) / CONFIG_FILE}")
        config = _validated(settings, folder)
        unused = {"command"} if config.harness == "claude" else {"model", "allowed_tools", "max_turns"}
        unused |= set() if config.model else {"model"}
        shipped = _SHIPPED / "personas" / f"{name}.md"
        # Built aside and renamed, so that the runner never sees half an agent.
        draft = self.root / f".{name}"
        write_text(draft / PERSONA_FILE, read_text(shipped if shipped.exists() else shipped.with_stem("default")))
        write_text(draft / CONFIG_FILE, tomlkit.dumps(config.model_dump(exclude=unused, exclude_none=True)))
        return draft.rename(folder)

    def change(self, name: str, settings: dict[str, Any]) -> None:
        """Keeps the file's comments and layout."""
        folder = self.folder(name)
        document = _document(read_text(folder / CONFIG_FILE), folder)
        spelling = {_plain_key(key): key for key in document}
        for key, value in settings.items():
            document[spelling.get(key, key)] = value
        _validated(document.unwrap(), folder)
        write_text(folder / CONFIG_FILE, tomlkit.dumps(document))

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


def _plain_key(key: str) -> str:
    return key.lower().replace("-", "_")


@lru_cache(maxsize=1_024)
def _config(text: str, folder: Path) -> AgentConfig:
    """The runner reads every agent twice a second, and parsing is most of that."""
    return _validated(_document(text, folder).unwrap(), folder)


def _document(text: str, folder: Path) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(text)
    except TOMLKitError as error:
        raise Invalid(f"{folder / CONFIG_FILE} is not valid TOML: {error}") from error


def _validated(settings: dict[str, Any], folder: Path) -> AgentConfig:
    try:
        return AgentConfig.model_validate({_plain_key(key): value for key, value in settings.items()})
    except ValidationError as error:
        problem = describe(error).replace("Extra inputs are not permitted", "there is no such setting")
        raise Invalid(f"{folder / CONFIG_FILE}: {problem}") from error


def _skill(folder: Path, name: str) -> str:
    for home in (folder, _SHIPPED):
        if (path := home / "skills" / f"{name}.md").is_file():
            return read_text(path)
    raise Invalid(f"{folder / CONFIG_FILE}: the skill {name!r} is neither shipped nor in {folder / 'skills'}")
