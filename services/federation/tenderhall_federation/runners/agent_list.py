"""The roster as people see it: each agent, and whether it can work now."""

from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.wire.agents.roster import Agent, Offer, Roster
from tenderhall_constitution import roles
from tenderhall_federation.config import Rules
from tenderhall_federation.identity import parked_accounts, quota, roster
from tenderhall_federation.market import breaker, model_families
from tenderhall_federation.market.lanes_and_runners import is_paused
from tenderhall_federation.storage.pagination import slice_of


async def offered(db: Database, rules: Rules) -> dict[str, Agent]:
    parked, paused = await parked_accounts.parked_now(db), await breaker.paused_agents(db)
    agents: dict[str, Agent] = {}
    for runner, offers in (await roster.live_runners(db)).items():
        for offer in (roles.with_its_model(offer, rules.charter) for offer in offers):
            agent = Agent(**dict(offer), runner=runner, state="ready")
            if not offer.enabled:
                agent.state = "broken" if offer.problem else "off"
            elif offer.name in paused:
                agent.state = "paused"
            elif parked_accounts.blocking(offer, parked):
                agent.state = "parked"
            if offer.name not in agents or agents[offer.name].state != "ready":  # several runners may offer it
                agents[offer.name] = agent
    model_families.give_priors(list(agents.values()))
    return agents


def _unoffered(doc: Doc, rules: Rules, paused: list[str]) -> Agent:
    if doc.get("is_removed"):
        return Agent(name=doc["_id"], state="removed")
    if doc.get("runner"):
        offer = roles.with_its_model(Offer.model_validate(doc["offer"]), rules.charter)
        return Agent(**dict(offer), last_runner=doc["runner"], state="away")
    return Agent(name=doc["_id"], state="paused" if doc["_id"] in paused else "external")


async def _all(db: Database, rules: Rules) -> dict[str, Agent]:
    paused = await breaker.paused_agents(db)
    agents = {doc["_id"]: _unoffered(doc, rules, paused) for doc in await db["agents"].find({}, [("stamp", 1)])}
    return agents | await offered(db, rules)


async def known(db: Database, rules: Rules) -> dict[str, Agent]:
    return {name: agent for name, agent in (await _all(db, rules)).items() if agent.state != "removed"}


async def read(db: Database, rules: Rules, name: str) -> Agent:
    """Also returns an agent that was removed, since its past work still names it."""
    return (await _all(db, rules))[await roster.known(db, name)]


async def listing(db: Database, rules: Rules, limit: int, cursor: str | None) -> Roster:
    rows, following = slice_of(list((await known(db, rules)).values()), limit, cursor)
    return Roster(
        agents=rows,
        runners=await roster.live_runner_names(db),
        parked=list((await parked_accounts.parked_now(db)).values()),
        paused=await is_paused(db),
        quotas=list((await quota.by_account(db, rules.quota_reserve)).values()),
        next=following,
    )
