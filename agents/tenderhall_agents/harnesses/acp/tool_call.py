"""A tool call as an ACP agent tells of it, and the same call in the terms of the tool gate."""

import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tenderhall_agents.harnesses.claude.permissions import HALLS_SERVER
from tenderhall_agents.harnesses.clis.common import Json

_EDITS = ("edit", "delete", "move")
_COMMAND_KEYS = ("command", "cmd")
_FOLDER_KEYS = ("workdir", "dir_path", "cwd")
_PATH_KEYS = ("file_path", "filePath", "filepath", "absolute_path", "path", "source", "destination")
# Each agent joins the server's name and the tool's in a way of its own.
_OF_THE_HALL = re.compile(rf"(?:mcp[_.:]+)?{HALLS_SERVER}[_.:/]+(\w+)|(\w+) \({HALLS_SERVER} MCP Server\)")


class Effect(NamedTuple):
    """One thing that a call does, under the name of Claude Code's tool for it, since the charter uses those."""

    tool: str
    target: str  # This is a command, a path or a URL.
    arguments: Json


@dataclass
class ToolCall:
    id: str
    kind: str = "other"
    status: str = "pending"
    title: str = ""
    name: str = ""
    arguments: Json = field(default_factory=dict)
    paths: list[str] = field(default_factory=list)
    new_texts: list[str] = field(default_factory=list)
    output: str = ""
    meta: Json = field(default_factory=dict)

    def take(self, update: Json) -> None:
        """Adds an update. Arguments and paths are never forgotten, since a later update may tell less."""
        self.kind, self.status = update.get("kind", self.kind), update.get("status", self.status)
        self.title, self.name = update.get("title", self.title), update.get("name", self.name)
        self.meta |= update.get("_meta", {})
        if raw := update.get("rawInput"):
            self.arguments |= raw if isinstance(raw, dict) else {"input": raw}
        content = update.get("content", [])
        diffs = [each for each in content if each["type"] == "diff"]
        self.paths += [each["path"] for each in (*update.get("locations", []), *diffs)]
        self.new_texts = [each["newText"] for each in diffs] or self.new_texts
        texts = [each["content"].get("text", "") for each in content if each["type"] == "content"]
        self.output = "\n".join(texts) or str(update.get("rawOutput", ""))

    @property
    def changes_things(self) -> bool:
        return self.kind in ("execute", *_EDITS) or bool(self.new_texts or self.command)

    @property
    def command(self) -> str:
        """Returns the command, if there is one. An editor's `command` only says which kind of edit it makes."""
        given = _first(self.arguments, _COMMAND_KEYS) if self.kind not in _EDITS else None
        more = self.arguments.get("args")
        if isinstance(given, list):
            return shlex.join(map(str, given))
        if isinstance(given, str) and isinstance(more, list):
            return f"{given} {shlex.join(map(str, more))}"
        return given if isinstance(given, str) else ""

    def folder(self, workspace: Path) -> Path:
        return _located(workspace, str(_first(self.arguments, _FOLDER_KEYS) or ""))

    def effects(self, workspace: Path) -> list[Effect]:
        """Returns what the call does. The list is empty if the agent has not said, since a title is only a label."""
        if command := self.command:
            return [Effect("Bash", command, {"command": command})]
        named = [path for key in _PATH_KEYS if isinstance(path := self.arguments.get(key), str)]
        paths = list(dict.fromkeys(str(_located(workspace, path)) for path in (*self.paths, *named)))
        rest = {key: value for key, value in self.arguments.items() if key not in ("command", *_PATH_KEYS)}
        if self.kind in _EDITS or self.new_texts:
            written = rest | ({"content": "\n".join(self.new_texts)} if self.new_texts else {})
            return [Effect("Write", path, written | {"file_path": path}) for path in paths]
        if found := _OF_THE_HALL.fullmatch(self.name) or _OF_THE_HALL.fullmatch(self.title):
            return [Effect(f"mcp__{HALLS_SERVER}__{found[1] or found[2]}", "", self.arguments)]
        if self.kind == "read":
            return [Effect("Read", path, {"file_path": path}) for path in paths]
        if self.kind == "search":
            return [Effect("Grep", path, rest | {"path": path}) for path in paths or [str(workspace.resolve())]]
        if self.kind == "fetch" and isinstance(url := self.arguments.get("url"), str):
            return [Effect("WebFetch", url, self.arguments)]
        return []


def _first(arguments: Json, keys: tuple[str, ...]) -> Any:
    return next(filter(None, map(arguments.get, keys)), None)


def _located(workspace: Path, path: str) -> Path:
    """A path from `~` is left for the gate, which knows the user's home."""
    path = path.replace("\0", "").removeprefix("file://")
    return Path(path if path.startswith("~") else os.path.realpath(workspace / path))
