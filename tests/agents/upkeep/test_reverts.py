"""Which later commits count as a revert of landed work."""

import os

import pytest

from tenderhall_agents.upkeep.reverts import Reverts
from tenderhall_agents.workspaces.git import Git
from tenderhall_base.wire.upkeep import Landed
from tests.support.repo import Repo

BEFORE = {"a.txt": "one\ntwo\n", "logo.bin": "\0old"}
AFTER = {"a.txt": "one\n-- a/x\n2\n", "logo.bin": "\0new", "new.txt": "new\n"}


class History(Repo):
    def __init__(self, path):
        super().__init__(path, BEFORE)
        base = self.head()
        self.commit(AFTER)
        self.landed, self.reverts = Landed(tender="TENDER-1", branch="main", base=base, commit=self.head()), Reverts()
        self.commit({"a.txt": f"zero\nzero\n{AFTER['a.txt']}"})

    def head(self):
        return self.git("rev-parse", "HEAD").strip()

    def revert(self, commit, message=""):
        self.git("revert", "--no-edit", commit)
        if message:
            self.git("commit", "-q", "--amend", "-m", message)
        return self.head()

    def claim(self, commit, more=""):
        self.write({"a.txt": f"mended by hand after {self.head()}\n"})
        self.git("commit", "-qam", f"Revert\n\nThis reverts commit {commit}.{more}")
        return self.head()

    def fate(self):
        found = self.reverts.fates(Git(self.path, {"PATH": os.environ["PATH"]}), "refs/heads/main", [self.landed])
        return found[0].reverted_by if found else None


@pytest.fixture
def history(tmp_path):
    return History(tmp_path / "repo")


@pytest.mark.parametrize("message", ["", 'Revert "Count" (#12)\n\nReverts shop/calc#11', "Undo that"])
def test_an_inverse_reverts_whatever_it_says_and_its_own_inverse_restores(history, message):
    assert history.fate() == ""
    revert = history.revert(history.landed.commit, message)
    assert history.fate() == revert
    restoration = history.revert(revert, message)
    assert history.fate() == ""
    assert history.revert(restoration, message) == history.fate()


def test_a_revert_with_conflicts_counts_by_its_message(history):
    revert = history.claim(history.landed.commit)
    assert history.fate() == revert
    restoration = history.claim(revert[:10])
    assert history.fate() == ""
    assert history.claim(restoration) == history.fate()


def test_a_revert_counts_once_its_branch_is_merged(history):
    history.git("checkout", "-qb", "side")
    revert = history.revert(history.landed.commit)
    history.git("checkout", "-q", "main")
    assert history.fate() == ""
    history.git("merge", "-q", "--no-ff", "--no-edit", "side")
    assert history.fate() == revert


def test_work_is_followed_through_a_rebase_and_unknown_once_it_is_dropped(history):
    history.git("reset", "-q", "--hard", history.landed.base)
    history.commit({"other.txt": "x\n"})
    assert history.fate() is None
    history.git("cherry-pick", history.landed.commit)
    assert history.revert(history.head()) == history.fate()


def test_later_work_on_the_same_lines_is_no_revert(history):
    history.git("mv", "new.txt", "moved.txt")
    history.commit(BEFORE)
    history.commit({})
    assert history.fate() == ""


def test_an_agents_message_cannot_blame_another(history):
    history.claim(history.landed.commit, "\n\nTenderhall-Run: abc")
    assert history.fate() == ""


def test_a_squash_that_reverts_and_restores_is_no_revert(history):
    history.git("checkout", "-qb", "side")
    history.revert(history.revert(history.landed.commit))
    history.commit({"other.txt": "x\n"})
    history.git("checkout", "-q", "main")
    history.git("merge", "-q", "--squash", "side")
    history.git("commit", "-q", "--no-edit")
    assert f"This reverts commit {history.landed.commit}" in history.git("log", "-1")
    assert history.fate() == ""


def test_removing_an_equal_line_elsewhere_is_no_revert(history):
    views = "{}def about():\n    pass\n\n\n{}def admin():\n    pass\n"
    history.commit({"views.py": views.format("@login\n", "")})
    base = history.head()
    history.commit({"views.py": views.format("@login\n", "@login\n")})
    history.landed = history.landed.model_copy(update={"base": base, "commit": history.head()})
    history.commit({"views.py": views.format("", "@login\n")})
    assert history.fate() == ""


def test_work_is_followed_through_an_amend(history):
    history.git("reset", "-q", "--hard", history.landed.commit)
    history.git("commit", "-q", "--amend", "-m", "Count\n\nTenderhall-Run: abc")
    history.landed.commit = history.head()
    history.write({"new.txt": "new, and polished\n"})
    history.git("commit", "-qa", "--amend", "--no-edit")
    assert history.revert(history.head(), "Undo that") == history.fate()
