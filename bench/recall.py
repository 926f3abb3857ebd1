"""Evidence recall through memory-core's HTTP API, beside plain cosine, with an ablation of each signal.

python -m bench.recall FILE.json [--no-ablation] [--no-deep]
The file is `[{memories: [{text, author, thread, at, ref}], questions: [{q, evidence: [ref]}]}]`.
"""

import argparse
import json
import random
import statistics
import tempfile
import time
from pathlib import Path
from typing import get_args

from tenderhall_base.wire.memory.memories import MAX_MEMORIES, Signal
from tests.support.hall import Hall
from tests.support.memory import await_idle, store
from tests.support.waiting import unique

K = 10
SIGNALS = get_args(Signal)
FITTED = ("words", "meaning", "neighbours", "author", "time", "form", "graph", "community", "freshness")


def load(hall, conversations):
    """Each conversation is one agent's memory. Valences are drawn by lot, for the ablation of affect."""
    dice, asked = random.Random(0), []
    for conversation in conversations:
        agent = unique("reader")
        memories = [memory | {"valence": dice.choice([-0.6, 0, 0.6])} for memory in conversation["memories"]]
        for start in range(0, len(memories), MAX_MEMORIES):
            store(hall, agent, *memories[start : start + MAX_MEMORIES])
        now = max(memory["at"] for memory in memories)
        asked += [{"agent": agent, "now": now, **question} for question in conversation["questions"]]
    return asked


def ask(hall, question, **options):
    response = hall.core.get(f"/agents/{question['agent']}/recall", params={"q": question["q"], "k": K, **options})
    return response.raise_for_status().json()["memories"]


def measure(hall, name, questions, *, against=None, as_of_then=False, **options):
    recalls, seconds = [], []
    for question in questions:
        started = time.perf_counter()
        found = ask(hall, question, **options, **({"now": question["now"]} if as_of_then else {}))
        seconds.append(time.perf_counter() - started)
        evidence = set(question["evidence"])
        recalls.append(len(evidence & {memory["ref"] for memory in found}) / len(evidence))
    line = f"{name:<44}{statistics.mean(recalls):>10.3f}{1000 * statistics.median(seconds):>9.0f}"
    if against:
        changes = [after - before for after, before in zip(recalls, against, strict=True)]
        line += f"   {statistics.mean(changes):+.3f} ± {statistics.stdev(changes) / len(changes) ** 0.5:.3f}"
    print(line, flush=True)
    return recalls


def sleep(hall, agent, outcome, **session):
    hall.core.post(f"/agents/{agent}/sleep", json={"report": "-", "outcome": outcome, **session}).raise_for_status()


def ablate_learning(hall, questions):
    """Every other question is a run, which passes if its first five hits hold evidence. The rest are measured."""
    taught, rest = questions[::2], questions[1::2]
    for question in taught:
        hits = ask(hall, question)[:5]
        passed = any(hit["ref"] in question["evidence"] for hit in hits)
        named = " ".join(hit["id"] for hit in hits if hit["ref"] in question["evidence"]) or "-"
        sleep(
            hall,
            question["agent"],
            "passed" if passed else "failed",
            memories=[hit["id"] for hit in hits],
            report=named,
        )
    for question in {question["agent"]: question for question in taught}.values():
        for _ in range(3):  # a low mood, and a goal
            sleep(hall, question["agent"], "failed", title=question["q"])
    usual = measure(hall, "half the questions, after runs on the rest", rest, kind="thread")
    conversation_only = {"kind": "thread", "against": usual}
    measure(hall, "  without utility", rest, without="utility", **conversation_only)
    for signal in ("affect", "goals"):
        measure(hall, f"  with {signal}", rest, also=signal, **conversation_only)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--ablation", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--deep", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Hall(folder, MEMORY_ENABLED="true") as hall:
        questions = load(hall.up(), json.loads(arguments.file.read_text(encoding="utf-8-sig")))
        await_idle(hall, patience=600)
        print(f"{f'{len(questions)} questions':<44}{f'recall@{K}':>10}{'p50 ms':>9}   change, standard error")
        measure(hall, "plain cosine", questions, without=[signal for signal in SIGNALS if signal != "meaning"])
        measure(hall, "fast", questions)
        if arguments.deep:
            measure(hall, "deep", questions, mode="deep")
        if arguments.ablation:
            usual = measure(hall, "fast, asked on the last day", questions, as_of_then=True)
            for signal in FITTED:
                measure(hall, f"  without {signal}", questions, against=usual, as_of_then=True, without=signal)
            ablate_learning(hall, questions)


if __name__ == "__main__":
    main()
