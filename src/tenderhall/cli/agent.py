"""The `tenderhall agent` commands."""

from typing import Annotated, Any

from typer import Argument, Option

import tenderhall
from tenderhall.cli.common import access
from tenderhall.cli.common.arguments import AgentName, options_of
from tenderhall.cli.common.help import Commands
from tenderhall.present.terminal import AsJson, show, show_json, show_listing, show_result, tell, waiting

commands = Commands("Add agents and change what they may do. No restart is needed.")

_OTHERS = "acp, local, codex, gemini, hermes, openclaw, openharness, or a plug-in's"
Lanes = Annotated[list[str] | None, Option(metavar="LANE", help="A lane that it works in; by default, general.")]
Bypass = Annotated[
    bool, Option("--bypass-approvals", help="Let another CLI run any command unasked. hermes and openharness need it.")
]


@commands.command()
def add(
    name: Annotated[str, Argument(help="The agent's name, which its folder gets too.")],
    harness: Annotated[
        str | None, Option(help=f"By default, claude; command with --command; a2a with --url. Also {_OTHERS}.")
    ] = None,
    model: Annotated[str | None, Option(help="For claude, by default, the charter's, or else sonnet.")] = None,
    lane: Lanes = None,
    command: Annotated[
        str | None, Option(metavar="CMD", help="Gets the prompt on stdin and prints its report, or speaks ACP.")
    ] = None,
    timeout: Annotated[float | None, Option(metavar="SECONDS", help="For one run; by default, 1800.")] = None,
    reviews: Annotated[list[str] | None, Option(metavar="LANE", help="A lane whose work it reviews.")] = None,
    max_cost: Annotated[float | None, Option(metavar="USD", help="For one run; by default, 5.")] = None,
    daily_budget: Annotated[float | None, Option(metavar="USD", help="For all its runs of a UTC day.")] = None,
    effort: Annotated[str | None, Option(help="How hard Claude thinks: low, medium, high, xhigh or max.")] = None,
    bypass_approvals: Bypass = False,
    url: Annotated[str | None, Option("--url", metavar="URL", help="Another hall, or any A2A agent.")] = None,
    project: Annotated[
        list[str] | None, Option(metavar="NAME[=THEIRS]", help="A project whose tenders may go to that URL.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make an agent's folder in the home."""
    from tenderhall import agents
    from tenderhall.config import settings

    given: dict[str, Any] = {
        "harness": harness or ("command" if command else "a2a" if url else None),
        "model": model,
        "lanes": lane or ([] if reviews else None),
        "reviews": reviews or None,
        "max_cost_usd": max_cost,
        "daily_budget_usd": daily_budget,
        "command": command,
        "url": url,
        "projects": project or None,
        "effort": effort,
        "timeout_seconds": timeout,
        "bypass_approvals": bypass_approvals,
    }
    with agents.changing(settings.find_home()) as folders:
        folder, problem = agents.add(folders, name, {key: value for key, value in given.items() if value is not None})
    added = {"name": folder.name, "folder": str(folder)}
    show_result(as_json, added, f"Added {folder.name}. Its persona and settings are in {folder}")
    if problem:
        tell(f"It is broken for now: {problem}.")
    if url:
        tell(agents.advice_on_remote(settings.find_home(), folders.load(folder.name)))


@commands.command()
def minions(
    names: Annotated[list[str] | None, Argument(help="By default, MINION_NAMES, or grunt, scribe and skeptic.")] = None,
    model: Annotated[str | None, Option(help="By default, MINION_MODEL, or ollama/llama3.2:3b.")] = None,
    harness: Annotated[str, Option(help="The CLI that they work through.")] = "openclaw",
    lane: Lanes = None,
    bypass_approvals: Bypass = False,
    as_json: AsJson = False,
) -> None:
    """Set up a fleet of cheap agents. Those that exist are left as they are."""
    from tenderhall.compat import minions
    from tenderhall.config import settings

    shared = {"harness": harness, "bypass_approvals": bypass_approvals} | ({"lanes": lane} if lane else {})
    fleet = minions.set_up(settings.load(), names or [], model, shared)
    lines = [*(f"Added {name}." for name in fleet.added), *(f"{name} exists already." for name in fleet.kept)]
    show_result(as_json, fleet, "\n".join([*lines, *fleet.problems]))


@commands.command("list")
def list_agents(as_json: AsJson = False) -> None:
    """List the agents that the hall knows. An external one has no runner here."""
    roster = tenderhall.Client().roster()
    headings = ["name", "state", "harness", "model", "lanes", "reviews", ""]
    rows = (
        [a.name, a.state, a.harness, a.model, ", ".join(a.lanes), ", ".join(a.reviews), a.problem]
        for a in roster.agents
    )
    show_listing(as_json, roster, headings, rows, "No agents yet. `tenderhall agent add NAME` makes one.")
    for quota in [] if as_json else roster.quotas:
        tell(quota.summary)


@commands.command()
def senses(name: AgentName, as_json: AsJson = False) -> None:
    """Show what an agent is told of itself: its last results, its affect, and what the observer sees."""
    found = tenderhall.Client().senses(name)
    if as_json:
        return show_json(found)
    show(f"Recent:  {', '.join(f'{each.tender} {each.verdict}' for each in found.recent) or 'no runs'}")
    show(f"Affect:  {', '.join(f'{reading} {value}' for reading, value in found.affect)}")
    show(f"Noticed: {', '.join(found.noticed) or 'nothing'}")
    return show(f"Unread:  {found.unread_mail}")


@commands.command()
@options_of("given", access.access_options)
def allow(
    name: AgentName,
    given: dict[str, Any],
    rule: Annotated[
        str, Argument(help="A Claude Code rule, such as 'Bash(npm install *)', or `all` for every tool.")
    ] = "",
    as_json: AsJson = False,
) -> None:
    """Give an agent a tool, a host, web search, an MCP server or a key."""
    from tenderhall import agents
    from tenderhall.config import settings

    if not (rule or given):
        raise tenderhall.Invalid("name a rule, or `all`, or give one of the options that --help lists")
    with agents.changing(settings.find_home()) as folders:
        config = folders.load(name).config
        if rule and "allowed_tools" in config.unused:
            raise tenderhall.Invalid(f"these rules are Claude Code's, and {name}'s harness is {config.harness}")
        rules = list(dict.fromkeys(filter(None, [*config.allowed_tools, rule])))
        granted = access.changed(config.access, given)
        changes: dict[str, Any] = {"allowed_tools": rules} if rule else {}
        folders.change(name, changes | ({"access": granted.model_dump(exclude_defaults=True)} if given else {}))
    has = "; ".join(f"{what}: {text}" for what, text in access.facts(granted).items() if text) or "nothing more"
    lines = [f"{name} may now use {rule}" if rule else "", f"{name} has {has}" if given else ""]
    show_result(as_json, {"name": name, "allowed_tools": rules, "access": granted}, "\n".join(filter(None, lines)))


@commands.command()
def on(name: AgentName, as_json: AsJson = False) -> None:
    """Let an agent take work."""
    _switch(name, True, as_json)


@commands.command()
def off(name: AgentName, as_json: AsJson = False) -> None:
    """Give an agent no more work. A run that has started goes on."""
    _switch(name, False, as_json)


@commands.command()
def remove(name: AgentName, as_json: AsJson = False) -> None:
    """Take an agent off the roster and end its tokens. Its folder moves to `.removed`, and its record stays."""
    from tenderhall.api.operator import OperatorClient

    with waiting(f"Removing {name}"):
        removed = OperatorClient().remove_agent(name)
    show_result(as_json, removed, f"Removed {removed.name}.")


def _switch(name: str, enabled: bool, as_json: bool) -> None:
    from tenderhall import agents
    from tenderhall.config import settings

    with waiting(f"Switching {name}"):
        agents.switch(settings.find_home(), name, enabled=enabled)
    show_result(as_json, {"name": name, "enabled": enabled}, f"{name} is {'on' if enabled else 'off'}")


@commands.command()
def token(
    name: AgentName,
    revoke_others: Annotated[bool, Option("--revoke-others", help="End its earlier tokens.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print a new token that speaks only as this agent. It cannot be shown again."""
    issued = tenderhall.Client().issue_token(name, revoke_others=revoke_others)
    show_result(as_json, {"agent": name, "token": issued}, issued)
