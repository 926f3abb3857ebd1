"""A client for the operator's routes of federation that the public client leaves out."""

from tenderhall.client import Client
from tenderhall_base.errors import Conflict
from tenderhall_base.http.client import segment
from tenderhall_base.wire.agents.roster import Admission, Agent, Runner, Runners, RunnerToken, Switch
from tenderhall_base.wire.common import Done, Receipt, valid
from tenderhall_base.wire.operations.status import Digest, Need, Needs
from tenderhall_base.wire.runs import Run
from tenderhall_base.wire.tenders import Remark, Tender


class OperatorClient(Client):
    def needs(self, limit: int | None = None) -> Needs:
        return self._hall.get("/needs", Needs, limit=limit)

    def digest(self, hours: float) -> Digest:
        return self._hall.get("/digest", Digest, hours=hours)

    def decide(self, need: Need, *, is_yes: bool, reason: str) -> Tender:
        """Answers a need for a review or a permission. If the tender has moved on since, nothing is done."""
        yes, no = ("accept", "reject") if need.kind == "review" else ("approve", "cancel")
        path = f"/tenders/{segment(need.id)}/{yes if is_yes else no}"
        return self.tender(self._hall.post(path, Receipt, valid(Remark, reason=reason), need=need.key).id)

    def approve_as_shown(self, shown: Tender) -> Tender:
        """Approves a tender unless its budget has changed. The need is read first, so a later change voids it too."""
        need = next((each for each in self.needs().needs if (each.kind, each.id) == ("permission", shown.id)), None)
        if self.tender(shown.id).budget_usd != shown.budget_usd:
            raise Conflict(f"the budget of {shown.id} has changed meanwhile; look at it again")
        return self.decide(need, is_yes=True, reason="") if need else self.approve(shown.id)

    def switch(self, agent: str, *, enabled: bool) -> Agent:
        return self._hall.post(f"/agents/{segment(agent)}/switch", Agent, Switch(enabled=enabled))

    def runners(self) -> list[Runner]:
        return self._hall.get("/runners", Runners).runners

    def admit(self, runner: str, agents: list[str]) -> RunnerToken:
        return self._hall.post(f"/runners/{segment(runner)}/token", RunnerToken, Admission(agents=agents))

    def revoke(self, runner: str) -> Done:
        return self._hall.post(f"/runners/{segment(runner)}/revoke", Done)

    def diff(self, run: Run) -> str:
        return self.file(run.patch).decode(errors="replace") if run.patch else ""
