"""Refusing data that a newer release has stored. The version is read first, since all else may have another shape."""

import contextlib
import json
from pathlib import Path
from typing import Any

from tenderhall_base.errors import Invalid
from tenderhall_base.files import read_text

# A part's health carries a refusal only as text.
REFUSAL = "from a newer release"


class NewerFormat(Invalid):
    """Unlike damage, it is no reason to set the data aside."""


def require_readable(what: object, found: object, newest: int) -> None:
    if isinstance(found, int) and found > newest:
        raise NewerFormat(
            f"{what} has format {found}, {REFUSAL}, and is left as it is. This one reads up to {newest};"
            " upgrade Tenderhall"
        )


def require_readable_file(path: Path, newest: int) -> None:
    """Of a JSON object. Whether the file is missing or damaged is for its reader to say."""
    stored = None
    with contextlib.suppress(Invalid, ValueError, RecursionError):
        stored = json.loads(read_text(path))
    require_readable(path, stored.get("format") if isinstance(stored, dict) else None, newest)


def without_format(what: object, fields: dict[str, Any], newest: int) -> dict[str, Any]:
    """Of a file that people write, which has the first format unless it names another."""
    rest = {}
    for key, value in fields.items():
        if key.lower() == "format" and str(value).isdecimal():
            require_readable(what, int(value), newest)
        else:
            rest[key] = value
    return rest
