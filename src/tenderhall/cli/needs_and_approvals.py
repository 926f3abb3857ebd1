"""The `needs`, `approvals`, `approve` and `deny` commands."""

import textwrap
from typing import Annotated

from typer import Argument, Option

import tenderhall
from tenderhall.cli.common import completion
from tenderhall.cli.common.arguments import Limit
from tenderhall.cli.common.help import Commands
from tenderhall.present.terminal import AsJson, show, show_json, show_result, show_table, tell
from tenderhall_base.errors import Invalid

commands = Commands()

ApprovalId = Annotated[
    str,
    Argument(
        metavar="ID",
        parser=lambda given: f"ASK-{given}" if given.isdigit() else given,
        autocompletion=completion.approvals,
        help="ASK-n, or only n.",
    ),
]


@commands.command()
def needs(as_json: AsJson = False) -> None:
    """List all that waits for you, each with the command that answers it."""
    from tenderhall.api.operator import OperatorClient
    from tenderhall_base.text import headline

    found = OperatorClient().needs()
    if as_json:
        return show_json(found)
    rows = ([each.kind, each.id, headline(each.title), each.command] for each in found.needs)
    show_table(["kind", "id", "what", "to answer"], rows, "Nothing waits for you.")
    if any(each.kind in ("blocked", "review") for each in found.needs):
        tell("`tenderhall tender show ID` shows an agent's question, or the work and why it needs a review.")
    if any(each.kind == "approval" for each in found.needs):
        tell("`tenderhall approvals` shows in full what each approval would allow.")
    return tell("There are more; these are the newest of each kind.") if found.more else None


@commands.command()
def approvals(
    settled: Annotated[bool, Option("--all", help="Also those that are settled.")] = False,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List the tool calls and messages that wait for your word, each in full."""
    from tenderhall_base.text import visible

    found = tenderhall.Client().approvals(state=None if settled else "pending", limit=limit)
    if as_json:
        return show_json(found)
    for each in reversed(found.approvals):
        until = f" until {each.expires[:19]}Z" if each.expires and each.state == "pending" else ""
        show(f"{each.id}  {each.state}{until}  {each.agent}  {each.tender}\n  why: {each.why}\n  {each.about}:")
        show(textwrap.indent(visible(each.input), "    | ", lambda _: True))
    return tell("Answer with `tenderhall approve ID` or `tenderhall deny ID`." if found.approvals else "Nothing waits.")


@commands.command("approve")
def approve_once(
    approval_id: ApprovalId,
    reason: Annotated[str, Option(help="The reason is recorded.")] = "",
    as_json: AsJson = False,
) -> None:
    """Let one waiting tool call run, or one held message go out."""
    _answer(approval_id, reason, as_json, approve=True)


@commands.command()
def deny(
    approval_id: ApprovalId,
    reason: Annotated[str, Option(help="The agent is told this.")] = "",
    as_json: AsJson = False,
) -> None:
    """Refuse a waiting tool call or a held message. The run goes on without it."""
    _answer(approval_id, reason, as_json, approve=False)


def _answer(approval_id: str, reason: str, as_json: bool, *, approve: bool) -> None:
    if approval_id.upper().startswith("TENDER-"):
        raise Invalid(f"for a tender, use `tenderhall tender {'approve' if approve else 'cancel'} {approval_id}`")
    settled = tenderhall.Client().answer(approval_id, approve=approve, reason=reason)
    show_result(as_json, settled, f"{settled.id} is {settled.state}.")
