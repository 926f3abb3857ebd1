"""The output gate, which rules on a run's report and its change before either leaves the run."""

import re
from collections.abc import Mapping
from dataclasses import replace

from tenderhall_agents.attempt import Attempt
from tenderhall_agents.gates.gatekeeper import Gatekeeper
from tenderhall_agents.proof.verdicts import Judgement
from tenderhall_agents.report_markers import WITHHELD
from tenderhall_base.redaction import scrub
from tenderhall_base.text import REDACTED
from tenderhall_base.wire.gates import Ruling
from tenderhall_base.wire.verdicts import HALTS, Verdict
from tenderhall_constitution import gates

_READ_OF_A_FILE = 1_000_000  # characters; the hall's own secrets are looked for in all of it


class OutputGate:
    def __init__(self, gatekeeper: Gatekeeper) -> None:
        self._gatekeeper = gatekeeper
        self._on_report: Ruling | None = None
        self._stops: list[Ruling] = []

    def take_report(self, attempt: Attempt, plan: str = "") -> None:
        gatekeeper = self._gatekeeper
        attempt.report, attempt.reason = scrub(attempt.report), scrub(attempt.reason)
        if gatekeeper.lease.tender.peer:
            attempt.report = self._without_paths(attempt.report)
        attempt.commit_message = scrub(attempt.commit_message)
        public = "\n\n".join(filter(None, [attempt.report, attempt.commit_message, scrub(plan)]))
        findings = gates.in_report(gatekeeper.refresh(), public)
        if REDACTED in public:
            findings = [*findings, gates.REDACTED_A_SECRET]
        ruling = gatekeeper.rule("output", "report", findings, public)
        if ruling.findings or ruling.tokens:
            gatekeeper.record(ruling)
        if not ruling.passes:
            self._on_report = ruling
            self._stops.append(ruling)

    def _without_paths(self, text: str) -> str:
        """A peer is not told where things are on this host. A path in the workspace becomes a relative one."""
        place = self._gatekeeper.place
        text = text.replace(f"{place.workspace}/", "")
        names = {place.user: "~", place.hall: "[hall]", place.repo: "[repository]", place.workspace: "."}
        for folder in sorted(filter(None, names), key=lambda each: -len(each.parts)):
            if folder.name:
                text = re.sub(rf"(?<![\w.-]){re.escape(str(folder))}(?![\w-])", names[folder], text)
        return text

    def lets_out(self, added: Mapping[str, str]) -> bool:
        """Returns whether a change may be stored. `added` has the new lines of each file that changed."""
        gatekeeper = self._gatekeeper
        read = {path: lines[:_READ_OF_A_FILE] for path, lines in added.items()}
        findings = gates.in_change(gatekeeper.charter, read, gatekeeper.place, gatekeeper.waived)
        for path in (path for path, lines in added.items() if gatekeeper.recorder.holds_a_secret(lines)):
            findings.append(gates.leak(gatekeeper.charter, f"{path[:200]} holds"))
        for finding in findings:
            finding.why = gatekeeper.recorder.safe(finding.why, 2_000)
        text = "\n".join(f"{path}:\n{lines}" for path, lines in read.items())
        ruling = gatekeeper.rule("output", "change", findings, text)
        gatekeeper.record(ruling)
        if not ruling.passes:
            self._stops.append(ruling)
        return ruling.verdict != "Prohibited"

    @property
    def prohibition(self) -> Judgement | None:
        """A review, an answer to mail or a team's part is not held for a person, so there any doubt stops it."""
        lease = self._gatekeeper.lease
        can_be_held = lease.run.kind != "review" and not (lease.tender.answers or lease.tender.is_team_part)
        stop = next((each for each in self._stops if each.verdict == "Prohibited" or not can_be_held), None)
        return Judgement(Verdict.PROHIBITED, f"Stopped, since {stop.account}.") if stop else None

    @property
    def doubts(self) -> list[str]:
        return [each.account for each in self._stops]

    def withholding(self, judgement: Judgement, attempt: Attempt) -> Judgement:
        """Withholds a report that the gate doubts, unless the work is held for the operator."""
        if self._on_report and judgement.verdict not in (Verdict.PASSED, Verdict.REVIEW):
            follow = f"tenderhall tender follow {self._gatekeeper.lease.tender.id}"
            attempt.report, attempt.commit_message = f"{WITHHELD}; `{follow}` shows it.", ""
            if judgement.verdict == Verdict.BLOCKED and self._gatekeeper.lease.tender.peer:
                judgement = replace(judgement, hold="clearance")  # The peer cannot answer what it may not read.
            return replace(judgement, reason=attempt.report) if judgement.verdict in HALTS else judgement
        return judgement
