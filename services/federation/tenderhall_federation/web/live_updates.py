"""The stream that keeps open pages current. It only says what changed; a page then asks for itself again."""

import contextlib
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Header, Query, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pymongo.errors import PyMongoError

from tenderhall_base.wire.events.log import Events
from tenderhall_federation.routes.dependencies import After
from tenderhall_federation.web.layout import Public, new_router

router = new_router()

_EVERYTHING = "*"


@router.get("/ui/events", response_class=EventSourceResponse)
async def stream(
    view: Public,
    after: After = 0,
    watch: Annotated[list[str] | None, Query(max_length=10)] = None,
    last_event_id: Annotated[int | None, Header(ge=0, le=2**53)] = None,
) -> AsyncIterator[ServerSentEvent]:
    yield ServerSentEvent(comment="open", retry=1_000)
    with contextlib.suppress(PyMongoError):  # the browser tries again, and is then told the cause
        async for found in view.event_feed.news(after if last_event_id is None else last_event_id, watch or []):
            yield ServerSentEvent(event="stir", data=[]) if found is None else _change(found)


def _change(found: Events) -> ServerSentEvent:
    """With more than a batch behind it, or after a restored backup, a page has to assume that all has changed."""
    if not found.events or found.events[-1].seq < found.head:
        return ServerSentEvent(id=str(found.head), data=[_EVERYTHING])
    marks = {
        mark
        for event in found.events
        for mark in (event.type, event.data.get("tender"), event.data.get("id"))
        if mark and isinstance(mark, str)
    }
    return ServerSentEvent(id=str(found.events[-1].seq), data=sorted(marks))


@router.get("/ui/badges")
async def badges(view: Public) -> Response:
    return await view.page("navigation.html")
