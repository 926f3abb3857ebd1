"""Commands that read tenders: `list`, `show`, `follow`, `diff` and `files`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import tenderhall
from tenderhall.cli.common.arguments import Cursor, Limit, TenderId, conclude
from tenderhall.cli.common.help import Commands
from tenderhall.present.terminal import AsJson, show, show_json, show_result, show_table, tell, warn
from tenderhall_base.errors import Invalid

commands = Commands()


@commands.command("list")
def list_tenders(
    status: Annotated[str, Option(help="Only tenders in this state.")] = "",
    limit: Limit = 50,
    cursor: Cursor = None,
    as_json: AsJson = False,
) -> None:
    """List tenders, newest first."""

    if status and status.lower() not in list(tenderhall.Status):
        raise Invalid(f"--status must be one of {', '.join(tenderhall.Status)}")
    page = tenderhall.Client().tenders(status=status.lower(), limit=limit, cursor=cursor)
    if as_json:
        return show_json(page)
    rows = ([t.id, ", ".join(filter(None, [t.status, t.merge_label])), t.lane, t.holder, t.title] for t in page.tenders)
    empty = f"No tender is {status}." if status else "No tenders yet. `tenderhall tender new TITLE` posts one."
    show_table(["id", "status", "lane", "holder", "title"], rows, empty)
    if page.next:
        tell(f"There are {page.count} in all. For more, add --cursor {page.next}")
    return None


@commands.command("show")
def show_tender(tender_id: TenderId, as_json: AsJson = False) -> None:
    """Show a tender with the evidence of each attempt."""
    from tenderhall.present.tenders import description

    tender = tenderhall.Client().tender(tender_id)
    show_result(as_json, tender, description(tender))


@commands.command()
def follow(tender_id: TenderId, as_json: AsJson = False) -> None:
    """Print the whole transcript of each attempt, live if one is running."""
    from tenderhall.cli.tender.live_view import Follower

    conclude(Follower(tenderhall.Client(), tender_id, in_full=True).until_settled(), as_json)


@commands.command()
def diff(
    tender_id: TenderId,
    attempt: Annotated[int | None, Option(help="By default, the tender's work, or the last change.")] = None,
    since: Annotated[bool, Option("--since", help="Only what it changed in the work that it went on from.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print what an attempt changed in the repository."""
    from tenderhall.api.operator import OperatorClient
    from tenderhall.present.diffs import show_diff
    from tenderhall_base.wire.runs import PATCH_IS_CUT

    hall = OperatorClient()
    tender = hall.tender(tender_id)
    made = [run for run in tender.runs if run.is_attempt and run.commit and attempt in (None, run.attempt)]
    if not made:
        who = f"{tender.id} has no attempt" + ("" if attempt is None else f" {attempt}")
        raise Invalid(f"{who} that made a commit" if tender.repo else f"{tender.id} has no repository, and so no diff")
    run = tender.work if tender.work in made else made[-1]
    in_git = f"`git diff {run.base[:10]} {run.commit[:10]}` in {tender.repo}"
    if not run.patch:
        raise Invalid(f"the hall has no diff of attempt {run.attempt}; try {in_git}")
    if since and not run.own_patch:
        raise Invalid(f"attempt {run.attempt} did not go on from stored work, so all of its diff is new")
    patch = hall.diff(run.model_copy(update={"patch": run.own_patch}) if since else run)
    is_cut = patch.endswith(f"\n{PATCH_IS_CUT}")
    if as_json:
        show_json(run.model_dump(include={"tender", "attempt", "base", "commit"}) | {"diff": patch, "is_cut": is_cut})
    else:
        show_diff(patch)
    if is_cut:
        warn(f"the diff is cut short; {in_git} has all of it")


@commands.command()
def files(
    tender_id: TenderId, folder: Annotated[Path, Argument(help="Where to save them.")], as_json: AsJson = False
) -> None:
    """Save the files that the last attempt made. It overwrites none, and exits with 1 if any is missing."""
    hall = tenderhall.Client()
    run = next((run for run in reversed(hall.tender(tender_id).runs) if run.files), None)
    if run is None:
        raise Invalid(f"no attempt at {tender_id} has stored files")
    targets = {(folder / file.path).resolve(): file for file in run.files if file.kept}
    if clash := next((t for t in targets if t.exists() or not t.is_relative_to(folder.resolve())), None):
        raise Invalid(f"will not write {clash}; choose an empty folder")
    for target, file in targets.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(hall.file(file.sha256))
        if not as_json:
            show(str(target))
    if as_json:
        show_json({"files": list(map(str, targets))})
    if missing := run.unstored or ", ".join(file.path for file in run.files if not file.kept):
        raise Invalid(
            f"the hall could not store {missing}; they are in kept/{run.id} of the runner {run.runner}'s home"
        )
