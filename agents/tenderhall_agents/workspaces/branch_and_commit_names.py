"""The name of the branch that holds an attempt's work, and the message of its commit."""

import re

from tenderhall_agents.workspaces.git import Git
from tenderhall_base.text import clean, headline
from tenderhall_base.wire.runs import Run
from tenderhall_base.wire.tenders import Tender

AGENTS_ADDRESS = "agent@tenderhall.invalid"
_PREFIX = "tenderhall"
_LONGEST_EXAMPLE = 90


def branch_for(run: Run, git: Git) -> str:
    # Git cannot hold both a branch "tenderhall" and branches under "tenderhall/".
    separator = "-" if git("branch", "--list", _PREFIX) else "/"
    return f"{_PREFIX}{separator}{run.tender}-{run.id[:6]}"


def is_an_agents(branch: str) -> bool:
    return bool(re.search(rf"(^|/){_PREFIX}[/-]TENDER-\d", branch))


def subject_for(tender: Tender) -> str:
    return f"{tender.id}: {headline(tender.title, 60)}"


def recent_subjects(git: Git, commit: str) -> list[str]:
    """Returns a few subjects that show an agent the style of the log. They take little room in its prompt."""
    log = git("log", "-20", "--no-merges", "--no-show-signature", "--format=%s", commit).splitlines()
    subjects = (clean(each) for each in dict.fromkeys(log) if not re.match(r'TENDER-\d+: |Revert "|$', each))
    return [each for each in subjects if len(each.encode()) <= _LONGEST_EXAMPLE][:3]


def identity_of(agent: str) -> dict[str, str]:
    author = {"NAME": agent, "EMAIL": AGENTS_ADDRESS}
    return {f"GIT_{role}_{key}": author[key] for role in ("AUTHOR", "COMMITTER") for key in author}


def trailers_for(run: Run) -> str:
    return f"Tenderhall-Tender: {run.tender}\nTenderhall-Run: {run.id}\n"
