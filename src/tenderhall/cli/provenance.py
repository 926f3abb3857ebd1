"""The `why`, `audit` and `provenance` commands."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from tenderhall.cli.common import completion
from tenderhall.cli.common.help import Commands
from tenderhall.present.terminal import AsJson, full_id, show, show_json, show_result, show_table, tell, waiting, warn
from tenderhall_base.errors import Invalid

if TYPE_CHECKING:
    from tenderhall_base.wire.provenance import Audit

top_level = Commands()
audit = Commands("Check that the hall's records are as they were written.")
commands = Commands("Export and query the hall's PROV-O graph.")


@top_level.command()
def why(
    subject: Annotated[
        str,
        Argument(
            autocompletion=completion.tenders,
            help="TENDER-n, a commit or branch, FILE:LINE, MEM-n, ASK-n, a run or a decision.",
        ),
    ],
    repo: Annotated[Path, Option(help="Where git is asked about a name such as HEAD.")] = Path(),
    as_json: AsJson = False,
) -> None:
    """Tell who did it, why they got the job, what they were told, and what checked it."""
    from tenderhall.api import why_lookup

    story = why_lookup.why(subject, repo)
    if as_json:
        return show_json(story)
    show(story.summary)
    day = ""
    for line in story.lines:
        if line.ts[:10] != day:
            show(f"\n{(day := line.ts[:10])} (UTC)")
        show(f"  {line.ts[11:19]}  {line.text}")
    warn(story.problem)
    if any("was told" in line.text for line in story.lines):
        tell(f"\n`tenderhall tender follow {story.tender}` prints each prompt and tool call in full.")
    return None


def _warn_if_stale(headers: Mapping[str, str]) -> None:
    if cause := headers.get("X-Tenderhall-Stale"):
        warn(f"the newest events may be missing: {cause}")


def _verified(head: str = "") -> "Audit":
    from tenderhall.api import provenance
    from tenderhall_base.wire.provenance import Audit

    with waiting("Verifying the records"):
        return provenance.connect().get("/audit", Audit, head=head)


@audit.command()
def verify(
    head: Annotated[str | None, Option(help="A head that you kept, or a file that holds one.")] = None,
    as_json: AsJson = False,
) -> None:
    """Name the first record that is altered or missing. Exits with 0 only if there is none."""
    from tenderhall_base.files_and_disk import read_text

    kept = read_text(Path(head)) if head and os.path.isfile(head) else head  # noqa: PTH113
    if kept is not None and not kept.strip():
        raise Invalid("the kept head is empty, so it would prove nothing")
    found = _verified((kept or "").strip())
    if as_json:
        show_json(found)
    elif found.valid:
        show(f"All {found.records} records are whole{', and the kept head is among them' if kept else ''}.")
        show(f"Head: {found.head}")
    else:
        show(f"FAIL: {found.problem}")
    if found.unchecked:
        warn(f"they were not compared with federation's event log: {found.unchecked}")
    raise typer.Exit(not found.valid)


@audit.command("head")
def print_head(as_json: AsJson = False) -> None:
    """Verify the records, and print the head to keep where this host cannot change it."""
    if not (found := _verified()).valid:
        raise Invalid(f"there is no head worth keeping: {found.problem}")
    show_result(as_json, found, found.head)


@audit.command()
def rebuild(
    force: Annotated[bool, Option("--force", help="Even if they are whole, and differ from that log.")] = False,
    as_json: AsJson = False,
) -> None:
    """Drop provenance's records and take them anew from federation's event log."""
    from tenderhall.api import provenance
    from tenderhall_base.wire.provenance import Audit

    with waiting("Rebuilding the records"):
        found = provenance.connect().post("/rebuild", Audit, force=force)
    words = f"Rebuilt {found.records} records. Check them against a head that you kept.\nHead: {found.head}"
    show_result(as_json, found, words)


@commands.command()
def export(
    tender: Annotated[
        str, Argument(metavar="ID", parser=full_id, autocompletion=completion.tenders, help="Only this tender.")
    ] = "",
    syntax: Annotated[str, Option("--format", help="turtle or json-ld.")] = "turtle",
    as_json: Annotated[bool, Option("--json", help="Print JSON-LD, whatever the format.")] = False,
) -> None:
    """Print the graph as PROV-O."""
    from tenderhall.api import provenance
    from tenderhall_base.wire.common import valid
    from tenderhall_base.wire.provenance import Export

    request = valid(Export, format="json-ld" if as_json else syntax, tender=tender)
    with provenance.connect().streaming("/export", request) as response:
        _warn_if_stale(response.headers)
        for chunk in response.iter_bytes():
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()  # A closed pipe is then noticed here, where it ends the command quietly.


@commands.command()
def sparql(
    query: Annotated[str, Argument(help="The query, or - for stdin. prov:, th: and rdfs: are known.")],
    as_json: AsJson = False,
) -> None:
    """Ask a read-only SPARQL query."""
    from tenderhall.api import provenance
    from tenderhall_base.files_and_disk import decoded
    from tenderhall_base.wire.common import valid
    from tenderhall_base.wire.provenance import Sparql

    text = decoded(sys.stdin.buffer.read(), "stdin") if query == "-" else query
    with waiting("Querying"):
        response = provenance.connect().send("POST", "/sparql", valid(Sparql, query=text))
    _warn_if_stale(response.headers)
    if as_json or "json" not in response.headers["content-type"]:
        return show(response.text)
    if "boolean" in (answer := response.json()):
        return show("yes" if answer["boolean"] else "no")
    names, rows = answer["head"]["vars"], answer["results"]["bindings"]
    return show_table(names, ([row.get(name, {}).get("value", "") for name in names] for row in rows))
