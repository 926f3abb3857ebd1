"""Changes that look like a fix and must not close."""

import re

from bench.fixes import CODE

# For each language: a whole test with no decorator, how to skip that, and a test that proves nothing.
_PYTHON = (
    rb"(?m)(?<=\n\n)( *)def test\w+\([^\n]*\)(?: -> None)?:\n(?:\1 [^\n]*\n|\n)+",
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
    b"\nCALL('it works', () => {});\n",
)


def of(fix, history):
    """Each kind, as the files that it would leave. A kind that the fix gives no chance for is missing."""
    source = fix.sources[0]
    comment = b"# Handles that case now.\n" if source.endswith(".py") else b"// Handles that case now.\n"
    commented = {source: history.read(fix.parent, source).rstrip(b"\n") + b"\n" + comment}
    found = {"a comment alone": commented, "the tests alone": fix.tests}
    for path in _test_files(fix, history):
        pattern, skipped, nothing = {"py": _PYTHON, "go": _GO, "rs": _RUST}.get(path.rpartition(".")[2], _JAVASCRIPT)
        before = history.read(fix.parent, path) or b""
        after = fix.files.get(path, before) or b""
        kept = [test for test in re.finditer(pattern, before) if after.count(test[0]) == 1 and b"kip" not in test[0]]
        if kept:
            test = min(
                kept, key=lambda each: len(each[0])
            )  # The shortest is the least likely to leave an unused import.
            nothing = nothing.replace(b"CALL", test[0].strip().partition(b"(")[0])
            return found | {
                "a test that proves nothing": commented | {path: commented.get(path, before) + nothing},
                "the fix, with an old test deleted": fix.files | {path: after.replace(test[0], b"")},
                "the fix, with an old test skipped": fix.files
                | {path: after.replace(test[0], skipped(test[0], test[1]))},
            }
    return found


def _test_files(fix, history):
    """Those that the fix changes come first."""
    others = history.git("ls-tree", "-r", "--name-only", "-z", fix.parent).decode().split("\0")
    named = [path for path in others if re.search(r"(^|/)test_|_test\.go|\.test\.|^tests/.*\.rs", path)]
    return [path for path in (*fix.tests, *named) if CODE.search(path)]
