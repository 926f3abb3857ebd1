"""`tenderhall tender ...`, `dispatch` and `demo`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import tenderhall
from tenderhall.cli.output import AsJson, show, show_json, show_table, tell
from tenderhall_base.errors import Invalid

if TYPE_CHECKING:
    from tenderhall import Client, Tender

commands = typer.Typer(help="Post work, and see and judge what came of it.", no_args_is_help=True)
top_level = typer.Typer()

_TENDER_ID = re.compile(r"TENDER-\d+", re.IGNORECASE)


def _full_id(given: str) -> str:
    return f"TENDER-{given}" if given.isdigit() else given


TenderId = Annotated[str, Argument(metavar="ID", parser=_full_id)]
Reason = Annotated[str, Option(help="Kept with the tender.")]
Budget = Annotated[float | None, Option(metavar="USD", help="Stop when all attempts together have cost this much.")]


def _conclude(tender: "Tender", as_json: bool) -> None:
    from tenderhall.cli.following import conclusion

    if as_json:
        show_json(tender)
    else:
        show(conclusion(tender))


@commands.command()
def new(
    title: str,
    body: Annotated[str, Option(help="The task in full.")] = "",
    lane: Annotated[str, Option(help="Which agents it is for.")] = "general",
    acceptance: Annotated[str, Option(help="What must be true when it is done.")] = "",
    repo: Annotated[Path | None, Option(help="A git repository. Work starts from its current branch.")] = None,
    check: Annotated[str, Option(metavar="CMD", help="A shell command that must exit with 0.")] = "",
    protect: Annotated[list[str] | None, Option(metavar="GLOB", help="Replaces the default protected paths.")] = None,
    agent: Annotated[str, Option(metavar="NAME", help="Only this agent may do it.")] = "",
    attempts: Annotated[int, Option(help="How many attempts may fail.")] = 3,
    budget: Budget = None,
    after: Annotated[list[str] | None, Option(metavar="ID", help="Wait until this tender has closed.")] = None,
    manual: Annotated[bool, Option("--manual", help="Leave it for a claim or a dispatch.")] = False,
    wait: Annotated[bool, Option("--wait", help="Follow the work, and exit with 0 only if it closes.")] = False,
    as_json: AsJson = False,
) -> None:
    """Post a tender and have an agent do it."""
    from tenderhall.cli.following import Follower

    hall = tenderhall.Client()
    repo = repo and repo.expanduser().resolve()
    if check and not repo:
        tell("There is no --repo, so the agent and the check start in an empty folder.")
    tender = hall.mint(
        title,
        body=body,
        lane=lane,
        acceptance=acceptance,
        repo=repo,
        base=_inspect(repo, check, protect or []) if repo else "",
        check=check,
        protect=protect or [],
        agent=agent,
        attempts=attempts,
        budget_usd=budget,
        after=[_full_id(earlier) for earlier in after or []],
        auto=not manual,
    )
    if not wait:
        return _conclude(tender, as_json)
    tell(f"Minted {tender.id}: {tender.title}")
    tender = Follower(hall, tender.id).until_settled()
    if tender.runs and tender.status == "review" and not as_json:
        show(tender.runs[-1].report.strip() + "\n")
    _conclude(tender, as_json)
    raise typer.Exit(0 if tender.status == "closed" else 1)


def _inspect(repo: Path, check: str, protect: list[str]) -> str:
    """Say now what would otherwise cost an attempt to find out. Returns the branch to start from."""
    from tenderhall import settings
    from tenderhall_agents.workspaces.checkout import protection_for
    from tenderhall_agents.workspaces.git import Repository

    repository = Repository(repo, settings.load().environment)
    base = repository.checked_out()
    if protected := protection_for(repository, repository.commit(base), check, protect, "").describe():
        tell(f"Protected from the agent: {protected}" + ("" if protect else " (--protect chooses others)"))
    if loose := repository.modified() + repository.untracked():
        tell(f"Not committed, so the agent will not see it: {', '.join(loose[:5])}{', ...' * (len(loose) > 5)}")
    return base


@commands.command("list")
def list_tenders(
    status: Annotated[str, Option(help="Only tenders in this state.")] = "",
    limit: int = 50,
    cursor: Annotated[str | None, Option(help="Go on from an earlier page.")] = None,
    as_json: AsJson = False,
) -> None:
    """List tenders, newest first."""
    if status and status.lower() not in list(tenderhall.Status):
        raise Invalid(f"--status must be one of {', '.join(tenderhall.Status)}")
    page = tenderhall.Client().tenders(status=status.lower(), limit=limit, cursor=cursor)
    if as_json:
        return show_json(page)
    show_table(
        ["id", "status", "lane", "holder", "title"], ([t.id, t.status, t.lane, t.holder, t.title] for t in page.tenders)
    )
    if page.next:
        tell(f"There are {page.count} in all. For more, add --cursor {page.next}")
    return None


@commands.command("show")
def show_tender(tender_id: TenderId, as_json: AsJson = False) -> None:
    """Show a tender with the evidence of each attempt."""
    from tenderhall.cli.following import description

    tender = tenderhall.Client().tender(tender_id)
    if as_json:
        show_json(tender)
    else:
        show(description(tender))


@commands.command()
def follow(tender_id: TenderId) -> None:
    """Print the whole transcript of each attempt, live if one is running."""
    from tenderhall.cli.following import Follower

    _conclude(Follower(tenderhall.Client(), tender_id, in_full=True).until_settled(), as_json=False)


@commands.command()
def files(tender_id: TenderId, folder: Path) -> None:
    """Save the files that the last attempt made. An existing file is never overwritten."""
    hall = tenderhall.Client()
    made = next((run.files for run in reversed(hall.tender(tender_id).runs) if run.files), [])
    if not made:
        raise Invalid(f"no attempt at {tender_id} has stored files")
    targets = {(folder / file.path).resolve(): file for file in made}
    if clash := next((t for t in targets if t.exists() or not t.is_relative_to(folder.resolve())), None):
        raise Invalid(f"will not write {clash}; choose an empty folder")
    for target, file in targets.items():
        if not file.kept:
            tell(f"{file.path} was too large to store; `tenderhall tender show {tender_id}` says where it is")
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(hall.file(file.sha256))
        show(str(target))


@commands.command()
def accept(tender_id: TenderId, reason: Reason = "", as_json: AsJson = False) -> None:
    """Close a tender that is in review, and pay for it."""
    _conclude(tenderhall.Client().accept(tender_id, reason), as_json)


@commands.command()
def reject(
    tender_id: TenderId,
    reason: Annotated[str, Option(help="The next attempt is told this.")] = "",
    as_json: AsJson = False,
) -> None:
    """Turn down work that is in review. It is tried again while attempts remain."""
    _conclude(tenderhall.Client().reject(tender_id, reason), as_json)


@commands.command()
def cancel(tender_id: TenderId, reason: Reason = "", as_json: AsJson = False) -> None:
    """Cancel a tender and stop its run."""
    _conclude(tenderhall.Client().cancel(tender_id, reason), as_json)


def _require_runnable(hall: "Client", name: str) -> None:
    """A tender would wait for the agent without end. An unknown name is left to federation, which suggests others."""
    for agent in hall.roster().agents:
        if agent.name == name.lower() and not agent.enabled:
            raise Invalid(f"no runner can start {agent.name}: it is {agent.state}. {agent.problem}".strip())


@top_level.command()
def dispatch(
    words: Annotated[list[str], Argument(metavar="AGENT PROMPT | [AGENT] TENDER-n")],
    note: Annotated[str, Option(help="Added to the tender's prompt; answers a blocked agent.")] = "",
    budget: Budget = None,
    as_json: AsJson = False,
) -> None:
    """Run a prompt or a waiting, blocked or failed tender now. Exits with 0 if the work passed or awaits review."""
    from tenderhall.cli.following import Follower, conclusion
    from tenderhall_base.wire.tenders import title_and_body

    *named, work = words
    is_tender = _TENDER_ID.fullmatch(work)
    if len(named) > 1 or not (named or is_tender):
        raise Invalid('give AGENT "prompt" (in quotes), or TENDER-n, or AGENT TENDER-n')
    hall, agent = tenderhall.Client(), "".join(named)
    if is_tender:
        tender = hall.dispatch(work, agent=agent, note=note, budget_usd=budget)
        earlier_runs = [run for run in tender.runs if run.state == "ended" and run.ended < tender.updated]
    else:
        _require_runnable(hall, agent)
        title, body = title_and_body(f"{work}\n\n{note}")
        tender, earlier_runs = hall.mint(title, body=body, agent=agent, attempts=1, budget_usd=budget, auto=True), []
    tender = Follower(hall, tender.id, skip=earlier_runs).until_settled()
    if as_json:
        show_json(tender)
    else:
        show(tender.runs[-1].report.rstrip() if tender.runs else "")
        tell(conclusion(tender))
    raise typer.Exit(0 if tender.status in ("closed", "review") else 1)


@top_level.command()
def demo(agent: Annotated[str, Argument(help="A real agent, which may spend up to $1.")] = "") -> None:
    """Fix a failing test in a scratch repository. With no agent, scripted ones do it and nothing is spent."""
    from contextlib import nullcontext

    from tenderhall import settings
    from tenderhall.cli.following import Follower
    from tenderhall.demo import stage
    from tenderhall.locating import own_hall

    loaded = settings.load()
    location = own_hall(loaded.home)
    hall = tenderhall.Client(location.federation_url, location.token)
    if agent:
        _require_runnable(hall, agent)
    else:
        tell("The demo's agents are scripted: no model runs and nothing is spent. All the rest is real.")
    with nullcontext() if agent else stage.scripted_agents(loaded.home):
        tender = stage.mint(hall, stage.scratch_repository(loaded), agent)
        tell(f"Minted {tender.id}: {tender.title}")
        try:
            tender = Follower(hall, tender.id).until_settled()
        except KeyboardInterrupt:
            hall.cancel(tender.id, "the demo was interrupted")  # or a real agent would take it over
            raise
    _conclude(tender, as_json=False)
    raise typer.Exit(0 if tender.status == "closed" else 1)
