"""A mail's body as plain text, in which each quoted line starts with `>`."""

import re
from email.message import EmailMessage
from html.parser import HTMLParser

import webencodings

_NO_FILES = re.compile(r".*(?:-signature|vcard|watch-html|amp-html)")
_BLOCKS = {"div", "li", "tr", "table", "ul", "ol", "blockquote", "pre", "hr"}
_PARAGRAPHS = {"p", "h1", "h2", "h3", "h4"}
_UNSEEN = {"style", "script", "title"}
_VOID = {"br", "hr", "img", "meta", "link", "input", "col", "base", "wbr"}
# These are the classes and ids that mail programs give to a quote, to a signature, and to where the old mail begins.
# Others, such as gmail_quote and moz-cite-prefix, may also hold the writer's own text.
_QUOTE = re.compile(r"protonmail_quote|yahoo_quoted|zmail_extra|moz-forward-container")
_SIGNATURE = re.compile(r"(?:(?<![\w-])|gmail_|protonmail_|moz-|mobile-)signature", re.IGNORECASE)
_OLD_MAIL = re.compile(r"divRplyFwdMsg|mail-editor-reference-message|OLK_SRC_BODY_SECTION")
_HIDDEN = re.compile(r"display\s*:\s*none", re.IGNORECASE)


def has_files(mail: EmailMessage) -> bool:
    """A logo that the text shows, a business card and a cryptographic signature do not count."""
    return any(
        part.is_attachment() or (part.get_content_maintype() not in ("text", "multipart") and "content-id" not in part)
        for part in mail.walk()
        if not _NO_FILES.fullmatch(part.get_content_type())
    )


def text_of(mail: EmailMessage) -> str:
    """Prefers HTML, which marks quotes in the same way in every language, and whose lines are not wrapped."""
    if (part := mail.get_body(("html", "plain"))) is None:
        return ""
    content = part.get_payload(decode=True)
    assert isinstance(content, bytes)
    charset = part.get_content_charset("utf-8").replace("us-ascii", "utf-8")
    text, _ = webencodings.decode(content, webencodings.lookup(charset) or "utf-8")
    text = re.sub(r"\r\n?", "\n", text)
    if part.get_content_subtype() == "html":
        text = _Html().text_of(text)
    elif str(part.get_param("format")).lower() == "flowed":
        text = _unflowed(text, drops_spaces=str(part.get_param("delsp")).lower() == "yes")
    return re.sub("[\ufeff\u200b\u200e\u200f\u202a-\u202c]", "", text).replace("\xa0", " ")


def _unflowed(text: str, *, drops_spaces: bool) -> str:
    """Joins the lines that a mail program has wrapped (RFC 3676)."""
    pieces, open_marks = [], None
    for line in text.split("\n"):
        words = line.lstrip(">")
        marks, words = line[: len(line) - len(words)], words.removeprefix(" ")
        is_open = words.endswith(" ") and words != "-- "
        pieces.append("" if marks == open_marks and words != "-- " else f"\n{marks}")
        pieces.append(words[:-1] if is_open and drops_spaces else words)
        open_marks = marks if is_open else None
    return "".join(pieces)


class _Html(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self._lines: list[str] = [""]
        self._depth: dict[str, int] = {}
        self._within: dict[str, tuple[str, int]] = {}  # This has the tag that began each kind of text, and its depth.
        self._is_old_mail = False
        self._link = ""

    def text_of(self, html: str) -> str:
        self.feed(re.sub(r"<!\[[^<>]*>", "", html))  # The parser fails on some of Word's conditions.
        self.close()
        return "\n".join(self._lines)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: value or "" for name, value in attrs}
        names = f"{values.get('class', '')} {values.get('id', '')}"
        self._is_old_mail |= bool(_OLD_MAIL.search(names))
        if tag == "br":
            self._lines.append("")
        elif tag in _BLOCKS | _PARAGRAPHS:
            self._end_line()
        if tag in _VOID:
            return
        self._depth[tag] = self._depth.get(tag, 0) + 1
        kinds = {
            "unseen": tag in _UNSEEN or _SIGNATURE.search(names) or _HIDDEN.search(values.get("style", "")),
            "quote": tag == "blockquote" or values.get("name") == "quote" or _QUOTE.search(names),
            "pre": tag == "pre" or "pre-wrap" in values.get("style", ""),
            "spaced": tag in _PARAGRAPHS and "MsoNormal" not in names,  # Outlook makes each line a paragraph.
        }
        for kind in (kind for kind, begins in kinds.items() if begins):
            self._within.setdefault(kind, (tag, self._depth[tag]))
        if tag == "li":
            self.handle_data("- ")
        elif tag in ("td", "th") and self._lines[-1]:
            self._lines[-1] += "\t"
        elif tag == "a":
            self._link = values.get("href", "")

    def handle_endtag(self, tag: str) -> None:
        if (
            tag == "a"
            and self._link.startswith("http")
            and self._link.partition("//")[2].rstrip("/") not in self._lines[-1]
        ):
            self.handle_data(f" <{self._link}>")
        ended = [kind for kind, start in self._within.items() if start == (tag, self._depth.get(tag))]
        if tag in _BLOCKS | _PARAGRAPHS:
            self._end_line()
        if "spaced" in ended or "quote" in ended:
            self._lines.append("")
        for kind in ended:
            del self._within[kind]
        self._depth[tag] = self._depth.get(tag, 0) - 1

    def handle_data(self, data: str) -> None:
        if "unseen" in self._within:
            return
        mark = "> " if self._is_old_mail or "quote" in self._within else ""
        for n, words in enumerate(data.split("\n") if "pre" in self._within else [re.sub(r"[ \t\n]+", " ", data)]):
            if n or (mark and self._lines[-1] and not self._lines[-1].startswith(mark)):
                self._lines.append("")
            if self._lines[-1]:
                self._lines[-1] += words
            elif words := words if "pre" in self._within else words.lstrip(" "):
                self._lines[-1] = mark + words

    def _end_line(self) -> None:
        if self._lines[-1]:
            self._lines.append("")
