"""The board, its threads, and the operator's mail."""

from fastapi import Response

from tenderhall_base.wire.board import Thread
from tenderhall_base.wire.common import OPERATOR, Done, Line, Name, Request
from tenderhall_federation.identity import roster
from tenderhall_federation.messages import board, inbox
from tenderhall_federation.routes.dependencies import Cursor, OperatorCommand
from tenderhall_federation.storage import search_index
from tenderhall_federation.storage.transaction import Tx
from tenderhall_federation.web.layout import Private, Public, Typed, new_router

router = new_router()

_POSTS, _REPLIES, _MAIL, _MARKED_AT_ONCE = 30, 100, 30, 1_000


class Seen(Request):
    newest: Name


def _last_word(thread: Thread) -> str:
    return max([thread.ts, *map(_last_word, thread.replies)])


@router.get("/ui/board")
async def read_board(view: Public, q: Typed = "", cursor: Cursor = None) -> Response:
    query, is_indexing = await search_index.query(view.db, "posts", q)
    found = await board.threads(view.db, _POSTS, cursor, query)
    threads = sorted(found.threads, key=_last_word, reverse=True)
    return await view.page("board.html", threads=threads, next=found.next, q=q, cursor=cursor, is_indexing=is_indexing)


@router.get("/ui/posts/{post_id}")
async def read_thread(view: Public, post_id: Line, cursor: Cursor = None) -> Response:
    found = await board.thread_around(view.db, post_id, _REPLIES, cursor)
    return await view.page("board_thread.html", threads=found.threads, next=found.next, focus=post_id, cursor=cursor)


@router.get("/ui/inbox")
async def read_inbox(view: Private, cursor: Cursor = None) -> Response:
    found = await inbox.newest(view.db, OPERATOR, _MAIL, cursor)
    agents = await roster.names(view.db)
    return await view.page("inbox.html", mail=found.inbox, next=found.next, cursor=cursor, agents=agents)


@router.post("/ui/inbox/read")
async def mark_all_read(command: OperatorCommand, body: Seen) -> Done:
    """Marks mail as read up to the newest that the page showed, so that none is marked unseen."""

    async def mark(tx: Tx) -> Done:
        await inbox.mark_seen(tx, OPERATOR, await inbox.unread_up_to(tx.db, OPERATOR, body.newest, _MARKED_AT_ONCE))
        return Done(status="read")

    return await command(Done, mark)
