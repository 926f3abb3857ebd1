"""The schema of council-config.json. It accepts every key of syndicate-os's file."""

import difflib
import hashlib
import re
from enum import IntEnum
from functools import cached_property, partial
from typing import Annotated, Any, ClassVar, Self, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, PlainSerializer, ValidationInfo, model_validator

from tenderhall_base.config_files import listed
from tenderhall_base.text import clean
from tenderhall_base.wire.common import Count, Dollars, Line, Name
from tenderhall_base.wire.gates import Authority, Concern, Gate
from tenderhall_constitution.built_in_rules import BUILT_IN
from tenderhall_constitution.calculus import Commitment, Level, Operator, spelled
from tenderhall_constitution.custom_rule_syntax import Pattern


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _member_of(kind: type[IntEnum], name: object) -> IntEnum:
    for member in kind:
        if _bare(member.name) == _bare(str(name)):
            return member
    raise ValueError(f"{name!r} is none of {', '.join(map(spelled, kind))}")


def _words(value: object) -> object:
    words = listed(value)
    if isinstance(words, list) and all(isinstance(word, str) for word in words):
        return [word.strip().lower() for word in words if word.strip()]
    return words


def _sentence(value: object) -> object:
    return ": ".join(map(str, value.values())) if isinstance(value, dict) else value


def _may_exec(value: object) -> object:
    word = (value.get("security") or value.get("mode") or "full") if isinstance(value, dict) else value
    known = {"deny": False, "none": False, "never": False, "full": True, "allow": True, "allowlist": True, "ask": True}
    return known.get(word.strip().lower(), word) if isinstance(word, str) else word


_Words = BeforeValidator(_words)
_OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str | dict) else value)
_Spelled = PlainSerializer(spelled)
Folded = Annotated[Name, AfterValidator(str.casefold)]
Sentences = Annotated[list[Annotated[Line, BeforeValidator(_sentence)]], _OneOrMore, Field(max_length=100)]

_BELONGS = {"never": "authority", "mustask": "authority", "authority": "authority", "usd": "budgets", "scorer": "gates"}


class Section(BaseModel, str_strip_whitespace=True, allow_inf_nan=False, coerce_numbers_to_str=True, frozen=True):
    """A part of the charter. Keys may have any case and separators. Nulls and `_` or `$` keys are ignored."""

    is_open: ClassVar[bool] = False  # An open section ignores keys that are unlike any of ours.
    shorthand: ClassVar[str] = ""  # A bare string or list is read as the value of this key.
    foreign: ClassVar[tuple[str, ...]] = ()  # These keys of other tools only look like typos of ours.

    @model_validator(mode="before")
    @classmethod
    def _read_keys(cls, data: Any, info: ValidationInfo) -> Any:
        if cls.shorthand and isinstance(data, str | list):
            return {cls.shorthand: data}
        if not isinstance(data, dict):
            raise ValueError(f"expected an object with any of {', '.join(cls.model_fields)}")
        known, read = {_bare(name): name for name in cls.model_fields}, {}
        for key, value in data.items():
            if key.startswith(("_", "$")) or value is None:
                continue
            if name := known.get(_bare(key)):
                if name in read:
                    raise ValueError(f"{name} is given twice")
                read[name] = clean(value) if isinstance(value, str) else value
            elif _bare(key) not in cls.foreign and (near := difflib.get_close_matches(_bare(key), known, 1, 0.8)):
                raise ValueError(f"there is no key {key!r}; did you mean {known[near[0]]}?")
            elif not cls.is_open:
                raise ValueError(f"there is no key {key!r}; there are {', '.join(cls.model_fields)}")
            elif home := next((home for word, home in _BELONGS.items() if word in _bare(key)), None):
                raise ValueError(f"{key!r} would have no effect here; it belongs in {home}")
            elif info.context is not None:
                info.context.append(key)
        return read


class Trio(Section):
    is_open = True
    enabled: bool = False
    roles: Annotated[list[Name], _Words] = []
    lanes: Annotated[list[Name], _Words] = []


_IF_GIVEN = Field(exclude_if=lambda value: value in ("", None))  # A charter without the key keeps its digest.


class Provider(Section):
    is_open, foreign = True, ("models",)
    api: Line = ""
    base_url: Line = ""
    model: Annotated[Line, _IF_GIVEN] = ""
    key_variable: Annotated[str, Field(pattern=r"^([A-Z_][A-Z0-9_]{0,99})?$"), _IF_GIVEN] = ""
    input_usd: Annotated[Dollars | None, _IF_GIVEN] = None
    output_usd: Annotated[Dollars | None, _IF_GIVEN] = None
    context_tokens: Annotated[Annotated[Count, Field(ge=2_048)] | None, _IF_GIVEN] = None
    strong: Annotated[bool | None, _IF_GIVEN] = None


class Models(Section):
    is_open = True
    providers: dict[str, Provider] = {}


class Lane(Section):
    is_open, shorthand = True, "id"
    id: Annotated[Folded, Field(min_length=1)]
    domain: Line = ""
    lead: Folded = ""
    reviewer: Folded = ""


class ModelChoice(Section):
    is_open, shorthand = True, "primary"
    primary: Name = ""
    fallbacks: Annotated[list[Name], _OneOrMore] = []

    @property
    def for_claude(self) -> list[str]:
        """Returns the primary model and then the fallbacks, without those of other providers."""
        names = [name.removeprefix("anthropic/") for name in (self.primary, *self.fallbacks)]
        return [name for name in names if name and "/" not in name]


class Member(Section):
    is_open, shorthand = True, "name"
    name: Name = ""
    id: Folded = ""
    model: ModelChoice = ModelChoice()
    exec: Annotated[bool, BeforeValidator(_may_exec)] = True

    @model_validator(mode="after")
    def _is_named(self) -> Self:
        if not self.handle:
            raise ValueError("an agent needs a name or an id")
        return self

    @property
    def handle(self) -> str:
        return self.id or self.name.casefold()


_Members = Annotated[list[Member], Field(max_length=500)]


class Roster(Section):
    is_open, shorthand = True, "list"
    list: _Members = []


class Budgets(Section):
    daily_usd: Dollars | None = None
    daily_tokens: Count | None = None
    approval_usd: Dollars | None = None
    run_usd: Annotated[Dollars, Field(gt=0)] | None = None


def _built_in_or_pattern(rule: str) -> str:
    if name := next((name for name in BUILT_IN if _bare(name) == _bare(rule)), None):
        return name
    Pattern.parse(rule)
    return rule


class Rule(Section):
    shorthand = "rule"
    rule: Annotated[str, Field(max_length=500), AfterValidator(_built_in_or_pattern)]
    why: Annotated[str, Field(max_length=500)] = ""

    @cached_property
    def pattern(self) -> Pattern | None:
        return None if self.rule in BUILT_IN else Pattern.parse(self.rule)


_Rules = Annotated[list[Rule], _OneOrMore, Field(max_length=500)]


class StandingAuthority(Section):
    may: _Rules = []
    must_ask: _Rules = []
    never: _Rules = []

    @model_validator(mode="after")
    def _each_is_in_one_class(self) -> Self:
        seen: dict[str, Authority] = {}
        for kind, rule in self.listed:
            if seen.setdefault(rule.rule, kind) != kind:
                raise ValueError(f"{rule.rule} is in both {seen[rule.rule]} and {kind}; keep one")
        return self

    @cached_property
    def listed(self) -> list[tuple[Authority, Rule]]:
        return [(kind, rule) for kind in get_args(Authority) for rule in getattr(self, kind)]

    @property
    def unreadable(self) -> list[str]:
        return [rule.pattern.shape for rule in self.never if rule.pattern and rule.pattern.tool == "Read"]

    @cached_property
    def built_in(self) -> dict[str, Authority]:
        """Returns each built-in rule's class. An unlisted rule keeps its default, so new rules hold in every hall."""
        usual = {name: rule.authority for name, rule in BUILT_IN.items()}
        return usual | {rule.rule: kind for kind, rule in self.listed if rule.rule in BUILT_IN}


class Pledge(Section):
    name: Annotated[Name, Field(min_length=1)]
    text: Line = ""
    level: Annotated[Level, BeforeValidator(partial(_member_of, Level)), _Spelled]
    operator: Annotated[Operator, BeforeValidator(partial(_member_of, Operator)), _Spelled]
    concerns: Annotated[list[Concern], _Words, Field(min_length=1)]


class Gates(Section):
    approval_seconds: Annotated[float, Field(ge=1, le=86_400)] = 900
    scorer: Annotated[list[Gate], _Words] = []
    canaries: bool = False
    modify: Annotated[float, Field(gt=0, le=1)] = 0.35
    reject: Annotated[float, Field(gt=0, le=1)] = 0.55

    @model_validator(mode="after")
    def _thresholds_rise(self) -> Self:
        if self.modify > self.reject:
            raise ValueError("modify must not be above reject")
        return self


class Charter(Section):
    is_open = True
    name: Name = "Tenderhall"
    version: Name = "1"
    principles: Sentences = []
    hierarchy: Sentences = []
    trio: Trio = Trio()
    models: Models = Models()
    lanes: Annotated[list[Lane], Field(max_length=500)] = []
    agents: Roster = Roster()
    budgets: Budgets = Budgets()
    authority: StandingAuthority = StandingAuthority()
    character: Annotated[list[Pledge], Field(max_length=50)]
    gates: Gates = Gates()

    @model_validator(mode="after")
    def _names_are_distinct(self) -> Self:
        groups = {"lane": [each.id for each in self.lanes], "agent": [each.handle for each in self.agents.list]}
        for kind, names in (groups | {"commitment": [each.name for each in self.character]}).items():
            if twice := next((name for name in names if names.count(name) > 1), None):
                raise ValueError(f"the {kind} {twice} is listed twice")
        return self

    @cached_property
    def text(self) -> str:
        return self.model_dump_json()

    @cached_property
    def digest(self) -> str:
        """Returns the hash that names this charter in the records. The file's layout does not change it."""
        return hashlib.sha256(self.text.encode()).hexdigest()[:12]

    @cached_property
    def commitments(self) -> list[Commitment]:
        return [Commitment(each.name, each.level, each.operator, frozenset(each.concerns)) for each in self.character]

    def member(self, name: str) -> Member | None:
        return next((each for each in self.agents.list if name.casefold() in (each.handle, each.name.casefold())), None)
