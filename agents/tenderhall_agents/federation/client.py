"""The runner's calls to federation."""

import secrets
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from tenderhall_base.errors import Unavailable
from tenderhall_base.http.client import Connection, Reply, once_for, segment
from tenderhall_base.wire.agents import roster
from tenderhall_base.wire.agents.chat_models import Answer, ChatModel, TurnReply, TurnRequest
from tenderhall_base.wire.agents.settings import AgentOrder, AgentOrders
from tenderhall_base.wire.common import Done, Receipt
from tenderhall_base.wire.forge_orders import ForgeOrder, ForgeOrderReply, IssueNews, PollReport, PullRequestNews
from tenderhall_base.wire.gates import Approval, CharterInForce
from tenderhall_base.wire.merges import Move, Withdrawn
from tenderhall_base.wire.projects import Baseline, Leave, Preflight, PreflightReply, PreflightReport
from tenderhall_base.wire.quota import QuotaReading
from tenderhall_base.wire.runs import Entry, Held, Holder, NewApproval, Progress, RunResult, Taken, Usage
from tenderhall_base.wire.tenders import Tender
from tenderhall_base.wire.upkeep import Upkeep, UpkeepReply, UpkeepReport

_ENTRIES_PER_CALL = 50


class FederationClient:
    def __init__(self, url: str, token: str, runner: str, slots: int) -> None:
        self._slots = slots
        self._hall = Connection(url, token)
        # A hall that is down or out of reach must not hold up the runner's end.
        self._parting = Connection(url, token, retry=False, patience=5)
        # A connection that has died silently must be given up well within a lease.
        self._beating = Connection(url, token, patience=8)
        self._glancing = Connection(url, token, retry=False, patience=3)
        self._host = f"/runner/hosts/{segment(runner)}"
        self._session = roster.Session(session=secrets.token_hex(8))
        self._unanswered: dict[str, str] = {}  # Idempotency-Keys, by path

    def check_in(
        self,
        agents: list[roster.Offer],
        models: Sequence[ChatModel] = (),
        health: roster.HostHealth | None = None,
        **more: Any,
    ) -> float:
        """Returns for how many seconds the runner now counts as alive. `more` has further fields of `CheckIn`."""
        session, health = self._session.session, health or roster.HostHealth()
        request = roster.CheckIn(
            session=session, agents=agents, slots=self._slots, models=list(models), health=health, **more
        )
        return self._beating.post(f"{self._host}/check-in", roster.Present, request).seconds

    def withdraw(self, health: roster.HostHealth) -> float:
        session = self._session.session
        request = roster.CheckIn(session=session, agents=[], slots=self._slots, is_draining=True, health=health)
        return self._parting.post(f"{self._host}/check-in", roster.Present, request).seconds

    def sign_off(self) -> None:
        self._parting.post(f"{self._host}/sign-off", Done, self._session)

    def await_signal(self, wait: float) -> list[roster.Duty]:
        return self._beating.get(f"{self._host}/bell", roster.Ring, wait=wait).duties

    def lease(self, wait: float) -> roster.Lease | None:
        return self._take(f"{self._host}/lease", roster.LeaseReply, wait, self._session).lease

    def merge_batch(self, wait: float) -> roster.Lease | None:
        return self._take(f"{self._host}/merge", roster.LeaseReply, wait, self._session).lease

    def ask_to_move(self, run: str, move: Move) -> list[str]:
        """Returns the tenders that must not land after all. If there are none, none can be taken back any more."""
        return self._hall.post(f"/runner/runs/{run}/move", Withdrawn, move).tenders

    def agent_orders(self, wait: float) -> list[AgentOrder]:
        return self._take(f"{self._host}/agent-orders", AgentOrders, wait).orders

    def preflight(self, wait: float) -> Preflight | None:
        return self._take(f"{self._host}/preflight", PreflightReply, wait).preflight

    def report_preflight(self, project: str, report: PreflightReport) -> None:
        self._beating.post(f"{self._host}/preflight/{segment(project)}", Done, report)

    def upkeep(self, wait: float) -> Upkeep | None:
        return self._take(f"{self._host}/upkeep", UpkeepReply, wait).upkeep

    def report_upkeep(self, report: UpkeepReport) -> None:
        self._hall.post(f"{self._host}/upkeep/report", Done, report)

    def forge_order(self, wait: float) -> ForgeOrder | None:
        return self._hall.post("/runner/forge/orders", ForgeOrderReply, wait=wait).order

    def report_issue(self, news: IssueNews) -> Receipt:
        return self._hall.post("/runner/forge/issues", Receipt, news)

    def report_pull_request(self, news: PullRequestNews) -> None:
        self._hall.post("/runner/forge/pull-requests", Done, news)

    def report_poll(self, report: PollReport) -> None:
        self._hall.post("/runner/forge/polls", Done, report)

    def report_baseline(self, run: str, baseline: Baseline) -> bool:
        """Returns whether the run may go on."""
        return self._hall.post(f"/runner/runs/{run}/baseline", Leave, baseline).may_start

    def _take(self, path: str, reply: type[Reply], wait: float, body: BaseModel | None = None) -> Reply:
        """Asks for something that is handed out once. After a lost reply, the next call reuses the key to get it."""
        key = self._unanswered.pop(path, "") or secrets.token_hex(16)
        try:
            with once_for(key):
                return self._hall.post(path, reply, body, wait=wait)
        except Unavailable:
            self._unanswered[path] = key
            raise

    def renew(self, run: str, holder: Holder, wait: float, heard: int = 0) -> list[str]:
        """Returns all of the run's steers, at once if there are more than `heard`."""
        return self._beating.post(f"/runner/runs/{run}/renew", Held, holder, heard=heard, wait=wait).steers

    def report_progress(
        self,
        run: str,
        holder: Holder,
        entries: list[Entry],
        usage: Usage,
        quota: QuotaReading | None = None,
        *,
        is_final: bool = False,
    ) -> None:
        for start in range(0, max(len(entries), 1), _ENTRIES_PER_CALL):
            batch = entries[start : start + _ENTRIES_PER_CALL]
            progress = Progress(
                runner=holder.runner, attempt=holder.attempt, entries=batch, usage=usage, quota=quota, is_final=is_final
            )
            self._hall.post(f"/runner/runs/{run}/progress", Done, progress)

    def cue(self, wait: float, council: str = "") -> TurnRequest | None:
        """Takes a council turn. A command that makes one session's calls itself names that session in `council`."""
        taker = f"/runner/councils/{segment(council)}" if council else self._host
        return self._take(f"{taker}/cue", TurnReply, wait).cue

    def renew_turn(self, turn: str, wait: float) -> None:
        self._beating.post(f"/runner/turns/{turn}/renew", Done, wait=wait)

    def report_answer(self, turn: str, answer: Answer) -> None:
        self._hall.post(f"/runner/turns/{turn}/answer", Done, answer)

    def charter(self) -> str:
        return self._glancing.get("/constitution", CharterInForce).config

    def tender(self, tender: str) -> Tender:
        return self._glancing.get(f"/tenders/{segment(tender)}", Tender)

    def ask(self, run: str, request: NewApproval, wait: float) -> Approval:
        return self._hall.post(f"/runner/runs/{run}/approvals", Approval, request, wait=wait)

    def store_file(self, sha256: str, content: bytes) -> None:
        self._hall.send("PUT", f"/runner/files/{sha256}", content)

    def fetch_file(self, sha256: str) -> bytes:
        return self._hall.send("GET", f"/files/{sha256}").content

    def report_result(self, run: str, result: RunResult) -> Taken:
        return self._hall.post(f"/runner/runs/{run}/result", Taken, result)
