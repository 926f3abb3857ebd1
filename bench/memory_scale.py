"""Fast recall at 10,000 and at 100,000 memories of one agent, with a small agent beside it.

python -m bench.memory_scale
It takes up to a quarter of an hour, mostly to embed.
"""

import itertools
import json
import random
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from tenderhall_base.search_terms import is_stop_word
from tenderhall_memory_core.models import downloads
from tests.support import tools
from tests.support.hall import Hall
from tests.support.memory import health, recall, store

SIZES, BATCH, QUERIES, K, SMALL = (10_000, 100_000), 1_000, 300, 10, 25


class Corpus:
    """English words by Zipf's law, in threads of 20 that each keep to a topic."""

    def __init__(self):
        tokenizer = json.loads(
            (downloads.fetch(tools.CACHE / "models", downloads.EMBEDDER) / downloads.TOKENIZER_FILE).read_bytes()
        )
        vocabulary = tokenizer["model"]["vocab"]  # the commonest first
        self.words = [w for w in vocabulary if w.isascii() and w.isalpha() and len(w) > 2 and not is_stop_word(w)]
        self.weights = list(itertools.accumulate(1 / (rank + 5) for rank in range(len(self.words))))

    def memory(self, number):
        thread, dice = number // 20, random.Random(number)
        topic = random.Random(f"topic {thread % 500}").sample(self.words[:8_000], 30)
        words = dice.sample(topic, 4) + dice.choices(self.words, cum_weights=self.weights, k=8)
        dice.shuffle(words)
        return {"text": " ".join(words), "thread": f"t{thread}", "author": f"writer{number % 7}", "ref": str(number)}


def peak_megabytes(process):
    with open(f"/proc/{process.pid}/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 2**10


def measure(hall, corpus, size):
    dice, seconds, found = random.Random(size), [], 0
    for number in dice.sample(range(size), QUERIES):
        query = " ".join(dice.sample(corpus.memory(number)["text"].split(), 5))
        started = time.perf_counter()
        hits = recall(hall, "large", query, k=K)
        seconds.append(time.perf_counter() - started)
        found += any(hit["ref"] == str(number) for hit in hits)
    small = min(len(recall(hall, "small", " ".join(dice.sample(corpus.words, 3)), k=K)) for _ in range(20))
    recall(hall, "small", "so that the cross-encoder counts towards the peak", mode="deep")
    core = psutil.Process(hall.pid("memory-core"))
    peak = sum(map(peak_megabytes, (core, *core.children())))
    server = psutil.Process(hall.pid("postgres"))
    postgres = sum(each.memory_full_info().pss for each in (server, *server.children())) / 2**20
    p50, p95 = (1000 * statistics.quantiles(seconds, n=20)[at] for at in (9, 18))
    print(
        f"{size:,} memories: p50 {p50:.0f} ms, p95 {p95:.0f} ms, the one sought among the hits {found / QUERIES:.0%};"
        f" the small agent gets {small} of {K}; memory-core's peak {peak:.0f} MB, PostgreSQL {postgres:.0f} MB;"
        f" still to link {health(hall)['backlog']['links']:,}",
        flush=True,
    )
    return p50


def main(folder):
    corpus, medians = Corpus(), []
    with Hall(folder, MEMORY_ENABLED="true") as hall, ThreadPoolExecutor(2) as clients:
        store(hall.up(), "small", *(corpus.memory(-number) for number in range(1, SMALL + 1)))
        for have, size in itertools.pairwise((0, *SIZES)):
            started = time.monotonic()
            batches = ([corpus.memory(number) for number in range(at, at + BATCH)] for at in range(have, size, BATCH))
            list(clients.map(lambda batch: store(hall, "large", *batch), batches))
            print(f"stored {(size - have) / (time.monotonic() - started):.0f} a second", flush=True)
            medians.append(measure(hall, corpus, size))
    print(f"ratio of the medians: {medians[-1] / medians[0]:.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
