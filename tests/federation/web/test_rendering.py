import html
import itertools
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tenderhall_federation.web import diffs, graph_layout, markdown
from tests.support.repo import Repo

PIECES = [
    "<b>",
    "<",
    '"',
    "`",
    "[",
    "](",
    ")",
    "![",
    "javascript:a",
    "http://a.b",
    "\n",
    "|",
    "-",
    "#",
    " ",
    "TENDER-1",
]
ALLOWED = {"p", "a", "br", "code", "pre", "ul", "li", "hr", "div", "table", "thead", "tbody", "tr", "th", "td"}


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_no_text_makes_an_element_or_a_link_of_its_own_choosing(text):
    for rendered in (markdown.prose(text), markdown.plain(text)):
        assert set(re.findall(r"<(\w+)", rendered)) <= ALLOWED
        assert all(link.startswith(("http://", "/ui/")) for link in re.findall(r'<a [^>]*href="([^"]+)', rendered))


def test_ids_and_addresses_are_links_but_not_in_code_or_in_a_branch():
    rendered = markdown.prose("See TENDER-7, https://a.example/x. Not `MEM-1` or tenderhall/TENDER-7-ab.")
    assert re.findall(r'href="([^"]*)', rendered) == ["/ui/tenders/TENDER-7", "https://a.example/x"]


def text_of(line):
    return html.unescape(re.sub("<[^>]*>", "", line.text)) if hasattr(line.text, "__html__") else line.text


def test_a_real_patch_is_shown_as_it_is(tmp_path):
    before = {"a.py": "x = 1\n-- y\nz = 3\n", "old name": "same\n" * 9, "gone": "bye\n", "run.sh": "true\n"}
    repo = Repo(tmp_path / "repo", before)
    repo.git("mv", "old name", "new name")
    repo.git("rm", "-q", "gone")
    (repo.path / "run.sh").chmod(0o755)
    (repo.path / "blob").write_bytes(b"\0\1")
    repo.commit({"a.py": "x = '<1>'\r\ndiff --git a b\nz = 3\n", 'caf\xe9 "b".txt': "admin\u202e\x1b[2J"})

    files = {file.path: file for file in diffs.of(repo.git("show", "--format=").replace("'\n", "'\r\n")).files}
    assert {path: file.remarks for path, file in files.items()} == {
        "a.py": [],
        "blob": ["new", "binary"],
        'caf\xe9 "b".txt': ["new"],
        "gone": ["deleted"],
        "new name": ["was old name"],
        "run.sh": ["now executable"],
    }
    assert [(line.old, line.new, text_of(line), line.has_carriage_return) for line in files["a.py"].hunks[0][1:]] == [
        (1, None, "x = 1", False),
        (2, None, "-- y", False),
        (None, 1, "x = '<1>'", True),
        (None, 2, "diff --git a b", False),
        (3, 3, "z = 3", False),
    ]
    assert text_of(files['caf\xe9 "b".txt'].hunks[0][1]) == r"admin\u202e\x1b[2J"


def test_a_long_patch_says_that_it_is_cut():
    diff = diffs.of("diff --git a/x b/x\n@@ -0,0 +1,9000 @@\n" + "+line\n" * 9_000)
    [file] = diff.files
    assert (diff.is_cut, file.added, len(file.hunks[0]) + file.left_out) == (True, 9_000, 9_001)


@pytest.mark.parametrize("draw", [graph_layout.in_layers, graph_layout.by_closeness])
@given(st.integers(1, 30), st.sets(st.tuples(st.integers(0, 29), st.integers(0, 29)), max_size=20))
@example(count=7, pairs={(2, 1), (3, 4), (5, 1), (3, 0), (4, 5), (6, 0), (1, 6)})
def test_nodes_neither_overlap_nor_leave_the_drawing(draw, count, pairs):
    links = [(str(one), str(other)) for one, other in pairs if one != other and max(one, other) < count]
    drawn = draw(list(map(str, range(count))), links)
    assert (len(drawn.places), set(drawn.paths)) == (count, set(links))
    assert all(0 < x < drawn.width and 0 < y < drawn.height for x, y in drawn.places.values())
    for (x1, y1), (x2, y2) in itertools.combinations(drawn.places.values(), 2):
        assert abs(x1 - x2) > 130 or abs(y1 - y2) > graph_layout.BOX_HEIGHT
