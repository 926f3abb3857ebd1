"""Parsing a shell script. Backslashes that the grammar would misread are rewritten first."""

import re

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_BASH = Language(tree_sitter_bash.language())
_MOST_ROUNDS = 10
_VERBATIM = ("raw_string", "ansi_c_string", "heredoc_body", "heredoc_content")
_QUOTED = (*_VERBATIM, "string", "string_content")
_AT_A_BACKSLASH = re.compile(rb"\\.|\n(?=\\)", re.DOTALL)


def parse(text: str) -> tuple[Node, bool]:
    """Returns the tree and whether it can be trusted. One misreading can hide the next, so it parses in rounds."""
    raw = text.encode(errors="replace") + b"\n"
    for _ in range(_MOST_ROUNDS):
        root = Parser(_BASH).parse(raw).root_node
        mended = _with_lines_apart(raw, root)
        if mended == raw and (mended := _with_words_whole(raw, root)) == raw:
            return root, not root.has_error
        raw = mended + b"\n"
    return root, False


def _kind_at(found: re.Match[bytes], root: Node) -> str:
    around = root.descendant_for_byte_range(found.start(), found.start() + 1)
    return around.type if around else ""


def _with_lines_apart(raw: bytes, root: Node) -> bytes:
    """Stops the grammar from joining two lines where the second starts with a backslash, or at an escaped CR."""

    def respelled(found: re.Match[bytes]) -> bytes:
        match found[0], _kind_at(found, root):
            case b"\\\n", "comment":
                return b"\n"
            case b"\n", kind if kind not in _QUOTED:
                return b"\n "
            case b"\\\r", kind if kind not in (*_QUOTED, "comment"):
                return b"'\r'"
        return found[0]

    return _AT_A_BACKSLASH.sub(respelled, raw)


def _with_words_whole(raw: bytes, root: Node) -> bytes:
    """Removes line continuations, since the grammar would end a word at each."""
    return _AT_A_BACKSLASH.sub(
        lambda found: b"" if found[0] == b"\\\n" and _kind_at(found, root) not in _VERBATIM else found[0], raw
    )
