"""Provenance in a large hall. Run: python -m bench.provenance [TENDERS]

One real tender, with a failed attempt and a good one, is copied into the event log under new ids. Each copy comes after
the one before it and is told of its result, so a trace of 20 steps has many causes to follow.
"""

import json
import random
import re
import statistics
import sys
import tempfile
import time

import psutil

from tests.support.hall import Hall
from tests.support.provenance import ask

TARGET = 0.1
QUERY = "SELECT (COUNT(*) AS ?n) { <%stender:TENDER-5> ^prov:used/^prov:wasInformedBy/th:passed ?passed }"


def copies(events, tender, count):
    ids = [name for run in tender.runs for name in (run.id, run.commit)]
    for number in range(2, count + 1):
        for event in events:
            text = json.dumps(event.data).replace(tender.id, f"TENDER-{number}")
            data = json.loads(re.sub("|".join(ids), lambda old, n=number: f"{n:06x}{old[0][6:]}", text))
            if event.type == "tender.minted":
                data["after"] = [f"TENDER-{number - 1}"]
            elif event.type == "run.prompted" and number > 2:
                data["runs"].append(f"{number - 1:06x}{tender.runs[-1].id[6:]}")
            yield {"type": event.type, "ts": event.ts, "actor": event.actor, "data": json.dumps(data)}


def timed(name, times, action):
    seconds = []
    for _ in range(times):
        started = time.perf_counter()
        result = action()
        seconds.append(time.perf_counter() - started)
    median, worst = 1000 * statistics.median(seconds), 1000 * max(seconds)
    high = 1000 * sorted(seconds)[int(0.95 * times)]
    print(f"{name:<24} n={times:<4} median {median:7.0f} ms  p95 {high:7.0f} ms  worst {worst:7.0f} ms  {result}")
    return max(seconds)


def main(count):
    with tempfile.TemporaryDirectory() as folder, Hall(folder) as hall:
        hall.up().cli("demo")
        hall.http.timeout = 3_600
        tender, log = hall.client.tender("TENDER-1"), hall.client.events()
        own = [event for event in log.events if event.data.get("tender") == tender.id]
        with hall.database("federation") as db:
            head = hall.client.events().head
            db.events.insert_many(doc | {"seq": seq} for seq, doc in enumerate(copies(own, tender, count), head + 1))
        timed("catching up", 1, lambda: ask(hall, "/health", catch_up=True)["graph"]["node_count"])

        def any_tender():
            return f"TENDER-{random.randint(count // 2, count)}"

        worst = max(
            timed(
                f"trace of {steps} steps",
                200,
                lambda n=steps: ask(hall, f"/trace_chain/{any_tender()}", max_steps=n)["chain_length"],
            )
            for steps in (5, 20)
        )
        timed("why", 200, lambda: len(ask(hall, f"/why/{any_tender()}")["lines"]))
        timed("find_similar, by words", 20, lambda: ask(hall, "/find_similar", scenario="fix century years")["count"])
        query = QUERY % f"urn:tenderhall:{hall.home.secrets().hall}:"
        timed(
            "SPARQL on one tender", 3, lambda: ask(hall, "/sparql", query=query)["results"]["bindings"][0]["n"]["value"]
        )
        timed("audit", 1, lambda: ask(hall, "/audit")["records"])
        process, peak, size = psutil.Process(hall.pid("provenance")), 0, 0
        started = time.perf_counter()
        with hall.http.stream("POST", f"{hall.provenance_url}/export") as export:
            for chunk in export.iter_bytes():
                size, peak = size + len(chunk), max(peak, process.memory_info().rss)
        print(
            f"export: {size / 1e6:.0f} MB in {time.perf_counter() - started:.0f} s, with {peak / 1e6:.0f} MB of memory"
        )
    print(f"target, a trace in {1000 * TARGET:.0f} ms: {'met' if worst < TARGET else 'MISSED'}")
    return worst >= TARGET


if __name__ == "__main__":
    raise SystemExit(main(int(sys.argv[1]) if sys.argv[1:] else 10_000))
