"""The released surfaces, as files."""

import json
from pathlib import Path

from tests.compatibility.comparing import breaks

RELEASED = Path(__file__).with_name("released")
CHANGELOG = Path(__file__).parents[2] / "CHANGELOG.md"

_WIDTH = 200


def read(folder):
    return {path.stem: json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))}


def unlisted_breaks(old, new, changelog=CHANGELOG):
    """A break is allowed once the changelog lists it, word for word and on a line of its own."""
    listed = {line.strip() for line in changelog.read_text().splitlines()}
    return [each for each in breaks(old, new) if each not in listed]


def record(surfaces, folder):
    """Returns the breaks that the changelog does not list. If there are any, it writes nothing."""
    found = [f"{name}: {each}" for name, old in read(folder).items() for each in unlisted_breaks(old, surfaces[name])]
    if not found:
        for name, surface in surfaces.items():
            (folder / f"{name}.json").write_text(laid_out(surface) + "\n")
    return found


def laid_out(value, indent=""):
    """JSON in which all that fits a line has one, so that a diff shows what has changed."""
    if len(line := json.dumps(value)) <= _WIDTH or not isinstance(value, dict | list):
        return line
    inner = indent + " "
    if isinstance(value, list):
        rows, ends = [laid_out(each, inner) for each in value], "[]"
        if all(isinstance(each, str) for each in value):
            return line
    else:
        rows, ends = [f"{json.dumps(key)}: {laid_out(each, inner)}" for key, each in value.items()], "{}"
    return f"{ends[0]}\n" + ",\n".join(inner + row for row in rows) + f"\n{indent}{ends[1]}"
