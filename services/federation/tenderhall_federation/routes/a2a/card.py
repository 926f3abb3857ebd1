"""The hall's agent card. Anyone may read it, so it names the lanes, and no project or agent."""

from importlib.metadata import version

from a2a import types
from a2a.server.routes import create_agent_card_routes
from a2a.utils.constants import PROTOCOL_VERSION_1_0, TransportProtocol
from fastapi import Request, Response

from tenderhall_base.stores.mongo import Database
from tenderhall_base.wire.tenders import DEFAULT_LANE
from tenderhall_federation.peers import admission, tasks
from tenderhall_federation.routes.a2a.parts import JSON, PATCH, TEXT
from tenderhall_federation.state import projects
from tenderhall_federation.storage.caller_permissions import Caller

_DESCRIPTION = (
    "A hall of agents that does a task, runs its project's tests on the result, and hands back a report and a patch."
    " A message's metadata may hold `project`, `lane`, `base` (a full commit hash) and `budgetUsd`."
    " With `reply` set to `message`, a result that is only a report comes as a message."
    " Attachments may be of any media type, and must come as content, not as a URL."
)


async def public(db: Database, address: str) -> types.AgentCard:
    lanes = sorted({lane.casefold() for offer in await tasks.local_agents(db) for lane in offer.lanes})
    bearer = types.SecurityScheme(http_auth_security_scheme=types.HTTPAuthSecurityScheme(scheme="Bearer"))
    binding = types.AgentInterface(
        url=address, protocol_binding=TransportProtocol.JSONRPC.value, protocol_version=PROTOCOL_VERSION_1_0
    )
    return types.AgentCard(
        name="Tenderhall",
        description=_DESCRIPTION,
        version=version("tenderhall"),
        supported_interfaces=[binding],
        capabilities=types.AgentCapabilities(streaming=True, push_notifications=False, extended_agent_card=True),
        security_schemes={"token": bearer},
        security_requirements=[types.SecurityRequirement(schemes={"token": types.StringList()})],
        default_input_modes=[TEXT, "text/markdown", PATCH, JSON, "image/png", "application/pdf", "*/*"],
        default_output_modes=[TEXT, PATCH, JSON, "application/octet-stream"],
        skills=map(_skill, lanes),
    )


def _skill(lane: str) -> types.AgentSkill:
    work = "Any work" if lane == DEFAULT_LANE else f"Work in the lane {lane}"
    return types.AgentSkill(id=lane, name=lane, description=f"{work}. Give this id as `lane`.", tags=[lane])


async def extended(db: Database, address: str, caller: Caller) -> types.AgentCard:
    """Also tells the holder of a token its projects and its budget."""
    card = await public(db, address)
    if caller.is_operator:
        names = [project.name for project in (await projects.listing(db)).projects]
    else:
        peer = await admission.read(db, caller.peer)
        names = peer.projects
        card.description += f" Your tasks have spent ${peer.spent_usd:.2f} of ${peer.budget_usd:.2f}."
    card.description += f" Your projects: {', '.join(names) or 'none'}."
    return card


async def served(request: Request, card: types.AgentCard) -> Response:
    (route,) = create_agent_card_routes(card, cache_control="private, max-age=60")
    response: Response = await route.endpoint(request)
    return response
