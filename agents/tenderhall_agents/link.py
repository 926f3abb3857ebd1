"""The runner's calls to federation."""

import secrets

from tenderhall_base.connection import Connection, segment
from tenderhall_base.wire.common import Done, Receipt
from tenderhall_base.wire.gates import Approval, CharterInForce
from tenderhall_base.wire.roster import CheckIn, Lease, LeaseReply, Offer, Present, Session
from tenderhall_base.wire.runs import Entry, Holder, NewApproval, Progress, RunResult, Usage

_ENTRIES_PER_CALL = 50


class Link:
    def __init__(self, url: str, token: str, runner: str, slots: int) -> None:
        self._slots = slots
        self._hall = Connection(url, token)
        self._parting = Connection(url, token, retry=False)  # a hall that is down must not hold up the runner's end
        self._glancing = Connection(url, token, retry=False, patience=3)
        self._host = f"/runner/hosts/{segment(runner)}"
        self._session = Session(session=secrets.token_hex(8))

    def check_in(self, agents: list[Offer]) -> float:
        """Returns for how many seconds the runner now counts as alive."""
        request = CheckIn(session=self._session.session, agents=agents, slots=self._slots)
        return self._hall.post(f"{self._host}/check-in", Present, request).seconds

    def withdraw(self) -> None:
        nobody = CheckIn(session=self._session.session, agents=[], slots=self._slots)
        self._parting.post(f"{self._host}/check-in", Present, nobody)

    def sign_off(self) -> None:
        self._parting.post(f"{self._host}/sign-off", Done, self._session)

    def lease(self, wait: float) -> Lease | None:
        return self._hall.post(f"{self._host}/lease", LeaseReply, self._session, wait=wait).lease

    def renew(self, run: str, holder: Holder, wait: float) -> None:
        self._hall.post(f"/runner/runs/{run}/renew", Done, holder, wait=wait)

    def report_progress(self, run: str, holder: Holder, entries: list[Entry], usage: Usage) -> None:
        for start in range(0, max(len(entries), 1), _ENTRIES_PER_CALL):
            batch = entries[start : start + _ENTRIES_PER_CALL]
            progress = Progress(runner=holder.runner, attempt=holder.attempt, entries=batch, usage=usage)
            self._hall.post(f"/runner/runs/{run}/progress", Done, progress)

    def charter(self) -> str:
        return self._glancing.get("/constitution", CharterInForce).config

    def ask(self, run: str, request: NewApproval, wait: float) -> Approval:
        return self._hall.post(f"/runner/runs/{run}/approvals", Approval, request, wait=wait)

    def store_file(self, sha256: str, content: bytes) -> None:
        self._hall.send("PUT", f"/runner/files/{sha256}", content)

    def fetch_file(self, sha256: str) -> bytes:
        return self._hall.send("GET", f"/files/{sha256}").content

    def report_result(self, run: str, result: RunResult) -> None:
        self._hall.post(f"/runner/runs/{run}/result", Receipt, result)
