"""The runs of a check on a tree. A failed check is run again, since a failure that does not repeat proves nothing."""

import contextlib
import hashlib
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from pydantic import ValidationError

from tenderhall_agents.process.cancellation import holding
from tenderhall_agents.process.spawner import Spawner
from tenderhall_agents.process.transcript import Capture, Recorder
from tenderhall_agents.projects import hook_install
from tenderhall_agents.projects.setup import Setup, SetupFailed
from tenderhall_agents.proof.check_outcome import CaseResult, Outcome
from tenderhall_agents.proof.result_collector import Results
from tenderhall_agents.workspaces.file_rules.check_settings import named_paths
from tenderhall_agents.workspaces.tree import Tree
from tenderhall_base.errors import Invalid
from tenderhall_base.files_and_disk import remove_tree, write_text
from tenderhall_base.shell.commands import simple_commands

ON_THE_BASE, ON_THE_WORK, ON_THE_MERGE = "on the base", "on the work", "on the merged result"
WHOLE_CHECK = "the check as a whole"
_MOST_NARROWED = 50
_LINES_SHOWN = 200


@dataclass(frozen=True)
class _Trial:
    make: Callable[[], object]  # It puts the files in place.
    label: str
    report: str
    is_shown: bool = False
    only: list[CaseResult] = field(default_factory=list)


@dataclass
class Checks:
    command: str
    timeout: float
    folder: Path  # It is outside the run's folder, where the agent could leave settings for a test runner to find.
    spawner: Spawner
    recorder: Recorder
    kept: Path  # The outcomes in this folder serve other runs too.
    setup: Setup | None = None  # None for work with no repository.
    recalls: bool = True  # Whether a baseline from an earlier run may serve.
    shows_all: bool = False
    _tree: Tree | None = None
    _known: dict[str, Outcome] = field(default_factory=dict)

    @cached_property
    def hooks(self) -> hook_install.Hooks:
        return hook_install.of(self.setup) if self.setup else hook_install.Hooks()

    def require_runnable(self) -> None:
        """Refuses a check that cannot start, since it would fail every attempt, and each would be paid for."""
        env = self.spawner.environment()
        syntax = subprocess.run(["sh", "-n", "-c", self.command], env=env, capture_output=True)
        if syntax.returncode:
            raise Invalid(f"the check is not valid for `sh`: {syntax.stderr.decode(errors='replace').strip()}")
        program = next(iter(simple_commands(self.command)), [""])[0]
        # A relative path may be the agent's to create, and an assignment before the program may change PATH.
        is_the_hosts = program.startswith("/") or program.replace("-", "").replace(".", "").isalnum()
        if is_the_hosts and self.command.split()[0] == program and not self.setup:  # A set-up may yet bring it.
            lookup = subprocess.run(["sh", "-c", 'command -v "$0"', program], env=env, capture_output=True)
            if lookup.returncode:
                raise Invalid(f"the check starts with `{program}`, which is not on the runner's PATH ({env['PATH']})")

    def on_files(self, copy_to: Callable[[Path], None], report: str) -> Outcome:
        def make() -> None:
            remove_tree(self.folder / "work")
            copy_to(self.folder / "work")

        return self._repeated(_Trial(make, "", report, is_shown=True))

    def on_commit(self, commit: str, label: str, report: str = "", *, is_fresh: bool = False) -> Outcome:
        """Runs the check once per tree, unless `is_fresh`. The transcript gets only the output that judges the work."""
        assert self.setup
        # A check that reads one of the hall's variables may judge each run differently.
        own = [self.folder.name, report] if self.reads_the_run(commit) else []
        tree = self.setup.clone.git("rev-parse", f"{commit}^{{tree}}")
        key = hashlib.sha256(repr([tree, self.command, self.setup.identity(self.command), own]).encode()).hexdigest()
        if key in self._known and not is_fresh:
            return self._known[key]
        with holding(self.kept / f"{key}.lock", self.spawner.stop):  # Tenders that start together run it once.
            if outcome := self._recalled(key) if self.recalls and label == ON_THE_BASE and not is_fresh else None:
                self.recorder.add("note", f"The result of the check {label} is known from an earlier run.")
            else:
                is_shown = self.shows_all or label in (ON_THE_WORK, ON_THE_MERGE)
                trial = _Trial(partial(self.check_out, commit), label, report, is_shown)
                outcome = self._repeated(trial, self._known.get(key))
                self.recorder.add("note", "It passes." if outcome.passes else outcome.failure())
                if not (outcome.has_no_setup or outcome.stopped_after):
                    write_text(self.kept / f"{key}.json", outcome.model_copy(update={"flaky": []}).model_dump_json())
        self._known[key] = outcome
        return outcome

    def take_over(self, tree: Tree) -> None:
        """Resetting a checkout that nobody needs any more is much quicker than writing a large one anew."""
        if not self._tree:
            tree.move_to(self.folder / "work")
            self._tree = tree

    def reads_the_run(self, commit: str) -> bool:
        assert self.setup
        clone = self.setup.clone
        scripts = named_paths(self.command, clone.files(commit), self.setup.folder)
        return "TENDERHALL_" in self.command or any(b"TENDERHALL_" in clone.content(commit, path) for path in scripts)

    def _recalled(self, key: str) -> Outcome | None:
        with contextlib.suppress(FileNotFoundError, ValidationError):
            return Outcome.model_validate_json((self.kept / f"{key}.json").read_bytes())
        return None

    def check_out(self, commit: str, head: str = "") -> Tree:
        assert self.setup
        self._tree = self._tree or Tree(self.setup.clone, self.folder / "work")
        self.setup.prepare(self._tree, commit, self.spawner.confined_to(self.folder), head)
        return self._tree

    def _repeated(self, trial: _Trial, earlier: Outcome | None = None) -> Outcome:
        first = self._run(trial)
        if first.passes or first.is_empty or first.stopped_after:
            return first
        if earlier and earlier.fails_like(first) and first.fails_like(earlier):
            return first
        if first.failed and not first.unloaded and len(first.failed) <= _MOST_NARROWED:
            # Running only the failed tests is quick, and is enough if they all fail again.
            only = list(first.failed.values())
            narrowed = self._run(_Trial(lambda: None, "again for the tests that failed", trial.report, only=only))
            if first.failed.keys() <= narrowed.failed.keys():
                return first.model_copy(update={"refusals": narrowed.refusals})  # The other tests did without theirs.
        second = self._run(replace(trial, label="again", is_shown=False))
        if first.has_no_setup or second.passes:
            return second.model_copy(update={"flaky": [] if first.has_no_setup else [*first.failed] or [WHOLE_CHECK]})
        unsteady = (first.failed.keys() & second.passed.keys()) | (second.failed.keys() & first.passed.keys())
        cases = [CaseResult(name=c.name, status="passed") if c.name in unsteady else c for c in second.cases]
        is_only_flaky = bool(second.failed) and second.failed.keys() <= unsteady
        changes = {"cases": cases, "flaky": sorted(unsteady), "code": 0 if is_only_flaky else second.code}
        return Outcome.model_validate(second.model_dump() | changes)

    def _run(self, trial: _Trial) -> Outcome:
        root, scratch, report = self.folder / "work", self.folder / "tmp", self.folder / "report.txt"
        for left in self.folder.glob("*"):
            if left != root:
                remove_tree(left)
        scratch.mkdir(parents=True)
        try:
            trial.make()
        except SetupFailed as failure:
            return Outcome(code=1, output=failure.output, has_no_setup=True, refusals=failure.refusals)
        report.write_text(trial.report, encoding="utf-8")
        env = self.spawner.environment() | {"TMPDIR": str(scratch), "TENDERHALL_REPORT": str(report)}
        env |= self.setup.variables(root, self.command) if self.setup else {}
        results = Results(self.command, root, reports := self.folder / "results", trial.only)
        output = Capture(self.recorder, "check", _LINES_SHOWN if trial.is_shown else 0)

        def on_line(line: str) -> None:
            if not results.feed(line):
                output(results.relative(line))

        self.recorder.add("note", f"Running the check {trial.label}".strip() + f": {self.command}")
        started, cwd = time.time(), root / (self.setup.folder if self.setup else "")
        if not cwd.is_dir():
            return Outcome(code=1, output=f"The project's folder, {cwd.relative_to(root)}, is gone.")
        spawner = self.spawner.confined_to(self.folder).allowing(commands=[self.command], writable=[reports])
        if self.setup and self._tree:
            spawner = self.setup.confine(spawner, self._tree.commit)
        ended = spawner.run(["sh", "-c", results.command], cwd, env | results.variables(env), self.timeout, on_line)
        runner, cases = results.read(output.text, self._new_xml_files(started))
        return Outcome(
            code=ended.code,
            output=output.text,
            stopped_after=self.timeout if ended.timed_out else 0,
            runner=runner,
            cases=cases,
            refusals=ended.refusals,
        )

    def _new_xml_files(self, since: float) -> list[Path]:
        root = self.folder / "work"
        if self._tree:
            listing = ("--others", "--exclude=node_modules", "--exclude=.venv", "--", "*.xml")
            paths = [root / name for name in self._tree.git.paths("ls-files", *listing)]
        else:
            paths = sorted(root.rglob("*.xml"))
        # A file's time comes from a coarser clock than ours.
        return [path for path in paths if path.is_file() and path.stat().st_mtime >= since - 0.02]
