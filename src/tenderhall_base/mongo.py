"""MongoDB, as far as the services use it. The only module that knows the driver is Motor."""

import asyncio
import contextlib
import random
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeVar

from motor.motor_asyncio import AsyncIOMotorClient, AsyncIOMotorClientSession, AsyncIOMotorDatabase
from pymongo import IndexModel, ReturnDocument, UpdateOne
from pymongo.errors import InvalidOperation, PyMongoError
from pymongo.read_concern import ReadConcern

from tenderhall_base.errors import HallError

Doc = dict[str, Any]
Update = Doc | list[Doc]
Sort = Sequence[tuple[str, int]]
T = TypeVar("T")

_TRANSACTION_PATIENCE = 20.0


class Collection:
    """A collection whose every call joins the transaction it came from, if any."""

    def __init__(self, database: AsyncIOMotorDatabase[Doc], name: str, session: AsyncIOMotorClientSession | None):
        self._raw = database[name]
        self._session = session

    async def one(self, query: Doc, sort: Sort | None = None) -> Doc | None:
        return await self._raw.find_one(query, sort=sort, session=self._session)

    async def find(self, query: Doc, sort: Sort | None = None, limit: int = 0, only: Sequence[str] = ()) -> list[Doc]:
        fields = list(only) or None
        return await self._raw.find(query, fields, sort=sort, limit=limit, session=self._session).to_list(None)

    async def count(self, query: Doc) -> int:
        return await self._raw.count_documents(query, session=self._session, **({} if query else {"hint": "_id_"}))

    async def aggregate(self, pipeline: list[Doc]) -> list[Doc]:
        return await self._raw.aggregate(pipeline, session=self._session).to_list(None)

    async def insert(self, *docs: Doc) -> None:
        await self._raw.insert_many(docs, session=self._session)

    async def insert_new(self, key: Any, doc: Doc) -> bool:
        """Insert unless `key` is taken. A duplicate insert would abort the transaction; this does not."""
        result = await self._raw.update_one({"_id": key}, {"$setOnInsert": doc}, upsert=True, session=self._session)
        return result.upserted_id is not None

    async def update(self, query: Doc, change: Update, *, upsert: bool = False, sort: Sort | None = None) -> Doc | None:
        """Change the first match and return it as changed."""
        changed: Doc | None = await self._raw.find_one_and_update(
            query, change, upsert=upsert, sort=sort, return_document=ReturnDocument.AFTER, session=self._session
        )
        return changed

    async def update_each(self, changes: Sequence[tuple[Doc, Doc]], *, upsert: bool = False) -> None:
        writes = [UpdateOne(query, change, upsert=upsert) for query, change in changes]
        if writes:
            await self._raw.bulk_write(writes, session=self._session)

    async def delete(self, query: Doc) -> int:
        return (await self._raw.delete_many(query, session=self._session)).deleted_count


class Database:
    def __init__(self, raw: AsyncIOMotorDatabase[Doc], session: AsyncIOMotorClientSession | None = None) -> None:
        self._raw = raw
        self._session = session

    @classmethod
    def connect(cls, url: str, name: str) -> "Database":
        client: AsyncIOMotorClient[Doc] = AsyncIOMotorClient(
            url,
            w="majority",
            journal=True,
            readConcernLevel="majority",
            serverSelectionTimeoutMS=3_000,
            socketTimeoutMS=20_000,
            tz_aware=True,
        )
        return cls(client[name])

    def close(self) -> None:
        self._raw.client.close()

    def __getitem__(self, name: str) -> Collection:
        return Collection(self._raw, name, self._session)

    async def prepare(self, version: int, collections: Mapping[str, Sequence[IndexModel]]) -> None:
        """Make the collections and indexes, unless the data was written by a newer release."""
        await self["meta"].insert_new("format", {"version": version})
        if newer := await self["meta"].one({"_id": "format", "version": {"$gt": version}}):
            raise HallError(
                f"the database {self._raw.name} has format {newer['version']}, but this release reads up to"
                f" {version}; upgrade Tenderhall"
            )
        # Indexing `_id` is a no-op that creates the collection, which transactions cannot do side by side.
        await asyncio.gather(
            *(self._raw[name].create_indexes(list(each) or [IndexModel("_id")]) for name, each in collections.items())
        )

    async def transaction(self, work: Callable[["Database"], Awaitable[T]]) -> T:
        """Run `work` as one transaction, again whenever it collides with another."""
        deadline = time.monotonic() + _TRANSACTION_PATIENCE
        longest_pause = 0.004
        async with await self._raw.client.start_session() as session:
            while True:
                session.start_transaction(read_concern=ReadConcern("snapshot"))
                try:
                    result = await work(Database(self._raw, session))
                    await _commit(session, deadline)
                    return result
                except PyMongoError as error:
                    if not _is_collision(error) or time.monotonic() > deadline:
                        raise
                    with contextlib.suppress(InvalidOperation):  # it was the commit that failed
                        await session.abort_transaction()
                # The driver's own loop retries at once, so that colliding writers keep colliding.
                await asyncio.sleep(random.uniform(0, longest_pause))
                longest_pause = min(longest_pause * 2, 0.5)


def _is_collision(error: PyMongoError) -> bool:
    return error.has_error_label("TransientTransactionError") and not error.timeout


async def _commit(session: AsyncIOMotorClientSession, deadline: float) -> None:
    while True:
        try:
            await session.commit_transaction()
            return
        except PyMongoError as error:
            if not error.has_error_label("UnknownTransactionCommitResult") or time.monotonic() > deadline:
                raise
