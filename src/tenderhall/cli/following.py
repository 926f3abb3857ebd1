"""Showing a tender: live while it is worked on, and whole afterwards."""

import textwrap
import time

from tenderhall.cli.output import tell
from tenderhall.client import Client
from tenderhall_base.errors import Forbidden, Unavailable
from tenderhall_base.text import clip, headline
from tenderhall_base.wire.runs import Entry, Run
from tenderhall_base.wire.tenders import Status, Tender

_POLL_SECONDS = 0.1
_OUTAGE_PATIENCE = 120.0


class Follower:
    def __init__(self, hall: Client, tender_id: str, *, skip: list[Run] | None = None, in_full: bool = False) -> None:
        self._hall, self._tender_id, self._in_full = hall, tender_id, in_full
        self._told = {run.id for run in skip or []}
        self._positions: dict[str, int] = {}
        self._note = ""

    def until_settled(self) -> Tender:
        """Waits out a restart of the hall."""
        last_answer = time.monotonic()
        while True:
            try:
                if tender := self._step():
                    return tender
                last_answer = time.monotonic()
            except Unavailable as error:
                if time.monotonic() - last_answer > _OUTAGE_PATIENCE:
                    raise
                self._tell_once(f"waiting for the hall: {error}")
            except KeyboardInterrupt:
                tell(f"\n{self._tender_id} goes on. `tenderhall tender cancel {self._tender_id}` stops it.")
                raise

    def _step(self) -> Tender | None:
        tender = self._hall.tender(self._tender_id)
        for run in tender.runs:
            if run.state != "queued" and run.id not in self._told:
                if not self._tell_transcript(run) and run.state == "ended":
                    self._told.add(run.id)
                    tell(textwrap.indent("\n".join(_ending(run)), "  "))
                return None
        if tender.settled:
            return tender
        if tender.status == Status.MINTED:
            self._tell_once(tender.note or "waiting for a claim or a dispatch")
        time.sleep(_POLL_SECONDS)
        return None

    def _tell_once(self, note: str) -> None:
        if note != self._note:
            self._note = note
            tell(f"{self._tender_id} is {note}")

    def _tell_transcript(self, run: Run) -> bool:
        """Whether there was more of it."""
        if run.id not in self._positions:
            self._positions[run.id] = 0
            tell(f"Attempt {run.attempt}, by {run.agent}")
        try:
            entries = self._hall.transcript(run.id, after=self._positions[run.id], wait=10).entries
        except Forbidden:  # another agent's run: its ending is public, its transcript is not
            time.sleep(_POLL_SECONDS)
            return False
        for entry in entries:
            self._positions[run.id] = entry.n
            if text := self._text_of(entry):
                tell(textwrap.indent(text, f"  {entry.kind:>6} | ", lambda _: True))
        return bool(entries)

    def _text_of(self, entry: Entry) -> str:
        if self._in_full or entry.kind not in ("prompt", "tool", "result"):
            return entry.text.rstrip()
        return "" if entry.kind == "prompt" else headline(entry.text, 110)


def _ending(run: Run) -> list[str]:
    tokens = run.input_tokens + run.output_tokens
    lines = [f"{run.verdict or run.state}: {run.reason}".removesuffix(": ")]
    if tokens:
        lines.append(f"cost: ${run.cost_usd:.4f}, {tokens} tokens")
    for denial in run.denials:
        lines += [f"denied: {denial.tool} {headline(denial.input)}", f"  to allow it: {denial.remedy}"]
    return lines


def conclusion(tender: Tender) -> str:
    """The state of the tender, and what the reader can do about it."""
    lines = [
        f"{tender.id} is {'in ' * (tender.status == Status.REVIEW)}{tender.status}"
        + (f": {tender.note}" if tender.note else ".")
    ]
    run = tender.runs[-1] if tender.runs else None
    if run and run.commit and tender.status in (Status.CLOSED, Status.REVIEW):
        lines += [run.diff_summary, f"The work is on the branch {run.branch} in {tender.repo}"]
        lines.append(f"  git diff {run.base[:10]} {run.branch}")
    if run and run.files:
        lines.append(f"It made {len(run.files)} file(s): tenderhall tender files {tender.id} FOLDER")
    if tender.status == Status.REVIEW:
        lines.append(
            f'Next: tenderhall tender accept {tender.id}, or tenderhall tender reject {tender.id} --reason "..."'
        )
    if tender.status in (Status.BLOCKED, Status.FAILED):
        lines.append(f'To try again: tenderhall dispatch {tender.id} --note "..."')
    return "\n".join(lines)


def description(tender: Tender) -> str:
    facts = {
        "lane": tender.lane,
        "holder": tender.holder,
        "repo": tender.repo and f"{tender.repo} ({tender.base or 'HEAD'})",
        "check": tender.check,
        "protect": ", ".join(tender.protect),
        "after": ", ".join(tender.after),
        "failures": f"{tender.failures} of {tender.attempts} allowed",
        "cost": f"${tender.cost_usd:.4f}" + (f" of ${tender.budget_usd:g}" if tender.budget_usd else ""),
        "acceptance": tender.acceptance,
    }
    lines = [f"{tender.id}: {tender.title}", *(f"  {name:<11}{value}" for name, value in facts.items() if value)]
    if tender.body:
        lines += ["", tender.body]
    for run in tender.runs:
        details = [*_ending(run), run.branch and f"branch: {run.branch}"]
        details += [f"file: {file.path} ({file.size} bytes)" for file in run.files]
        for label, text in (("check output", clip(run.check_output, 2_000)), ("report", run.report)):
            details.append(text.strip() and f"{label}:\n{textwrap.indent(text.rstrip(), '  ')}")
        heading = f"Attempt {run.attempt}" if run.attempt else "Queued"
        lines += ["", f"{heading}, by {run.agent}", textwrap.indent("\n".join(filter(None, details)), "  ")]
    if tender.evidence and not any(run.state == "ended" for run in tender.runs):
        lines += ["", tender.evidence]
    return "\n".join([*lines, "", conclusion(tender)])
