"""Gateways, and their merge into Hermes desktop's connections.json."""

import json
import re
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock

from tenderhall.config import settings
from tenderhall_base.addresses import web_address
from tenderhall_base.errors import Conflict, Invalid
from tenderhall_base.files_and_disk import read_text, write_bytes, write_text

Outcome = Literal["added", "updated", "unchanged"]

_VERSION = 2
_LONGEST_LABEL = 64
_LOCAL = {"id": "local", "kind": "local", "label": "Local"}
_QUOTES = " \t\"'\u201c\u201d\u2018\u2019"


@dataclass(frozen=True)
class Gateway:
    name: str
    url: str
    token: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        if not 0 < len(self.name) <= _LONGEST_LABEL:
            raise Invalid(f"a name must have 1 to {_LONGEST_LABEL} characters")
        try:
            web_address(self.url)
        except ValueError as error:
            raise Invalid(str(error)) from None


def connections_file() -> Path:
    return settings.config_folder() / "Hermes" / "connections.json"


def gateways_in(text: str, source: str) -> list[Gateway]:
    """Parses lines of `name|url` or `name|url|token`. An error does not quote its line, which may hold a token."""
    found: dict[str, Gateway] = {}
    for number, line in enumerate(text.split("\n"), 1):
        name, *rest = (part.strip().strip(_QUOTES) for part in line.split("|", 2))
        if name.startswith("#") or not (name or any(rest)):
            continue
        try:
            if not rest:
                raise Invalid("expected NAME|URL or NAME|URL|TOKEN")
            gateway = Gateway(name, *rest)
            if found.setdefault(name.casefold(), gateway) != gateway:
                raise Invalid(f"{name} is listed twice")
        except Invalid as error:
            raise Invalid(f"{source}, line {number}: {error}") from None
    if not found:
        raise Invalid(f"{source} lists no gateway; each line is NAME|URL or NAME|URL|TOKEN")
    return list(found.values())


def merge(path: Path, gateways: list[Gateway]) -> dict[str, Outcome]:
    """Merges all of the gateways or none. Before an entry is changed, a copy of the file is kept beside it."""
    path = path.resolve()  # a link to it must stay a link
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        registry = _registry_in(path)
        outcomes = {gateway.name: _enter(registry["connections"], gateway) for gateway in gateways}
        if "updated" in outcomes.values():
            write_bytes(path.with_name(f"{path.name}.bak"), [path.read_bytes()])
        if set(outcomes.values()) != {"unchanged"}:
            write_text(path, json.dumps(registry, indent=2) + "\n")
        path.chmod(0o600)
    return outcomes


def _registry_in(path: Path) -> dict[str, Any]:
    if not (path.exists() and (text := read_text(path)).strip()):
        start = {"primary": _LOCAL["id"], "launchMode": "primary", "lastUsed": _LOCAL["id"]}
        return {"version": _VERSION, **start, "connections": [_LOCAL]}
    try:
        registry = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{path} is damaged ({error}), and was left alone; mend it or move it away") from None
    if not (isinstance(registry, dict) and isinstance(registry.get("connections"), list)):
        raise Invalid(f"{path} has no list of connections, and was left alone; mend it or move it away")
    if registry.get("version", _VERSION) != _VERSION:
        raise Invalid(f"{path} has version {registry['version']}, and was left alone; only {_VERSION} is known")
    return registry


def _enter(connections: list[Any], gateway: Gateway) -> Outcome:
    """Adds or updates a gateway. Hermes tells connections apart by their labels, in any letter case."""
    entries = [each for each in connections if isinstance(each, dict)]
    label = gateway.name.casefold()
    entry = next((each for each in entries if str(each.get("label", "")).strip().casefold() == label), None)
    before = entry and dict(entry)
    if entry is None:
        entry = {"id": _new_id(label, entries), "kind": "remote", "label": gateway.name, "authMode": "token"}
        connections.append(entry)
    elif entry.get("kind") != "remote":
        raise Conflict(f"Hermes has a connection named {gateway.name} that is no remote gateway; rename one of them")
    if _origin(entry.get("url")) != _origin(gateway.url):
        for secret in ("token", "headers"):  # they were meant for another server
            entry.pop(secret, None)
    entry["url"] = gateway.url.rstrip("/")
    if gateway.token:
        entry |= {"authMode": "token", "token": {"encoding": "plain", "value": gateway.token}}
    return "added" if before is None else "unchanged" if entry == before else "updated"


def _new_id(label: str, entries: list[dict[str, Any]]) -> str:
    slug = re.sub(r"[^a-z0-9]+", "-", label).strip("-") or "connection"
    taken = [_LOCAL["id"], *(each.get("id") for each in entries)]
    return next(name for n in count(1) if (name := slug if n == 1 else f"{slug}-{n}") not in taken)


def _origin(url: object) -> list[str]:
    return str(url).lower().split("/")[:3]
