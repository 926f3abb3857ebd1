"""A git repository with one failing test."""

import os
import subprocess

BROKEN = "def add(a, b):\n    return a - b\n"
FIXED = "def add(a, b):\n    return a + b\n"
WRONG = "def add(a, b):\n    return a * b\n"
TEST = """import unittest

from calc import add


class AddTest(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)
"""
GUTTED_TEST = TEST.replace("self.assertEqual(add(2, 3), 5)", "pass")
CHECK = "python -m unittest"


class Repo:
    def __init__(self, path, files=None):
        self.path = path
        path.mkdir(parents=True)
        self.git("init", "-q", "--initial-branch=main")
        self.commit({"calc.py": BROKEN, "test_calc.py": TEST} if files is None else files)

    def git(self, *args):
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_OPTIONAL_LOCKS": "0"}
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", *identity, *args], cwd=self.path, env=env, encoding="utf-8")

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text, encoding="utf-8")

    def commit(self, files):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "-q", "--allow-empty", "-m", "test")

    def users_view(self):
        """All that belongs to the user: files, index, HEAD, config, stash, worktrees and branches."""
        own = [path for path in self.path.rglob("*") if path.is_file() and ".git" not in path.parts]
        own += [self.path / ".git" / name for name in ("index", "HEAD", "config")]
        refs = [ref for ref in self.git("for-each-ref").splitlines() if "/tenderhall/" not in ref]
        return {path: path.read_bytes() for path in own}, refs, self.git("worktree", "list")
