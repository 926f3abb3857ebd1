"""The agents that are registered with Paperclip or Hermes desktop."""

from contextlib import closing

from tenderhall.config.location import locate, running_address
from tenderhall.config.settings import Settings
from tenderhall_agents.agent_settings import AgentFolders
from tenderhall_agents.offers import offers
from tenderhall_base.errors import Invalid
from tenderhall_base.http.client import Connection
from tenderhall_base.wire.agents.roster import Offer, Roster


def members(settings: Settings) -> list[Offer]:
    """Returns the agents in AGENT_NAMES, or else all that runners offer, or with no hall running, this home's."""
    known = offers(AgentFolders(settings.home.agents), "")
    if settings.federation_url or running_address(settings.home):
        location = locate(settings)
        with closing(Connection(location.federation_url, location.token)) as hall:
            pages = [hall.get("/agents", Roster)]
            while pages[-1].next:
                pages.append(hall.get("/agents", Roster, cursor=pages[-1].next))
        known = [agent for page in pages for agent in page.agents if agent.runner]
    by_name = {each.name.casefold(): each for each in known}
    named = {name.casefold(): by_name.get(name.casefold()) or Offer(name=name) for name in settings.agent_names or []}
    if not (named or known):
        raise Invalid("there are no agents to register; `tenderhall up` seeds them, or set AGENT_NAMES")
    return list((named or by_name).values())
