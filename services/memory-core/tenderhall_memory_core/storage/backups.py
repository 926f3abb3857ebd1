"""Memory's part of a backup: PostgreSQL's tables, as COPY writes them. Neo4j is filled again from those."""

import re
from collections.abc import AsyncIterable, AsyncIterator

from tenderhall_base.errors import Conflict, Invalid
from tenderhall_base.stores import dumps
from tenderhall_memory_core.storage import postgres
from tenderhall_memory_core.storage.kinds import REMEMBERED
from tenderhall_memory_core.storage.postgres import Postgres, Session

_SEQUENCES = "sequences"


async def _tables(db: Session) -> list[str]:
    """Lists our tables, each after those it refers to. It reads the migrations, as the database may hold others."""
    scripts = "\n".join(path.read_text(encoding="utf-8") for path in postgres.migrations())
    made = await db.column("backups.existing", names=re.findall(r"^CREATE TABLE (\w+)", scripts, re.MULTILINE))
    return [*made, *(f"vectors_{space}" for space in await db.column("vector_spaces.all"))]


async def dump(store: Postgres) -> dumps.Dump:
    async with store.snapshot() as db:
        tables = await _tables(db)
        yield dumps.Opening(await db.value("store.version"), await db.value("backups.event"))
        for table in tables:
            async for piece in _pieces(db, table):
                yield piece
        # No snapshot holds a sequence back. Read last, they are past every id that federation's dump can mention.
        for row in await db.rows("backups.sequences", names=tables):
            yield dumps.Piece(_SEQUENCES, 1, f"{row['name']} {row['reached']}".encode())


async def _pieces(db: Session, table: str) -> AsyncIterator[dumps.Piece]:
    rows, data = 0, bytearray()
    async with db.copy(table, "TO STDOUT") as copy:
        async for row in copy:
            rows += 1
            data += row
            if len(data) >= dumps.PIECE_BYTES:
                yield dumps.Piece(table, rows, bytes(data))
                rows, data = 0, bytearray()
    if rows:
        yield dumps.Piece(table, rows, bytes(data))


async def holdings(db: Session, restore: str) -> list[str]:
    """Lists what a restore would overwrite, apart from the index of files and what this same restore has loaded."""
    count = await db.value("backups.held", kinds=REMEMBERED, restore=restore)
    return [f"memories: {count}"] if count else []


async def load(store: Postgres, restore: str, chunks: AsyncIterable[bytes] | None) -> None:
    """Loads a dump in one transaction. With no dump, memory starts anew, and learns what it can from the event log."""
    async with store.write() as db:
        if held := await holdings(db, restore):
            raise Conflict(f"this hall is not empty ({', '.join(held)})")
        await db.drop(await _tables(db))
        await db.rows("backups.forget_migrations")
        if chunks:
            await _fill(db, dumps.decoded(chunks, len(postgres.migrations())))
        await db.migrate()
        # Under a new name, the edges are projected afresh, and apart from those of the hall that was backed up.
        await db.rows("backups.rename", restore=restore)


async def _fill(db: Session, dump: dumps.Dump) -> None:
    tables: list[str] = []
    async for frame in dump:
        if isinstance(frame, dumps.Opening):
            await db.migrate(up_to=frame.format)
            await db.rows("backups.make_room")
            tables = await _tables(db)
        elif frame.table == _SEQUENCES:
            name, reached = frame.data.decode().split()
            await db.rows("backups.set_sequence", name=name, reached=int(reached))
        elif frame.table not in tables:
            raise Invalid(f"the dump has the table {frame.table}, which this release does not know")
        else:
            async with db.copy(frame.table, "FROM STDIN") as copy:
                await copy.write(frame.data)
            if frame.table == "spaces":
                for space in await db.rows("backups.spaces"):
                    await db.rows("vector_spaces.create", **space)
                tables = await _tables(db)
