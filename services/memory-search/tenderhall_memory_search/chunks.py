"""Pure functions that cut a text into chunks along its structure."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt

MAX_CHARS = 800

_LONGEST_TRAIL = 200
_parser = MarkdownIt("commonmark").enable("table").disable("inline")  # only the blocks matter
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.{0,5000}?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)
# A block that is too long is cut at the first of these that it has.
_SEAMS = [
    re.compile(seam) for seam in (r"(?<=\n)(?=[ \t]*\n)", r"(?<=\n)(?=\S)", r"(?<=\n)", r"(?<=[.!?。] )", "(?<= )")
]


def chunks(text: str, *, is_markdown: bool = True) -> list[str]:
    """Cuts a text so that no chunk spans two sections, and each starts with the headings above it."""
    return [f"{trail}\n{body}".strip() for trail, body in headed_chunks(text, is_markdown=is_markdown)]


def headed_chunks(text: str, *, is_markdown: bool = True) -> list[tuple[str, str]]:
    """Returns the headings and the body of each chunk."""
    found = []
    for headings, blocks in _sections(text) if is_markdown else [([], [text])]:
        trail = " > ".join(headings)
        if len(trail) > _LONGEST_TRAIL:  # A paragraph with a rule right below it reads as a heading.
            trail, blocks = trail[-_LONGEST_TRAIL:].split(maxsplit=1)[-1], [f"{trail}\n\n", *blocks]
        bodies = [body.strip() for body in _packed([piece for block in blocks for piece in _pieces(block)])]
        found += [(trail, body) for body in filter(None, bodies)] or ([(trail, "")] if trail else [])
    return found


def _sections(text: str) -> Iterator[tuple[list[str], list[str]]]:
    text = re.sub(r"\r\n?", "\n", text)  # the parser counts each as a line's end
    text = _FRONT_MATTER.sub(r"\1\n\n", text)  # Otherwise its last line would read as a heading.
    lines, tokens = re.findall(r".*\n|.+", text), _parser.parse(text)
    trail: dict[int, str] = {}
    blocks: list[str] = []
    done = 0
    for index, token in enumerate(tokens):
        if token.level or not token.map:
            continue
        start, end = token.map
        if token.type != "heading_open":
            blocks.append("".join(lines[done:end]))
        else:
            level, title = int(token.tag[1]), tokens[index + 1].content
            blocks.append("".join(lines[done:start]))
            if "".join(blocks).strip() or level <= max(trail, default=0):
                yield list(trail.values()), blocks
            trail = {depth: above for depth, above in trail.items() if depth < level} | {level: title}
            blocks = []
        done = end
    yield list(trail.values()), [*blocks, "".join(lines[done:])]


def _pieces(block: str, seam: int = 0) -> list[str]:
    if len(block) <= MAX_CHARS:
        return [block]
    if seam == len(_SEAMS):
        return [block[start : start + MAX_CHARS] for start in range(0, len(block), MAX_CHARS)]
    return [piece for part in _SEAMS[seam].split(block) for piece in _pieces(part, seam + 1)]


def _packed(pieces: list[str]) -> list[str]:
    packed = [""]
    for piece in pieces:
        if len(packed[-1]) + len(piece) > MAX_CHARS:
            packed.append("")
        packed[-1] += piece
    return packed
