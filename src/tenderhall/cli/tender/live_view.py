"""The follower, which prints a tender's runs live until the tender settles."""

import textwrap
import time

import typer

from tenderhall.cli.common.arguments import conclude
from tenderhall.client import Client
from tenderhall.present.tenders import ending, opening
from tenderhall.present.terminal import show, tell, waiting
from tenderhall_base.errors import Forbidden, Unavailable
from tenderhall_base.text import clip, headline
from tenderhall_base.wire.runs import Entry, Run
from tenderhall_base.wire.tenders import Status, Tender

_POLL_SECONDS = 0.1
_OUTAGE_PATIENCE = 120.0
_OF_A_FAILURE = 1_500


class Follower:
    def __init__(self, hall: Client, tender_id: str, *, skip: list[Run] | None = None, in_full: bool = False) -> None:
        self._hall, self._tender_id, self._in_full = hall, tender_id, in_full
        self._told = {run.id for run in skip or []}
        self._positions: dict[str, int] = {}
        self._note = ""

    def until_settled(self) -> Tender:
        with waiting(f"Following {self._tender_id}"):
            return self._follow()

    def _follow(self) -> Tender:
        """Polls until the tender settles, and waits out a restart of the hall."""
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
                if not self._tell_transcript(tender, run) and run.state == "ended":
                    self._told.add(run.id)
                    tell(textwrap.indent("\n".join(ending(run)), "  "))
                return None
        if tender.settled:
            return tender
        if tender.waiting == "team" and (parts := [each for each in tender.children if each not in self._told]):
            self._told.add(parts[0])
            tell(f"{parts[0]}: {self._hall.tender(parts[0]).title}")
            Follower(self._hall, parts[0], in_full=self._in_full)._follow()
        elif tender.waiting == "plan":
            self._tell_once(f"under way: {tender.note}")
        elif tender.status == Status.MINTED:
            self._tell_once(tender.note or "waiting for a claim or a dispatch")
        elif tender.runs and tender.runs[-1].proves and tender.runs[-1].state == "queued":
            self._tell_once(tender.note)
        elif tender.landing and tender.landing.place > 1:
            self._tell_once(f"in the merge queue: {tender.merge_label}")
        elif tender.reviewing and tender.runs[-1:] and tender.runs[-1].state == "ended" and tender.note:
            self._tell_once(f"in review: {tender.note}")
        time.sleep(_POLL_SECONDS)
        return None

    def _tell_once(self, note: str) -> None:
        if note != self._note:
            self._note = note
            tell(f"{self._tender_id} is {note}")

    def _tell_transcript(self, tender: Tender, run: Run) -> bool:
        """Prints the new entries of a run's transcript. Returns whether there were any."""
        if run.id not in self._positions:
            self._positions[run.id] = 0
            tell("\n  ".join(opening(tender, run)))
        try:
            found = self._hall.transcript(run.id, after=self._positions[run.id], wait=10)
        except Forbidden:  # The ending of another agent's run is public, but its transcript is not.
            time.sleep(_POLL_SECONDS)
            return False
        if found.expired:
            tell(f"  {found.expired}")
        for entry in found.entries:
            self._positions[run.id] = entry.n
            if text := self._text_of(entry):
                tell(textwrap.indent(text, f"  {entry.kind:>6} | ", lambda _: True))
        return bool(found.entries)

    def _text_of(self, entry: Entry) -> str:
        if self._in_full or entry.kind not in ("system", "prompt", "tool", "result"):
            return entry.text.rstrip()
        if entry.has_failed:  # The first line often has only the exit code.
            return clip(entry.text.rstrip(), _OF_A_FAILURE)
        return "" if entry.kind in ("system", "prompt") else headline(entry.text, 110)


def follow_a_new_tender(hall: Client, tender: Tender, as_json: bool, *, aim: str) -> None:
    """Exits with 0 only if the tender settles in the status `aim`."""
    tell(f"Minted {tender.id}: {tender.title}")
    tender = Follower(hall, tender.id).until_settled()
    if tender.work and tender.status == "review" and not as_json:
        show(tender.work.report.strip() + "\n")
    conclude(tender, as_json)
    raise typer.Exit(0 if tender.status == aim else 1)
