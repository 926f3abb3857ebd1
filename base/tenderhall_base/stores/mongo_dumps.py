"""Dumping a MongoDB database, and loading a dump into one."""

from collections.abc import AsyncIterator, Mapping

from pymongo.errors import OperationFailure

from tenderhall_base.errors import Unavailable
from tenderhall_base.stores.dumps import PIECE_BYTES, Dump, Piece
from tenderhall_base.stores.mongo import Database, Doc

# A scope maps a collection to the query for what is backed up. None leaves it out; an unnamed one is taken whole.
Scope = Mapping[str, Doc | None]

_SNAPSHOT_TOO_OLD = 239


async def pieces(db: Database, snapshot: Database, scope: Scope, unchanging: Mapping[str, Doc]) -> AsyncIterator[Piece]:
    """Yields the dump's pieces. A snapshot lasts five minutes, so the `unchanging` bulk is read last, without it."""
    try:
        for name in await db.names():
            if (query := scope.get(name, {})) is not None:
                async for piece in _pieces(snapshot, name, query):
                    yield piece
    except OperationFailure as error:
        if error.code != _SNAPSHOT_TOO_OLD:
            raise
        raise Unavailable(
            "MongoDB dropped the snapshot before it was read; write to a faster disk, or raise MongoDB's"
            " minSnapshotHistoryWindowInSeconds"
        ) from error
    for name, query in unchanging.items():
        async for piece in _pieces(db, name, query):
            yield piece


async def _pieces(db: Database, name: str, query: Doc) -> AsyncIterator[Piece]:
    async for batch in db[name].find_encoded(query):
        rows = start = end = 0
        while end < len(batch):
            end += int.from_bytes(batch[end : end + 4], "little")  # A document starts with its length.
            rows += 1
            if end - start >= PIECE_BYTES or end == len(batch):
                yield Piece(name, rows, batch[start:end])
                rows, start = 0, end


async def so_far(snapshot: Database, name: str, key: str = "_id") -> Doc:
    """Returns a query for the documents that an append-only collection had in the snapshot."""
    last = await snapshot[name].find({}, [(key, -1)], 1, only=[key])
    return {key: {"$lte": last[0][key]} if last else {"$in": []}}


async def load(db: Database, dump: Dump, scope: Scope) -> None:
    """Replaces all that is in scope. It is no transaction, so it has to be repeated if it is interrupted."""
    async for frame in dump:
        if isinstance(frame, Piece):
            await db[frame.table].insert_encoded(frame.data)
            continue
        for name in await db.names():
            if (query := scope.get(name, {})) is not None:
                await db[name].delete_in_batches(query)
