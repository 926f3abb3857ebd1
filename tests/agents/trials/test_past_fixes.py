"""Which commits of a history may be fixes, and what an agent is told of one."""

import os

import pytest

from tenderhall_agents.trials import description, history
from tenderhall_agents.workspaces.git import Git
from tests.support.past_fixes import commit
from tests.support.repo import BROKEN, CHECK, FIXED, TEST, Repo

FIX = {"calc.py": FIXED, "test_calc.py": TEST + "# More.\n"}
UNDONE = {"calc.py": BROKEN, "test_calc.py": TEST}
RUST = "pub fn add(a: i32, b: i32) -> i32 {\n    a - b\n}\n"


def candidates(repo, check=CHECK, folder=""):
    return list(history.candidates(Git(repo.path, {"PATH": os.environ["PATH"]}), "main", check, folder))


def titles(repo, **terms):
    return [each.title for each in candidates(repo, **terms)]


def with_tests(code, *assertions):
    cases = "".join(
        f"    #[test]\n    fn case_{n}() {{\n        {each};\n    }}\n" for n, each in enumerate(assertions)
    )
    return {"src/lib.rs": f"{code}\n#[cfg(test)]\nmod tests {{\n    use super::*;\n{cases}}}\n"}


@pytest.fixture
def crate(tmp_path):
    return Repo(tmp_path / "crate", with_tests(RUST, "assert_eq!(add(0, 0), 0)"))


def test_a_fix_changes_both_code_and_tests_and_each_of_its_files_gets_a_role(repo):
    commit(repo, "Only code", {"calc.py": BROKEN + "# Why?\n"})
    commit(repo, "Tests and words", {"test_calc.py": TEST + "# Why?\n", "README.md": "Sums.", "NEWS": "None."})
    beside = {"conftest.py": "", "requirements.txt": "six\n", "rates.json": "{}", "README.md": "Adds."}
    fixed = commit(repo, "Mend it", FIX | beside)

    [found] = candidates(repo)

    assert (found.commit, found.sources, found.tests) == (fixed, ["calc.py"], ["conftest.py", "test_calc.py"])
    assert found.needed == ["requirements.txt", "rates.json"]
    assert found.added_lines("calc.py") == ["return a + b"]


@pytest.mark.parametrize("meanwhile", ["", "# The file has changed elsewhere, too.\n"], ids=["same file", "moved on"])
def test_neither_a_revert_nor_a_fix_that_lands_again_is_offered(repo, meanwhile):
    commit(repo, "Mend it", FIX)
    commit(repo, "Go on", {"calc.py": meanwhile + FIXED, "README.md": "Sums."})
    commit(repo, "Revert it", UNDONE | {"calc.py": meanwhile + BROKEN})
    commit(repo, "Go further", {"calc.py": 2 * meanwhile + BROKEN, "README.md": "Adds."})
    commit(repo, "Land it again", FIX | {"calc.py": 2 * meanwhile + FIXED})
    assert titles(repo) == ["Mend it"]


def test_a_fix_that_a_merged_branch_made_and_undid_is_not_offered_again(repo):
    repo.git("switch", "-qc", "side")
    commit(repo, "Mend it", FIX)
    commit(repo, "Revert it", UNDONE)
    repo.git("switch", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "-m", "Merge", "side")
    commit(repo, "Land it again", FIX)
    assert titles(repo) == ["Mend it"]


def test_a_better_fix_after_a_revert_is_offered(repo):
    commit(repo, "Mend it", FIX)
    commit(repo, "Revert it", UNDONE)
    commit(repo, "Mend it well", FIX | {"calc.py": FIXED.replace("    return", "    b = b or 0\n    return")})
    assert titles(repo) == ["Mend it well", "Mend it"]


def test_a_merge_is_no_fix_but_a_commit_of_its_branch_is(repo):
    first = repo.git("rev-parse", "HEAD").strip()
    repo.git("switch", "-qc", "side")
    commit(repo, "Mend it", FIX)
    repo.git("switch", "-q", "main")
    commit(repo, "Go on", {"README.md": "Sums."})
    repo.git("merge", "-q", "-m", "Merge", "side")
    assert [(each.title, each.parent) for each in candidates(repo)] == [("Mend it", first)]


@pytest.mark.parametrize(("lines", "found"), [(600, ["Mend it"]), (601, [])])
def test_a_commit_that_is_too_large_is_passed_over(repo, lines, found):
    commit(repo, "Mend it", FIX | {"more.py": "pass\n" * (lines - 3), "logo.png": "\0\n" * 1_000})
    assert titles(repo) == found


def test_a_project_in_a_folder_gets_only_the_fixes_that_reach_into_it(tmp_path):
    def inside(folder, files):
        return {f"{folder}/{name}": text for name, text in files.items()}

    repo = Repo(tmp_path / "all", inside("apps/[a]", UNDONE) | inside("apps/a", UNDONE) | inside("apps/[a]b", UNDONE))
    commit(repo, "Mend ours", inside("apps/[a]", FIX))
    commit(repo, "Mend another", inside("apps/a", FIX))
    commit(repo, "Mend a third, and say so in ours", inside("apps/[a]b", FIX) | {"apps/[a]/NEWS.md": "Mended."})
    assert [each.sources for each in candidates(repo, folder="apps/[a]")] == [["apps/[a]/calc.py"]]


def test_a_rust_file_is_a_fix_only_if_both_its_code_and_its_own_tests_change(crate):
    mended, cases = RUST.replace("a - b", "a + b"), ["assert_eq!(add(0, 0), 0)", "assert_eq!(add(1, 0), 1)"]
    commit(crate, "Only tests", with_tests(RUST, *cases))
    commit(crate, "Only code", with_tests("// Sums.\n" + RUST, *cases))
    commit(crate, "Mend it", with_tests(mended, *cases, "assert_eq!(add(1, 2), 3)"))
    found = [(each.title, each.sources, each.inline_tests, each.tests) for each in candidates(crate, "cargo test")]
    assert found == [("Mend it", ["src/lib.rs"], ["src/lib.rs"], [])]


def test_a_description_is_the_message_without_its_trailers(repo):
    trailers = "Co-authored-by: Bo <bo@example.invalid>\nTenderhall-Tender: TENDER-7\nChange-Id: I12"
    commit(repo, f"Mend it\n\nIt subtracts.\nNote: naïve sums are off.\n\n{trailers}", FIX)
    assert description.of(candidates(repo)[0]) == "It subtracts.\nNote: naïve sums are off."


@pytest.mark.parametrize(
    ("code", "test", "names"),
    [
        ({"calc.py": "def half(a):\n    return _secret(a)\ndef _secret(a): ...\n"}, "half(2)", "`half`"),
        ({"calc.py": "def add(a, b, strict=False): ...\n"}, "add(1, 2, strict=True)", "`strict`"),
        ({"calc.py": "MOST_DIGITS = 9\n"}, "from calc import MOST_DIGITS", "`MOST_DIGITS`"),
        ({"money.py": "class Coin: ...\n"}, "from money import Coin", "`money.py`, `Coin`"),
        ({"money/__init__.py": "x = 1\n"}, "import money", "`money/__init__.py`"),
        ({"calc.py": "import unittest\nunittest.TestCase()\n"}, "unittest.TestCase(1)", ""),
        ({"calc.py": "def add(a, b):\n    return 'OVERFLOW'\n"}, "assert add(9, 9) == 'OVERFLOW'", ""),
    ],
    ids=["function", "argument", "constant", "module", "package", "known name", "value"],
)
def test_a_description_names_what_the_tests_need_and_nobody_could_guess(repo, code, test, names):
    commit(repo, "Mend it", code | {"test_calc.py": f"{TEST}{test}\n"})
    assert description.of(candidates(repo)[0]) == (names and f"The tests expect these new names: {names}.")


def test_a_description_tells_a_rust_files_tests_from_its_code(crate):
    code = RUST + "\npub fn half(a: i32) -> i32 {\n    a.div_euclid(2)\n}\n"
    commit(crate, "Halve", with_tests(code, "assert_eq!(add(0, 0), 0)", "assert_eq!(half(4).abs(), 2)"))
    assert description.of(candidates(crate, "cargo test")[0]) == "The tests expect these new names: `half`."
