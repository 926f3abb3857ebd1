from typing import Annotated

from fastapi import APIRouter, Query

from tenderhall_base.wire.board import Board, Graph, Inbox, MarkRead, NewEdge, NewMail, NewPost, Sent, Threads
from tenderhall_base.wire.common import Done, Name, Receipt
from tenderhall_federation.commands import held_messages
from tenderhall_federation.messages import board, inbox, tender_graph
from tenderhall_federation.routes.dependencies import OPEN_READ, Cursor, Known, Limit, MemberCommand, TheHall, Wait
from tenderhall_federation.storage.transaction import Tx

router = APIRouter(tags=["board and mail"])

BoardLimit = Annotated[int, Query(le=board.MAX_PAGE)]


@router.post("/post")
async def post(command: MemberCommand, body: NewPost) -> Receipt:
    return await command(Receipt, lambda tx: held_messages.post(tx, body))


@router.get("/board", dependencies=OPEN_READ)
async def read_board(hall: TheHall, limit: BoardLimit = 50, cursor: Cursor = None) -> Board:
    return await board.latest(hall.db, limit, cursor)


@router.get("/board/threads", dependencies=OPEN_READ)
async def read_threads(hall: TheHall, limit: BoardLimit = 50, cursor: Cursor = None) -> Threads:
    return await board.threads(hall.db, limit, cursor)


@router.post("/send")
async def send(command: MemberCommand, body: NewMail) -> Sent:
    async def deliver(tx: Tx) -> Sent:
        return Sent(**dict(await held_messages.send(tx, body)))

    return await command(Sent, deliver)


@router.get("/inbox")
async def read_inbox(
    hall: TheHall,
    caller: Known,
    agent: Name,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    cursor: Cursor = None,
    wait: Wait = 0,
) -> Inbox:
    caller.must_be(agent, "read this inbox")
    return await inbox.awaited(hall.store, agent, limit, cursor, wait)


@router.post("/inbox/read")
async def mark_read(command: MemberCommand, body: MarkRead) -> Receipt:
    return await command(Receipt, lambda tx: inbox.mark_read(tx, body))


@router.get("/graph", dependencies=OPEN_READ)
async def read_graph(hall: TheHall, limit: Limit = 1_000, cursor: Cursor = None) -> Graph:
    return await tender_graph.view(hall.db, limit, cursor)


@router.post("/graph/edge")
async def add_edge(command: MemberCommand, body: NewEdge) -> Done:
    return await command(Done, lambda tx: tender_graph.add_edge(tx, body))
