"""A repository with a history of fixes, and agents that know how to mend some of them."""

import json
import shutil

from tenderhall.agents import changing
from tests.support import answer_hunter
from tests.support.repo import Repo
from tests.support.waiting import unique

CHECK = "python -m unittest"
_HEAD = '"""Numbers that the shop needs."""\n\nCURRENCY = "dollars"\n'
_TESTS = "import unittest\n\nimport shop\n\n\nclass ShopTest(unittest.TestCase):\n    def test_currency(self):\n"
_TESTS += "        self.assertTrue(shop.CURRENCY)\n"


def answer(number):
    """The line that the fix adds. Nothing before the fix holds it."""
    return f"return {number} * 1009 + 7"


def source(count, fixed):
    return _HEAD + "".join(
        f"\n\ndef f{n}():\n    {answer(n) if n <= fixed else 'return 0'}\n" for n in range(1, count + 1)
    )


def commit(repo, message, files):
    repo.write(files)
    repo.git("add", "--all")
    repo.git("commit", "-q", "-m", message)
    return repo.git("rev-parse", "HEAD").strip()


def with_fixes(path, count, more=None):
    """Fix N is titled `Mend fN`. `repo.fixes` has their commits, the newest first."""
    repo, tests = Repo(path, {"shop.py": source(count, 0), "test_shop.py": _TESTS, **(more or {})}), _TESTS
    repo.fixes = []
    for n in range(1, count + 1):
        tests += f"\n    def test_f{n}(self):\n        self.assertEqual(shop.f{n}(), {n * 1009 + 7})\n"
        message = f"Mend f{n}\n\nIt gives nothing.\n\nSigned-off-by: test <test@example.invalid>"
        repo.fixes.insert(0, commit(repo, message, {"shop.py": source(count, n), "test_shop.py": tests}))
    return repo


def mending(which="*"):
    """A command that mends the tasks whose numbers match a shell pattern, and gets the others wrong."""
    number = """n=$(sed -n 's/^# TRIAL.*: Mend f//p')"""
    value = f"case $n in {which}) value=$((n * 1009 + 7)) ;; *) value=1 ;; esac"
    return f"""{number}; {value}; printf '\\n\\ndef f%s():\\n    return %s\\n' $n $value >> shop.py"""


def add_hunter(hall, wanted, **settings):
    """Adds the agent of `answer_hunter.py`, which says what `wanted` holds."""
    name = unique()
    folder = hall.home.agents / name
    with changing(hall.home) as folders:
        command = f"/usr/bin/python3 {folder}/hunter.py {folder}/wanted.json"
        folders.add(name, {"harness": "command", "command": command, "lanes": [name], **settings})
        shutil.copy(answer_hunter.__file__, folder / "hunter.py")
        (folder / "wanted.json").write_text(json.dumps(wanted))
    return name


def finds_of(hall, run_id):
    entries = []
    while page := hall.client.transcript(run_id, after=entries[-1].n if entries else 0).entries:
        entries += page
    said = [entry.text for entry in entries if entry.kind == "text"]
    assert said[-1:] == ["The search is over."], entries[-5:]
    return said[:-1]
