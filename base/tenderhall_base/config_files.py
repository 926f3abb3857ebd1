"""Helpers for reading the configuration files that people write."""

import re
import tomllib
import unicodedata
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from tenderhall_base.errors import Invalid
from tenderhall_base.files_and_disk import read_text

CURLY_QUOTES = "\u201c\u201d\u2018\u2019"


def name_of_character(character: str) -> str:
    """Names the character at a syntax error, since it may be invisible or look like another."""
    name = unicodedata.name(character, "") if character else ""
    return f" (found {character!r}, {name.lower()})" if name and not character.isalnum() else ""


def toml_in(path: Path, verbatim: Collection[str] = ()) -> dict[str, Any]:
    text = read_text(path)
    try:
        return dict(with_plain_keys(tomllib.loads(text), verbatim))
    except tomllib.TOMLDecodeError as error:
        at = re.search(r"line (\d+), column (\d+)\)$", str(error))
        advice = name_of_character(text.split("\n")[int(at[1]) - 1][int(at[2]) - 1 :][:1]) if at else ""
        raise Invalid(f"{path} is not valid TOML: {error}{advice}") from error
    except RecursionError:
        raise Invalid(f"{path} is not valid TOML: it is nested too deeply") from None
    except ValueError as error:
        raise Invalid(f"{path}: {error}") from error


def plain_key(key: str) -> str:
    return key.strip().lower().replace("-", "_")


def with_plain_keys(value: Any, verbatim: Collection[str] = ()) -> Any:
    """Normalises keys, except inside the `verbatim` tables. Two spellings of one key are an error, so neither wins."""
    if isinstance(value, list):
        return [with_plain_keys(each) for each in value]
    if not isinstance(value, Mapping):
        return value
    plain = {}
    for key, each in value.items():
        if (name := plain_key(key)) in plain:
            raise ValueError(f"{name} is given twice")
        plain[name] = each if name in verbatim else with_plain_keys(each, verbatim)
    return plain


def listed(value: Any) -> Any:
    """Splits a string at commas and semicolons, since a list may be written that way."""
    return [item.strip() for item in re.split("[,;]", value) if item.strip()] if isinstance(value, str) else value
