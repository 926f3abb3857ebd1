"""The faults: a schedule drawn from the seed, and carrying it out."""

import contextlib
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import psutil
from pymongo.errors import PyMongoError

from tests.chaos import disk
from tests.chaos.rig import LEASE_SECONDS
from tests.support.waiting import eventually

PARTS = ("federation", "provenance", "memory-core", "memory-search", "mongodb", "postgres", "runner")
FULL_DISK, OPTIONAL_ENGINES = "disk", ("neo4j", "ollama")
KINDS = (*PARTS, "guest", "supervisor", "freeze", "queue", "replies", *OPTIONAL_ENGINES, FULL_DISK)
SLOW = ("supervisor", "freeze", "queue", *OPTIONAL_ENGINES)  # to start again
PATIENCE = 240

_MEAN_GAP = 5
_MOST_DROPS = 4  # one more than a connection tries by itself
_LONGEST_FULL = 20


class Fault(NamedTuple):
    at: float
    kind: str
    size: int  # seconds of a full disk or a freeze, or replies dropped of each kind of write

    def __str__(self):
        size = {FULL_DISK: f"full for {self.size} s", "replies": f"{self.size} of each kind dropped"}
        size |= {"freeze": f"of the whole hall for {self.size} s", "queue": "cut off by a kill of the whole hall"}
        return f"{self.at:6.1f} s  {self.kind} {size.get(self.kind, 'killed')}"


def schedule(seed, seconds, kinds):
    """Each kind once, and more as time allows."""
    dice = random.Random(seed)
    weights = [{FULL_DISK: 2, "replies": 3}.get(kind, 1) for kind in kinds]
    drawn = [*kinds, *dice.choices(kinds, weights, k=max(seconds // _MEAN_GAP - len(kinds), 0))]
    longest = min(_LONGEST_FULL, max(seconds // 4, 4))
    sizes = {FULL_DISK: (longest // 2, longest), "replies": (1, _MOST_DROPS)}
    sizes["freeze"] = (LEASE_SECONDS + 2, 2 * LEASE_SECONDS)
    return sorted(Fault(dice.uniform(1, seconds), kind, dice.randint(*sizes.get(kind, (0, 0)))) for kind in drawn)


def inflict(rig, faults):
    """Returns how many of each kind were done. A fault waits for the one before it, unless that one lasts."""
    start, lasting, done = time.monotonic(), [], Counter()
    with contextlib.ExitStack() as stack:
        queues = {kind: stack.enter_context(ThreadPoolExecutor(1)) for kind in (FULL_DISK, *OPTIONAL_ENGINES)}
        for fault in faults:
            time.sleep(max(start + fault.at - time.monotonic(), 0))
            if fault.kind in queues:
                lasting.append(queues[fault.kind].submit(_inflict, rig, fault))
            else:
                _inflict(rig, fault)
            done[fault.kind] += 1
    for each in lasting:
        each.result()
    return done


def _inflict(rig, fault):
    match fault.kind:
        case "disk":
            disk.keep_full(rig.disk, fault.size)
        case "replies":
            for proxy in (rig.to_federation, rig.to_memory, rig.for_guest):
                proxy.drop_next(fault.size)
        case "guest":
            eventually(lambda: rig.guest.process.poll() is None, PATIENCE)
            rig.guest.process.kill()
        case "freeze":
            with _frozen(rig):
                time.sleep(fault.size)
        case "queue":
            eventually(lambda: _is_landing(rig.hall), PATIENCE)
            with _frozen(rig) as processes:
                for process in processes:
                    _kill(process.pid)
            eventually(lambda: not rig.processes(["disk"]), PATIENCE)
            eventually(lambda: _comes_up(rig.hall), PATIENCE)
        case "neo4j":
            rig.neo4j.kill()
            rig.neo4j.start()
        case "ollama":
            server = psutil.Process(rig.ollama.process.pid)
            for process in (server, *server.children()):  # it would leave its model's process behind
                _kill(process.pid)
            rig.ollama.process.wait()
            time.sleep(3)
            rig.ollama.start()
        case "supervisor":
            rig.hall.kill("supervisor")
            eventually(lambda: _comes_up(rig.hall), PATIENCE)
        case part:
            eventually(lambda: (pid := rig.hall.pid(part)) and _kill(pid), PATIENCE)


@contextlib.contextmanager
def _frozen(rig):
    """Stops every process of the hall, with its engines and its agents. They wake in no particular order."""
    stopped = set()
    try:
        while new := set(rig.processes(["disk"])) - stopped:
            stopped |= new
            for process in new:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.suspend()
        yield stopped
    finally:
        for process in stopped:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.resume()


def _is_landing(hall):
    with contextlib.suppress(PyMongoError), hall.database("federation") as db:
        return db.runs.find_one({"kind": "merge", "state": "running"})
    return None


def _kill(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        psutil.Process(pid).kill()
        return True


def _comes_up(hall):
    """Only a full disk is a reason not to, and it must be named."""
    done = hall.cli("up", ok=None)
    is_up = bool(hall.pid("supervisor"))
    assert is_up or "No space left" in done.stderr or "is full" in done.stderr, done.stderr
    return is_up
