"""Commands that record what came of the council's advice, and show each advisor's record."""

from typing import Annotated, Literal

from typer import Argument, Option

from tenderhall.cli.common.arguments import Cursor, Limit
from tenderhall.cli.common.help import Commands
from tenderhall.cli.council.arguments import SessionId, council
from tenderhall.cli.council.sessions import show_sessions
from tenderhall.present.terminal import AsJson, show, show_json, show_result, show_table, tell

commands = Commands()


@commands.command()
def outcome(
    session: SessionId,
    notes: Annotated[str, Argument(help="What really happened.")] = "",
    result: Annotated[
        Literal["good", "bad", "mixed"] | None,
        Option(case_sensitive=False, help="Whether going ahead was, or would have been, right."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Record what came of a session's advice."""
    from tenderhall_base.wire.common import valid
    from tenderhall_base.wire.council import NewOutcome

    receipt = council().act(session, "outcomes", valid(NewOutcome, result=result, notes=notes))
    show_result(as_json, receipt, f"Recorded for {receipt.id}.")
    if not result:
        tell("With no --result, it scores no advisor.")


@commands.command()
def checkins(limit: Limit = 50, cursor: Cursor = None, as_json: AsJson = False) -> None:
    """List the sessions whose outcome is due: 30, 60 and 90 days after their advice."""
    from tenderhall_base.wire.council import Sessions

    page = council().get("sessions", Sessions, due=True, limit=limit, cursor=cursor)
    return show_sessions(page, as_json) if page.sessions or as_json else show("No check-in is due.")


@commands.command()
def backtest(as_json: AsJson = False) -> None:
    """Show each advisor's track record, and the latest outcomes."""
    from tenderhall_base.text import headline
    from tenderhall_base.wire.council import Backtest

    found = council().get("backtest", Backtest)
    if as_json:
        return show_json(found)
    rows = ([each.advisor, each.sessions, each.right, each.wrong, each.unscored] for each in found.advisors)
    show_table(["advisor", "sessions", "right", "wrong", "unscored"], rows)
    for session in found.sessions:
        last = found.results[session.id]
        show(f"\n{session.id}: {headline(session.topic)}")
        show(f"  {last.result or 'open'}. {headline(last.notes, 200)}".rstrip())
    return None
