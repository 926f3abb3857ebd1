"""The reader of charter files, whose errors say where a file is wrong."""

import difflib
import json
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from tenderhall_base.config_files import name_of_character
from tenderhall_base.errors import Invalid
from tenderhall_base.files_and_disk import read_text
from tenderhall_base.stores import format_versions
from tenderhall_base.wire.common import describe
from tenderhall_base.wire.gates import Concern
from tenderhall_constitution.charter_schema import Charter
from tenderhall_constitution.custom_rule_syntax import MCP_TOOLS

FORMAT_VERSION = 1
FILE_NAME = "council-config.json"

_IN_THE_WHEEL = Path(__file__).with_name(FILE_NAME)
SHIPPED = _IN_THE_WHEEL if _IN_THE_WHEEL.exists() else Path(__file__).parents[1] / FILE_NAME
_LONGEST = 200_000
_HINTS = {
    "/": "JSON has no comments; use a key that starts with _",
    "#": "JSON has no comments; use a key that starts with _",
    "'": "use straight double quotes",
    "}": "no comma may follow the last item",
    "]": "no comma may follow the last item",
}


def _without_twins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON readers keep the last of two equal keys, which would silently drop a list of prohibitions."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found and not key.startswith("_"):
            raise ValueError(f"the key {key!r} is given twice in one object")
        found[key] = value
    return found


@cache
def _shipped_character() -> Any:
    return json.loads(read_text(SHIPPED))["character"]


def _data_in(text: str, where: str) -> Any:
    data = json.loads(text, object_pairs_hook=_without_twins)
    if not isinstance(data, dict):
        return data
    if not any(key.lower() == "character" and data[key] is not None for key in data):
        data["character"] = _shipped_character()
    return format_versions.without_format(where, data, FORMAT_VERSION)


@lru_cache(maxsize=8)
def parse(text: str, where: str = "the charter") -> Charter:
    if not text.strip() or len(text) > _LONGEST:
        raise Invalid(f"{where} is {'longer than 200,000 characters' if text.strip() else 'empty'}")
    try:
        charter = Charter.model_validate(_data_in(text, where))
        charter.text.encode()
    except json.JSONDecodeError as error:
        found = text[error.pos : error.pos + 1]
        problem = error.msg + (f" ({_HINTS[found]})" if found in _HINTS else name_of_character(found))
        raise Invalid(f"{where}, line {error.lineno}, column {error.colno}: {problem}") from error
    except ValidationError as error:
        raise Invalid(f"{where}: {describe(error)}") from error
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{where}: {error}") from error
    return charter


def load(path: Path) -> Charter:
    return parse(read_text(path), str(path))


def warnings(path: Path, agents: set[str]) -> list[str]:
    """Lists what is valid in a charter but has no effect. `agents` names those that exist outside its roster."""
    charter, passed_over = load(path), list[str]()
    Charter.model_validate(_data_in(read_text(path), str(path)), context=passed_over)
    found = [f"the key {key!r} is passed over" for key in dict.fromkeys(passed_over)]
    guarded = {concern for held in charter.character for concern in held.concerns}
    if unguarded := [each for each in get_args(Concern) if each not in guarded]:
        found.append(f"character: no commitment names {', '.join(unguarded)}, so text and scores about that pass")
    for rule in (each.rule for _, each in charter.authority.listed if each.pattern and each.pattern.names_no_tool):
        (nearest,) = difflib.get_close_matches(rule, MCP_TOOLS, 1, 0)
        found.append(f"authority: {rule} is none of the hall's tools; did you mean {nearest}?")
    listed = {lane.id for lane in charter.lanes}
    for name in charter.trio.lanes:
        if name not in listed:
            found.append(f"trio: the lane {name} is not under `lanes`; is it spelt right?")
    for lane in charter.lanes:
        for office, name in (("lead", lane.lead), ("reviewer", lane.reviewer)):
            if name and name not in agents and not charter.member(name):
                found.append(f"lane {lane.id}: its {office}, {name}, is no agent of this hall")
    for member in charter.agents.list:
        for name in (member.model.primary, *member.model.fallbacks):
            if "/" in name.removeprefix("anthropic/"):
                found.append(f"agent {member.handle}: Claude Code cannot run {name}, so it is passed over")
    return found
