"""The rulings on one run under the charter in force, and their record."""

import contextlib
import threading
from collections.abc import Sequence

from tenderhall_agents.federation.client import FederationClient
from tenderhall_agents.process.cancellation import unless_stopped
from tenderhall_agents.process.transcript import Recorder
from tenderhall_base.errors import HallError
from tenderhall_base.llm.ollama import Ollama, OllamaConfig
from tenderhall_base.wire.agents.roster import Lease
from tenderhall_base.wire.gates import Finding, Gate, Ruling
from tenderhall_base.wire.runs import Telemetry
from tenderhall_constitution import charter_file, gates
from tenderhall_constitution.charter_schema import Charter
from tenderhall_constitution.second_look import SecondLook
from tenderhall_constitution.tool_effects import Place, Touch


class Gatekeeper:
    def __init__(
        self,
        lease: Lease,
        client: FederationClient,
        ollama: OllamaConfig,
        place: Place,
        recorder: Recorder,
        stop: threading.Event,
    ) -> None:
        self.lease, self.client, self.place, self.recorder, self.stop = lease, client, place, recorder, stop
        self._ollama = ollama
        self._charter = lease.charter
        self.telemetry = Telemetry()
        self.waived: list[Touch] = []  # The operator has approved the calls that wrote these.

    @property
    def charter(self) -> Charter:
        return charter_file.parse(self._charter)

    def refresh(self) -> Charter:
        """Fetches the charter, since an edit applies to started runs too. If that fails, the last known one holds."""
        with contextlib.suppress(HallError):
            self._charter = self.client.charter()
        return self.charter

    def rule(self, gate: Gate, about: str, findings: Sequence[Finding], for_the_model: str = "") -> Ruling:
        """Returns a ruling. A model is asked only if the charter wants that and the fixed rules do not prohibit."""
        ruling = gates.rule(self.charter, gate, about, findings)
        look = SecondLook(Ollama(self._ollama), self.charter.gates, gate)
        if look.is_wanted and for_the_model.strip() and ruling.verdict != "Prohibited":
            unless_stopped(look.take(self.recorder.without_secrets(for_the_model)), self.stop)
            ruling = gates.rule(self.charter, gate, about, [*findings, *look.findings])
            ruling.tokens = look.tokens
        return ruling

    def record(self, ruling: Ruling) -> int:
        seen = self.telemetry
        seen.constrained += ruling.verdict == "Constrained"
        seen.prohibited += ruling.verdict == "Prohibited"
        seen.risk = max(seen.risk, ruling.score)
        return self.recorder.add_ruling(ruling)
