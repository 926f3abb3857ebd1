"""What a remote agent hands back, and how that gets into the workspace, where the hall judges it."""

import math
import re
from dataclasses import dataclass, field

from a2a import types as a2a
from google.protobuf.json_format import MessageToJson

from tenderhall_agents.attempt import Attempt
from tenderhall_agents.harnesses.protocol import RemoteOrder, Task
from tenderhall_agents.process.transcript import Capture
from tenderhall_base.files_and_disk import write_bytes
from tenderhall_base.text import clean
from tenderhall_base.wire.verdicts import Verdict

DIFF = "text/x-diff"

_GIT_SECONDS = 600
# The patch goes into an index of its own, so the workspace gets all of it or none.
_PATCHED_TREE = (
    'export GIT_INDEX_FILE="$TMPDIR/index"; git read-tree "$1"'
    ' && git apply --cached --3way --whitespace=nowarn "$2" && git write-tree'
)
_APPLY = f'tree=$({_PATCHED_TREE}) && git read-tree -u --reset "$tree"'


@dataclass
class Delivery:
    report: str = ""
    patch: bytes = b""
    base: str = ""  # The remote agent says that its patch is against this commit.
    files: dict[str, bytes] = field(default_factory=dict)


def words_in(message: a2a.Message) -> str:
    return "\n".join(part.text for part in message.parts if part.text)


def cost_of(task: a2a.Task) -> float | None:
    said = task.metadata.fields.get("costUsd")
    is_a_cost = said is not None and said.HasField("number_value") and 0 <= said.number_value < math.inf
    return said.number_value if said and is_a_cost else None


def read(task: a2a.Task, *, has_repo: bool) -> Delivery:
    """A file on another server is only named in the report. Data that comes beside a file is taken as its copy."""
    found, texts = Delivery(), []
    for artifact in task.artifacts or [a2a.Artifact(parts=task.status.message.parts)]:
        patch, text = b"", ""
        for part in artifact.parts:
            content, name = part.raw or part.text.encode(), part.filename or artifact.name
            is_a_patch = part.media_type in (DIFF, "text/x-patch") or re.search(r"(^|\.)(patch|diff)$", name)
            if part.url:
                text += f"\nIt names a file that the hall does not fetch: {part.url}\n"
            elif part.HasField("data"):
                has_a_file = any(each.filename for each in artifact.parts)
                text += "" if has_a_file else f"\n{MessageToJson(part.data, ensure_ascii=False)}\n"
            elif is_a_patch and has_repo:
                patch += content
            elif (part.filename or part.raw) and not has_repo:
                found.files[name or "file"] = found.files.get(name or "file", b"") + content
            else:
                text += part.text or f"\nIts file {name} is not a patch, and is left out.\n"
        if patch.strip():
            found.patch += patch.removesuffix(b"\n") + b"\n"
            found.base = artifact.metadata.fields["base"].string_value
        texts.append(text.strip())
    found.report = "\n\n".join(filter(None, texts))
    if task.artifacts and not found.report:
        found.report = words_in(task.status.message)
    return found


def put_in(task: Task, order: RemoteOrder, delivery: Delivery) -> Attempt:
    """Its report is marked as structured, so that no word in it decides the verdict."""
    attempt = Attempt(report=delivery.report, is_structured=True)
    for name, content in delivery.files.items():
        path = task.workspace / clean(name)
        try:
            if not path.resolve().is_relative_to(task.workspace.resolve()):
                raise ValueError("it lies outside the workspace")
            write_bytes(path, [content])
        except (ValueError, IsADirectoryError, NotADirectoryError, FileExistsError) as error:
            attempt.end(Verdict.CRASHED, f"Its file {name!r} cannot be written: {error}")
    if not delivery.patch or not (problem := _git(task, _APPLY, order.base, delivery.patch)):
        return attempt
    write_bytes(kept := order.kept / "change.patch", [delivery.patch])
    is_elsewhere = delivery.base != order.base and re.fullmatch("[0-9a-f]{40,64}", delivery.base)
    if is_elsewhere and not _git(task, _PATCHED_TREE, delivery.base, delivery.patch):
        return attempt.end(
            Verdict.BLOCKED,
            f"Its patch fits {delivery.base[:12]}, and conflicts with the tender's base, {order.base[:12]}. Push that"
            f" commit to where the remote agent gets the code, then dispatch the tender. The patch is kept in {kept}",
        )
    return attempt.end(Verdict.CRASHED, f"Its patch does not apply, and is kept in {kept}\n{problem}")


def _git(task: Task, script: str, base: str, patch: bytes) -> str:
    """Git reads a stranger's patch only in the sandbox. Returns why it failed, or "" if it did not."""
    env, said = task.environment(), Capture(task.recorder, "stderr", shown=0)
    write_bytes(path := task.scratch / "tmp" / "change.patch", [patch])
    ended = task.spawner.run(["sh", "-c", script, "sh", base, str(path)], task.workspace, env, _GIT_SECONDS, said)
    return (said.text.strip()[-1_500:] or f"git exited with {ended.code}") if ended.code or ended.timed_out else ""
