"""The signs in a topic's text that it needs a strong model."""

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


def reason_for(topic: str, files: Sequence[File]) -> str:
    """Returns why the topic needs a strong model, or "" if any model will do."""
    for where, text in [("the topic", topic), *((file.path, file.text) for file in files)]:
        for finding in text_scan.findings_in(text):
            if finding.concern == "injection" and finding.modality == "possible":
                return f"{where} may hold a prompt injection ({finding.rule})"
    hard = _HARD.search(topic.casefold())
    return f'the topic needs hard reasoning ("{hard[0].strip()}")' if hard else ""
