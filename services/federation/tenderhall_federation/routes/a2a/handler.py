"""The operations of A2A, done on tenders. The SDK reads and writes JSON-RPC around them."""

import contextlib
import logging
from collections.abc import AsyncGenerator, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, NoReturn

from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.events.event_queue import Event
from a2a.server.request_handlers.request_handler import RequestHandler, validate_request_params
from a2a.server.request_handlers.response_helpers import build_error_response
from a2a.server.routes import create_jsonrpc_routes
from a2a.utils import errors
from a2a.utils import task as sdk_task
from a2a.utils.constants import DEFAULT_LIST_TASKS_PAGE_SIZE
from fastapi import HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pymongo.errors import PyMongoError

from tenderhall_base.errors import Conflict, HallError, NotFound, Unauthorized, Unavailable
from tenderhall_base.text import clean
from tenderhall_federation.identity import tokens
from tenderhall_federation.peers import admission, tasks
from tenderhall_federation.peers.letters import Letter
from tenderhall_federation.peers.tasks import Task
from tenderhall_federation.routes.a2a import card, parts
from tenderhall_federation.routes.dependencies import AppState
from tenderhall_federation.state import lifecycle
from tenderhall_federation.storage.caller_permissions import Caller

_LONGEST_WAIT = 60  # After this many seconds with no news, it is checked that the caller is still there.

log = logging.getLogger(__name__)


@contextlib.contextmanager
def _in_a2a_terms(conflict: type[errors.A2AError] = errors.UnsupportedOperationError) -> Iterator[None]:
    """The SDK would send the caller the text of any other error, which may name a path or a database."""
    try:
        yield
    except (errors.A2AError, HTTPException):
        raise
    except (Unavailable, PyMongoError) as error:
        raise HTTPException(503, "the hall is not ready; try again") from error
    except Unauthorized as error:
        raise HTTPException(401, str(error), {"WWW-Authenticate": "Bearer"}) from error
    except NotFound as error:
        raise errors.TaskNotFoundError from error
    except HallError as error:
        raise (conflict if isinstance(error, Conflict) else errors.InvalidParamsError)(clean(str(error))) from error
    except Exception as error:
        log.exception("an A2A request broke")
        raise errors.InternalError from error


@dataclass
class Handler(RequestHandler):
    """It answers one request."""

    request: Request
    hall: AppState
    token: str
    caller: Caller
    address: str

    async def _read(self, task_id: str) -> Task:
        return await tasks.read(self.hall.store, self.caller, task_id)

    async def _shown(
        self, task: Task, config: sdk_task.HistoryLengthConfig | None = None, *, has_artifacts: bool = True
    ) -> types.Task:
        whole = await parts.task_of(self.hall.db, task, self.address, has_artifacts=has_artifacts)
        return sdk_task.apply_history_length(whole, config)

    async def _take(self, letter: Letter, config: types.SendMessageConfiguration) -> Task:
        sdk_task.validate_history_length(config)
        if config.HasField("task_push_notification_config"):
            raise errors.PushNotificationNotSupportedError
        await self.hall.charter.refresh()
        return await self._read(await self.hall.store.command(self.caller, partial(tasks.take, letter=letter), "a2a"))

    async def _next(self, seen: Task) -> Task:
        """Waits until the task is not as it was seen."""

        async def look() -> Task:
            await tokens.identify_peer(self.hall.db, self.hall.config.tokens, self.token)  # It may be revoked by now.
            return await self._read(seen.id)

        signals, topics = self.hall.store.signals, (lifecycle.topic(seen.tender), admission.TOPIC)
        while (task := await signals.until(topics, look, lambda now: now != seen, _LONGEST_WAIT)) == seen:
            if signals.closed or await self.request.is_disconnected():
                raise Unavailable("the hall is stopping; the task is kept")
        return task

    async def _updates(self, task: Task, *, ends_at_a_question: bool) -> AsyncGenerator[Event]:
        ids: dict[str, Any] = {"task_id": task.id, "context_id": task.context}
        while not (task.standing.is_at_rest if ends_at_a_question else task.standing.has_ended):
            try:
                task = await self._next(task)
            except (Unavailable, Unauthorized) as error:  # The stream has begun, so no HTTP status can say it.
                raise errors.InternalError(str(error)) from error
            for artifact in await parts.artifacts_of(self.hall.db, task, self.address):
                yield types.TaskArtifactUpdateEvent(artifact=artifact, last_chunk=True, **ids)
            yield types.TaskStatusUpdateEvent(status=parts.status_of(task), metadata=parts.metadata_of(task), **ids)

    @validate_request_params
    async def on_message_send(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> types.Task | types.Message:
        with _in_a2a_terms():
            letter = parts.letter_of(params)
            task = await self._take(letter, params.configuration)
            while not (params.configuration.return_immediately or task.standing.is_at_rest):
                task = await self._next(task)
            if letter.metadata.get("reply") == "message" and task.standing.is_only_a_report:
                return parts.report_as_message(task)
            return await self._shown(task, params.configuration)

    @validate_request_params
    async def on_message_send_stream(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with _in_a2a_terms():
            task = await self._take(parts.letter_of(params), params.configuration)
            yield await self._shown(task, params.configuration)
            async for event in self._updates(task, ends_at_a_question=True):
                yield event

    @validate_request_params
    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with _in_a2a_terms():
            task = await self._read(params.id)
            if task.standing.has_ended:
                raise Conflict(f"the task is {task.standing.state}, so there is nothing to follow")
            yield await self._shown(task)
            async for event in self._updates(task, ends_at_a_question=False):
                yield event

    @validate_request_params
    async def on_get_task(self, params: types.GetTaskRequest, context: ServerCallContext) -> types.Task:
        with _in_a2a_terms():
            sdk_task.validate_history_length(params)
            return await self._shown(await self._read(params.id), params)

    @validate_request_params
    async def on_cancel_task(self, params: types.CancelTaskRequest, context: ServerCallContext) -> types.Task:
        with _in_a2a_terms(errors.TaskNotCancelableError):
            await self.hall.store.command(self.caller, partial(tasks.cancel, task_id=params.id))
            return await self._shown(await self._read(params.id))

    @validate_request_params
    async def on_list_tasks(
        self, params: types.ListTasksRequest, context: ServerCallContext
    ) -> types.ListTasksResponse:
        with _in_a2a_terms():
            size = params.page_size if params.HasField("page_size") else DEFAULT_LIST_TASKS_PAGE_SIZE
            sdk_task.validate_page_size(size)
            sdk_task.validate_history_length(params)
            places = rest = await self._matching(params)
            if params.page_token:
                if (cursor := sdk_task.decode_list_tasks_cursor(params.page_token)) is None:
                    raise errors.InvalidParamsError("pageToken must be the nextPageToken of an earlier page")
                rest = [place for place in places if place.sort_key() < cursor.sort_key()]
            page = [await self._read(place.task_id) for place in rest[:size]]
            return types.ListTasksResponse(
                tasks=[await self._shown(task, params, has_artifacts=params.include_artifacts) for task in page],
                next_page_token=sdk_task.encode_list_tasks_cursor(rest[size - 1]) if rest[size:] else "",
                page_size=size,
                total_size=len(places),
            )

    async def _matching(self, params: types.ListTasksRequest) -> list[sdk_task.ListTasksCursor]:
        """Returns the places of the tasks that pass the filters, with the one that changed last in front."""
        places = []
        for task_id, standing in await tasks.listing(self.hall.store, self.caller, params.context_id):
            moment = round(datetime.fromisoformat(standing.since).timestamp() * 1e6) * 1_000
            is_recent = moment >= params.status_timestamp_after.ToNanoseconds()
            if is_recent and params.status in (0, types.TaskState.Value(parts.state_of(standing))):
                places.append(sdk_task.ListTasksCursor(moment, task_id))
        return sorted(places, key=sdk_task.ListTasksCursor.sort_key, reverse=True)

    async def on_get_extended_agent_card(
        self, params: types.GetExtendedAgentCardRequest, context: ServerCallContext
    ) -> types.AgentCard:
        with _in_a2a_terms():
            return await card.extended(self.hall.db, self.address, self.caller)

    async def _no_push(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise errors.PushNotificationNotSupportedError

    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_push


async def answer(request: Request, handler: Handler) -> Response:
    if not request.headers.get("content-type", "").partition(";")[0].strip().lower().endswith(("/json", "+json")):
        error = errors.ContentTypeNotSupportedError("a request needs the header Content-Type: application/json")
        return JSONResponse(build_error_response(None, error))
    (route,) = create_jsonrpc_routes(handler, request.url.path)
    response: Response = await route.endpoint(request)
    return response
