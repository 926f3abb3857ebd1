"""An issue and its comments as the body of a tender."""

import re

from tenderhall_agents.forge.protocol import Comment, Ticket
from tenderhall_base.text import clip

_OF_THE_ISSUE, _OF_A_COMMENT, _OF_ALL_COMMENTS = 40_000, 8_000, 40_000
_CODE_OR_HIDDEN = re.compile(
    r"(?P<code>^ {0,3}(?P<fence>`{3,}|~{3,})[^`\n]*\n.*?(?:^ {0,3}(?P=fence)|\Z)|`[^`\n]+`)"
    r"|^ {0,3}<!--.*?(?:-->|\Z)|<!--.*?(?:-->|(?P<unclosed>\Z))"
    r"|^ {0,3}(?P<link>\[[^\]\n]+\]): *\S+(?: +[(\"'][^\n]*[)\"'])? *$",
    re.DOTALL | re.MULTILINE,
)


def as_shown(markdown: str) -> str:
    """Drops what a page hides: a template's hints, or orders that the person who set the label never saw."""

    def shown(found: re.Match[str]) -> str:
        is_a_used_link = found["link"] and markdown.count(found["link"]) > markdown.count(f"{found['link']}:")
        return found[0] if found["code"] or found["unclosed"] is not None or is_a_used_link else ""

    return _CODE_OR_HIDDEN.sub(shown, markdown.replace("\r\n", "\n")).strip()


def quoted(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in text.splitlines())


def body_of(ticket: Ticket, comments: list[Comment]) -> str:
    said = ((each.author, clip(as_shown(each.text), _OF_A_COMMENT)) for each in comments if not each.is_a_bots)
    thread = "\n\n".join(f"{author} commented:\n\n{quoted(text)}" for author, text in said if text)
    report = clip(quoted(as_shown(ticket.body) or "It has only a title."), _OF_THE_ISSUE)
    opening = f"{ticket.issue.author} opened {ticket.issue.url}:"
    return f"{opening}\n\n{report}\n\n{clip(thread, _OF_ALL_COMMENTS)}".strip()
