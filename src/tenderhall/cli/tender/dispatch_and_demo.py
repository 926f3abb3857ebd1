"""The `dispatch` and `demo` commands."""

import re
from typing import Annotated

import typer
from typer import Argument, Option

import tenderhall
from tenderhall.cli.common import arguments, completion
from tenderhall.cli.common.arguments import conclude
from tenderhall.cli.common.help import Commands
from tenderhall.present.terminal import AsJson, show, show_json, tell
from tenderhall_base.errors import Invalid

_TENDER_ID = re.compile(r"TENDER-\d+", re.IGNORECASE)


top_level = Commands()


def _require_runnable(hall: "tenderhall.Client", name: str) -> None:
    """Refuses an agent that a tender would wait for forever. Federation refuses unknown names, and suggests others."""
    for agent in hall.roster().agents:
        if agent.name == name.lower() and not agent.enabled:
            raise Invalid(f"no runner can start {agent.name}: it is {agent.state}. {agent.problem}".strip())


@top_level.command()
def dispatch(
    words: Annotated[
        list[str],
        Argument(
            metavar="AGENT PROMPT | [AGENT] TENDER-n",
            autocompletion=completion.agents_and_tenders,
            help="A prompt goes in quotes.",
        ),
    ],
    note: Annotated[str, Option(help="Added to the tender's prompt; answers a blocked agent.")] = "",
    budget: arguments.Budget = None,
    seen: arguments.Seen = "",
    as_json: AsJson = False,
) -> None:
    """Run a prompt or a waiting, blocked or failed tender now. Exits with 0 if the work passed or awaits review."""
    from tenderhall.cli.tender.live_view import Follower
    from tenderhall.present.tenders import conclusion
    from tenderhall_base.wire.tenders import title_and_body

    *named, work = words
    is_tender = _TENDER_ID.fullmatch(work)
    if len(named) > 1 or not (named or is_tender):
        raise Invalid('give AGENT "prompt" (in quotes), or TENDER-n, or AGENT TENDER-n')
    hall, agent = tenderhall.Client(), "".join(named)
    if is_tender:
        tender = hall.dispatch(work, agent=agent, note=note, budget_usd=budget, seen=seen)
        earlier_runs = [run for run in tender.runs if run.state == "ended" and run.ended < tender.updated]
    else:
        _require_runnable(hall, agent)
        title, body = title_and_body(f"{work}\n\n{note}")
        tender, earlier_runs = hall.mint(title, body=body, agent=agent, attempts=1, budget_usd=budget, auto=True), []
    tender = Follower(hall, tender.id, skip=earlier_runs).until_settled()
    if as_json:
        show_json(tender)
    else:
        show(tender.last_attempt.report.rstrip() if tender.last_attempt else "")
        tell(conclusion(tender))
    raise typer.Exit(0 if tender.status in ("closed", "review") else 1)


@top_level.command()
def demo(
    agent: Annotated[
        str, Argument(autocompletion=completion.agents, help="A real agent, which may spend up to $1.")
    ] = "",
    as_json: AsJson = False,
) -> None:
    """Fix a bug in a scratch repository. With no agent, scripted ones do it and nothing is spent."""
    from contextlib import nullcontext

    from tenderhall.cli.tender.live_view import Follower
    from tenderhall.config import settings
    from tenderhall.config.location import own_hall
    from tenderhall.demo import scenario

    loaded = settings.load()
    location = own_hall(loaded.home)
    hall = tenderhall.Client(location.federation_url, location.token)
    if agent:
        _require_runnable(hall, agent)
    else:
        tell("The demo's agents are scripted: no model runs and nothing is spent. All the rest is real.")
    with nullcontext() if agent else scenario.scripted_agents(loaded.home):
        tender = scenario.mint(hall, scenario.scratch_repository(loaded), agent)
        tell(f"Minted {tender.id}: {tender.title}")
        try:
            tender = Follower(hall, tender.id).until_settled()
            if tender.status == "review" and not agent:
                tell("The check is green, but this look-alike fixes nothing. The demo rejects it, as you would.")
                hall.reject(tender.id, "1900 is still a leap year.")
                tender = Follower(hall, tender.id, skip=tender.runs).until_settled()
        except KeyboardInterrupt:
            hall.cancel(tender.id, "the demo was interrupted")  # Otherwise a real agent would take it over.
            raise
    if tender.status == "closed":
        tender = hall.skip(tender.id)  # Otherwise `needs` would list it as ready to land, day after day.
    if tender.status in ("closed", "failed"):
        hall.remove_project(tender.project)
    conclude(tender, as_json)
    raise typer.Exit(0 if tender.status == "closed" else 1)
