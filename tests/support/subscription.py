"""A runner whose agents share a Claude subscription. The test speaks for it, through the runners' protocol."""

import time

from tenderhall_agents.federation.client import FederationClient
from tenderhall_base.wire.agents.roster import Offer
from tenderhall_base.wire.quota import QuotaReading, WindowReading
from tenderhall_base.wire.runs import Findings, Holder, RunResult, Usage
from tests.support.waiting import eventually

HOUR, DAY = 3_600, 86_400
ACCOUNT = "claude@box"


def reading(**windows):
    """Each window is the share that is used, and the seconds until its reset."""
    now = time.time()
    read = {name: WindowReading(used=used, resets_at=now + left) for name, (used, left) in windows.items()}
    return QuotaReading(windows=read, taken_at=now)


def offer(name, model="sonnet", harness="claude", **more):
    usual = {"lanes": ["general"], "enabled": True, "max_cost_usd": 5, "max_tokens": 10**6}
    return Offer(name=name, harness=harness, model=model, account=f"{harness}@box", **usual | more)


class Subscriber:
    def __init__(self, hall, *offers):
        self.link = FederationClient(hall.url, hall.home.secrets().runner_token, "box", slots=4)
        self.link.check_in(list(offers))

    def take(self):
        return eventually(lambda: self.link.lease(1)).run

    def tell(self, run, quota):
        self.link.report_progress(run.id, Holder(runner="box", attempt=run.attempt), [], Usage(), quota)

    def end(self, run, verdict="passed"):
        result = RunResult(runner="box", attempt=run.attempt, verdict=verdict, findings=Findings(report="Done."))
        self.link.report_result(run.id, result)
