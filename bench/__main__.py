"""The benchmarks that have a target and need no outside data. It fails if a target is missed."""

import argparse

from bench import dispatch, idle, lifecycles, merge_queue, sandbox, scale, starting, workspaces

BENCHMARKS = {
    each.__name__.removeprefix("bench."): each
    for each in (lifecycles, scale, dispatch, workspaces, merge_queue, sandbox, idle, starting)
}

parser = argparse.ArgumentParser("python -m bench", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"only these, of: {', '.join(BENCHMARKS)}")
names = parser.parse_args().names
if unknown := [name for name in names if name not in BENCHMARKS]:
    parser.error(f"there is no benchmark {unknown[0]}; there are {', '.join(BENCHMARKS)}")
verdicts = []
for name in names or BENCHMARKS:
    print(f"\n{name}: {BENCHMARKS[name].__doc__}", flush=True)
    verdicts += BENCHMARKS[name].main()
print(f"\n{sum(verdicts)} of {len(verdicts)} targets met")
raise SystemExit(not all(verdicts))
