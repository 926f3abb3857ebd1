"""The commands `tenderhall project trial` and `tenderhall project results`."""

import contextlib
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import tenderhall
from tenderhall.cli import projects
from tenderhall.cli.common import completion
from tenderhall.cli.common.help import Commands
from tenderhall.present.terminal import AsJson, show, show_json, show_table, tell, waiting
from tenderhall_base.errors import Invalid, NotFound, Unavailable
from tenderhall_base.money import dollars

if TYPE_CHECKING:
    from tenderhall_base.wire.agents.trials import Trial

commands = Commands()

Csv = Annotated[Path | None, Option("--csv", metavar="FILE", help="Save the results for `market replay`.")]

_POLL_SECONDS = 1.0
_OUTAGE_PATIENCE = 600
_CHANGES = "model=NAME, effort=LEVEL, persona=FILE or memory=off"


@commands.command()
def trial(
    project: Annotated[
        str, Argument(metavar="PATH", autocompletion=completion.projects, help="A repository, or a project's name.")
    ] = ".",
    tasks: Annotated[int | None, Option(metavar="N", help="How many of the newest fixes; by default 20.")] = None,
    agent: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            autocompletion=completion.agents,
            help=f"By default, all of its lane. NAME:CHANGE,... is a variant, with {_CHANGES}.",
        ),
    ] = None,
    budget: Annotated[float | None, Option(metavar="USD", help="For the whole trial; by default $25.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the tasks and the cost, and spend nothing.")] = False,
    stop: Annotated[bool, Option("--stop", help="End the trial that is under way, and keep its results.")] = False,
    csv: Csv = None,
    as_json: AsJson = False,
) -> None:
    """Try agents on the repository's own past fixes, and wait. The market then knows who is good at this project."""
    hall = tenderhall.Client()
    if stop:
        return _show(hall.cancel_trial(_latest(hall, project)), csv, as_json)
    given: dict[str, Any] = {
        name: value for name, value in (("tasks", tasks), ("budget_usd", budget)) if value is not None
    }
    given["agents"] = [each for each in agent or [] if ":" not in each]
    given["variants"] = [_variant(each) for each in agent or [] if ":" in each]
    if csv and (csv.is_dir() or not csv.parent.is_dir()):  # This must not come out only after the trial.
        raise Invalid(f"--csv needs a file in a folder that exists, and {csv} is none")
    started = hall.trial(projects.added(hall, project).name, dry_run=dry_run, wait=False, **given)
    return _show(_Follower(hall, started).follow(), csv, as_json)


@commands.command()
def results(
    project: projects.Which = ".",
    trial_id: Annotated[str, Option("--trial", metavar="ID", help="An earlier trial, in place of the latest.")] = "",
    csv: Csv = None,
    as_json: AsJson = False,
) -> None:
    """Show a project's latest trial. If that is under way, follow it to its end."""
    hall = tenderhall.Client()
    found = hall.read_trial(trial_id or _latest(hall, project))
    _show(found if found.settled else _Follower(hall, found).follow(), csv, as_json)


def _latest(hall: "tenderhall.Client", project: str) -> str:
    name = projects.named(hall, project).name
    for found in sorted(hall.trials(name).trials, key=lambda each: each.state == "planned"):
        return found.id  # A dry run does not hide the results before it.
    raise NotFound(f"{name} has had no trial; `tenderhall project trial --dry-run` shows what one would cost")


def _variant(given: str) -> dict[str, Any]:
    from tenderhall_base.files_and_disk import read_text

    agent, _, changes = given.partition(":")
    variant: dict[str, Any] = {"agent": agent}
    labels = []
    for name, _, value in (map(str.strip, change.partition("=")) for change in changes.split(",")):
        match name.lower(), value.lower():
            case "memory", "off":
                variant["memory"] = False
            case "model" | "effort", said if said:
                variant[name.lower()] = value if name.lower() == "model" else said
            case "persona", said if said:
                variant["persona"], value = read_text(Path(value).expanduser()), Path(value).name
            case _:
                raise Invalid(f"a variant takes {_CHANGES}, such as {agent}:effort=high, and not {changes!r}")
        labels.append(f"{name.lower()}={value}")
    return variant | {"label": ",".join(labels)[:100]}


class _Follower:
    def __init__(self, hall: "tenderhall.Client", started: "Trial") -> None:
        self._hall, self._trial = hall, started
        self._told: set[str] = set()
        self._note, self._mined = "", ("", 0)

    def follow(self) -> "Trial":
        """Tells its progress, and returns once it has ended. It waits out a restart of the hall."""
        trial, last_answer = self._trial, time.monotonic()
        tell(f"{trial.id} of {trial.project}. {trial.forecast}")
        try:
            with waiting(trial.id):
                while not self._trial.settled:
                    try:
                        self._step()
                        last_answer = time.monotonic()
                    except Unavailable as error:
                        if time.monotonic() - last_answer > _OUTAGE_PATIENCE:
                            raise
                        self._tell_note(f"waiting for the hall: {error}")
                        time.sleep(_POLL_SECONDS)
        except KeyboardInterrupt:
            tell(f"\n{trial.id} goes on. `tenderhall project results` follows it, and `project trial --stop` ends it.")
            raise
        return self._trial

    def _step(self) -> None:
        was_mining = self._trial.state == "mining"
        trial = self._hall.read_trial(self._trial.id, after=self._trial.step, wait=_POLL_SECONDS if was_mining else 20)
        if was_mining and trial.mining_run:
            self._tell_the_search(trial.mining_run)
        if was_mining and trial.state == "running":
            tell(trial.forecast)
        places = {task.commit: f"{n}/{len(trial.tasks)} {task.commit[:8]}" for n, task in enumerate(trial.tasks, 1)}
        ended = [(each, "resolved it" if each.resolved else "did not resolve it") for each in trial.results]
        lost = [(each, f"has no result: {each.reason}") for each in trial.unjudged if each.state == "ended"]
        for each, outcome in (*ended, *lost):
            self._tell_once(each.run, f"{places[each.commit]}  {dollars(each.cost_usd)}  {each.agent} {outcome}")
        for standing in (each for each in trial.standings if each.stopped):
            self._tell_once(standing.agent, f"{standing.agent} gets no further task. {standing.stopped}")
        self._tell_note("" if trial.settled else trial.note)
        self._trial = trial

    def _tell_the_search(self, run: str) -> None:
        after = self._mined[1] if self._mined[0] == run else 0
        with contextlib.suppress(NotFound):  # A run that never started is deleted.
            for entry in self._hall.transcript(run, after=after).entries:
                self._mined = run, entry.n
                self._tell_once(entry.text, entry.text)

    def _tell_once(self, key: str, text: str) -> None:
        if key not in self._told:
            self._told.add(key)
            tell(text)

    def _tell_note(self, note: str) -> None:
        if note and note != self._note:
            tell(note)
        self._note = note


def _show(trial: "Trial", csv: Path | None, as_json: bool) -> None:
    if as_json:
        show_json(trial)
    elif trial.state == "planned":
        show_table(["commit", "title"], ([task.commit[:12], task.title] for task in trial.tasks))
        show("\n".join(["", *trial.findings, trial.forecast, trial.note]))
    elif trial.state != "failed":
        _show_standings(trial)
    if csv and trial.results:
        csv.write_text(trial.as_csv(), encoding="utf-8")
    elif csv:
        tell(f"There is no result yet, so {csv} was not written.")
    if trial.state == "failed":
        tell(f"error: {trial.note}")
        raise typer.Exit(1)


def _show_standings(trial: "Trial") -> None:
    rows = []
    for each in trial.standings:
        figures = ["no result", "", "", ""]
        if each.cost_per_run is not None:
            spread = f"{dollars(each.least_usd or 0)} to {dollars(each.most_usd or 0)}"
            success = f"{each.resolved} of {each.tries} ({each.share:.0%})", f"{each.low:.0%} to {each.high:.0%}"
            figures = [*success, *([dollars(each.cost_per_run), spread] if each.most_usd else ["unknown", ""])]
        rows.append([each.agent, each.model, *figures, each.stopped])
    show_table(["agent", "model", "resolved", "95% interval", "cost a run", "range", "stopped"], rows)
    dropped = [f"{task.commit[:8]} was dropped. {task.dropped}" for task in trial.tasks if task.dropped]
    spent = f"{trial.id} spent {dollars(trial.spent_usd)} of {dollars(trial.budget_usd)}. {trial.note}".strip()
    is_seeded = any(each.tries and not (each.is_variant or each.is_a_guest) for each in trial.standings)
    seeded = (
        [f"The market now weighs these results for tenders of {trial.project}."] if is_seeded and trial.project else []
    )
    show("\n".join(["", *dropped, *trial.findings, spent, *seeded]))
