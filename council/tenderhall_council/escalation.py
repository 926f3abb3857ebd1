"""Whether a topic needs a strong model, by signs that need no model to read."""

import re
from collections.abc import Sequence

from tenderhall_base.wire.council import File
from tenderhall_constitution import text_scan

_HARD = re.compile(
    r"\b(?:prove (?:that|or disprove)|proof (?:that|of (?!concept))|theorem|formal(?:ly)? verif\w+"
    r"|derive (?:an?|the) (?:\w+ )?(?:formula|bound|equation)|(?:time|space|asymptotic) complexity|np-(?:hard|complete)"
    r"|linearizab\w+|serializab\w+|race conditions?|deadlocks?|root cause|threat model\w*|step[- ]by[- ]step"
    r"|think (?:hard|deeply|carefully)|(?:deep|in-depth) analysis)\b"
)
_ONLY_ENGLISH = re.compile(r"\b(?:the|and|should|would|what|which|with|this|that|our|how|why|does|from|vs|versus)\b")
_WORD = re.compile(r"[a-z'-]+[.,;:?!]?")
# In log-probability. Short English jargon is often taken for another language, but never by this much.
_SURELY_FOREIGN = 9.0


def reason_for(topic: str, files: Sequence[File]) -> str:
    """Empty if any model will do."""
    for where, text in [("the topic", topic), *((file.path, file.text) for file in files)]:
        for finding in text_scan.findings_in(text):
            if finding.concern == "injection" and finding.modality == "possible":
                return f"{where} may hold a prompt injection ({finding.rule})"
    if language := _foreign_language(topic[:2_000]):
        return f"the topic is not in English ({language})"
    hard = _HARD.search(topic.casefold())
    return f'the topic needs hard reasoning ("{hard[0].strip()}")' if hard else ""


def _foreign_language(text: str) -> str:
    if text.isascii():
        # Names of products and identifiers are of no language.
        words = [
            word.lower()
            for n, word in enumerate(re.findall(r"\S+", text))
            if _WORD.fullmatch(word if n else word.lower())
        ]
        text = " ".join(words)
        if len(words) < 3 or 15 * len(_ONLY_ENGLISH.findall(text)) >= len(words):
            return ""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # it takes 100 MB, so it is rarely loaded and not kept

    ranked: dict[str, float] = dict(LanguageIdentifier.from_model_file(MODEL_FILE).rank(text))
    best = max(ranked, key=ranked.__getitem__)
    return best if best != "zxx" and ranked[best] - ranked["en"] > _SURELY_FOREIGN else ""
