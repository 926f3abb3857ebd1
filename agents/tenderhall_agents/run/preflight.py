"""The preflight, which tries a project's set-up and check in a fresh workspace for `tenderhall project add`."""

import logging
import shlex
import threading
import time

from tenderhall_agents.config import Config
from tenderhall_agents.federation.client import FederationClient
from tenderhall_agents.process.spawner import Stopped
from tenderhall_agents.projects import hook_install
from tenderhall_agents.projects.setup import Setup
from tenderhall_agents.proof import baseline
from tenderhall_agents.proof.check_outcome import Outcome
from tenderhall_agents.run import site
from tenderhall_agents.run.site import Site
from tenderhall_base.errors import Conflict, HallError, Invalid, NotFound
from tenderhall_base.text import clip, headline
from tenderhall_base.wire.common import HALL
from tenderhall_base.wire.projects import Found, Preflight, PreflightReport
from tenderhall_base.wire.runs import Run
from tenderhall_base.wire.verdicts import Listed

_STREAM_SECONDS = 0.2
_LINES_PER_CALL = 500
_IN_THE_SANDBOX = (
    "It runs in the sandbox. For a server on this machine, add --port N; for a folder outside the repository, set"
    " RUN_SANDBOX_READ."
)

log = logging.getLogger(__name__)


class PreflightJob:
    def __init__(self, config: Config, order: Preflight, client: FederationClient) -> None:
        run = Run(id=order.ticket, tender="project", agent=HALL, kind="check", state="running")
        self.site = Site(config, run, order.project.repo, order.project)
        self._order, self._client = order, client
        self._found: Found | None = None
        self._result: tuple[bool, str] | None = None

    def perform(self) -> None:
        """Runs the preflight and streams its output. One that is cut off has no result, and goes to a runner again."""
        worker = threading.Thread(target=self._work, daemon=True)
        worker.start()
        sent, due, is_over = 0, 0.0, False
        while not (is_over or self.site.stop.is_set()):
            worker.join(_STREAM_SECONDS)
            result, entries = self._result, self.site.recorder.unsent()[:_LINES_PER_CALL]
            if not (entries or result) and time.monotonic() < due:
                continue
            lines = [headline(each.text, 500) if each.kind == "note" else f"  {each.text[:500]}" for each in entries]
            report = PreflightReport(ticket=self._order.ticket, lines=lines, length=sent + len(lines))
            if result and len(entries) < _LINES_PER_CALL:
                report.is_ready, report.note, report.found = *result, self._found
            try:
                self._client.report_preflight(self._order.project.name, report)
            except (Conflict, NotFound):
                self.site.stop.set()
            except HallError as error:
                log.warning("cannot report on the project %s: %s", self._order.project.name, error)
                self.site.stop.wait(_STREAM_SECONDS)
            else:
                self.site.recorder.mark_sent(len(entries))
                sent, is_over = report.length, report.is_ready is not None
                due = time.monotonic() + self._order.seconds / 3
        worker.join()
        self.site.clear()

    def _work(self) -> None:
        try:
            is_ready, note = self._try()
        except Stopped:
            return
        except (HallError, OSError) as error:
            is_ready, note = False, str(error)
        except Exception as error:
            log.exception("the try of the project %s broke", self._order.project.name)
            is_ready, note = False, f"the runner broke ({error!r}); `tenderhall logs runner` has more"
        self._result = is_ready, self.site.recorder.safe(note)

    def _try(self) -> tuple[bool, str]:
        """Finds the first set-up with which the check passes, or else the first with which it judges the code."""
        self.site.open()
        clone = self.site.clone()
        branch = self._order.project.base or clone.repository.checked_out()
        commit = clone.repository.commit(branch)
        clone.repository.require_whole(commit)
        tries = []
        for project in site.examined(self._order.project, clone, commit, guesses=True):
            setup = self.site.setup(project, clone, commit, commit)
            try:
                outcome = self._run(setup)
            except Invalid as error:
                tries.append((True, site.as_found(setup, branch), str(error)))
                continue
            self._found = site.as_found(setup, branch)
            if outcome.passes:
                return True, _success(outcome) + _of_the_hooks(setup)
            hooks = "" if outcome.is_broken else _of_the_hooks(setup)
            tries.append((outcome.is_broken, self._found, _advice(setup, outcome) + hooks))
        _, self._found, note = min(tries, key=lambda each: each[0])
        return False, note

    def _run(self, setup: Setup) -> Outcome:
        if not setup.project.check:
            raise Invalid("no tests were found, so there is no check. Name one with --check CMD")
        setup.must_run = True
        checks = self.site.checks(setup.project.check, setup)
        checks.recalls, checks.shows_all = False, True
        return baseline.of(checks, setup.base, may_skip_setup=False)


def _success(outcome: Outcome) -> str:
    flaky = f" Flaky, since a failure did not repeat: {', '.join(outcome.flaky[:5])}." if outcome.flaky else ""
    if outcome.runner:
        return f"The check passes, with {len(outcome.passed):,} test(s) read from {outcome.runner}.{flaky}"
    return f"The check passes. Its results cannot be read test by test, so verdicts will rest on exit codes.{flaky}"


def _of_the_hooks(setup: Setup) -> str:
    hooks = hook_install.of(setup, is_fresh=True)
    if hooks.problem:
        skip = "\nTo leave some out, add --env SKIP=ID,ID." if setup.home else ""
        return f"\nWork is judged without the pre-commit hooks, since {hooks.problem}{skip or '.'}"
    return f"\nThese pre-commit hooks run with the check: {Listed.of(hooks.ids)}." if hooks.ids else ""


def _advice(setup: Setup, outcome: Outcome) -> str:
    project, clone = setup.project, setup.clone
    folder = f" --folder {project.folder}" if project.folder else ""
    edit = f"tenderhall project add {shlex.quote(project.repo)}{folder}"
    empty = [f"The submodule {path} is empty: {why}" for path, why in clone.submodules.problems.items()]
    if outcome.is_broken or not outcome.ran:
        mend = (
            f"If something is not installed, run `{edit} --setup CMD`. For another check, add --check CMD;"
            " for an ignored file that it needs, --copy GLOB; for a variable, --env NAME=VALUE."
        )
    else:
        mend = (
            "If these fail in your own checkout too, tenders can still run, and are not blamed for them. If not, run"
            f" `{edit}` with --setup CMD, --check CMD, --copy GLOB or --env NAME=VALUE."
        )
    boxed = [_IN_THE_SANDBOX] if setup.spawner.sandbox else []
    return "\n".join([outcome.failure(), clip(outcome.output, 3_000).rstrip(), *empty, mend, *boxed])
