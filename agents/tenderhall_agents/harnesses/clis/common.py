"""The base class and the helpers that several adapters share."""

import contextlib
import json
import sqlite3
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tenderhall_agents.harnesses.adapter import Adapter, Turn
from tenderhall_base.errors import TooLarge, Unauthorized, Unavailable
from tenderhall_base.wire.agents.chat_models import ChatModel

Json = dict[str, Any]

KEY_VARIABLE = "OPENAI_API_KEY"

_LONGEST_ARGUMENT = 120_000  # bytes; Linux allows 128 KiB


class OpenAiAdapter(Adapter):
    """The adapter of a CLI that can use any server with OpenAI's API. The CLI gets only its own provider's key."""

    model: ChatModel

    def use(self, model: ChatModel, environment: Mapping[str, str]) -> None:
        if not model.url and model.api == "ollama":
            raise Unavailable("Ollama is switched off. Set OLLAMA_API.")
        if not model.url:
            raise Unauthorized(f"{model.key_variable} is not set.")
        self.model = model
        # The CLIs refuse to start with an empty key.
        self.turn.environment[KEY_VARIABLE] = environment.get(model.key_variable, "").strip() or "none"

    def addresses(self) -> list[str]:
        return [self.model.url]

    @property
    def base_url(self) -> str:
        return f"{self.model.url}/v1" if self.model.api == "ollama" else self.model.url


def prompt_as_argument(turn: Turn) -> str:
    """Returns the prompt as an argument, for a CLI that reads no stdin. A long prompt goes to a file."""
    turn.stdin, prompt = "", turn.prompt.replace("\0", "")
    if len(prompt.encode()) <= _LONGEST_ARGUMENT:
        return prompt
    if turn.tools == "none":
        raise TooLarge(f"it takes a prompt of at most {_LONGEST_ARGUMENT:,} bytes")
    (path := turn.state / "task.md").write_text(prompt, encoding="utf-8")
    return f"Your rules and your task are in {path}. Read that file to its end before anything else, and follow it."


def write_json(path: Path, content: Json) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content), encoding="utf-8")
    return str(path)


def is_plain_file(path: Path) -> bool:
    """The agent can write beside a CLI's logs. A pipe would hang the run, and a link could lead out of the sandbox."""
    return path.is_file() and path.resolve() == path


class Tail:
    """The records that a CLI has added to its own logs since they were last read."""

    def __init__(self, folder: Path, pattern: str) -> None:
        self._folder, self._pattern = folder, pattern
        self._offsets: dict[Path, int] = {}

    def __iter__(self) -> Iterator[Json]:
        for path in filter(is_plain_file, sorted(self._folder.glob(self._pattern))):
            with contextlib.suppress(FileNotFoundError), path.open("rb") as log:
                log.seek(self._offsets.get(path, 0))
                while (line := log.readline()).endswith(b"\n"):
                    self._offsets[path] = log.tell()
                    try:
                        record = json.loads(line)
                    except ValueError:
                        continue
                    if isinstance(record, dict):
                        yield record


def rows(database: Path, query: str, *values: object) -> list[Any]:
    """Queries a CLI's own database, which the CLI may not have made yet."""
    if not is_plain_file(database):
        return []
    with (
        contextlib.suppress(sqlite3.Error),
        contextlib.closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True, timeout=0.2)) as connection,
    ):
        return connection.execute(query, values).fetchall()
    return []
