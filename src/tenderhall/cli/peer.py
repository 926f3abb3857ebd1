"""The `tenderhall peer` commands, which say who may send this hall tasks by A2A."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from tenderhall.cli.common.help import Commands
from tenderhall.present.terminal import AsJson, show_listing, show_result, tell

if TYPE_CHECKING:
    from tenderhall_base.wire.peers import Peer

commands = Commands("Let other halls and agents send this hall tasks by A2A.")

PeerName = Annotated[str, Argument(help="The peer.")]
Projects = Annotated[
    list[str] | None,
    Option(
        "--project", metavar="NAME", help="A project that it may name, and so read. Repeat it, or give '' for none."
    ),
]
Budget = Annotated[
    float | None,
    Option("--budget", metavar="USD", help="What all its tasks may ever cost together. A new peer gets 10."),
]


def _names(projects: list[str] | None) -> list[str] | None:
    return [name for names in projects for name in names.split(",") if name.strip()] if projects else None


def _limits(peer: "Peer") -> str:
    projects = ", ".join(peer.projects) or "no project"
    return f"{peer.name} may work on {projects}, and has spent ${peer.spent_usd:.2f} of ${peer.budget_usd:.2f}."


@commands.command("token")
def issue_token(name: PeerName, projects: Projects = None, budget: Budget = None, as_json: AsJson = False) -> None:
    """Print the token with which a peer sends tasks. It replaces that peer's earlier one."""
    from tenderhall.client import Client

    issued = Client().admit_peer(name, projects=_names(projects), budget_usd=budget)
    show_result(as_json, issued, issued.token)
    if not as_json:
        tell(_limits(issued))


@commands.command("list")
def list_peers(as_json: AsJson = False) -> None:
    """List the peers, with their limits and what they have spent."""
    from tenderhall.client import Client

    peers = Client().peers()
    headings = ["peer", "projects", "tasks", "spent", "budget", ""]
    show_listing(as_json, {"peers": peers}, headings, map(_row, peers), "No peers. `tenderhall peer token` adds one.")


def _row(peer: "Peer") -> list[str]:
    money = [f"${usd:.2f}" for usd in (peer.spent_usd, peer.budget_usd)]
    return [peer.name, ", ".join(peer.projects), str(peer.tasks), *money, "revoked" if peer.is_revoked else ""]


@commands.command()
def edit(name: PeerName, projects: Projects = None, budget: Budget = None, as_json: AsJson = False) -> None:
    """Change a peer's projects or its budget. Its token stays the same."""
    from tenderhall.client import Client

    peer = Client().edit_peer(name, projects=_names(projects), budget_usd=budget)
    show_result(as_json, peer, _limits(peer))


@commands.command()
def revoke(name: PeerName, as_json: AsJson = False) -> None:
    """End a peer's token, and cancel its unfinished tasks."""
    from tenderhall.client import Client

    show_result(as_json, Client().revoke_peer(name), f"The peer {name} can send no more tasks.")
