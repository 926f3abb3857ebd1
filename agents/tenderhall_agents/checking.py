"""Running a tender's check on fresh copies of the work."""

import secrets
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tenderhall_agents.recording import Capture, Recorder
from tenderhall_agents.shell import Shell
from tenderhall_agents.workspaces.work import Copy, remove_tree
from tenderhall_base.errors import Invalid
from tenderhall_base.shell_syntax import simple_commands


@dataclass(frozen=True)
class CheckResult:
    failure: str  # empty if it passed
    output: str


@dataclass(frozen=True)
class Check:
    command: str
    timeout: float
    run_folder: Path
    shell: Shell
    recorder: Recorder

    def require_runnable(self) -> None:
        """A check that cannot start would fail every attempt, and each would be paid for."""
        env = self.shell.environment()
        syntax = subprocess.run(["sh", "-n", "-c", self.command], env=env, capture_output=True)
        if syntax.returncode:
            raise Invalid(f"the check is not valid for `sh`: {syntax.stderr.decode(errors='replace').strip()}")
        program = next(iter(simple_commands(self.command)), [""])[0]
        # A relative path may be the agent's to create, and an assignment before the program may change PATH.
        is_the_hosts = program.startswith("/") or program.replace("-", "").replace(".", "").isalnum()
        if is_the_hosts and self.command.split()[0] == program:
            lookup = subprocess.run(["sh", "-c", 'command -v "$0"', program], env=env, capture_output=True)
            if lookup.returncode:
                raise Invalid(f"the check starts with `{program}`, which is not on the runner's PATH ({env['PATH']})")

    def run(self, copies: list[Copy], report: str) -> CheckResult:
        first = None
        for copy in copies:
            result = self._run_on(copy, report)
            if result.failure:
                return result
            first = first or result
        assert first is not None
        return first

    def _run_on(self, copy: Copy, report: str) -> CheckResult:
        # Not inside the run's folder, where the agent could have left settings for a test runner to find above it.
        folder = self.run_folder.with_name(f"{self.run_folder.name}.{secrets.token_hex(3)}")
        (folder / "tmp").mkdir(parents=True)
        try:
            copy.make(folder / "work")
            (folder / "report.txt").write_text(report, encoding="utf-8")
            own = {"TMPDIR": str(folder / "tmp"), "TENDERHALL_REPORT": str(folder / "report.txt")}
            self.recorder.add("note", f"Running the check {copy.label}".strip() + f": {self.command}")
            output = Capture(self.recorder, "check")
            argv = ["sh", "-c", self.command]
            shell = self.shell.confined_to(folder)
            ended = shell.run(argv, folder / "work", shell.environment() | own, self.timeout, output)
        finally:
            remove_tree(folder)
        how = f"was stopped after {self.timeout:g} s" if ended.timed_out else f"exited with {ended.code}"
        failure = f"The check {how} {copy.label}".strip() + "." if ended.timed_out or ended.code else ""
        return CheckResult(failure, output.text)
