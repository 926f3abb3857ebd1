"""How long the command and a warm hall take to start."""

import tempfile
import time

from bench.reporting import timed
from tests.support.hall import Hall


def seconds_for(hall, *args):
    started = time.perf_counter()
    hall.cli(*args)
    return time.perf_counter() - started


def warm_up(hall):
    hall.cli("down")
    return seconds_for(hall, "up")


def main():
    with tempfile.TemporaryDirectory() as folder, Hall(folder, MEMORY_ENABLED="true", AGENT_NAMES="a,b,c") as hall:
        hall.cli("--help")  # which compiles
        helping = timed("`tenderhall --help`", [seconds_for(hall, "--help") for _ in range(30)], 300)
        hall.up().cli("demo")
        return [helping, timed("a warm `tenderhall up`", [warm_up(hall) for _ in range(5)], 15_000)]
