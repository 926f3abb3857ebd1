"""What workspaces and proof cost, beside what git, an install and the check cost by themselves."""

import argparse
import statistics
import threading
import time
from pathlib import Path

import psutil

from bench.fixes import History
from bench.reporting import judged
from bench.verdicts import replaying
from tests.support.repo import BROKEN, FIXED, Repo
from tests.support.waiting import unique

TRIES, FILES, LARGE_MB = 3, 50_000, 200
SLOW_TESTS = (
    "import pytest\n\n\n@pytest.mark.parametrize('n', range(200))\ndef test_busy(n):\n    assert sum(range(10**6))\n"
)
OLD_TEST = "from calc import add\n\n\ndef test_zero():\n    assert add(1, 0) == 1\n"
NEW_TEST = "\n\ndef test_add():\n    assert add(2, 3) == 5\n"
CACHES = ("PIP_CACHE_DIR", "UV_CACHE_DIR", "POETRY_CACHE_DIR", "npm_config_cache", "GOMODCACHE", "CARGO_HOME")


def seconds(act):
    started = time.time()
    act()
    return time.time() - started


def timed_tender(hand_in, repo, patch):
    """From the dispatch until the agent starts, and from its end until the tender has closed."""
    moments = []
    time.sleep(5)  # The last workspace is removed, and a spare install is copied, behind the last tender.
    tender = hand_in(repo, "Mend it", patch, lambda: moments.append(time.time()))
    ended, (started, finished) = time.time(), map(float, tender.runs[0].report.split())
    assert tender.runs[0].verdict in ("passed", "review"), tender.runs[0].reason
    return started - moments[0], ended - finished, tender.status == "closed"


def ratio(name, ours, theirs, what, most):
    figure = f"{name}: {ours:.2f} s, against {theirs:.2f} s for {what}: {ours / theirs:.2f} times"
    return judged(figure, f"{most:g} times", ours <= most * theirs)


def by_hand(hall, history, fix, **variables):
    """The seconds for a new worktree with its install, for the check in it, and for the check once more."""
    fresh, project = hall.folder / unique(), history.project
    ready = seconds(lambda: history.git("worktree", "add", "--detach", fresh, fix.commit))
    ready += seconds(lambda: history.run(project.setup, fresh, **variables))
    history.git("submodule", "update", "-q", "--init", cwd=fresh, check=False)
    return ready, *(seconds(lambda: history.run(project.check, fresh, **variables)) for _ in range(2))


def project(hall, hand_in, source, tries):
    history = History(source, hall.folder / unique(), hall)
    for fix in history.fixes():
        runs = [timed_tender(hand_in, history.path, history.patch(fix, fix.files))]
        if runs[0][2]:
            break
    runs += [timed_tender(hand_in, history.path, history.patch(fix, fix.files)) for _ in range(tries - 1)]
    ready, judging, _ = map(statistics.median, zip(*runs, strict=True))
    own = [by_hand(hall, history, fix, **{name: str(hall.folder / unique()) for name in CACHES}) for _ in range(tries)]
    cold, once, again = map(statistics.median, zip(*own, strict=True))
    print(f"{source.name}: run again with nothing changed, the check takes {again:.2f} s")
    return [
        ratio(f"{source.name}, a warm workspace", ready, cold, "`git worktree add` and a cold install", 0.2),
        ratio(f"{source.name}, a proven verdict", judging, once, "one run of the check", 3.5),
    ]


def sample(hall):
    files = {"requirements.txt": "pytest\nhttpx\nrich\n", ".gitignore": ".venv\n__pycache__\n"}
    repo = Repo(
        hall.folder / "sample", files | {"calc.py": BROKEN, "test_calc.py": OLD_TEST, "test_busy.py": SLOW_TESTS}
    )
    repo.commit({"calc.py": FIXED, "test_calc.py": OLD_TEST + NEW_TEST})
    return repo.path


def many_files(hall, hand_in):
    script = "from calc import add\nassert add(1, 0) == 1\n"
    files = {f"data/{n % 250}/{n}.txt": f"File {n}\n" * 50 for n in range(FILES)}
    repo = Repo(hall.folder / "many", files | {"calc.py": BROKEN, "test_calc.py": script})
    repo.git("repack", "-adq")
    repo.write({"calc.py": FIXED, "test_calc.py": script + "assert add(2, 3) == 5\n"})
    patch, ours, theirs = repo.git("diff").encode(), [], []
    assert hall.client.add_project(repo.path).state == "ready"
    for _ in range(TRIES):
        before, after, is_closed = timed_tender(hand_in, repo.path, patch)
        assert is_closed
        ours.append(before + after)
        time.sleep(10)
        theirs.append(seconds(lambda: repo.git("worktree", "add", "-q", "--detach", str(hall.folder / unique()))))
    name = f"an attempt in {FILES:,} files"
    return ratio(name, statistics.median(ours), statistics.median(theirs), "`git worktree add`", 3)


def large_file(hall):
    """The runner counts together with the git that it starts."""
    agent = hall.add_agent(f"head -c {LARGE_MB * 750}K /dev/urandom | base64 > large.txt")
    runner, peak, done = psutil.Process(hall.pid("runner")), [0], threading.Event()

    def watch():
        while not done.wait(0.01):
            try:
                own = [runner, *(child for child in runner.children(recursive=True) if child.name().startswith("git"))]
                peak.append(sum(each.memory_info().rss for each in own))
            except psutil.Error:
                continue

    threading.Thread(target=watch, daemon=True).start()
    repo = Repo(hall.folder / "large", {"calc.py": FIXED})
    [run] = hall.client.wait(hall.client.mint("Add data", repo=repo.path, check="true", agent=agent, auto=True).id).runs
    done.set()
    assert int(repo.git("cat-file", "-s", f"{run.branch}:large.txt")) > LARGE_MB * 1e6
    return judged(f"the runner with a {LARGE_MB} MB file: {max(peak) / 1e6:.0f} MB", "300 MB", max(peak) < 300e6)


def main(repos=(), tries=TRIES):
    with replaying() as (hall, hand_in):
        if repos:
            return [verdict for repo in repos for verdict in project(hall, hand_in, repo.resolve(), tries)]
        return [large_file(hall), *project(hall, hand_in, sample(hall), tries), many_files(hall, hand_in)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m bench.workspaces", description=__doc__)
    parser.add_argument("repos", nargs="*", type=Path, metavar="REPO", help="local clones, in place of made-up ones")
    parser.add_argument("--tries", type=int, default=TRIES, help="each figure is the median of so many")
    raise SystemExit(not all(main(**vars(parser.parse_args()))))
