"""The conversion of A2A's messages into letters, and of the hall's tasks into A2A's."""

import json
import mimetypes
import uuid
from datetime import datetime

from a2a import types
from a2a.utils.errors import ContentTypeNotSupportedError, InvalidParamsError
from google.protobuf.json_format import Error, MessageToDict, ParseDict

from tenderhall_base.stores.mongo import Database
from tenderhall_base.text import clean
from tenderhall_federation.peers import letters
from tenderhall_federation.peers.letters import Attachment, Letter
from tenderhall_federation.peers.standing import Standing
from tenderhall_federation.peers.tasks import Task
from tenderhall_federation.storage import files

TEXT, PATCH, JSON = "text/plain", "text/x-diff", "application/json"
# Every look at a task carries its files. Those that do not fit in this are given by their address.
INLINE_BYTES = 4 * 2**20
_LONGEST_ID = 200
_DEEPEST_DATA = 30


def letter_of(request: types.SendMessageRequest) -> Letter:
    message = request.message
    if message.role != types.Role.ROLE_USER:
        raise InvalidParamsError("a message to the hall has the role ROLE_USER")
    for name, value in (("messageId", message.message_id), ("contextId", message.context_id)):
        if len(value) > _LONGEST_ID or value != clean(value):
            raise InvalidParamsError(f"{name} must have at most {_LONGEST_ID} characters, and no NUL or secret")
    texts, attachments = [], []
    for part in message.parts:
        if part.HasField("text") and not part.filename and _media_type(part) in ("", TEXT, "text/markdown"):
            texts.append(clean(part.text))
        else:
            attachments.append(_attachment(part))
    text = "\n\n".join(texts).strip()
    if not (text or attachments):
        raise InvalidParamsError("the message has no text")
    try:
        metadata = MessageToDict(request.metadata) | MessageToDict(message.metadata)
    except ValueError as error:
        raise InvalidParamsError(f"the metadata is not JSON: {error}") from None
    return Letter(message.message_id, text, message.task_id, message.context_id, attachments, metadata)


def _media_type(part: types.Part) -> str:
    return part.media_type.partition(";")[0].strip().lower()


def _attachment(part: types.Part) -> Attachment:
    kind = part.WhichOneof("content")
    if kind is None:
        raise InvalidParamsError("a part has no content")
    if kind == "url":
        raise ContentTypeNotSupportedError("the hall fetches no URL; send the content itself")
    if kind == "data":
        content = json.dumps(MessageToDict(part.data), indent=2, ensure_ascii=False).encode()
        return Attachment.made_safe(part.filename or "data.json", JSON, content)
    return Attachment.made_safe(part.filename, _media_type(part), part.raw or part.text.encode())


def state_of(standing: Standing) -> str:
    return f"TASK_STATE_{standing.state.upper()}"


def _message(task: Task, message_id: str, text: str, *, is_ours: bool) -> types.Message:
    role = types.Role.ROLE_AGENT if is_ours else types.Role.ROLE_USER
    parts = [types.Part(text=text)]
    return types.Message(message_id=message_id, task_id=task.id, context_id=task.context, role=role, parts=parts)


def status_of(task: Task) -> types.TaskStatus:
    now = task.standing
    message = _message(task, task.status_id, now.text, is_ours=True) if now.text else None
    return types.TaskStatus(state=state_of(now), message=message, timestamp=datetime.fromisoformat(now.since))


def metadata_of(task: Task) -> dict[str, str | float]:
    return {"tender": task.tender, "costUsd": task.cost_usd, "verdict": task.standing.verdict}


def report_as_message(task: Task) -> types.Message:
    message_id = str(uuid.uuid5(uuid.UUID(task.id), "report"))  # A repeated call gets the same message.
    message = _message(task, message_id, task.standing.report.strip(), is_ours=True)
    if task.standing.text:  # A message has no status, and must still say whether the work is proven.
        message.parts.add(text=task.standing.text)
    message.metadata.update(metadata_of(task))
    return message


async def task_of(db: Database, task: Task, address: str, *, has_artifacts: bool = True) -> types.Task:
    history = await letters.history(db, task.id)
    return types.Task(
        id=task.id,
        context_id=task.context,
        status=status_of(task),
        artifacts=await artifacts_of(db, task, address) if has_artifacts else [],
        history=[_message(task, doc["id"], doc["text"], is_ours=doc["is_ours"]) for doc in history],
        metadata=metadata_of(task),
    )


async def artifacts_of(db: Database, task: Task, address: str) -> list[types.Artifact]:
    """Returns what was made, and then the report."""
    made, found, room = task.standing, [], INLINE_BYTES
    if made.patch:
        part = types.Part(raw=await files.content(db, made.patch), filename="change.patch", media_type=PATCH)
        found.append(types.Artifact(artifact_id="patch", name="patch", parts=[part], metadata={"base": made.base}))
    for file in made.files:
        part = types.Part(filename=file.path, media_type=_guessed_type(file.path))
        if file.size <= room:
            part.raw, room = await files.content(db, file.sha256), room - file.size
        else:
            part.url = f"{address}/tasks/{task.id}/files/{file.sha256}"
        name = f"files/{file.path}"  # A file may be called `report` or `patch` too.
        parts = [*_as_data(part), part]
        found.append(types.Artifact(artifact_id=name, name=name, parts=parts, metadata={"sha256": file.sha256}))
    if made.report.strip():
        part = types.Part(text=made.report.strip(), media_type=TEXT)
        found.append(types.Artifact(artifact_id="report", name="report", parts=[part]))
    return found


def _guessed_type(path: str) -> str:
    media_type, compression = mimetypes.guess_type(f"/{path}")
    return media_type if media_type and not compression else "application/octet-stream"


def _as_data(file: types.Part) -> list[types.Part]:
    """Gives a JSON file as data too, for callers that want a structured result. Its bytes stay the exact copy."""
    if file.media_type != JSON:
        return []
    try:
        data = types.Part(media_type=JSON)
        ParseDict(json.loads(file.raw), data.data, max_recursion_depth=_DEEPEST_DATA)
        MessageToDict(data)  # It refuses NaN and Infinity, which Python's parser lets in.
    except (ValueError, OverflowError, RecursionError, Error):
        return []
    return [data]
