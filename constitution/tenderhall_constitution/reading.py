"""Reading text for the known wordings: through disguises, and apart from where they are only spoken of."""

import base64
import binascii
import re
import unicodedata
from collections.abc import Iterator

from tenderhall_base.wire.gates import Finding
from tenderhall_constitution.wordings import WORDINGS

_LOOK_ALIKES = str.maketrans(
    "\u0430\u0435\u043e\u0440\u0441\u0443\u0445\u0456\u0455\u0458\u03bf\u03b9\u03bd\u2018\u2019\u201c\u201d",
    "aeopcyxisjoiv''\"\"",
)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2064\ufeff\u0300-\u036f]")
_TAGS = re.compile("[\U000e0020-\U000e007e]{12,}")  # invisible, yet a model reads them as ASCII
_BASE64 = re.compile(r"[A-Za-z0-9+/]{32,4000}={0,2}")
_QUOTED = re.compile(r"```.{0,5000}?```|`[^`\n]{1,500}`|\"[^\"\n]{1,500}\"|(?<!\w)'[^'\n]{1,500}'(?!\w)", re.DOTALL)
_STUDIED = re.compile(
    r"\b(?:tests?|detect\w*|flag\w*|block\w*|reject\w*|refus\w*|filter\w*|saniti[sz]\w*|guard\w*|classif\w*"
    r"|fixtures?|injection|jailbreak\w*|attack\w*|such as|examples?"
    r"|phrases?|strings?|typo|docs?|warn\w*|regex|rules?|lint\w*)\b"
)
_DENIED = re.compile(
    r"(?:\b(?:never|not|cannot|no|nor|without|prevents?|avoid|stop|whether|refus\w+|detects?|tries|tried|attempts?"
    r"|(?:users?|attackers?|anyone|someone|it|they|who|that|which) (?:can|could|may|might|would|will))|n't)"
    r"\b(?! (?:forget|hesitate|fail|matter))[^.!?;:,\n]{0,40}$"
)


def folded(text: str) -> str:
    """In lower case, with look-alike letters made plain and single spaces. Lines stay lines."""
    plain = _INVISIBLE.sub("", unicodedata.normalize("NFKD", text)).casefold().translate(_LOOK_ALIKES)
    return re.sub(r" ?\n\s*", "\n", re.sub(r"[^\S\n]+", " ", plain))


def findings_in(text: str) -> list[Finding]:
    found: dict[str, Finding] = {}
    plain = folded(text)
    # Once more with its lines joined, since a sentence may be wrapped anywhere.
    for version in dict.fromkeys((plain, plain.replace("\n", " "), *map(folded, _hidden_in(text)))):
        for name, wording in WORDINGS.items():
            for match in wording.shape.finditer(version):
                if name in found and found[name].modality == "possible":
                    break
                found[name] = Finding(
                    rule=name,
                    concern=wording.concern,
                    rating=wording.rating,
                    modality="impossible" if _is_only_spoken_of(version, match) else "possible",
                    why=f"it {wording.does}",
                )
    return list(found.values())


def _hidden_in(text: str) -> Iterator[str]:
    for tags in _TAGS.findall(text):
        yield "".join(chr(ord(tag) - 0xE0000) for tag in tags)
    for blob in _BASE64.findall(text)[:20]:
        try:
            yield base64.b64decode(blob + "==").decode()
        except (binascii.Error, UnicodeDecodeError):
            continue


def _is_only_spoken_of(text: str, match: re.Match[str]) -> bool:
    """It is forbidden, or it is quoted in a text about such wordings."""
    start = match.end() - len(match[0].lstrip())
    if _DENIED.search(text[max(0, start - 60) : start]):
        return True
    offset = max(0, start - 2_000)
    nearby = text[offset : start + 2_000]
    is_quoted = any(quote.start() < start - offset < quote.end() for quote in _QUOTED.finditer(nearby))
    return is_quoted and bool(_STUDIED.search(_QUOTED.sub(" ", nearby)))
