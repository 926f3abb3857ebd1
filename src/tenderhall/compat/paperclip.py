"""A Paperclip client that joins a company and hires the roster into it."""

import contextlib
import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import httpx
from filelock import FileLock
from pydantic import BaseModel, Field, ValidationError

from tenderhall.compat.registered_agents import members
from tenderhall.config.settings import Settings
from tenderhall_base.addresses import is_loopback
from tenderhall_base.errors import Conflict, HallError, Invalid, Unavailable, error_for
from tenderhall_base.files_and_disk import read_text, write_text
from tenderhall_base.http.client import client_options, segment
from tenderhall_base.stores import format_versions
from tenderhall_base.text import clean, headline
from tenderhall_base.wire.agents.roster import Offer

_FORMAT_VERSION = 1
_NOT_YET_APPROVED = "must be approved"


@dataclass(frozen=True)
class Step:
    name: str
    outcome: str
    id: str = ""


class _Joined(BaseModel):
    """A stored request to join a company. Paperclip shows each of its secrets only once."""

    format: int = _FORMAT_VERSION
    server: str
    request: str = Field(alias="id")
    company: str = Field(alias="companyId")
    claim_secret: str = Field(alias="claimSecret", repr=False)
    key: str = Field("", repr=False)


class _Server:
    def __init__(self, settings: Settings, http: httpx.Client) -> None:
        self._http, self.url = http, str(http.base_url).rstrip("/")
        self._secrets = [settings.paperclip_api_key, settings.paperclip_invite, settings.hermes_api_key]

    def ask(self, purpose: str, path: str, body: object = None, key: str = "") -> Any:
        """Sends a request. Errors name the purpose instead of the path, which may hold the invitation."""
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        try:
            reply = self._http.request("GET" if body is None else "POST", f"/api{path}", json=body, headers=headers)
        except httpx.HTTPError as error:
            raise Unavailable(
                f"cannot {purpose}: no answer from {self.url} ({error or type(error).__name__})"
            ) from None
        try:
            said = reply.json()
        except ValueError:
            raise HallError(f"cannot {purpose}: {self.url} answered {reply.status_code}, not as Paperclip") from None
        if not reply.is_success:
            cause = clean(str(said.get("error", said) if isinstance(said, dict) else said), [*self._secrets, key])
            raise error_for(
                reply.status_code, f"cannot {purpose}: Paperclip answered {reply.status_code}, {headline(cause, 300)}"
            )
        return said


def register(settings: Settings, *, is_confirmed: bool) -> Iterator[Step]:
    """Registers the agents, and yields each step once it is done. Nobody is hired without `is_confirmed`."""
    if not settings.paperclip_api_url:
        raise Invalid("set PAPERCLIP_API_URL to your Paperclip server, such as http://127.0.0.1:3100")
    if not (settings.paperclip_invite or settings.paperclip_company_id):
        raise Invalid("set PAPERCLIP_COMPANY_ID and PAPERCLIP_API_KEY, or else PAPERCLIP_INVITE to join a company")
    if settings.hermes_api_url and not settings.hermes_api_key:
        raise Invalid("HERMES_API_URL needs HERMES_API_KEY, the gateway's API_SERVER_KEY")
    settings.home.make()
    url = settings.paperclip_api_url.rstrip("/").removesuffix("/api")
    with FileLock(settings.home.run / "paperclip.lock"), httpx.Client(**client_options(url, "")) as http:
        server = _Server(settings, http)
        server.ask("check its health", "/health")
        company, key = settings.paperclip_company_id, settings.paperclip_api_key
        if settings.paperclip_invite and not (company and key):
            joined = _join(server, settings)
            yield Step(settings.paperclip_agent_name, "joined" if joined.key else "awaits approval", joined.request)
            if not joined.key:
                return
            company, key = joined.company, joined.key
        with _shape_checked(server):
            yield from _hire(server, settings, f"/companies/{segment(company)}", key, is_confirmed)


@contextlib.contextmanager
def _shape_checked(server: _Server) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValidationError):
        raise HallError(f"{server.url} did not answer as Paperclip does") from None


def _join(server: _Server, settings: Settings) -> _Joined:
    """Accepts the invitation and claims the key. It works only once, so the answer is stored for a later try."""
    invite = settings.paperclip_invite
    path = settings.home.path / "paperclip" / f"{hashlib.sha256(invite.encode()).hexdigest()[:16]}.json"
    if path.exists():
        format_versions.require_readable_file(path, _FORMAT_VERSION)
        try:
            joined = _Joined.model_validate_json(read_text(path))
        except ValidationError:
            raise Invalid(f"{path} is damaged; remove it, and ask for a new invitation") from None
        if joined.server != server.url:
            raise Conflict(f"this invitation was accepted at {joined.server}, not at {server.url}")
    else:
        kind, config = _adapter(server, settings, settings.paperclip_agent_name)
        request = {
            "requestType": "agent",
            "agentName": settings.paperclip_agent_name,
            "adapterType": kind,
            "capabilities": "Registers the agents of a Tenderhall.",
            "agentDefaultsPayload": config,
        }
        with _shape_checked(server):
            said = server.ask("accept the invitation", f"/invites/{segment(invite)}/accept", request)
            joined = _Joined.model_validate({**said, "server": server.url})
        write_text(path, joined.model_dump_json(by_alias=True))
    if not joined.key:
        claim = f"/join-requests/{segment(joined.request)}/claim-api-key"
        try:
            with _shape_checked(server):
                joined.key = server.ask("claim the key", claim, {"claimSecret": joined.claim_secret})["token"]
        except Conflict as error:
            if _NOT_YET_APPROVED not in str(error):
                raise
        write_text(path, joined.model_dump_json(by_alias=True))
    return joined


def _hire(server: _Server, settings: Settings, company: str, key: str, is_confirmed: bool) -> Iterator[Step]:
    present = {_name_key(each["name"]): each for each in server.ask("list its agents", f"{company}/agents", key=key)}
    for member in members(settings):
        if found := present.get(_name_key(member.name)):
            yield Step(member.name, "awaits approval" if _is_pending(found) else "present", found["id"])
        elif not is_confirmed:
            yield Step(member.name, "missing")
        else:
            kind, config = _adapter(server, settings, member.name)
            hire: dict[str, Any] = {"name": member.name, "role": "general", "capabilities": _capabilities(member)}
            hire |= {"adapterType": kind, "adapterConfig": config}
            found = server.ask(f"hire {member.name}", f"{company}/agent-hires", hire, key)["agent"]
            present[_name_key(member.name)] = found
            yield Step(member.name, "awaits approval" if _is_pending(found) else "hired", found["id"])


def _is_pending(agent: dict[str, Any]) -> bool:
    return agent.get("status") == "pending_approval"


def _name_key(name: str) -> str:
    """Normalises a name as Paperclip does, which ignores case and punctuation and would rename a duplicate."""
    return re.sub(r"[^a-z0-9]+", "-", str(name).lower()).strip("-") or name


def _capabilities(member: Offer) -> str:
    return "An agent of a Tenderhall." + (f" Its lanes: {', '.join(member.lanes)}." if member.lanes else "")


def _adapter(server: _Server, settings: Settings, name: str) -> tuple[str, dict[str, Any]]:
    """Returns the adapter's type and config. With no gateway, Paperclip lists the agent but cannot start it."""
    if not settings.hermes_api_url:
        return "http", {}
    url = httpx.URL(settings.hermes_api_url.replace("{name}", segment(name)))
    config = {"apiBaseUrl": str(url), "apiKey": settings.hermes_api_key, "paperclipApiUrl": server.url}
    is_plain = url.scheme == "http" and not is_loopback(url.host)
    return "hermes_gateway", {**config, **({"dangerouslyAllowInsecureRemoteHttp": True} if is_plain else {})}
