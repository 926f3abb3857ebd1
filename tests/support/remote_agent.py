"""A remote agent that is no hall: the A2A SDK's own server on loopback, doing what a test has scripted."""

import asyncio
import socket
import threading

import uvicorn
from a2a import types as a2a
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette
from starlette.responses import Response

from tests.support.waiting import eventually


def hands_in(patch, report="It is done, and all tests pass.", *, base="", **metadata):
    async def step(task):
        await task.add_artifact([a2a.Part(text=report)], name="report")
        part = a2a.Part(raw=patch) if isinstance(patch, bytes) else a2a.Part(text=patch)
        await task.add_artifact([part], name="change.patch", metadata={"base": base})
        await task.update_status(a2a.TaskState.TASK_STATE_COMPLETED, metadata=metadata)

    return step


def ends(state, words):
    async def step(task):
        await task.update_status(f"TASK_STATE_{state}", task.new_agent_message([a2a.Part(text=words)]))

    return step


def after(event, then, **metadata):
    async def step(task):
        await task.update_status(a2a.TaskState.TASK_STATE_WORKING, metadata=metadata)
        while not event.is_set():  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        await then(task)

    return step


class RemoteAgent(AgentExecutor):
    """Each message that it gets takes the next step. `status`, if set, is its answer to every request.

    `tls` is a folder in which `websites.certificate_in` has made a certificate.
    """

    def __init__(self, *steps, binding="JSONRPC", version="1.0", address="", tls=None):
        self.steps, self.messages, self.cancelled, self.tokens = list(steps), [], [], set()
        self.status, self.turned_away = None, 0
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"{'https://localhost' if tls else 'http://127.0.0.1'}:{listener.getsockname()[1]}"
        keys = {"ssl_certfile": tls / "certificate.pem", "ssl_keyfile": tls / "key.pem"} if tls else {}
        interface = a2a.AgentInterface(url=address or self.url, protocol_binding=binding, protocol_version=version)
        card = a2a.AgentCard(name="Far away", description="Scripted", version="1", supported_interfaces=[interface])
        card.capabilities.streaming = False
        card.default_input_modes[:] = card.default_output_modes[:] = ["text/plain", "text/x-diff"]
        card.skills.add(id="code", name="Code", description="It writes code.", tags=["code"])
        handler = DefaultRequestHandler(self, InMemoryTaskStore(), card)
        calls = create_jsonrpc_routes(handler, "/", enable_v0_3_compat=True)
        routes = [*create_agent_card_routes(card), *(calls if binding == "JSONRPC" else create_rest_routes(handler))]
        self._app = Starlette(routes=routes)
        config = uvicorn.Config(self._serve, interface="asgi3", lifespan="off", log_config=None, **keys)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        eventually(lambda: self._server.started)

    def close(self):
        self._server.should_exit = True
        self._thread.join(10)

    async def _serve(self, scope, receive, send):
        self.tokens.add(dict(scope["headers"]).get(b"authorization", b"").decode())
        self.turned_away += bool(self.status)
        await (Response(status_code=self.status) if self.status else self._app)(scope, receive, send)

    async def execute(self, context, event_queue):
        self.messages.append(context.message)
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        await self.steps.pop(0)(TaskUpdater(event_queue, context.task_id, context.context_id))

    async def cancel(self, context, event_queue):
        self.cancelled.append(context.task_id)
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()
