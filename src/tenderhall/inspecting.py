"""A look at a repository before a tender is minted on it."""

from collections.abc import Callable
from pathlib import Path

from tenderhall.settings import Settings
from tenderhall_agents.workspaces.checkout import protection_for
from tenderhall_agents.workspaces.git import Repository
from tenderhall_base.repositories import is_url


def inspected(
    repo: str,
    base: str,
    check: str,
    protect: list[str],
    settings: Settings,
    say: Callable[[str], None],
    advice: str = "",
) -> str:
    """Say now what would otherwise cost an attempt to find out. Returns the branch to start from.

    `advice` follows the paths that are protected by default.
    """
    if is_url(repo):  # only the runners need to reach it
        return base
    repository = Repository(Path(repo), settings.environment)
    base = base or repository.checked_out()
    if protected := protection_for(
        repository, repository.git.files(repository.commit(base)), check, protect, ""
    ).describe():
        say(f"Protected from the agent: {protected}" + ("" if protect else advice))
    if loose := repository.modified() + repository.untracked():
        say(f"Not committed, so the agent will not see it: {', '.join(loose[:5])}{', ...' * (len(loose) > 5)}")
    return base
