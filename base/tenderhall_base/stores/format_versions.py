"""Refusing data that a newer release has stored. The version is read first, since all else may have another shape."""

import contextlib
import json
from pathlib import Path
from typing import Any

from tenderhall_base.errors import Invalid
from tenderhall_base.files_and_disk import read_text

# A refusal is recognised by these words, since a part's health carries it only as text.
REFUSAL = "from a newer release"


class NewerFormat(Invalid):
    """The data is from a newer release. Unlike damaged data, it must not be set aside."""


def require_readable(what: object, found: object, newest: int) -> None:
    if isinstance(found, int) and found > newest:
        raise NewerFormat(
            f"{what} has format {found}, {REFUSAL}, and is left as it is. This one reads up to {newest};"
            " upgrade Tenderhall"
        )


def require_readable_file(path: Path, newest: int) -> None:
    """Raises if a JSON file has a newer format. A missing or damaged file is left for its reader to report."""
    stored = None
    with contextlib.suppress(Invalid, ValueError, RecursionError):
        stored = json.loads(read_text(path))
    require_readable(path, stored.get("format") if isinstance(stored, dict) else None, newest)


def without_format(what: object, fields: dict[str, Any], newest: int) -> dict[str, Any]:
    """Checks and removes the `format` key of a file that people write. A file without one has the first format."""
    rest = {}
    for key, value in fields.items():
        if key.lower() == "format" and str(value).isdecimal():
            require_readable(what, int(value), newest)
        else:
            rest[key] = value
    return rest
