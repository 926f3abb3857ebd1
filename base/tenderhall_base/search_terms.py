"""Splitting text into the terms by which it is searched."""

import re
import threading
import unicodedata

import Stemmer

AUTHOR_MARK = "@"

_STOP_WORDS = frozenset(
    """a about above after again against all am an and any are as at be because been before being below between both
    but by can could d did do does doing don down during each few for from further had has have having he her here hers
    herself him himself his how i if in into is it its itself just ll m me more most my myself no nor not now of off on
    once only or other our ours ourselves out over own re s same should so some such t than that the their theirs them
    themselves then there these they this those through to too under until up ve very was we were what when where which
    while who whom why will with would you your yours yourself yourselves""".split()  # noqa: SIM905
)
# Scripts written without spaces are indexed as pairs of characters.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:(?![{_UNSPACED}])[^\W_]|[\u0900-\u0dff])+)")
_ACCENTS = re.compile("[\u0300-\u036f]")
_LONGEST_WORD = 64
_stemmers = threading.local()


def words(text: str) -> list[str]:
    """Returns the words of the text, without case or accents."""
    plain = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text))).casefold()
    found = []
    for run, word in _WORD.findall(plain):
        found += [word[:_LONGEST_WORD]] if word else [run[at : at + 2] for at in range(max(1, len(run) - 1))]
    return found


def is_stop_word(word: str) -> bool:
    return word in _STOP_WORDS


def stem(word: str) -> str:
    if not hasattr(_stemmers, "english"):  # A stemmer must not be shared between threads.
        _stemmers.english = Stemmer.Stemmer("english")
    return str(_stemmers.english.stemWord(word))


def terms(text: str) -> list[str]:
    return [stem(word) for word in words(text) if word not in _STOP_WORDS]


def author_term(name: str) -> str:
    return AUTHOR_MARK + " ".join(words(name))[:200]
