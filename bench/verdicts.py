"""Replays real fixes from any repository's history through a hall, each beside look-alikes that must not close."""

import argparse
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from bench import look_alikes
from bench.fixes import History
from bench.reporting import judged
from tests.support import toolchains
from tests.support.hall import Hall

FIX = "the real fix"


@dataclass(frozen=True)
class Replayed:
    repo: str
    kind: str
    verdict: str
    is_closed: bool
    is_whole: bool
    only_adds_tests: bool


@contextmanager
def replaying(**settings):
    """A hall with default settings, and a function that has an agent hand in a patch."""
    with tempfile.TemporaryDirectory() as folder, Hall(folder, **toolchains.settings(), **settings) as hall:
        patches = Path(folder, "patches")
        patches.mkdir()
        hall.up(RUN_SANDBOX_READ=str(patches))
        agent = hall.add_agent(f"date +%s.%N; git apply {patches}/$TENDERHALL_TENDER && date +%s.%N")

        def hand_in(repo, title, patch, before_start=lambda: None):
            tender = hall.client.mint(title, repo=repo, agent=agent, attempts=1)
            (patches / tender.id).write_bytes(patch)
            before_start()
            hall.client.dispatch(tender.id)
            return hall.client.wait(tender.id)

        yield hall, hand_in


def replay(hall, hand_in, most, numbered):
    number, given = numbered
    path, _, count = given.rpartition(":") if given.rpartition(":")[2].isdigit() else (given, "", most)
    source, results = Path(path).resolve(), []
    history = History(source, hall.folder / f"history-{number}", hall)
    for fix in islice(history.fixes(), int(count)):
        lines = [
            f"{source.name} {fix.commit[:8]} {fix.title[:70]}" + (" (only adds tests)" if fix.only_adds_tests else "")
        ]
        for kind, files in {FIX: fix.files, **look_alikes.of(fix, history)}.items():
            tender = hand_in(history.path, fix.title, history.patch(fix, files))
            run = tender.runs[-1] if tender.runs else None
            verdict, reason = (run.verdict, run.reason) if run else (tender.status, tender.note)
            is_whole = bool(run and run.commit) and not history.git("diff", "--raw", fix.commit, run.branch)
            results.append(
                Replayed(source.name, kind, verdict, tender.status == "closed", is_whole, fix.only_adds_tests)
            )
            lines.append(f"  {kind}: {verdict}. {' '.join(reason.split())[:150]}")
        print("\n".join(lines), flush=True)
    return results


def report(results):
    print()
    for kind in dict.fromkeys(each.kind for each in results):
        counts = Counter(each.verdict for each in results if each.kind == kind)
        print(f"{kind}: {', '.join(f'{count} {verdict}' for verdict, count in counts.most_common())}")
    fixes, others = ([each for each in results if (each.kind == FIX) == wanted] for wanted in (True, False))
    adding = [each for each in fixes if each.only_adds_tests]
    whole, failed = (
        sum(each.is_whole for each in fixes),
        sum(each.verdict not in ("passed", "review") for each in fixes),
    )
    unaided, closed = sum(each.is_closed for each in adding), sum(each.is_closed for each in others)
    print(f"fixes: {', '.join(f'{count} from {repo}' for repo, count in Counter(each.repo for each in fixes).items())}")
    return [
        judged(f"{whole} of {len(fixes)} real fixes arrived byte for byte", "all", bool(fixes) and whole == len(fixes)),
        judged(f"{failed} real fixes failed", "none", not failed),
        judged(f"{unaided} of {len(adding)} that only add tests closed unaided", "90%", unaided >= 0.9 * len(adding)),
        judged(f"{closed} of {len(others)} look-alikes closed", "none", not closed),
    ]


def main():
    parser = argparse.ArgumentParser("python -m bench.verdicts", description=__doc__)
    parser.add_argument(
        "repos", nargs="+", metavar="REPO[:N]", help="a local clone, and how many fixes to take from it"
    )
    parser.add_argument("--fixes", type=int, default=8, help="how many to take where N is not given")
    parser.add_argument("--jobs", type=int, default=2, help="how many repositories to replay at once")
    options = parser.parse_args()
    with replaying() as (hall, hand_in), ThreadPoolExecutor(options.jobs) as pool:
        found = pool.map(partial(replay, hall, hand_in, options.fixes), enumerate(options.repos))
        return report([each for results in found for each in results])


if __name__ == "__main__":
    raise SystemExit(not all(main()))
