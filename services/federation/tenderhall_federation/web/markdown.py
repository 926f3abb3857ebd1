"""Markdown from people and models. Markup in it stays text, and it loads nothing."""

import re
from collections.abc import MutableMapping, Sequence
from functools import lru_cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markdown_it.utils import OptionsDict
from markupsafe import Markup, escape

_PAGES = {"TENDER": "tenders", "COUNCIL": "council", "MEM": "memories"}
_MENTION = re.compile(r"""(?<![\w/])(TENDER|COUNCIL|MEM)-[0-9]{1,18}\b|\bhttps?://[^\s<>"']*[^\s<>"'.,;:!?)\]]""")
_SAFE_LINK = re.compile(r"https?://|mailto:|/ui/", re.IGNORECASE)
_ELSEWHERE = "noopener noreferrer nofollow"
_CODE = re.compile(r"`([^`\n]+)`")

Env = MutableMapping[str, Any]


def linked(text: str) -> Markup:
    """Returns plain text as HTML, with ids and addresses as links."""
    parts, position = [], 0
    for found in _MENTION.finditer(text):
        if found[1]:
            link = Markup('<a href="/ui/{}/{}">{}</a>').format(_PAGES[found[1]], found[0], found[0])
        else:
            link = Markup('<a href="{}" rel="{}">{}</a>').format(found[0], _ELSEWHERE, found[0])
        parts += [escape(text[position : found.start()]), link]
        position = found.end()
    return Markup().join([*parts, text[position:]])


def plain(text: str) -> Markup:
    """Renders one of the hall's own messages, in which only backticks are markup."""
    parts = _CODE.split(text)
    return Markup().join(Markup("<code>{}</code>").format(p) if n % 2 else linked(p) for n, p in enumerate(parts))


class _Renderer(RendererHTML):
    def text(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: Env) -> str:
        content = tokens[idx].content
        return str(escape(content) if env.get("in_link") else linked(content))

    def link_open(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: Env) -> str:
        env["in_link"] = True
        tokens[idx].attrSet("rel", _ELSEWHERE)
        return self.renderToken(tokens, idx, options, env)

    def link_close(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: Env) -> str:
        env["in_link"] = False
        return "</a>"

    def heading_open(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: Env) -> str:
        return f"<{tokens[idx].tag}>" if env["is_document"] else '<p class="heading">'

    def heading_close(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: Env) -> str:
        return f"</{tokens[idx].tag}>" if env["is_document"] else "</p>"

    def table_open(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: Env) -> str:
        return '<div class="wide" tabindex="0"><table>'

    def table_close(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: Env) -> str:
        return "</table></div>"

    # Alignment comes as an inline style, which the pages' policy forbids.
    def th_open(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: Env) -> str:
        return "<th>"

    def td_open(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: Env) -> str:
        return "<td>"


class _Markdown(MarkdownIt):
    def __init__(self, *, breaks: bool) -> None:
        super().__init__("commonmark", {"html": False, "breaks": breaks}, renderer_cls=_Renderer)
        # A reference's definition would vanish from the text, and a rule under a line would make it a heading.
        self.enable(["table", "strikethrough"]).disable(["image", "reference", "lheading"])

    def validateLink(self, url: str) -> bool:  # noqa: N802
        return bool(_SAFE_LINK.match(url))


_MESSAGES, _DOCUMENTS = _Markdown(breaks=True), _Markdown(breaks=False)


@lru_cache(maxsize=512)
def prose(text: str) -> Markup:
    return Markup(_MESSAGES.render(text, {"is_document": False}))


def document(text: str) -> Markup:
    """Renders a whole page's text, whose headings become the page's."""
    return Markup(_DOCUMENTS.render(text, {"is_document": True}))
