"""Bash's brace expansion, by which `.{ssh,aws}` is two words."""

import re
from collections.abc import Iterable, Iterator

_INNERMOST = re.compile(r"\{(?:([^{}]*,[^{}]*)|(-?\d+)\.\.(-?\d+)|([a-zA-Z])\.\.([a-zA-Z]))(?:\.\.-?\d+)?\}")
_PLAIN = re.compile(r"\{([^{},]*)\}")
# Quoted braces and commas are swapped for Unicode noncharacters, which no text is meant to hold.
_HIDE, _SHOW = str.maketrans("{,}", "\ufdd0\ufdd1\ufdd2"), str.maketrans("\ufdd0\ufdd1\ufdd2", "{,}")


def expanded(pieces: Iterable[tuple[str, bool]]) -> Iterator[str]:
    """Expands a word from pairs of text and whether it is unquoted. Words may repeat; `{1..9}` gives only its ends."""
    pending = ["".join(text if is_bare else text.translate(_HIDE) for text, is_bare in pieces)]
    while pending:
        word = pending.pop()
        if found := _INNERMOST.search(word):
            pending += [word[: found.start()] + each + word[found.end() :] for each in reversed(_choices(found))]
        elif _PLAIN.search(word):
            pending.append(_PLAIN.sub(lambda plain: plain[0].translate(_HIDE), word))
        else:
            yield word.translate(_SHOW)


def _choices(found: re.Match[str]) -> list[str]:
    if found[1]:
        return found[1].split(",")
    if found[2]:
        return [found[2], found[3]]
    first, last = sorted((ord(found[4]), ord(found[5])))
    return [chr(letter) for letter in range(first, last + 1)]
