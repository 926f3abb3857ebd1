"""Text from agents and strangers, changed so that a forge or a chat pings nobody and closes no issue for it."""

import re

# It has no width and breaks no line, so a reader sees the text as it was.
_JOINER = "\u2060"
_AT = re.compile(r"(?<![A-Za-z\d])@(?=\S)")
_CLOSING = re.compile(
    r"(?<![a-z\d])(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|reopen(?:s|ed)?)(?![a-z\d])[*_~`]*"
    r"(?=[\s:(\[<*_~`]*(?:(?:[\w.-]+/[\w.-]+)?[#!]\d|GH-\d|https?://\S*/(?:issues|pulls?)/\d))",
    re.IGNORECASE,
)
# Markdown could spell a mention or a reference with an entity, hide a word in a tag, or load an image from any host.
_MARKUP = re.compile(r"@(?=\S)|[#!](?=[^\s#])|&(?=\w+;)|<(?=[^\s=])|\](?=[(:])|\bGH-|/(?=issues|pull)", re.IGNORECASE)


def without_mentions(text: str) -> str:
    return _AT.sub(rf"\g<0>{_JOINER}", text)


def without_closing_words(text: str) -> str:
    """Turns "Fixes #7" into "Fixes issue #7", which a forge links but does not act on."""
    return _CLOSING.sub(r"\g<0> issue", text)


def inert_line(text: str) -> str:
    """Returns plain text, such as a title or a commit message, that fires nothing."""
    return without_mentions(without_closing_words(text))


def inert_markdown(text: str) -> str:
    """Code is changed too, since a squash copies it into a commit message, where it is no longer code."""
    return _MARKUP.sub(rf"\g<0>{_JOINER}", without_closing_words(text))
