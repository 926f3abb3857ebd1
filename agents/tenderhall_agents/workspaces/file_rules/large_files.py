"""The size at which a changed file is too large to compare, or to merge unseen."""

from collections.abc import Mapping

MAX_BYTES = 8 * 2**20

Sizes = Mapping[str, tuple[int, int]]  # Each changed file's size, before and after.


def uncomparable(sizes: Sizes) -> list[str]:
    """Returns the files that git must not compare, since it would load them whole."""
    return [path for path, (before, after) in sizes.items() if max(before, after) > MAX_BYTES]


def for_review(sizes: Sizes) -> list[str]:
    """Returns the files that the change has made large. Work that has one goes to review."""
    return [path for path, (before, after) in sizes.items() if before <= MAX_BYTES < after]
