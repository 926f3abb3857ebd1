"""The output gate: a run's report and its change, before either leaves the run."""

from collections.abc import Mapping
from dataclasses import replace

from tenderhall_agents.gating.gatekeeper import Gatekeeper
from tenderhall_agents.harnesses.harness import Attempt
from tenderhall_agents.verdicts import Judgement
from tenderhall_base.scrubbing import scrub
from tenderhall_base.text import REDACTED
from tenderhall_base.wire.gates import Ruling
from tenderhall_base.wire.runs import Verdict
from tenderhall_constitution import gates

_READ_OF_A_FILE = 1_000_000  # characters; the hall's own secrets are looked for in all of it
_IN_ITS_OWN_WORDS = (Verdict.BLOCKED, Verdict.REFUSED)


class OutputGate:
    def __init__(self, keeper: Gatekeeper) -> None:
        self._keeper = keeper
        self._on_report: Ruling | None = None
        self._stops: list[Ruling] = []

    def take_report(self, attempt: Attempt) -> None:
        keeper = self._keeper
        attempt.report, attempt.reason = scrub(attempt.report), scrub(attempt.reason)
        redacted = [gates.REDACTED_A_SECRET] * (REDACTED in attempt.report)
        ruling = keeper.rule(
            "output", "report", gates.in_report(keeper.refresh(), attempt.report) + redacted, attempt.report
        )
        if ruling.findings or ruling.tokens:
            keeper.record(ruling)
        if not ruling.passes:
            self._on_report = ruling
            self._stops.append(ruling)

    def lets_out(self, added: Mapping[str, str]) -> bool:
        """Whether a change may be stored. `added` has the new lines of each file that changed."""
        keeper = self._keeper
        read = {path: lines[:_READ_OF_A_FILE] for path, lines in added.items()}
        findings = gates.in_change(keeper.charter, read, keeper.place, keeper.waived)
        for path in (path for path, lines in added.items() if keeper.recorder.holds_a_secret(lines)):
            findings.append(gates.leak(keeper.charter, f"{path[:200]} holds"))
        for finding in findings:
            finding.why = keeper.recorder.safe(finding.why, 2_000)
        ruling = keeper.rule(
            "output", "change", findings, "\n".join(f"{path}:\n{lines}" for path, lines in read.items())
        )
        keeper.record(ruling)
        self._stops += [] if ruling.passes else [ruling]
        return ruling.verdict != "Prohibited"

    @property
    def prohibition(self) -> Judgement | None:
        """A review, an answer to mail or a team's part is not held for a person, so there any doubt stops it."""
        lease = self._keeper.lease
        can_be_held = lease.run.kind != "review" and not (lease.tender.answers or lease.tender.is_team_part)
        stop = next((each for each in self._stops if each.verdict == "Prohibited" or not can_be_held), None)
        return Judgement(Verdict.PROHIBITED, f"Stopped, since {stop.account}.") if stop else None

    @property
    def doubts(self) -> list[str]:
        return [each.account for each in self._stops]

    def withholding(self, judgement: Judgement, attempt: Attempt) -> Judgement:
        """Unless the work is held for the operator, a report that it doubts is withheld."""
        if self._on_report and judgement.verdict not in (Verdict.PASSED, Verdict.REVIEW):
            follow = f"tenderhall tender follow {self._keeper.lease.tender.id}"
            attempt.report = f"The output gate withheld the report; `{follow}` shows it."
            return replace(judgement, reason=attempt.report) if judgement.verdict in _IN_ITS_OWN_WORDS else judgement
        return judgement
