from fastapi import APIRouter

from tenderhall_base.wire.common import Done, Name
from tenderhall_base.wire.peers import Peer, PeerLimits, Peers, PeerToken
from tenderhall_federation.identity import tokens
from tenderhall_federation.peers import admission
from tenderhall_federation.routes.dependencies import Operator, OperatorCommand, TheHall

router = APIRouter(prefix="/peers", tags=["peers"])


@router.get("")
async def list_peers(hall: TheHall, _: Operator) -> Peers:
    return await admission.listing(hall.db)


@router.post("/{name}/token")
async def admit_peer(hall: TheHall, command: OperatorCommand, name: Name, body: PeerLimits) -> PeerToken:
    """Issues the token with which a peer sends tasks by A2A. It replaces that peer's earlier one."""
    token = tokens.secret_for(command.once, hall.config.tokens["operator"])
    peer = await command(Peer, lambda tx: admission.admit(tx, name, token, body))
    return PeerToken(**dict(peer), token=token)


@router.post("/{name}/edit")
async def edit_peer(command: OperatorCommand, name: Name, body: PeerLimits) -> Peer:
    """Changes a peer's limits. Its unfinished tasks in a project that it loses are cancelled."""
    return await command(Peer, lambda tx: admission.edit(tx, name, body))


@router.post("/{name}/revoke")
async def revoke_peer(command: OperatorCommand, name: Name) -> Done:
    """Ends the peer's token at once, and cancels its unfinished tasks."""
    return await command(Done, lambda tx: admission.revoke(tx, name))
