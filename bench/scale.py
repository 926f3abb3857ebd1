"""Every list, page and award in a small hall and in a large one."""

import statistics
import tempfile
from collections import defaultdict
from contextlib import ExitStack

from bench.reporting import judged
from tests.support.crowding import LISTS, PAGES, Crowded
from tests.support.hall import Hall

SMALL, LARGE, TIMES, MOST = 1_000, 100_000, 30, 2


def medians(halls):
    """The halls take turns, since the machine's speed drifts."""
    seconds = {hall: defaultdict(list) for hall in halls}
    for _ in range(TIMES):
        for hall, crowded in halls.items():
            replies = {path: hall.http.get(path).raise_for_status() for path in LISTS + PAGES} | crowded.writes()
            for name, reply in replies.items():
                seconds[hall][name].append(reply.elapsed.total_seconds())
    return [{name: 1000 * statistics.median(each) for name, each in found.items()} for found in seconds.values()]


def main():
    halls = {}
    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
        for size in (SMALL, LARGE):
            hall = running.enter_context(Hall(f"{folder}/{size}", MEMORY_ENABLED="true"))
            halls[hall] = Crowded(hall.up())
            seconds = halls[hall].grow_to(size)
            print(f"{size:,} posts and tenders were indexed for search in {seconds:.0f} s", flush=True)
        small, large = medians(halls)
    return [
        judged(
            f"{name:<34}{ms:5.0f} ms, then {large[name]:4.0f} ms: {large[name] / ms:.1f}",
            MOST,
            large[name] <= MOST * ms,
        )
        for name, ms in small.items()
    ]
