"""`tenderhall tender list`, `show`, `follow` and `files`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import tenderhall
from tenderhall.cli.arguments import TenderId, conclude
from tenderhall.cli.output import AsJson, show, show_json, show_table, tell
from tenderhall_base.errors import Invalid

commands = typer.Typer()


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
    from tenderhall.cli.describing import description

    tender = tenderhall.Client().tender(tender_id)
    if as_json:
        show_json(tender)
    else:
        show(description(tender))


@commands.command()
def follow(tender_id: TenderId) -> None:
    """Print the whole transcript of each attempt, live if one is running."""
    from tenderhall.cli.following import Follower

    conclude(Follower(tenderhall.Client(), tender_id, in_full=True).until_settled(), as_json=False)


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
