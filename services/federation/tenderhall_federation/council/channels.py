"""Channels, each with its own conversation, seats and model."""

from tenderhall_base.errors import Invalid
from tenderhall_base.stores.mongo import Database
from tenderhall_base.text import clip
from tenderhall_base.wire.agents.chat_models import ChatModel
from tenderhall_base.wire.council import MAX_MEMBERS, Channel, ChannelChange, Conversation, CouncilSession, Remark
from tenderhall_council.library import Library, pick
from tenderhall_council.seats import ANY_MODEL
from tenderhall_federation.storage.pagination import page
from tenderhall_federation.storage.schema import NEW_STAMP
from tenderhall_federation.storage.transaction import Tx

_LONGEST_REMARK = 4_000


async def read(db: Database, name: str) -> Channel:
    return Channel.model_validate(await db["channels"].one({"_id": name}) or {"name": name})


async def change(tx: Tx, name: str, request: ChannelChange, library: Library, models: list[ChatModel]) -> Channel:
    channel, model_names = await read(tx.db, name), [each.name for each in models]

    def seated(present: list[str], joining: list[str], leaving: list[str], voices: list[str], kind: str) -> list[str]:
        seats = {each.partition("@")[0]: each for each in present}
        for voice, _, model in (each.partition("@") for each in joining):
            seats[pick(voice, voices, kind)] = voice + (model and f"@{pick(model, model_names, 'model or agent')}")
        gone = [pick(voice, [*voices, *seats], kind) for voice in leaving]
        if len(staying := [seat for voice, seat in seats.items() if voice not in gone]) > MAX_MEMBERS:
            raise Invalid(f"a channel seats at most {MAX_MEMBERS} of a kind")
        return staying

    if request.spawn or request.dismiss:
        personas = list(library.voices("persona"))
        present = channel.personas or ([] if request.spawn else personas)
        channel.personas = seated(present, request.spawn, request.dismiss, personas, "persona")
    if request.invite or request.kick:
        advisors = list(library.voices("advisor"))
        channel.invited = seated(channel.invited, request.invite, request.kick, advisors, "advisor")
        back = [each.partition("@")[0] for each in request.invite]
        channel.kicked = list(dict.fromkeys([*(each for each in channel.kicked if each not in back), *request.kick]))
    if request.model is not None:
        channel.model = "" if request.model in ("", ANY_MODEL) else pick(request.model, model_names, "model or agent")
    channel.local_only = channel.local_only if request.local_only is None else request.local_only
    if request.clear:
        await tx.db["remarks"].delete({"channel": name})
    await tx.db["channels"].update({"_id": name}, {"$set": channel.model_dump()}, upsert=True)
    return channel


async def add_remarks(tx: Tx, session: CouncilSession, remarks: list[Remark]) -> None:
    where = {"channel": session.channel, "local_only": session.local_only, "stamp": NEW_STAMP}
    if docs := [dict(each) | where | {"text": clip(each.text, _LONGEST_REMARK)} for each in remarks]:
        await tx.db["remarks"].insert(*docs)


async def recent(db: Database, name: str, limit: int, *, local_only: bool) -> list[Remark]:
    """What was said local-only is heard again only in such a session."""
    query = {"channel": name, **({} if local_only else {"local_only": False})}
    docs = await db["remarks"].find(query, [("stamp", -1)], limit)
    return [Remark.model_validate(doc) for doc in reversed(docs)]


async def conversation(db: Database, name: str, limit: int, cursor: str | None) -> Conversation:
    docs, following = await page(db["remarks"], {"channel": name}, limit, cursor)
    return Conversation(remarks=[Remark.model_validate(doc) for doc in docs], next=following)
