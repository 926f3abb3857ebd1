import json

import pytest

from tenderhall_agents.protection import Change, Protection, named_paths

FILES = {
    "calc.py",
    "check.sh",
    "expected.txt",
    "Makefile",
    "my check.py",
    "package.json",
    "pyproject.toml",
    "README.md",
    "checks/a.sh",
    "checks/run.py",
    "src/latest.py",
    "sub/verify.sh",
    "tests/data/input.json",
    "tests/test_calc.py",
    "web/sum.test.js",
    "sum_test.go",
}


def change(path, before="", after=""):
    return Change(path, path not in FILES, before.encode, after.encode)


@pytest.mark.parametrize(
    ("check", "named"),
    [
        ("sh check.sh", ["check.sh"]),
        ("X=1 ./check.sh 2>&1 > README.md", ["check.sh"]),
        ("bash -lc 'true && ./check.sh'", ["check.sh"]),
        ("python 'my check.py'", ["my check.py"]),
        ("cd sub && sh ./verify.sh", ["sub/verify.sh"]),
        ("python -m checks.run", ["checks/run.py"]),
        ("pytest checks/run.py::test_one --config=expected.txt", ["checks/run.py", "expected.txt"]),
        ('for t in checks/*.sh; do sh "$t"; done', ["checks/a.sh"]),
        ("./program | diff - expected.txt", ["expected.txt"]),
        ('test "$(./program)" = "$(cat expected.txt)"', ["expected.txt"]),
        ("true\nsh < check.sh", ["check.sh"]),
        ("grep -qxFf expected.txt README.md", ["expected.txt"]),
        # What a check only looks at is the work.
        ("python -c 'import calc; assert calc.add(1, 1) == 2'", []),
        ("grep -q fixed README.md && test -f calc.py", []),
        ("python -m mypy calc.py && ruff check calc.py src", []),
        ("echo 'unbalanced", []),
    ],
)
def test_what_a_check_names(check, named):
    assert named_paths(check, FILES, by_glob=True) == named


@pytest.mark.parametrize(
    "path",
    [
        *("tests/test_calc.py", "tests/data/input.json", "web/sum.test.js", "sum_test.go", "Makefile"),
        *("conftest.py", "src/conftest.py", "pytest.ini", "jest.config.js", "sitecustomize.py", "GNUmakefile"),
        *("pytest.py", "unittest/__init__.py", "argparse.py", "checks/json.py", "checks/run.py"),
    ],
)
def test_protected_by_default(path):
    assert Protection("make && python checks/run.py", [], FILES, "make pytest pass").forbids(change(path))


@pytest.mark.parametrize(
    "path",
    [
        "calc.py",
        "README.md",
        "src/latest.py",
        "new.py",
        "pkg/json.py",
        "statistics.py",
        "tests/test_new.py",
        "Makefile",
    ],
)
def test_free_by_default(path):
    assert not Protection("pytest", [], FILES, "add a statistics module").forbids(change(path))


@pytest.mark.parametrize(
    ("path", "before", "after", "forbidden"),
    [
        ("pyproject.toml", "[project]\ndependencies = []", "[project]\ndependencies = ['x']", False),
        ("pyproject.toml", "", "[tool.pytest.ini_options]\naddopts = '--co'", True),
        ("pyproject.toml", "", "[tool.ruff]\nexclude = ['*']", True),
        ("pyproject.toml", "", "not toml [", True),
        ("setup.cfg", "", "[tool:pytest]\naddopts = --co", True),
        ("setup.cfg", "", "[metadata]\nname = x", False),
        ("package.json", json.dumps({"scripts": {"test": "jest"}}), json.dumps({"scripts": {"test": "true"}}), True),
        ("package.json", "{}", json.dumps({"dependencies": {"x": "1"}}), False),
    ],
)
def test_only_the_test_settings_of_a_shared_file_are_protected(path, before, after, forbidden):
    assert Protection("pytest && ruff check", [], FILES).forbids(change(path, before, after)) == forbidden


def test_globs_replace_the_defaults():
    protection = Protection("sh check.sh", ["./checks/**", "*.txt"], FILES)
    paths = ["checks/a.sh", "checks/new.sh", "expected.txt", "check.sh", "tests/test_calc.py", "conftest.py"]
    assert [path for path in paths if protection.forbids(change(path))] == paths[:3]


def test_with_no_check_there_is_nothing_to_protect():
    assert not Protection("", [], FILES).forbids(change("tests/test_calc.py"))
