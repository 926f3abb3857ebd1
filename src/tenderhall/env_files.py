"""Reading a `.env` file as people write it."""

import io
import os
import re
from collections.abc import Callable
from pathlib import Path

from dotenv.parser import parse_stream
from dotenv.variables import parse_variables

from tenderhall_base.config_files import CURLY_QUOTES
from tenderhall_base.errors import Invalid
from tenderhall_base.files import read_text

_INVISIBLE = re.compile("[\ufeff\u200b]")  # as where two files were joined, or a line was copied from a page
_ONLY_A_COMMENT = re.compile(r"[^=]*=[^\S\n]+#")
_IN_SINGLE_QUOTES = re.compile(r"[^=]*=\s*'")
# Left empty, these set no limit. So a variable that is not set stays as it was written, and is refused as no number.
_LIMITS = ("DAILY_BUDGET_USD", "DAILY_BUDGET_TOKENS", "APPROVAL_THRESHOLD_USD")


def read(path: Path, names_a_setting: Callable[[str], bool], *, is_ours: bool) -> dict[str, str]:
    """`./.env` may belong to another program, so there only a bad line that names one of our settings is an error."""
    if not os.path.isfile(path):  # noqa: PTH113  (Path.is_file raises where a folder is unreadable)
        return {}
    found: dict[str, str] = {}
    for binding in parse_stream(io.StringIO(_INVISIBLE.sub("", read_text(path)))):
        text = binding.original.string
        if binding.error or (binding.key and binding.value is None):
            if is_ours or names_a_setting(text):
                line = binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")
                raise Invalid(f"{path.absolute()}, line {line}: expected NAME=value, with any quotes closed")
        elif binding.key and binding.value is not None:
            name = binding.key.upper().replace("-", "_")
            value = "" if _ONLY_A_COMMENT.match(text) else binding.value.strip(CURLY_QUOTES)
            if not _IN_SINGLE_QUOTES.match(text):
                filled = "".join(part.resolve({**os.environ, **found}) for part in parse_variables(value))
                value = filled or value * (name in _LIMITS and ":-" not in value)
            found[name if names_a_setting(name) else binding.key] = value
    return found
