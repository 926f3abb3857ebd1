"""Choosing advisors and frames by the words of a topic."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import Stemmer

from tenderhall_base.wire.council import Voice


def by_topic(topic: str, voices: Sequence[Voice], size: int) -> dict[str, list[str]]:
    """The best matches, with the keywords that matched. A rare keyword counts more, and a family's second less."""
    stemmer = Stemmer.Stemmer("english")

    def stems(text: str) -> str:
        return " ".join(["", *stemmer.stemWords(re.findall(r"\w+", unicodedata.normalize("NFC", text).casefold())), ""])

    said = stems(topic)
    matches = {
        voice.name: {stem: word for word in voice.keywords if (stem := stems(word)).strip() and stem in said}
        for voice in voices
    }
    holders = Counter(stem for found in matches.values() for stem in found)
    chosen: list[Voice] = []

    def score(voice: Voice) -> float:
        kin = sum(bool(each.family) and each.family == voice.family for each in chosen)
        return float(sum(holders[stem] ** -0.5 for stem in matches[voice.name]) / (1 + kin))

    while len(chosen) < size and (left := [voice for voice in voices if matches[voice.name] and voice not in chosen]):
        chosen.append(max(left, key=score))
    return {voice.name: list(matches[voice.name].values()) for voice in chosen}
