"""The agents in the home's folders, as the runner offers them to federation."""

import contextlib
import os
from functools import lru_cache
from pathlib import Path

from pydantic import ValidationError

from tenderhall_agents.agent_settings import CONFIG_FILE, PERSONA_FILE, AgentFolders
from tenderhall_agents.harnesses.registry import harness_for
from tenderhall_base.errors import HallError
from tenderhall_base.text import clean, clip
from tenderhall_base.wire.agents.roster import Offer
from tenderhall_base.wire.agents.settings import AgentSettings, SavedSettings


def offers(folders: AgentFolders, runner: str) -> list[Offer]:
    """The runner asks often, so an agent is read again only if it has changed or has a problem."""
    found = []
    for name, path in folders.folders().items():
        if name.isprintable():
            offer = _offer_as_of(_stamps(path), name, path, runner)
            found.append(_offer(name, path, runner) if offer.problem else offer)
    return found


def saved_settings(folders: AgentFolders) -> dict[str, SavedSettings]:
    found = {name: _settings_as_of(_stamps(path), name, path) for name, path in folders.folders().items()}
    return {name: settings for name, settings in found.items() if settings}


@lru_cache(maxsize=1_024)
def _settings_as_of(_: object, name: str, path: Path) -> SavedSettings | None:
    try:
        agent = AgentFolders(path.parent).load(name, path)
        own = agent.config.model_dump(include=set(AgentSettings.model_fields))
        settings = AgentSettings(**own, persona=agent.persona)
    except (HallError, ValidationError):  # Its offer tells of a broken file, and a huge persona is edited on the host.
        return None
    return SavedSettings(settings=settings, unused=sorted(agent.config.unused & own.keys()))


def _stamps(folder: Path) -> tuple[object, ...]:
    stamps: list[object] = []
    for name in (CONFIG_FILE, PERSONA_FILE, "skills"):
        with contextlib.suppress(OSError):
            found = os.stat(f"{folder}/{name}")  # noqa: PTH116  (joining Paths costs more than the call)
            stamps += [name, found.st_ino, found.st_size, found.st_ctime_ns]
    return tuple(stamps)


@lru_cache(maxsize=1_024)
def _offer_as_of(_: object, name: str, path: Path, runner: str) -> Offer:
    return _offer(name, path, runner)


def _offer(name: str, path: Path, runner: str) -> Offer:
    try:
        agent = AgentFolders(path.parent).load(name, path)
    except HallError as error:
        return Offer(name=name[:100], problem=clip(clean(str(error)), 2_000))
    config = agent.config
    try:
        harness = harness_for(config)
    except HallError as error:
        return Offer(name=name, harness=config.harness, problem=clip(clean(f"{path / CONFIG_FILE}: {error}"), 2_000))
    return Offer(
        **config.model_dump(include=set(Offer.model_fields) - {"model", "projects"}),
        name=name,
        model="" if config.harness == "command" else config.model,
        projects=list(config.remote_projects),
        account=f"{harness.account(agent)}@{runner}",
    )
