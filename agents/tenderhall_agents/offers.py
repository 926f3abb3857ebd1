"""The agents in the home's folders, as the runner offers them to federation."""

from pathlib import Path

from tenderhall_agents.agent import AgentFolders
from tenderhall_agents.harnesses import HARNESSES
from tenderhall_base.errors import HallError
from tenderhall_base.text import clean, clip
from tenderhall_base.wire.roster import Offer


def offers(folders: AgentFolders, runner: str) -> list[Offer]:
    return [_offer(folders, name, path, runner) for name, path in folders.folders().items() if name.isprintable()]


def _offer(folders: AgentFolders, name: str, path: Path, runner: str) -> Offer:
    try:
        agent = folders.load(name, path)
    except HallError as error:
        return Offer(name=name[:100], problem=clip(clean(str(error)), 2_000))
    config = agent.config
    return Offer(
        **config.model_dump(include=set(Offer.model_fields) - {"model"}),
        name=name,
        model="" if config.harness == "command" else config.model,
        account=f"{HARNESSES[config.harness].account(agent)}@{runner}",
    )
