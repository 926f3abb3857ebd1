"""What the hall adds to the time of a run."""

import tempfile
import time

from bench.reporting import timed
from tests.support import memory
from tests.support.hall import Hall
from tests.support.repo import Repo

RUNS, MEMORIES, TARGET_MS = 50, 200, 500
CHECK = "date +%s.%N; date +%s.%N"


def one_run(hall, agent, **terms):
    """From before the mint is sent until the agent runs, and from then until the outcome is seen, less the check."""
    time.sleep(0.2)
    minted = time.time()
    tender = hall.work("Rotate the staging keys", agent=agent, **terms)
    settled = time.time()
    assert tender.status == "closed", tender.note
    ran, (checking, checked) = float(tender.runs[0].report), map(float, tender.runs[0].check_output.split()[-2:])
    return ran - minted, settled - ran - (checked - checking)


def main():
    verdicts = []
    with tempfile.TemporaryDirectory() as folder, Hall(folder, MEMORY_ENABLED="true") as hall:
        agent = hall.up().add_agent("touch made; date +%s.%N")
        memory.store(hall, agent, *(f"Service {n}'s keys were rotated in week {n % 52}." for n in range(MEMORIES)))
        memory.await_idle(hall)
        for place, terms in (
            ("a folder", {}),
            ("a repository", {"repo": Repo(hall.folder / "repo").path, "proof": "check"}),
        ):
            one_run(hall, agent, check=CHECK, **terms)
            before, after = zip(*(one_run(hall, agent, check=CHECK, **terms) for _ in range(RUNS)), strict=True)
            timed(f"in {place}, mint to process start", before)
            timed(f"in {place}, exit to outcome", after)
            verdicts.append(timed(f"in {place}, both", list(map(sum, zip(before, after, strict=True))), TARGET_MS))
    return verdicts
