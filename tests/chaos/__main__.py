"""A seeded chaos run: `python -m tests.chaos SEED`. It exits with 0 only if every invariant holds afterwards.

The seed fixes the faults and their order. What each one hits is up to the machine's timing.
"""

import argparse
import contextlib
import copy
import json
import os
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import psutil

from tests.chaos import aftermath, damage, disk, faults, invariants
from tests.chaos.load import CLERK, Load
from tests.chaos.rig import Rig
from tests.support.waiting import eventually

# After this, what is still wrong is reported.
_CATCH_UP_SECONDS = 120


def arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("--seconds", type=int, default=180, help="over how long the faults are spread")
    parser.add_argument("--light", action="store_true", help="without Neo4j and Ollama, and the faults that take long")
    parser.add_argument("--folder", type=Path, help="an empty one, in which the logs and findings stay")
    parser.add_argument("--then-damage", action="store_true", help="and write what is noticed to objections.json")
    parser.add_argument("--launched", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--temporary", action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args()


def launch(given):
    """Starts this command again, with its disk mounted."""
    folder = (given.folder or Path(tempfile.mkdtemp(prefix="chaos-"))).resolve()
    (folder / "disk").mkdir(parents=True)
    again = [*sys.argv[1:], f"--folder={folder}", "--launched", *["--temporary"] * (not given.folder)]
    argv = [*disk.launcher(folder / "disk"), sys.executable, "-u", "-m", "tests.chaos", *again]
    os.execvp(argv[0], argv)


def planned(given):
    kinds = [kind for kind in faults.KINDS if not (given.light and kind in faults.SLOW)]
    if not disk.is_ours(given.folder / "disk"):
        kinds.remove(faults.FULL_DISK)
        print(disk.WHY_LEFT_OUT)
    schedule = faults.schedule(given.seed, given.seconds, kinds)
    print(f"seed {given.seed}, in {given.folder}", *schedule, sep="\n")
    return schedule


def settled(rig, record):
    """The aftermath, once nothing is wrong with it or time is up."""
    eventually(lambda: _is_well(rig.hall), faults.PATIENCE)
    deadline = time.monotonic() + _CATCH_UP_SECONDS
    while invariants.violations(record, found := aftermath.of(rig)) and time.monotonic() < deadline:
        time.sleep(2)
    return found


def _is_well(hall):
    return all(part["state"] == "ok" for part in hall.status()["parts"].values())


def summary(done, rig, record, found):
    def listed(counts):
        return ", ".join(f"{name} {n}" for name, n in sorted(counts.items()))

    runs = Counter(run["verdict"] or run["state"] for each in found["tenders"] for run in each["runs"])
    return (
        f"{done.total()} faults ({listed(done)});"
        f" {sum(proxy.dropped for proxy in (rig.to_federation, rig.to_memory, rig.for_guest))} replies dropped;"
        f" {record.acknowledged} acknowledged writes;"
        f" {len(found['tenders'])} tenders ({listed(Counter(each['status'] for each in found['tenders']))});"
        f" {runs.total()} runs ({listed(runs)});"
        f" {sum(event == 'tender.reopened' for _, event in record.steps)} dispatched again;"
        f" {len(found['finished_edits'])} edits; {len(found['landed'])} merges; {len(found['events'])} events"
    )


def run(given):
    start, schedule, rig = time.monotonic(), planned(given), Rig(given.folder)
    try:
        with rig:
            rig.start(with_neo4j_and_ollama=not given.light)
            rig.hall.client.issue_token(CLERK)  # which enrols it
            with Load(rig, given.seed) as load:
                done = faults.inflict(rig, schedule)
                load.finish(faults.PATIENCE)
            found = settled(rig, load.record)
            if given.then_damage and not invariants.violations(load.record, found):
                objections = damage.objections(rig, copy.deepcopy(load.record), found)
                (given.folder / "objections.json").write_text(json.dumps(objections, indent=2))
    finally:
        survivors = rig.processes()
        for process in survivors:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
    found["strays"] += aftermath.described(survivors)
    (given.folder / "findings.json").write_text(json.dumps({"record": asdict(load.record), "found": found}))
    wrong = invariants.violations(load.record, found)
    verdict = f"FAILED in {len(wrong)} ways" if wrong else "passed"
    counts = summary(done, rig, load.record, found)
    print(*wrong, f"seed {given.seed} {verdict} after {time.monotonic() - start:.0f} s: {counts}", sep="\n")
    return not wrong


if __name__ == "__main__":
    options = arguments()
    if not options.launched:
        launch(options)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the hall is brought down
    has_passed = run(options)
    if has_passed and options.temporary:
        shutil.rmtree(options.folder, ignore_errors=True)
    sys.exit(not has_passed)
