"""The paths that a tender's `protect` keeps an agent from changing."""

import re

from pathspec import GitIgnoreSpec


def protected_by(globs: list[str], paths: list[str]) -> list[str]:
    protected = GitIgnoreSpec.from_lines(re.sub(r"^\./", "/", glob) for glob in globs)
    return [path for path in paths if protected.match_file(path)]
