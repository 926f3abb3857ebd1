"""The name of the branch that holds an attempt's work, and the message of its commit."""

import re

from tenderhall_agents.workspaces.git import Git
from tenderhall_base.text import headline
from tenderhall_base.wire.runs import Run
from tenderhall_base.wire.tenders import Tender

_PREFIX = "tenderhall"


def branch_for(run: Run, git: Git) -> str:
    # Git cannot hold both a branch "tenderhall" and branches under "tenderhall/".
    separator = "-" if git("branch", "--list", _PREFIX) else "/"
    return f"{_PREFIX}{separator}{run.tender}-{run.id[:6]}"


def is_an_agents(branch: str) -> bool:
    return bool(re.search(rf"(^|/){_PREFIX}[/-]TENDER-\d", branch))


def subject_for(tender: Tender) -> str:
    return f"{tender.id}: {headline(tender.title, 60)}"


def trailers_for(run: Run) -> str:
    return f"Tenderhall-Tender: {run.tender}\nTenderhall-Run: {run.id}\n"
