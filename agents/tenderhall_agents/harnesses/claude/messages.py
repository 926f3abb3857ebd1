"""Claude Code's stdin. It stays open after the prompt, so that a steer reaches the agent with its next tool result."""

import contextlib
import json
import os
import queue
import threading
import uuid

from tenderhall_agents.harnesses.protocol import Task

# The first words must be ours, since Claude Code runs a message that starts with a slash as a command.
OF_A_STEER = "The tender's poster says:\n\n"


class Messages:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._unread: dict[str, str] = {}
        self._lines = queue.SimpleQueue[bytes]()
        self._is_closed = False
        theirs, ours = os.pipe()
        self.stdin = os.fdopen(theirs, "rb")
        # A pipe holds little, and Claude Code's output must be read meanwhile.
        threading.Thread(target=self._write, args=(ours,), daemon=True).start()
        self._send(task.prompt)

    def send_new_steers(self) -> None:
        for text in [] if self._is_closed else self._task.new_steers():
            self._unread[self._send(OF_A_STEER + self._task.recorder.without_secrets(text))] = text

    def note_read(self, name: str) -> None:
        if name in self._unread:
            self._task.recorder.add("steer", self._unread.pop(name))

    def close(self) -> None:
        """Claude Code still answers what it has been sent, and then exits."""
        self._is_closed = True
        self._lines.put(b"")

    def _send(self, text: str) -> str:
        name = str(uuid.uuid4())
        message = {"type": "user", "uuid": name, "message": {"role": "user", "content": text}}
        self._lines.put(f"{json.dumps(message)}\n".encode())
        return name

    def _write(self, descriptor: int) -> None:
        with contextlib.suppress(BrokenPipeError), os.fdopen(descriptor, "wb") as pipe:
            while line := self._lines.get():
                pipe.write(line)
                pipe.flush()
