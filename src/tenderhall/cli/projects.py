"""The `tenderhall project` commands."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import tenderhall
from tenderhall.cli.common import access, completion
from tenderhall.cli.common.arguments import AwardPolicy, ProofKind, options_of
from tenderhall.cli.common.help import Commands
from tenderhall.present.terminal import AsJson, show, show_listing, show_result, tell, waiting
from tenderhall_base.errors import Invalid, NotFound

commands = Commands("Make repositories ready for tenders.")

Which = Annotated[
    str,
    Argument(metavar="PROJECT", autocompletion=completion.projects, help="Its name, path or URL.", show_default=False),
]


def changes_to_a_project(
    setup: Annotated[str | None, Option(metavar="CMD", help="Installs its dependencies; '' for none.")] = None,
    check: Annotated[str | None, Option(metavar="CMD", help="Runs its tests; '' for none.")] = None,
    base: Annotated[str | None, Option(metavar="BRANCH", help="Where work starts; '' for the current branch.")] = None,
    env: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="A variable for its commands. NAME alone removes it.")
    ] = None,
    copy: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Ignored files to copy into workspaces; '' for none.")
    ] = None,
    auto_merge: Annotated[
        bool | None, Option(help="Land proven work by itself, and pay for one run for each conflict.")
    ] = None,
    trust_guests: Annotated[
        bool | None, Option(help="Believe guest runners' verdicts, with no second proof on the hall's own runner.")
    ] = None,
    label: Annotated[str | None, Option(help="Follow this label: its issues become tenders. '' for none.")] = None,
    pull_requests: Annotated[bool | None, Option(help="Open a pull request for each piece of work by itself.")] = None,
    revisions: Annotated[
        int | None, Option(metavar="N", help="The most revisions that one pull request's comments and CI may bring.")
    ] = None,
    lane: Annotated[str | None, Option(help="This and the next options are defaults for its tenders.")] = None,
    agent: Annotated[str | None, Option(metavar="NAME", help="Only this agent may do them.")] = None,
    attempts: Annotated[int | None, Option(help="How many attempts may fail.")] = None,
    budget: Annotated[float | None, Option(metavar="USD", help="For each tender; 0 for none.")] = None,
    policy: AwardPolicy = None,
    proof: ProofKind = None,
    protect: Annotated[list[str] | None, Option(metavar="GLOB", help="Changes to these are undone.")] = None,
    review: Annotated[bool | None, Option(help="Have them reviewed even if they are proven.")] = None,
) -> dict[str, Any]:
    defaults: dict[str, Any] = {"lane": lane, "agent": agent, "attempts": attempts, "policy": policy, "proof": proof}
    defaults |= {"review": review, "budget_usd": budget, "protect": protect and list(filter(None, protect))}
    given = {name: value for name, value in defaults.items() if value is not None}
    return {
        "setup": setup,
        "check": check,
        "base": base,
        "auto_merge": auto_merge,
        "trust_guests": trust_guests,
        "label": label,
        "pull_requests": pull_requests,
        "revisions": revisions,
        "copy_in": copy and list(filter(None, copy)),
        "variables": env or [],
        "defaults": given | ({"budget_usd": None} if budget == 0 else {}),
    }


def _on_top_of(project: "tenderhall.Project | None", changes: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Merges the changes into the project's variables, defaults and access, since the hall replaces those whole."""
    from tenderhall_base.wire.projects import Access

    variables = dict(project.variables if project else {})
    for name, has_value, value in (each.partition("=") for each in changes["variables"]):
        if has_value:
            variables[name] = value
        elif variables.pop(name, None) is None:
            raise Invalid(f"the project has no variable {name} to remove; to set one, write --env {name}=VALUE")
    defaults = (project.defaults.model_dump() if project else {}) | changes["defaults"]
    granted = access.changed(project.access if project else Access(), given).model_dump()
    return changes | {"variables": variables, "defaults": defaults, "access": granted}


def _found(hall: "tenderhall.Client", given: str) -> "tenderhall.Project | None":
    from tenderhall.repository_check import project_around
    from tenderhall_base.repository_addresses import located

    by_name = next((each for each in hall.projects() if each.name == given), None)
    is_a_place = given in (".", "..") or "/" in given or ":" in given
    return by_name or (project_around(hall, located(given)) if is_a_place else None)


def named(hall: "tenderhall.Client", given: str) -> "tenderhall.Project":
    if project := _found(hall, given):
        return project
    raise NotFound(
        f"{given} is no project; `tenderhall project list` shows them, and `tenderhall project add` makes one"
    )


def added(hall: "tenderhall.Client", given: str) -> "tenderhall.Project":
    """Returns the project of that name or at that place. If nobody has added it, it is added first."""
    from tenderhall_base.repository_addresses import located

    if not (found := _found(hall, given)):
        _require_a_repository(located(given), "", "")
    elif found.is_added:
        return _tried(hall, found)
    repo, folder = (found.repo, found.folder) if found else (given, "")
    return _tried(hall, hall.add_project(repo, folder=folder, wait=False))


def _require_a_repository(repo: str, folder: str, base: str | None) -> None:
    """A mistyped path must not become a project."""
    from tenderhall.config import settings
    from tenderhall_agents.workspaces.local_repository import Repository
    from tenderhall_base.repository_addresses import is_url, location

    if not is_url(repo):
        Repository(Path(location(repo, folder)), settings.load().environment).commit(base or "HEAD")


def _tried(hall: "tenderhall.Client", project: "tenderhall.Project") -> "tenderhall.Project":
    with waiting(f"Trying {project.name}"):
        while not project.settled:
            seen, project = project.log_length, hall.project(project.name, after=project.log_length, wait=20)
            for line in project.log[max(len(project.log) - (project.log_length - seen), 0) :]:
                tell(line)
    return project


def _description(project: "tenderhall.Project") -> str:
    def with_origin(field: str, command: str) -> str:
        return f"{command}  (found)" if field in project.guessed and command else command or "none"

    defaults = project.defaults.model_dump(exclude_defaults=True)
    merging = f"through pull requests, each with up to {project.revisions} revisions" if project.pull_requests else ""
    facts = {
        "repo": project.repo,
        "folder": project.folder,
        "base": project.base or "the branch that is checked out",
        "set-up": with_origin("setup", project.setup),
        "check": with_origin("check", project.check),
        "merging": "proven work lands by itself" if project.auto_merge else merging,
        "guests": "their verdicts are believed, with no second proof" if project.trust_guests else "",
        "forge": project.forge.url,
        "follows": project.label and f"the label {project.label}",
        "variables": ", ".join(project.variables),
        "copied in": ", ".join(project.copy_in),
        **access.facts(project.access),
        "hosts": ", ".join([*project.access.hosts, *(f"{host} (found)" for host in project.found_hosts)]),
        "defaults": ", ".join(f"{name} {value}" for name, value in defaults.items()),
    }
    lines = [f"{project.name} is {project.state}.", *(f"  {name:<11}{text}" for name, text in facts.items() if text)]
    return "\n".join([*lines, *filter(None, [project.note, project.forge.problem])]).rstrip()


@commands.command()
@options_of("given", access.access_options)
@options_of("changes", changes_to_a_project)
def add(
    changes: dict[str, Any],
    given: dict[str, Any],
    repo: Annotated[str, Argument(metavar="PATH|URL", help="A repository, or a folder in one.")] = ".",
    folder: Annotated[str, Option(metavar="PATH", help="The folder of a monorepo in which set-up and check run.")] = "",
    name: Annotated[str, Option(help="By default, its folder's.")] = "",
    runner: Annotated[str, Option(metavar="NAME", help="Try it on this runner.")] = "",
    as_json: AsJson = False,
) -> None:
    """Find a repository's set-up and check, and run both in a fresh workspace. Exits with 0 only if both pass."""
    from tenderhall_base.repository_addresses import is_url, located, location

    hall, repo = tenderhall.Client(), located(repo)
    if not runner:
        _require_a_repository(repo, folder, changes["base"])
    known = next((each for each in hall.projects() if location(each.repo, each.folder) == location(repo, folder)), None)
    wanted = _on_top_of(known, changes, given)
    project = _tried(hall, hall.add_project(repo, folder=folder, name=name, runner=runner, wait=False, **wanted))
    where = f"--project {project.name}" if is_url(repo) else "from inside it"
    advice = f"\nPost work with `tenderhall tender new TITLE` {where}."
    advice += "\n`tenderhall project trial --dry-run` shows what it costs to learn which agent is good at it."
    if runner and not project.trust_guests:
        advice += "\nThe hall's own runner proves a guest's work again. If it cannot, add --trust-guests."
    show_result(as_json, project, _description(project) + (advice if project.state == "ready" else ""))
    if as_json and project.state != "ready":
        tell(project.note)
    raise typer.Exit(0 if project.state == "ready" else 1)


@commands.command("list")
def list_projects(as_json: AsJson = False) -> None:
    """List the projects."""
    found = tenderhall.Client().projects()
    rows = ([each.name, each.state, f"{each.repo} {each.folder}", each.check] for each in found)
    empty = "No projects yet. `tenderhall project add` makes one."
    show_listing(as_json, {"projects": found}, ["name", "state", "repo", "check"], rows, empty)


@commands.command("show")
def show_project(project: Which = ".", as_json: AsJson = False) -> None:
    """Show a project, and what its last try found. By default, the one around the current folder."""
    found = named(tenderhall.Client(), project)
    show_result(as_json, found, _description(found))


@commands.command()
@options_of("given", access.access_options)
@options_of("changes", changes_to_a_project)
def edit(changes: dict[str, Any], given: dict[str, Any], project: Which = ".", as_json: AsJson = False) -> None:
    """Change a project. Its open tenders follow, and those that were held for a failing check go on."""
    hall = tenderhall.Client()
    found = named(hall, project)
    changed = hall.edit_project(found.name, **_on_top_of(found, changes, given))
    show_result(as_json, changed, _description(changed))
    if changed.state == "untried" and not as_json:
        show("`tenderhall project add` tries it again.")
    if (changes["label"] or changes["pull_requests"]) and not as_json:
        show("`tenderhall project sync` shows whether its forge answers.")


@commands.command()
def sync(project: Which = ".", as_json: AsJson = False) -> None:
    """Poll a project's forge now: its followed label, and its tenders' issues and pull requests."""
    hall = tenderhall.Client()
    with waiting("Asking the forge"):
        found = hall.sync_project(named(hall, project).name)
    show_result(as_json, found, f"{found.name} is up to date with {found.forge.url}")


@commands.command()
def remove(project: Which, as_json: AsJson = False) -> None:
    """Forget a project. Its repository and its past tenders stay."""
    hall = tenderhall.Client()
    name = named(hall, project).name
    hall.remove_project(name)
    show_result(as_json, {"status": "removed", "name": name}, f"Removed the project {name}.")
