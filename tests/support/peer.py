"""A caller of a hall's A2A, through the SDK's own client."""

import asyncio
import uuid
from contextlib import asynccontextmanager

import httpx
from a2a import types
from a2a.client import ClientConfig, ClientFactory

from tests.support.waiting import eventually


def state_of(task):
    return types.TaskState.Name(task.status.state).removeprefix("TASK_STATE_").lower()


def said_by(task):
    return "".join(part.text for part in task.status.message.parts)


def artifacts_of(task):
    return {artifact.name: artifact.parts[-1] for artifact in task.artifacts}


def request(*parts, id=None, task=None, context=None, wait=True, **metadata):
    parts = [types.Part(text=part) if isinstance(part, str) else part for part in parts]
    ids = {"message_id": id or str(uuid.uuid4()), "task_id": task and task.id, "context_id": context}
    message = types.Message(role=types.Role.ROLE_USER, parts=parts, metadata=metadata, **ids)
    configuration = types.SendMessageConfiguration(return_immediately=not wait)
    return types.SendMessageRequest(message=message, configuration=configuration)


class Caller:
    def __init__(self, hall, token):
        self.hall, self.token = hall, token

    @classmethod
    def admitted(cls, hall, name="partner", **limits):
        return cls(hall, hall.client.admit_peer(name, **limits).token)

    @asynccontextmanager
    async def client(self, streaming=False):
        headers = {"Authorization": f"Bearer {self.token}"}
        async with httpx.AsyncClient(headers=headers, timeout=120, trust_env=False, verify=False) as http:
            factory = ClientFactory(ClientConfig(httpx_client=http, streaming=streaming))
            yield await factory.create_from_url(self.hall.url)

    def call(self, method, params):
        async def calling():
            async with self.client() as client:
                return await getattr(client, method)(params)

        return asyncio.run(calling())

    def events(self, method, params, streaming=True):
        async def listening():
            async with self.client(streaming) as client:
                return [event async for event in getattr(client, method)(params)]

        return asyncio.run(listening())

    def send(self, *parts, **more):
        (event,) = self.events("send_message", request(*parts, **more), streaming=False)
        return event.task

    def get(self, task):
        return self.call("get_task", types.GetTaskRequest(id=task.id))

    def cancel(self, task):
        return self.call("cancel_task", types.CancelTaskRequest(id=task.id))

    def list(self, **filters):
        return self.call("list_tasks", types.ListTasksRequest(**filters))

    def until(self, task, state):
        eventually(lambda: state_of(self.get(task)) == state)
        return self.get(task)

    def tender_of(self, task):
        return self.hall.client.tender(task.metadata["tender"])
