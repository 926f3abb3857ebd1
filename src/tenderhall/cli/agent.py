"""`tenderhall agent ...`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import tenderhall
from tenderhall.cli.output import AsJson, show, show_json, show_table

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from tenderhall_agents.agent import AgentFolders

commands = typer.Typer(help="Add agents and change what they may do. No restart is needed.", no_args_is_help=True)


def _changing() -> "AbstractContextManager[AgentFolders]":
    from tenderhall import agents, settings

    return agents.changing(settings.find_home())


@commands.command()
def add(
    name: str,
    harness: Annotated[str | None, Option(help="claude, or command if --command is given.")] = None,
    model: Annotated[str | None, Option(help="By default, the charter's, or else sonnet.")] = None,
    lane: Annotated[list[str] | None, Option(help="A lane that it works in; by default, general.")] = None,
    command: Annotated[str | None, Option(metavar="CMD", help="Gets the prompt on stdin; prints its report.")] = None,
    timeout: Annotated[float | None, Option(metavar="SECONDS", help="For one run; by default, 1800.")] = None,
    reviews: Annotated[list[str] | None, Option(metavar="LANE", help="A lane whose work it reviews.")] = None,
    max_cost: Annotated[float | None, Option(metavar="USD", help="For one run; by default, 5.")] = None,
    daily_budget: Annotated[float | None, Option(metavar="USD", help="For all its runs of a UTC day.")] = None,
) -> None:
    """Make an agent's folder in the home."""
    given: dict[str, Any] = {
        "harness": harness or ("command" if command else None),
        "model": model,
        "lanes": lane or ([] if reviews else None),
        "reviews": reviews or None,
        "max_cost_usd": max_cost,
        "daily_budget_usd": daily_budget,
        "command": command,
        "timeout_seconds": timeout,
    }
    with _changing() as folders:
        folder = folders.add(name, {key: value for key, value in given.items() if value is not None})
    show(f"Added {folder.name}. Its persona and settings are in {folder}")


@commands.command("list")
def list_agents(as_json: AsJson = False) -> None:
    """List the agents that the hall knows. An external one has no runner here."""
    roster = tenderhall.Client().roster()
    if as_json:
        show_json(roster)
    else:
        rows = (
            [a.name, a.state, a.harness, a.model, ", ".join(a.lanes), ", ".join(a.reviews), a.problem]
            for a in roster.agents
        )
        show_table(["name", "state", "harness", "model", "lanes", "reviews", ""], rows)


@commands.command()
def senses(name: str, as_json: AsJson = False) -> None:
    """Show what an agent is told of itself: its last results, its affect, and what the observer sees."""
    found = tenderhall.Client().senses(name)
    if as_json:
        return show_json(found)
    show(f"Recent:  {', '.join(f'{each.tender} {each.verdict}' for each in found.recent) or 'no runs'}")
    show(f"Affect:  {', '.join(f'{reading} {value}' for reading, value in found.affect)}")
    show(f"Noticed: {', '.join(found.noticed) or 'nothing'}")
    return show(f"Unread:  {found.unread_mail}")


@commands.command()
def allow(name: str, rule: Annotated[str, Argument(help="A Claude Code rule, such as 'Bash(npm install *)'.")]) -> None:
    """Add a rule to an agent's allowed tools."""
    with _changing() as folders:
        rules = folders.load(name).config.allowed_tools
        folders.change(name, {"allowed_tools": list(dict.fromkeys([*rules, rule]))})
    show(f"{name} may now use {rule}")


@commands.command()
def on(name: str) -> None:
    """Let an agent take work."""
    _switch(name, "on")


@commands.command()
def off(name: str) -> None:
    """Give an agent no more work. A run that has started goes on."""
    _switch(name, "off")


def _switch(name: str, position: str) -> None:
    with _changing() as folders:
        folders.change(name, {"enabled": position == "on"})
    show(f"{name} is {position}")


@commands.command()
def token(
    name: str, revoke_others: Annotated[bool, Option("--revoke-others", help="End its earlier tokens.")] = False
) -> None:
    """Print a new token that speaks only as this agent. It cannot be shown again."""
    show(tenderhall.Client().issue_token(name, revoke_others=revoke_others))
