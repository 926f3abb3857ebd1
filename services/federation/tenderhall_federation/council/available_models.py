"""The models that the hall can call."""

from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.wire.agents.chat_models import ChatModel
from tenderhall_base.wire.agents.roster import Offer
from tenderhall_constitution.charter_schema import Charter
from tenderhall_council import providers_and_prices
from tenderhall_federation.identity.roster import RUNNERS_TAKING_WORK


async def by_runner(db: Database, charter: Charter) -> dict[str, list[ChatModel]]:
    present = await db["runners"].find(RUNNERS_TAKING_WORK, [("_id", 1)])
    return {doc["_id"]: _of_runner(doc, charter) for doc in present}


def _of_runner(doc: Doc, charter: Charter) -> list[ChatModel]:
    """A guest is shown only the turns that are meant for its agents."""
    own, offers = map(ChatModel.model_validate, doc.get("models", [])), map(Offer.model_validate, doc["agents"])
    if doc.get("is_guest"):
        return [model for model in providers_and_prices.joined([], charter, offers) if model.api == "agent"]
    return providers_and_prices.joined(own, charter, offers)


async def on_offer(db: Database, charter: Charter, own: list[ChatModel] | None = None) -> list[ChatModel]:
    """Returns the runners' models, or `own` if the caller makes the calls itself."""
    if own is not None:
        return providers_and_prices.joined(own, charter, [])
    return list({each.name: each for found in (await by_runner(db, charter)).values() for each in found}.values())
