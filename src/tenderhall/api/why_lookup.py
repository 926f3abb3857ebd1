"""The look-up behind `tenderhall why`: what a number, a branch, a line, a trailer or a memory's id stands for."""

import contextlib
import os
import re
from pathlib import Path

from tenderhall.api.provenance import connect
from tenderhall.config import settings
from tenderhall.config.location import locate
from tenderhall_agents.workspaces.git import Git, GitFailed
from tenderhall_base.errors import HallError, NotFound
from tenderhall_base.http.client import Connection, segment
from tenderhall_base.text import headline
from tenderhall_base.wire.memory.memories import Memory
from tenderhall_base.wire.provenance import Story


def why(subject: str, folder: Path) -> Story:
    """Returns the story of a subject. One that provenance does not know is looked up as a commit in `folder`."""
    subject = subject.strip(" \t\r\n\"'[]")
    subject = f"TENDER-{subject}" if re.fullmatch(r"[0-9]{1,6}", subject) else subject
    if re.fullmatch(r"MEM-[0-9]+", subject.upper()):
        return _of_memory(subject.upper())
    if (place := re.fullmatch(r"(.+):([0-9]{1,9})", subject)) and os.path.isfile(folder / place[1]):  # noqa: PTH113
        return _of_line(folder / place[1], int(place[2]))
    try:
        story = _story(subject)
        if story.lines or not (commit := _commit_in(folder, subject)):  # a name such as main may be a branch
            return story
    except NotFound:
        if re.match(r"(TENDER|ASK|COUNCIL)-[0-9]+$", subject.upper()) or not (commit := _commit_in(folder, subject)):
            raise
    return _of_commit(*commit)


def _story(subject: str) -> Story:
    return connect().get(f"/why/{segment(subject)}", Story)


def _commit_in(folder: Path, revision: str) -> tuple[str, str] | None:
    """Returns the commit's id and the run that its trailer names, or None if git does not know the revision."""
    git = Git(folder, settings.load().environment)
    try:
        commit = git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        message = git("log", "-1", "--no-show-signature", "--format=%B", commit)
    except GitFailed:
        return None
    return commit, "".join(re.findall(r"^\s*Tenderhall-Run: *([0-9a-f]+)\s*$", message, re.MULTILINE)[-1:])


def _of_line(file: Path, line: int) -> Story:
    """Returns the story of the commit that last changed the line."""
    try:
        blamed = Git(file.parent, settings.load().environment)("blame", "-lsL", f"{line},{line}", "--", file.name)
    except GitFailed as error:
        raise NotFound(f"git cannot say where line {line} of {file} came from: {error.said}") from error
    if not (commit := _commit_in(file.parent, blamed.split()[0].lstrip("^"))) or not commit[0].strip("0"):
        raise NotFound(f"line {line} of {file} is not committed")
    return _of_commit(*commit)


def _of_commit(commit: str, run: str) -> Story:
    """Returns a commit's story, or else that of the run in its trailer, which survives a rebase but proves nothing."""
    with contextlib.suppress(NotFound):
        if (story := _story(commit)).tender or not run:
            return story
    if not run:
        raise NotFound(f"commit {commit[:12]} was not made by this hall: it has no record here, and no trailer")
    story = _story(run)
    summary = f"Commit {commit[:12]} is not on record itself. Its trailer names run {run} of {story.tender}."
    return story.model_copy(update={"subject": f"commit:{commit}", "summary": summary})


def _of_memory(name: str) -> Story:
    """Returns a memory's story with its text. Provenance knows only its id, since the text may be private."""
    location, said = locate(settings.load()), ""
    with contextlib.suppress(HallError):
        memory = Connection(location.memory_core_url, location.token, retry=False).get(f"/memories/{name}", Memory)
        taught = "" if memory.tender else f", stored for {memory.agent} on {memory.at:%Y-%m-%d}"
        said = f'\nIt is {memory.state}, a {memory.kind}{taught}: "{headline(" ".join(memory.text.split()), 300)}"'
    try:
        story = _story(name)
    except NotFound:
        if not said:
            raise
        story = _story(memory.tender) if memory.tender else Story(subject=name, tender="", summary="", lines=[])
        story.summary = f"{name} came from {memory.tender or 'no tender'}. It has been in no prompt."
    return story.model_copy(update={"subject": name, "summary": story.summary + said})
