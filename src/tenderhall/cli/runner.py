"""The `tenderhall runner` commands, which join a hall from another host and manage its runners."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from tenderhall.cli.common import completion
from tenderhall.cli.common.help import Commands
from tenderhall.present.terminal import AsJson, show_listing, show_result, tell, warn

if TYPE_CHECKING:
    from tenderhall_base.wire.agents.roster import Runner

commands = Commands("Run agents on this host for a hall on another, or manage the hall's runners.")

RunnerName = Annotated[str, Argument(help="The runner.")]


@commands.callback(invoke_without_command=True, no_args_is_help=False)
def join(
    context: typer.Context,
    url: Annotated[str, Option("--url", metavar="URL", help="The hall to join. By default FEDERATION_URL.")] = "",
    token: Annotated[
        str, Option("--token", metavar="TOKEN", help="By default RUNNER_TOKEN, which `ps` does not show.")
    ] = "",
) -> None:
    if context.invoked_subcommand:
        if url or token:
            context.fail("--url and --token are for joining; FEDERATION_URL points a command at another hall")
        return
    from tenderhall.config import settings
    from tenderhall.hall import guest_runner
    from tenderhall_base import logs, redaction

    loaded = settings.load_for_a_start(warn)
    logs.begin("runner", [token, *redaction.secrets_in(loaded.environment)])
    guest_runner.serve(loaded, url.strip() or loaded.federation_url, token.strip() or loaded.runner_token, tell)


@commands.command("token")
def issue_token(
    name: RunnerName,
    agent: Annotated[
        list[str], Option(metavar="NAME", autocompletion=completion.agents, help="An agent that it may run. Repeat it.")
    ],
    as_json: AsJson = False,
) -> None:
    """Print the token with which a runner joins from another host. It replaces that runner's earlier one."""
    from tenderhall.api.operator import OperatorClient
    from tenderhall_agents.agent_settings import valid_name

    issued = OperatorClient().admit(name, [valid_name(each) for names in agent for each in names.split(",")])
    show_result(as_json, issued, issued.token)


@commands.command("list")
def list_runners(as_json: AsJson = False) -> None:
    """List the hall's runners, and how each is doing."""
    from tenderhall.api.operator import OperatorClient

    runners = OperatorClient().runners()
    headings = ["runner", "state", "runs", "agents", "load", "free disk", "version", ""]
    show_listing(as_json, {"runners": runners}, headings, map(_row, runners), "No runner has checked in.")


def _row(runner: "Runner") -> list[str]:
    health = runner.health if runner.state in ("ready", "draining") else None
    return [
        runner.name + ("" if runner.is_guest else " (own)"),
        runner.state,
        f"{runner.running}/{runner.slots}" if runner.slots else "",
        ", ".join(runner.may_run or [offer.name for offer in runner.agents]),
        f"{health.load:.0%}" if health else "",
        f"{health.free_disk_bytes / 2**30:.1f} GB" if health and health.free_disk_bytes is not None else "",
        health.version if health else "",
        runner.problem,
    ]


@commands.command()
def revoke(name: RunnerName, as_json: AsJson = False) -> None:
    """End a runner's token. Its runs return to the market."""
    from tenderhall.api.operator import OperatorClient

    show_result(as_json, OperatorClient().revoke(name), f"The runner {name} is out of the hall.")
