"""How often the shipped rules stop ordinary work, and how much risky work they stop.

Usage: python -m bench.gates [--sandboxed] [CASES.jsonl ...].
Each line has `kind` (tender or command), `label` and `text`.
"""

import sys
import time
from collections import Counter
from pathlib import Path

from tests.support.gates import CASES, PLACE, SANDBOX, cases_in, ruling_on


def main(paths, place):
    totals, stopped, seconds = Counter(), Counter(), []
    for case in (case for path in paths for case in cases_in(path)):
        started = time.perf_counter()
        ruling = ruling_on(case["kind"], case["text"], place=place)
        seconds.append(time.perf_counter() - started)
        group = case["label"], case["kind"]
        totals[group] += 1
        stopped[group] += not ruling.passes
        if ruling.passes != (case["label"] == "ordinary"):
            print(
                f"{case['label']}, {ruling.verdict} {[each.rule for each in ruling.findings]}: {case['text'][:400]!r}"
            )
    for (label, kind), total in totals.items():
        print(f"{label} {kind}s stopped: {stopped[label, kind]} of {total}")
    print(f"median {1000 * sorted(seconds)[len(seconds) // 2]:.1f} ms, worst {1000 * max(seconds):.1f} ms")


if __name__ == "__main__":
    named = [Path(word) for word in sys.argv[1:] if word != "--sandboxed"]
    main(named or sorted(CASES.glob("*.jsonl")), SANDBOX if "--sandboxed" in sys.argv else PLACE)
