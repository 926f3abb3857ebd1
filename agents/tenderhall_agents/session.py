"""A session is the folder that outlasts a run, so that a later run can go on from it.

All runs that go on from each other use the same folder, since a conversation and an install are full of its path.
"""

import contextlib
import json
import logging
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from tenderhall_agents.attempt import Attempt
from tenderhall_agents.workspaces import set_aside
from tenderhall_base.files_and_disk import remove_tree, write_text
from tenderhall_base.wire.runs import Continuation, Run, back_from
from tenderhall_base.wire.tenders import Tender

CONVERSATION = "conversation"
_STATE = "session.json"
_FILES = ("work", "store.git")

log = logging.getLogger(__name__)


class Checkout(BaseModel):
    """All that is needed to tell an agent's work from what its workspace started with."""

    base: str
    earlier: str  # This has the earlier work that it goes on from, or is the base.
    start: str  # The index has this commit.
    index: str
    installed: dict[str, int]
    conflicts: list[str]


class Progress(BaseModel):
    """How far the work has come since its workspace was made. An interruption keeps this, and a verdict ends it."""

    first_run: str
    repo: str
    checkout: Checkout | None = None  # There is none without a repository.
    attempt: Attempt | None = None  # The agent has finished, and only the verdict is missing.
    commit: str = ""  # The work is stored as this, so the workspace may be gone.
    is_attached: bool = False


class State(BaseModel):
    format: Literal[1] = 1
    tender: str
    run: str
    speaker: str = ""  # The conversation is this agent's.
    told: int = 0  # It has acted on this many of the tender's notes.
    memories: list[str] = []
    progress: Progress | None = None


class Session:
    def __init__(self, root: Path, run: Run, tender: Tender) -> None:
        chain = back_from(run, tender.runs)
        self._run, self._repo, self.folder = run, tender.repo, root / chain[-1].id
        first = next(
            (each for each in chain if not (each.continuation and each.continuation.cause == "suspension")), chain[-1]
        )
        self._first_run = first.id
        # This says why the workspace was made, however often the work has been interrupted since.
        self.origin: Continuation | None = first.continuation
        self.was_interrupted = first is not run
        # The workspace is made from what these have left, the latest first.
        self.earlier_runs = chain[1 : chain.index(first) + 2]
        self.state, self._is_open = State(tender=tender.id, run=run.id), False

    @property
    def progress(self) -> Progress | None:
        return self.state.progress

    def open(self) -> None:
        """Takes up what earlier runs have left, as far as it still holds."""
        self.state = (state_in(self.folder) or self.state).model_copy(update={"run": self._run.id})
        self._is_open = True
        if found := self.progress:
            is_there = (self.folder / "work").is_dir() or found.commit
            if not (is_there and (found.first_run, found.repo) == (self._first_run, self._repo)):
                self.state.progress = None
        if self._run.kind in ("work", "review") and self.state.speaker != self._run.agent:
            self.state.speaker, self.state.told = self._run.agent, 0
            remove_tree(self.folder / CONVERSATION)
            if self.progress:
                self.progress.attempt = None
        if self.progress:
            self.progress.is_attached = False
        self._tidy()
        for stale in self.folder.glob("store.git/*.lock"):  # A git that was killed leaves these.
            stale.unlink()
        self.save()

    def begin(self, checkout: Checkout | None) -> None:
        """Notes that the workspace is ready. From here on, it may hold work that exists nowhere else."""
        attempt = self.progress.attempt if self.progress else None
        self.state.progress = Progress(first_run=self._first_run, repo=self._repo, checkout=checkout, attempt=attempt)
        self.save()

    def save(self) -> None:
        # Pydantic's own JSON cannot hold a file's name that is not UTF-8.
        write_text(self.folder / _STATE, json.dumps(self.state.model_dump()))

    def save_if_there_is_room(self) -> None:
        """A full disk must not end a run whose work is done. At worst, a later run asks the agent again."""
        try:
            self.save()
        except OSError as error:
            log.warning("cannot note the progress of run %s: %s", self._run.id, error)

    def close(self, *, keeps_files: bool) -> None:
        if not self._is_open:
            return
        if not keeps_files:
            self.state.progress = None
        if not (self.progress or any(self.folder.glob(f"{CONVERSATION}/*"))):
            remove_tree(self.folder)
            return
        self._tidy()
        self.save_if_there_is_room()

    def _tidy(self) -> None:
        set_aside.put_back(self.folder / "work")  # A runner that was killed could not do this.
        kept = {_STATE, CONVERSATION, *(_FILES if self.progress else ())}
        for path in self.folder.glob("*"):
            if path.name not in kept:
                remove_tree(path)


def state_in(folder: Path) -> State | None:
    with contextlib.suppress(FileNotFoundError, NotADirectoryError, ValueError):
        return State.model_validate(json.loads((folder / _STATE).read_bytes()))
    return None


def running_tenders(sessions: Path, work: Path) -> list[str]:
    """Returns the tenders on which an agent of this home is at work. Each live run has a folder in `work`."""
    states = filter(None, map(state_in, sessions.glob("*")))
    return sorted(state.tender for state in states if (work / state.run).exists())
