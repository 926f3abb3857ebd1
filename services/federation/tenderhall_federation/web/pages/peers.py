"""The page of the peers, which may send the hall tasks by A2A."""

from fastapi import Response

from tenderhall_base.wire.common import Name
from tenderhall_base.wire.peers import DEFAULT_PEER_USD, PeerLimits
from tenderhall_federation.peers import admission
from tenderhall_federation.routes.dependencies import OperatorCommand
from tenderhall_federation.routes.peers import admit_peer
from tenderhall_federation.web.layout import Private, new_router

router = new_router()


class NewPeer(PeerLimits):
    name: Name


@router.get("/ui/peers")
async def read_peers(view: Private) -> Response:
    return await view.page("peer_list.html", peers=(await admission.listing(view.db)).peers, usual_usd=DEFAULT_PEER_USD)


@router.post("/ui/peers")
async def show_a_new_token(view: Private, command: OperatorCommand, body: NewPeer) -> Response:
    limits = PeerLimits(projects=body.projects, budget_usd=body.budget_usd)
    return await view.render("peer_token.html", peer=await admit_peer(view.hall, command, body.name, limits))
