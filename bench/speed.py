"""How long a warm start takes, and how soon an award reaches a runner. Run: python -m bench.speed"""

import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from tenderhall_agents.link import Link
from tenderhall_base.wire.roster import Offer
from tests.support.hall import Hall

STARTS = 5
AWARDS = 100
SETTLE_SECONDS = 0.1


def warm_up(hall: Hall) -> float:
    hall.cli("down")
    started = time.perf_counter()
    hall.cli("up")
    return time.perf_counter() - started


def award_to_lease(hall: Hall, link: Link, pool: ThreadPoolExecutor) -> float:
    """From before the mint is sent, so the award's own transaction counts, until the runner holds the lease."""

    def wait_for_work() -> float:
        assert link.lease(wait=10)
        return time.perf_counter()

    link.check_in([Offer(name="waiting", lanes=["waiting"], enabled=True, account="bench")])
    waiting = pool.submit(wait_for_work)
    time.sleep(SETTLE_SECONDS)
    started = time.perf_counter()
    minted = hall.http.post("/tenders", json={"title": "t", "lane": "waiting", "auto": True}).json()
    elapsed = waiting.result() - started
    hall.client.cancel(minted["id"])
    return elapsed


def award_to_process(hall: Hall, clock_agent: str) -> float:
    """The same start, until the real runner has started an agent that reads the clock."""
    time.sleep(SETTLE_SECONDS)
    started = time.time()
    return float(hall.work("t", agent=clock_agent).runs[0].report) - started


def report(name: str, seconds: list[float], target: float | None = None) -> bool:
    met = target is None or max(seconds) < target
    goal = "" if target is None else f"  target {target * 1000:.0f} ms: {'met' if met else 'MISSED'}"
    median, worst = statistics.median(seconds) * 1000, max(seconds) * 1000
    print(f"{name:<28} n={len(seconds):<4} median {median:7.0f} ms  worst {worst:7.0f} ms{goal}")
    return met


def main() -> int:
    with (
        tempfile.TemporaryDirectory() as folder,
        Hall(folder, MEMORY_ENABLED="true", AGENT_NAMES="athena,nyx,iris") as hall,
    ):
        hall.up().cli("demo")
        met = report("warm `tenderhall up`", [warm_up(hall) for _ in range(STARTS)], 15)
        link = Link(hall.url, hall.home.secrets().runner_token, "bench", slots=1)
        with ThreadPoolExecutor(1) as pool:
            met &= report("award to a waiting runner", [award_to_lease(hall, link, pool) for _ in range(AWARDS)], 0.25)
        clock_agent = hall.add_agent("date +%s.%N")
        report("award to the agent's start", [award_to_process(hall, clock_agent) for _ in range(AWARDS)])
    return 0 if met else 1


if __name__ == "__main__":
    raise SystemExit(main())
