"""Arguments that several commands share."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, BadParameter, Option

from tenderhall.cli import completing
from tenderhall.cli.output import show, show_json, tell

if TYPE_CHECKING:
    from tenderhall import Tender

_SECONDS_IN = {"s": 1, "m": 60, "h": 3_600, "d": 86_400}


def full_id(given: str) -> str:
    return f"TENDER-{given}" if given.isdigit() else given


def span_in_seconds(given: str) -> float:
    if span := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd])", given.strip().lower()):
        return float(span[1]) * _SECONDS_IN[span[2]]
    raise BadParameter(f"{given!r} is not a span such as 90m, 2h or 3d")


def _moment(given: str) -> datetime:
    try:
        with suppress(BadParameter):
            return datetime.now(UTC) + timedelta(seconds=span_in_seconds(given))
        is_a_day = re.fullmatch(r"\d{4}-\d\d-\d\d", given.strip())
        return datetime.fromisoformat(given.strip() + "T23:59:59" * bool(is_a_day)).astimezone()
    except (ValueError, OverflowError):
        raise BadParameter(
            f"{given!r} is neither a span such as 90m, 2h or 3d, nor a time such as 2030-01-31T17:00"
        ) from None


PolicyName = Literal["thrifty", "balanced", "best"]
TenderId = Annotated[
    str, Argument(metavar="ID", parser=full_id, autocompletion=completing.tenders, help="TENDER-n, or only n.")
]
AgentName = Annotated[str, Argument(autocompletion=completing.agents, help="The agent.")]
Limit = Annotated[int, Option(help="How many to list.")]
Cursor = Annotated[str | None, Option(help="Go on from an earlier page.")]
Lane = Annotated[str, Option(help="Which agents it is for.")]
Repo = Annotated[str, Option(metavar="PATH|URL", help="A git repository on this host, or one to clone and push to.")]
Base = Annotated[
    str, Option(metavar="BRANCH", help="Where work starts. By default, the project's base or the current branch.")
]
Check = Annotated[str, Option(metavar="CMD", help="A shell command that must pass. By default, the project's.")]
Protect = Annotated[list[str] | None, Option(metavar="GLOB", help="Changes to these files are undone.")]
ProofKind = Annotated[
    Literal["tests", "check"] | None,
    Option(case_sensitive=False, help="`check` closes on a passing check alone. By default, tests must prove it."),
]
OnlyAgent = Annotated[str, Option(metavar="NAME", autocompletion=completing.agents, help="Only this agent may do it.")]
Manual = Annotated[bool, Option("--manual", help="Leave it for a claim or a dispatch.")]
Reason = Annotated[str, Option(help="Kept with the tender.")]
Budget = Annotated[float | None, Option(metavar="USD", help="For all its attempts, reviews and sub-tenders together.")]
TokenBudget = Annotated[int | None, Option(metavar="N", help="The same, in tokens.")]
After = Annotated[
    list[str] | None,
    Option(
        metavar="ID",
        autocompletion=completing.tenders,
        help="Wait until this tender has closed, and build on its work.",
    ),
]
AwardPolicy = Annotated[PolicyName | None, Option(case_sensitive=False, help="By default, the lane's.")]
Deadline = Annotated[
    datetime | None, Option(metavar="WHEN", parser=_moment, help="Such as 2h, or a local date or time. Then it fails.")
]


def starting_point(repo: str, base: str = "") -> dict[str, str]:
    """A tender's `repo` and `base`."""
    if not repo:
        return {"repo": "", "base": base}
    from tenderhall import Client, inspecting, settings
    from tenderhall_base.repositories import located

    return inspecting.starting_point(Client(), located(repo), base, settings.load(), tell)


def project_here() -> str:
    """The path of the project around the current folder, if there is one."""
    from tenderhall_base import repositories

    here = repositories.located(".")
    if not repositories.checked_out(here):
        return ""
    from tenderhall import Client
    from tenderhall.inspecting import project_around

    if project := project_around(Client(), here):
        tell(f"This is for the project {project.name}. With --no-repo the agent would start in an empty folder.")
        return repositories.location(project.repo, project.folder)
    tell("This repository is no project, so the agent starts in an empty folder. `--repo .` gives it the repository.")
    return ""


def conclude(tender: "Tender", as_json: bool) -> None:
    from tenderhall.cli.describing import conclusion

    if as_json:
        show_json(tender)
    else:
        show(conclusion(tender))
