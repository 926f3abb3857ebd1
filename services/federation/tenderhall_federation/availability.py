"""The roster as people see it: each agent, and whether it can work now."""

from tenderhall_base.mongo import Database
from tenderhall_base.wire.roster import Agent, Roster
from tenderhall_federation import accounts, roster
from tenderhall_federation.market import breaker
from tenderhall_federation.market.survey import is_paused
from tenderhall_federation.paging import slice_of


async def listing(db: Database, limit: int, cursor: str | None) -> Roster:
    runners = await roster.live_runners(db)
    parked = await accounts.parked_now(db)
    agents = {name: Agent(name=name, state="external") for name in await roster.names(db)}
    for runner, offers in runners.items():
        for offer in offers:
            agent = Agent(**offer.model_dump(), runner=runner, state="ready")
            if not offer.enabled:
                agent.state = "broken" if offer.problem else "off"
            elif accounts.blocking(offer, parked):
                agent.state = "parked"
            agents[offer.name] = agent
    for name in await breaker.paused_agents(db):
        if agents[name].state not in ("off", "broken"):
            agents[name].state = "paused"
    rows, following = slice_of(list(agents.values()), limit, cursor)
    return Roster(
        agents=rows, runners=list(runners), parked=list(parked.values()), paused=await is_paused(db), next=following
    )
