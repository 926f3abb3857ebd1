"""The agents that the hall knows, and those that live runners offer."""

import difflib
from collections.abc import Iterable

from tenderhall_base.errors import Invalid, NotFound
from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.text import timestamp
from tenderhall_base.wire.agents.roster import Offer
from tenderhall_base.wire.common import MAX_NAME, is_agent_name
from tenderhall_base.wire.events.payloads import AgentChanged
from tenderhall_federation.storage.schema import NEW_STAMP
from tenderhall_federation.storage.transaction import Tx, not_yet

ANSWERS_TOPIC = "answers"
RUNNERS_TAKING_WORK = {"is_draining": {"$ne": True}, **not_yet("alive_until")}


async def enrol(tx: Tx, name: str) -> None:
    if name in tx.enrolled or not is_agent_name(name):
        return
    if len(name) > MAX_NAME:  # lower case can be longer than what was sent
        raise Invalid(f"an agent's name may have at most {MAX_NAME} characters, also in lower case")
    tx.newly_seen.add(name)
    if not await tx.db["agents"].one({"_id": name}):
        await tx.db["agents"].insert({"_id": name, "enrolled": timestamp(), "stamp": NEW_STAMP})
        tx.emit(AgentChanged(type="agent.enrolled", agent=name))


def removed(name: str) -> Doc:
    return {"_id": name, "is_removed": True}


async def enrol_agent(tx: Tx, name: str, *, may_be_removed: bool = True) -> None:
    if not is_agent_name(name):
        raise Invalid(f"{name!r} cannot be an agent's name")
    await enrol(tx, name)
    if may_be_removed:
        await tx.db["agents"].update(removed(name), {"$set": {"is_removed": False}})


async def note_offers(tx: Tx, runner: str, offers: list[Offer]) -> None:
    """Remembers a runner's agents for when it is away. One that it has ceased to offer was removed there."""
    for offer in offers:
        await enrol(tx, offer.name)
    held = []
    for offer in offers:
        fields: Doc = {"runner": runner, "offer": offer.model_dump(), "is_removed": False}
        if not offer.problem:  # A broken file names no projects, but they are open again once it is mended.
            fields["open_projects"] = offer.projects
        held.append(({"_id": offer.name}, {"$set": fields}))
    await tx.db["agents"].update_each(held)
    for doc in await tx.db["agents"].find({"runner": runner, "_id": {"$nin": [each.name for each in offers]}}):
        has_a_token = await tx.db["tokens"].one({"kind": "agent", "name": doc["_id"]})
        await tx.db["agents"].update({"_id": doc["_id"]}, {"$set": {"runner": "", "is_removed": not has_a_token}})


async def speaker(tx: Tx, name: str) -> str:
    """Returns the name under which the caller acts, and enrols it."""
    name = tx.caller.speaking_as(name)
    await enrol(tx, name)
    return name


async def names(db: Database) -> list[str]:
    return [doc["_id"] for doc in await db["agents"].find({}, [("stamp", 1)])]


async def known(db: Database, name: str) -> str:
    """Returns the enrolled spelling of `name`."""
    return name if await db["agents"].one({"_id": name}) else match(name, await names(db), "there is no agent")


async def is_removed(db: Database, name: str) -> bool:
    return bool(await db["agents"].one(removed(name)))


async def present(db: Database, name: str) -> str:
    """Returns the enrolled spelling of an agent that can still be given work."""
    if await is_removed(db, name := await known(db, name)):
        raise NotFound(f"the agent {name} has been removed; choose another")
    return name


def match(name: str, candidates: Iterable[str], complaint: str) -> str:
    by_folded = {candidate.casefold(): candidate for candidate in candidates}
    if found := by_folded.get(name.casefold()):
        return found
    near = [by_folded[close] for close in difflib.get_close_matches(name.casefold(), by_folded)]
    hint = f"; did you mean {' or '.join(near)}?" if near else "; `tenderhall agent list` shows the agents"
    raise NotFound(f"{complaint} named {name!r}{hint}")


async def live_runner_names(db: Database) -> list[str]:
    return [doc["_id"] for doc in await db["runners"].find(not_yet("alive_until"), [("_id", 1)], only=["_id"])]


async def live_runners(db: Database, among: Iterable[str] = ()) -> dict[str, list[Offer]]:
    named = {"_id": {"$in": list(among)}} if among else {}
    docs = await db["runners"].find(named | not_yet("alive_until"), [("_id", 1)], only=["agents"])
    return {doc["_id"]: [Offer.model_validate(offer) for offer in doc["agents"]] for doc in docs}


async def working_offers(db: Database) -> dict[str, Offer]:
    return {offer.name: offer for offers in (await live_runners(db)).values() for offer in offers if offer.enabled}
