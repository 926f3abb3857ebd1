"""The demo's repository, agents and tender."""

import contextlib
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from tenderhall.agents import changing
from tenderhall.client import Client
from tenderhall.config.home import Home
from tenderhall.config.settings import Settings
from tenderhall.hall.sandbox import DEMO_COMMAND
from tenderhall_agents.workspaces.git import Git
from tenderhall_base.wire.tenders import Tender

LANE = "demo"
SCRIPTED_AGENTS = ("scripted-1", "scripted-2")

_FILES = {
    "leap.py": "def is_leap(year):\n    return year % 4 == 0\n",
    "test_leap.py": """import unittest

from leap import is_leap


class LeapYears(unittest.TestCase):
    def test_every_fourth_year(self):
        self.assertEqual([is_leap(2023), is_leap(2024)], [False, True])
""",
}


def scratch_repository(settings: Settings) -> Path:
    parent = settings.home.path / "demo"
    parent.mkdir(exist_ok=True)
    repo = Path(tempfile.mkdtemp(prefix="leap-", dir=parent))
    for name, text in _FILES.items():
        (repo / name).write_text(text, encoding="utf-8")
    git = Git(repo, settings.environment)
    git("init", "-q", "--template=", "--initial-branch=main")
    git("add", "--force", ".")
    author = "-c", "user.name=Tenderhall demo", "-c", "user.email=demo@tenderhall.invalid"
    git(*author, "commit", "-qm", "Add leap years")
    return repo


@contextlib.contextmanager
def scripted_agents(home: Home) -> Iterator[None]:
    """Adds the scripted agents, and removes them when the demo ends."""
    with FileLock(home.run / "demo.lock"):
        with changing(home) as folders:
            for name in set(SCRIPTED_AGENTS) - set(folders.folders()):
                folders.add(name, {"harness": "command", "command": DEMO_COMMAND, "lanes": [LANE], "max_cost_usd": 0})
        try:
            yield
        finally:
            with changing(home) as folders:
                for name in SCRIPTED_AGENTS:
                    shutil.rmtree(folders.folder(name))


def mint(hall: Client, repo: Path, agent: str) -> Tender:
    return hall.mint(
        "Demo: fix is_leap for century years",
        body="leap.py says that 1900 was a leap year. It was not.",
        acceptance="1900 is no leap year, and 2000 is one.",
        lane=LANE,
        repo=repo,
        check=shlex.join([sys.executable, "-m", "unittest", "-q"]),
        agent=agent,
        budget_usd=1 if agent else None,
        auto=True,
    )
