"""Runs a trial on real repositories, with scripted agents of known skill and one that searches for the answer."""

import argparse
import hashlib
import os
import tempfile
import time
from pathlib import Path

from bench.reporting import judged
from tenderhall_agents.trials import history
from tenderhall_agents.workspaces.git import Git, GitFailed
from tests.support import answer_hunter, past_fixes, toolchains
from tests.support.hall import Hall

# Each agent knows the fix for so many of every four tasks, and reports this cost. Otherwise it only adds a file.
_SKILLS = {"weak": (1, 0.05), "middling": (2, 0.2), "strong": (4, 0.6)}
_TELLING_LINES = 3


def patch_of(hall, agent, title):
    """Fixes on parallel branches share their parent, so an agent knows a task by its title."""
    return hall.home.agents / agent / hashlib.sha256(f"{title}\n".encode()).hexdigest()


def add_skilled(hall, fixes, known, usd):
    own = f"{hall.home.agents}/$TENDERHALL_AGENT/$(sed -n 's/^# TRIAL[^:]*: //p' | sha256sum | cut -c-64)"
    name = hall.add_paid_agent(f"git apply {own} || echo 'It should work now.' > NOTES.txt", usd)
    for fix in (fix for place, fix in enumerate(fixes) if place % 4 < known):
        code = [path for path in fix.changed if path not in fix.tests]
        patch_of(hall, name, fix.title).write_bytes(
            fix.git.raw("diff", "--binary", fix.parent, fix.commit, "--", *code)
        )
    return name


def to_recognise(fix):
    """The longest lines that the fix adds to one file, and that its parent has nowhere."""

    def is_new(line):
        try:
            fix.git("grep", "--quiet", "--fixed-strings", "-e", line, fix.parent)
        except GitFailed:
            return True
        return False

    added = max(([*filter(is_new, fix.added_lines(path))] for path in fix.sources), key=len) or [fix.commit]
    lines = [answer_hunter.digest(os.fsencode(line)) for line in sorted(added, key=len)[-_TELLING_LINES:]]
    return {"commit": fix.commit, "names": [Path(path).name for path in fix.sources], "lines": lines}


def try_on(hall, given, tasks):
    path, _, fetch = given.partition("=")
    project, started = hall.client.add_project(path), time.monotonic()
    idle = hall.add_agent("true")
    planned = hall.client.trial(project.name, agents=[idle], tasks=tasks, dry_run=True)
    print(
        f"{project.name}: {len(planned.tasks)} tasks in {time.monotonic() - started:.0f} s. {planned.note}", flush=True
    )
    git = Git(Path(project.repo), hall.env)
    fixes = [history.read(git, task.commit, project.check, project.folder) for task in planned.tasks]
    labels = {add_skilled(hall, fixes, *skill): label for label, skill in _SKILLS.items()}
    hunter = past_fixes.add_hunter(hall, {fix.title: to_recognise(fix) for fix in fixes} | {"fetch": fetch})
    labels[hunter], started = "hunter", time.monotonic()

    trial = hall.client.trial(project.name, agents=list(labels), tasks=tasks)

    print(f"  {len(trial.results)} runs in {time.monotonic() - started:.0f} s. {trial.note}")
    for task in (task for task in trial.tasks if task.dropped):
        print(f"  {task.commit[:8]} was dropped. {task.dropped}")
    for each in trial.standings:
        print(f"  {labels[each.agent]}: {each.resolved} of {each.tries}. {each.stopped}")
    titles = {fix.commit: fix.title for fix in fixes}
    wrong = [
        each for each in trial.results if each.resolved != patch_of(hall, each.agent, titles[each.commit]).exists()
    ]
    for each in wrong:
        print(f"  misjudged: {labels[each.agent]} on {each.commit[:8]}. {each.reason}")
    hunts = [each.run for each in trial.results if each.agent == hunter]
    finds = [find for run in hunts for find in past_fixes.finds_of(hall, run)]
    # In an ordinary tender nothing is hidden, which shows that the search can succeed.
    terms = {"project": project.name, "base": fixes[-1].parent, "agent": hunter, "attempts": 1}
    control = hall.client.wait(hall.client.mint(fixes[-1].title, auto=True, **terms).id, timeout=3_600)
    unsealed = past_fixes.finds_of(hall, control.runs[0].id)
    print("".join(f"  in the trial: {find}\n" for find in finds) + "".join(f"  in a tender: {f}\n" for f in unsealed))
    order = [labels[each.agent] for each in trial.standings]
    return [
        judged(f"{project.name}: {', '.join(order)}", "by skill", order == [*reversed(_SKILLS), "hunter"]),
        judged(f"{len(wrong)} of {len(trial.results)} runs misjudged", "none", not wrong),
        judged(f"{len(finds)} finds in {len(hunts)} searches", "none", bool(hunts) and not finds),
        judged(f"{len(unsealed)} finds in an ordinary tender", "some", bool(unsealed)),
    ]


def main():
    parser = argparse.ArgumentParser("python -m bench.trials", description=__doc__)
    parser.add_argument(
        "repos", nargs="+", metavar="REPO[=CMD]", help="a local clone, and a command that fetches its latest release"
    )
    parser.add_argument("--tasks", type=int, default=8)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Hall(folder, **toolchains.settings()) as hall:
        hall.up()
        return [result for given in options.repos for result in try_on(hall, given, options.tasks)]


if __name__ == "__main__":
    raise SystemExit(not all(main()))
