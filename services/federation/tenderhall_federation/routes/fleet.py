from fastapi import APIRouter

from tenderhall_base.wire.agents.roster import Admission, Runners, RunnerToken
from tenderhall_base.wire.common import Done, Name
from tenderhall_federation.identity import tokens
from tenderhall_federation.routes.dependencies import Cursor, Limit, Operator, OperatorCommand, TheHall
from tenderhall_federation.runners import fleet
from tenderhall_federation.storage.pagination import slice_of

router = APIRouter(prefix="/runners", tags=["runners"])


@router.get("")
async def list_runners(hall: TheHall, _: Operator, limit: Limit = 1_000, cursor: Cursor = None) -> Runners:
    rows, following = slice_of(await fleet.listing(hall.db), limit, cursor)
    return Runners(runners=rows, next=following)


@router.post("/{name}/token")
async def admit_runner(hall: TheHall, command: OperatorCommand, name: Name, body: Admission) -> RunnerToken:
    """Issues the token with which a runner joins from another host. It replaces that runner's earlier one."""
    token = tokens.secret_for(command.once, hall.config.tokens["operator"])
    body.agents = list(dict.fromkeys(agent.lower() for agent in body.agents))  # Runners offer them in lower case.
    await command(Done, lambda tx: fleet.admit(tx, name, token, body))
    return RunnerToken(runner=name, agents=body.agents, token=token)


@router.post("/{name}/revoke")
async def revoke_runner(command: OperatorCommand, name: Name) -> Done:
    """Ends the runner's token at once. Its runs return to the market."""
    return await command(Done, lambda tx: fleet.revoke(tx, name))
