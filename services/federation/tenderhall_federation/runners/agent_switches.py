"""Requests to switch an agent on or off. Only its folder on the runner's host records which it is."""

from tenderhall_base.errors import Conflict, Unavailable
from tenderhall_base.stores.mongo import Database
from tenderhall_base.wire.agents.roster import Agent, Switches
from tenderhall_base.wire.common import Done
from tenderhall_federation.config import Rules
from tenderhall_federation.identity import roster
from tenderhall_federation.identity.parked_accounts import MARKET_TOPIC
from tenderhall_federation.runners import agent_list
from tenderhall_federation.storage.transaction import Store, Tx

_PATIENCE = 10.0


def topic(runner: str) -> str:
    return f"switches:{runner}"


async def _offered(db: Database, rules: Rules, name: str) -> Agent:
    agents = await agent_list.offered(db, rules)
    return agents[roster.match(name, agents, "no runner offers an agent")]


async def request(tx: Tx, name: str, enabled: bool) -> Done:
    agent = await _offered(tx.db, tx.rules, name)
    if agent.problem:
        raise Conflict(f"{agent.name} cannot be switched until its settings are mended: {agent.problem}")
    hosts = await tx.db["runners"].find({"agents.name": agent.name}, only=["_id"])
    await tx.db["runners"].update_each([(host, {"$push": {"switches": [agent.name, enabled]}}) for host in hosts])
    tx.notify(*(topic(host["_id"]) for host in hosts))
    return Done(status="requested")


async def outcome(store: Store, name: str, enabled: bool) -> Agent:
    agent = await store.signals.until(
        MARKET_TOPIC, lambda: _offered(store.db, store.rules, name), lambda seen: seen.enabled == enabled, _PATIENCE
    )
    if agent.enabled != enabled:
        raise Unavailable(f"the runner {agent.runner} has not switched {agent.name} yet; see `tenderhall logs runner`")
    return agent


async def awaited_runners(db: Database) -> list[str]:
    return [doc["_id"] for doc in await db["runners"].find({"switches": {"$exists": True}}, only=["_id"])]


async def waiting(db: Database, runner: str) -> dict[str, bool]:
    return dict((await db["runners"].one({"_id": runner}) or {}).get("switches", []))


async def take(tx: Tx, runner: str) -> Switches:
    taken = await waiting(tx.db, runner)
    await tx.db["runners"].update({"_id": runner}, {"$unset": {"switches": ""}})
    return Switches(enabled=taken)
