"""The checks of a repository that come before a tender is minted on it."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from tenderhall.client import Client
from tenderhall.config.settings import Settings
from tenderhall_agents.workspaces.local_repository import Repository
from tenderhall_base import repository_addresses
from tenderhall_base.errors import Forbidden, Unauthorized
from tenderhall_base.wire.projects import Project
from tenderhall_base.wire.verdicts import Listed


def project_around(hall: Client, place: str) -> Project | None:
    """Returns the innermost project that holds this path, or the one at this URL. Only the operator sees projects."""
    with contextlib.suppress(Forbidden, Unauthorized):
        known = {repository_addresses.location(each.repo, each.folder): each for each in hall.projects()}
        if repository_addresses.is_url(place):
            return known.get(repository_addresses.location(place))
        for folder in (Path(place), *Path(place).parents):
            if str(folder) in known or (folder / ".git").exists():  # A repository inside a project is not of it.
                return known.get(str(folder))
    return None


def starting_point(
    hall: Client, repo: str, base: str, settings: Settings, say: Callable[[str], None]
) -> dict[str, str]:
    """Returns a tender's `repo` and `base`, and says now what would otherwise cost an attempt to find out."""
    if repository_addresses.is_url(repo):  # Only the runners need to reach it.
        return {"repo": repo, "base": base}
    repository, project = Repository(Path(repo), settings.environment), project_around(hall, repo)
    current = repository.checked_out()
    start = base or (project and project.base) or current
    repository.commit(start)
    if start != current and not base:
        say(f"The work starts from {start}, which is the project's base. --base chooses another.")
    elif loose := repository.modified() + repository.untracked():
        say(f"Not committed, so the agent will not see it: {Listed.of(loose)}")
    return {"repo": repository_addresses.location(project.repo, project.folder) if project else repo, "base": start}
