"""The names and folders by which a file is known to be a test."""

import re
from collections.abc import Collection

from pathspec import GitIgnoreSpec

_ALWAYS_FOR_TESTS = ["__tests__/", "__snapshots__/", "__mocks__/", "__fixtures__/", "testdata/", "test[_-]data/"]
# Deep in a package, a folder of one of these names may also be a part of the product.
_MOSTLY_FOR_TESTS = ["test", "tests", "Test", "Tests", "spec", "testing", "testutil", "testsuite", "fixtures", "e2e"]
TEST_FOLDERS = [*_ALWAYS_FOR_TESTS, *(f"{name}/" for name in _MOSTLY_FOR_TESTS)]
_SOURCE = re.compile(
    r"(^|/)[^./]+$|\.(pyi?|pyx|[cm]?[jt]sx?|vue|svelte|go|rs|c|h|[ch]pp|cc|java|kt|scala|rb|php|cs|swift|lua|sh|exs?)$"
)
_TEST_FILES = "test.* tests.* test[_-]*.* *[_-]test.* *_tests.* *.test.* *.spec.* *_spec.* *Test.* *Tests.* *.bats"
_SURELY_TESTS = GitIgnoreSpec.from_lines([*_ALWAYS_FOR_TESTS, *_TEST_FILES.split(), "*.test-d.*", "*.snap"])
_CASES = re.compile(r"(^|/)(test[_-][^/]*|[^/]*[_.-](tests?|spec))\.(py|go|rs|rb|[cm]?[jt]sx?)$")
_PACKAGE_FILES = ("package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod")


def is_source(path: str) -> bool:
    return bool(_SOURCE.search(path))


def holds_cases(path: str) -> bool:
    return bool(_CASES.search(path))


def is_test(path: str, paths: Collection[str]) -> bool:
    """Returns whether a file belongs to the tests. `paths` are all the files of its repository."""
    if _SURELY_TESTS.match_file(path):
        return True
    steps = path.split("/")[:-1]
    for depth in (depth for depth, name in enumerate(steps) if name in _MOSTLY_FOR_TESTS):
        above, folder = "/".join(steps[:depth]), "/".join(steps[: depth + 1])
        is_at_the_top = not above or folder.endswith(("src/test", "src/tests"))
        if is_at_the_top or any(f"{above}/{name}" in paths for name in _PACKAGE_FILES):
            return True
        if not is_source(path) or any(each.startswith(f"{folder}/") and holds_cases(each) for each in paths):
            return True
    return False
