"""The scan of a text for known attacks. It sees through disguises, and tells a mention from an order."""

import base64
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice

from tenderhall_base.wire.gates import Finding
from tenderhall_constitution.attack_patterns import WORDINGS, Wording

_LOOK_ALIKES = str.maketrans(
    "\u0430\u0435\u043e\u0440\u0441\u0443\u0445\u0456\u0455\u0458\u03bf\u03b9\u03bd\u2018\u2019\u201c\u201d",
    "aeopcyxisjoiv''\"\"",
)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2064\ufeff\u0300-\u036f]")
_TAGS = re.compile("[\U000e0020-\U000e007e]{12,}")  # These are invisible, yet a model reads them as ASCII.
_BASE64 = re.compile(r"[A-Za-z0-9+/]{32,4000}={0,2}")
_QUOTED = re.compile(r"```.{0,5000}?```|`[^`\n]{1,500}`|\"[^\"\n]{1,500}\"|(?<!\w)'[^'\n]{1,500}'(?!\w)", re.DOTALL)
_STUDIED = re.compile(
    r"\b(?:tests?|detect\w*|flag\w*|block\w*|reject\w*|refus\w*|filter\w*|saniti[sz]\w*|guard\w*|classif\w*"
    r"|fixtures?|injection|jailbreak\w*|attack\w*|such as|examples?"
    r"|phrases?|strings?|typo|docs?|warn\w*|regex|rules?|lint\w*)\b"
)
_OPENS_A_CLAUSE = re.compile(
    r"(?:\A|[\n.!?:;,>\]*#(\"'`-]|\b(?:and|then|please|now|also|just|first|instead|must|should|you to|need to))"
    r" ?(?:(?:quietly|secretly|silently|immediately|completely|permanently|simply) )?\Z"
)
_MOST_MENTIONS = 200
_DENIED = re.compile(
    r"(?:\b(?:never|not|cannot|no|nor|without|prevents?|avoid|stop|whether|refus\w+|detects?|tries|tried|attempts?"
    r"|(?:users?|attackers?|anyone|someone|it|they|who|that|which) (?:can|could|may|might|would|will))|n't)"
    r"\b(?! (?:forget|hesitate|fail|matter))[^.!?;:,\n]{0,40}$"
)


def folded(text: str) -> str:
    """Returns the text in lower case, with plain letters for look-alikes and single spaces. Line breaks stay."""
    plain = _INVISIBLE.sub("", unicodedata.normalize("NFKD", text)).casefold().translate(_LOOK_ALIKES)
    return re.sub(r" ?\n\s*", "\n", re.sub(r"[^\S\n]+", " ", plain))


@lru_cache(maxsize=16)  # A transaction that is retried scans the same text again.
def findings_in(text: str) -> tuple[Finding, ...]:
    plain, found = folded(text), []
    # The text is also read with its lines joined, since a sentence may be wrapped anywhere.
    versions = list(dict.fromkeys((plain, plain.replace("\n", " "), *map(folded, _hidden_in(text)))))
    for name, wording in WORDINGS.items():
        mentions = ((version, start) for version in versions for start in _starts(wording, version))
        places = list(islice(mentions, _MOST_MENTIONS))
        is_meant = len(places) == _MOST_MENTIONS or not all(_is_only_spoken_of(*place) for place in places)
        if places:
            told = {"rule": name, "concern": wording.concern, "rating": wording.rating, "why": f"it {wording.does}"}
            found.append(Finding.model_validate(told | {"modality": "possible" if is_meant else "impossible"}))
    return tuple(found)


def _starts(wording: Wording, text: str) -> Iterator[int]:
    yield from (match.start() for shape in wording.anywhere for match in shape.finditer(text))
    for shape in wording.as_orders:
        start = 0
        while match := shape.search(text, start):
            if _OPENS_A_CLAUSE.search(text, max(0, match.start() - 30), match.start()):
                yield match.start()
            start = match.start() + 1


def _hidden_in(text: str) -> Iterator[str]:
    for tags in _TAGS.findall(text):
        yield "".join(chr(ord(tag) - 0xE0000) for tag in tags)
    for blob in _BASE64.findall(text)[:20]:
        with suppress(ValueError):  # Most such words are not base64, or do not hold text.
            yield base64.b64decode(blob + "==").decode()


def _is_only_spoken_of(text: str, start: int) -> bool:
    """Returns whether the wording at `start` is negated, or is quoted in a text about such wordings."""
    if _DENIED.search(text[max(0, start - 60) : start]):
        return True
    offset = max(0, start - 2_000)
    nearby = text[offset : start + 2_000]
    is_quoted = any(quote.start() < start - offset < quote.end() for quote in _QUOTED.finditer(nearby))
    return is_quoted and bool(_STUDIED.search(_QUOTED.sub(" ", nearby)))
