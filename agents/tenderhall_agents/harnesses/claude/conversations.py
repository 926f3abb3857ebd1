"""The file in which Claude Code records a conversation. It is kept in the session's folder, and not in the user's."""

import contextlib
import json
import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tenderhall_agents.sandbox.shown_paths import user_home
from tenderhall_agents.session import CONVERSATION
from tenderhall_agents.workspaces.tree import is_behind_a_link


def id_for(session: Path, agent: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{session.name}/{agent}"))


def find(session: Path, agent: str) -> Path | None:
    """The file is read outside the sandbox, so a link that an agent has left in its place does not count."""
    for file in session.glob(f"{CONVERSATION}/*/{id_for(session, agent)}.jsonl"):
        if file.is_file() and not (file.is_symlink() or is_behind_a_link(session, str(file.relative_to(session)))):
            return file
    return None


def take_from_the_user(session: Path, agent: str, environment: Mapping[str, str]) -> None:
    """With no sandbox, Claude Code needs the user's config folder for its login, and starts the file there."""
    config = Path(environment.get("CLAUDE_CONFIG_DIR") or user_home(environment) / ".claude")
    for file in config.glob(f"projects/*/{id_for(session, agent)}.jsonl"):
        shutil.copytree(file.parent, session / CONVERSATION / file.parent.name, symlinks=True, dirs_exist_ok=True)
        shutil.rmtree(file.parent)


def totals_in(file: Path) -> dict[str, Any]:
    """Returns what the conversation has cost so far, in the form of a result. Claude Code counts on from there."""
    totals: dict[str, Any] = {}
    with file.open("rb") as lines:
        for line in (line for line in lines if b'"cost-state"' in line):
            with contextlib.suppress(ValueError, LookupError, TypeError):  # A kill may have cut the line short.
                if (entry := json.loads(line))["type"] == "cost-state":
                    totals = {"total_cost_usd": entry["totalCostUSD"], "modelUsage": entry["modelUsage"]}
    return totals
