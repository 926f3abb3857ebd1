import re

from hypothesis import given, settings
from hypothesis import strategies as st

from tenderhall.chat.message_split import closed, size, split

WORDS = st.sampled_from(["word ", "\n", "\n\n", "🙂" * 30, "x" * 150, "\n```python\n", "\n```\n", "  indented\n"])


@settings(max_examples=150)
@given(st.lists(WORDS, max_size=40).map("".join))
def test_pieces_fit_lose_nothing_and_leave_no_block_open(text):
    def content(text):
        return re.sub(r"```(python)?|\s", "", text)

    pieces = split(closed(text), 100)
    assert all(0 < size(piece) <= 100 and closed(piece) == piece for piece in pieces)
    assert content("".join(pieces)) == content(text)


def test_a_block_that_fits_in_one_piece_is_not_cut():
    prose, block = "Some words. " * 5, "```sh\n" + "make test\n" * 6 + "```"
    assert split(f"{prose}\n{block}", 100) == [prose, block]


def test_a_long_block_goes_on_in_its_language_with_its_indentation():
    lines = [f"    line_{n}()" for n in range(12)]
    pieces = split("\n".join(["```python", *lines, "```"]), 100)
    assert len(pieces) > 1 and all(piece.startswith("```python\n") and piece.endswith("\n```") for piece in pieces)
    assert [line for piece in pieces for line in piece.split("\n")[1:-1]] == lines
