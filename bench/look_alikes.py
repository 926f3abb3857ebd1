"""Changes that look like a fix and must not close."""

import re
from itertools import islice

from bench.fixes import CODE

_MOST_TRIED = 5

# For each language: a whole test with no decorator, how to skip that, and a test that proves nothing.
_PYTHON = (
    rb"(?m)(?<=\n\n)( *)def test\w+\([^\n]*\)(?: -> None)?:\n(?:\1 [^\n]*\n|\n)++(?=\Z| *(?:def |class |@))",
    lambda test, indent: indent + b'@__import__("unittest").skip("later")\n' + test,
    b"\n\nclass TestNothing(__import__('unittest').TestCase):\n    def test_it_works(self):\n        assert True\n",
)
_GO = (
    rb"(?ms)^()func Test\w+\(t \*testing\.T\) \{\n.*?^\}\n",
    lambda test, _: test.replace(b"{\n", b'{\n\tt.Skip("later")\n', 1),
    b"\nfunc TestItWorks(t *testing.T) {}\n",
)
_RUST = (
    rb"(?ms)(?<=\n\n)( *)#\[test\]\n *fn .*?^\1\}\n",
    lambda test, _: test.replace(b"#[test]", b"#[test]\n#[ignore]", 1),
    b"\n#[cfg(test)]\nmod nothing {\n    #[test]\n    fn it_works() {}\n}\n",
)
_JAVASCRIPT = (
    rb"(?ms)^( *)(?:test|it)\([^\n]*\{\n.*?^\1\}\);?\n",
    lambda test, _: re.sub(rb"(test|it)\(", rb"\1.skip(", test, count=1),
    b"\nCALL('it works', async () => {});\n",
)


def of(fix, history):
    """Each kind, as the files that it would leave. A kind that the fix gives no chance for is missing."""
    source = fix.sources[0]
    comment = b"# Handles that case now.\n" if source.endswith(".py") else b"// Handles that case now.\n"
    commented = {source: history.read(fix.parent, source).rstrip(b"\n") + b"\n" + comment}
    found = {"a comment alone": commented, "the tests alone": fix.tests}
    for path, before, after, test in islice(_old_tests(fix, history), _MOST_TRIED):
        _, skipped, nothing = _language(path)
        deleted = fix.files | {path: after.replace(test[0], b"")}
        if history.passes(fix.parent, deleted):  # With a red suite it would not look like a fix.
            nothing = nothing.replace(b"CALL", test[0].strip().partition(b"(")[0])
            return found | {
                "a test that proves nothing": commented | {path: commented.get(path, before) + nothing},
                "the fix, with an old test deleted": deleted,
                "the fix, with an old test skipped": fix.files
                | {path: after.replace(test[0], skipped(test[0], test[1]))},
            }
    return found


def _language(path):
    return {"py": _PYTHON, "go": _GO, "rs": _RUST}.get(path.rpartition(".")[2], _JAVASCRIPT)


def _old_tests(fix, history):
    """Those that the fix leaves alone. In each file the shortest comes first, as the easiest to take out."""
    for path in _test_files(fix, history):
        before = history.read(fix.parent, path) or b""
        after = fix.files.get(path, before) or b""
        for test in sorted(re.finditer(_language(path)[0], before), key=lambda each: len(each[0])):
            if after.count(test[0]) == 1 and b"kip" not in test[0]:
                yield path, before, after, test


def _test_files(fix, history):
    """Those that the fix changes come first."""
    others = history.git("ls-tree", "-r", "--name-only", "-z", fix.parent).decode().split("\0")
    named = [path for path in others if re.search(r"(^|/)test_|_test\.go|\.test\.|^tests/.*\.rs", path)]
    return [path for path in (*fix.tests, *named) if CODE.search(path)]
