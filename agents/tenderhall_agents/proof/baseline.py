"""The baseline, which runs the check on the base before an agent is paid, and refuses a check that cannot work."""

import contextlib
import re
import time
from pathlib import Path

from tenderhall_agents.proof.check_outcome import Outcome
from tenderhall_agents.proof.runs_and_reruns import ON_THE_BASE, Checks
from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_agents.workspaces.file_rules.check_settings import named_paths
from tenderhall_agents.workspaces.git import GitFailed
from tenderhall_base.errors import Invalid
from tenderhall_base.shell.commands import every_command
from tenderhall_base.text import clip

# The host may change in a way that we miss, so a stored baseline serves for only this long.
_KEPT_SECONDS = 86_400
_NOT_FOUND = re.compile(r"^(?:/bin/)?sh: (?:(?:line )?\d+: )?(\S+): (?:(?:command )?not found|No such file)", re.M)
_CANNOT_START = 127


def of(checks: Checks, base: str, *, may_skip_setup: bool) -> Outcome:
    """Returns the baseline. With `may_skip_setup`, a guessed set-up is dropped if the check does better without it."""
    setup = checks.setup
    assert setup
    _require_the_workspaces_code(setup.clone, base, checks.command, setup.folder)
    outcome = checks.on_commit(base, ON_THE_BASE)
    if checks.recalls and _missing_program(setup.clone, outcome, setup.folder):
        outcome = checks.on_commit(base, ON_THE_BASE, is_fresh=True)  # It may have been installed since.
    guess, first = setup.command, outcome
    if outcome.is_broken and guess and may_skip_setup:
        setup.command = ""
        bare = checks.on_commit(base, ON_THE_BASE)
        if outcome.has_no_setup or not bare.is_broken:
            checks.recorder.add("note", f"The guessed set-up does not help, so it is left out: {guess}")
            outcome = bare
        else:
            setup.command = guess
    if first.has_no_setup and outcome.is_broken:
        mend = f"tenderhall project edit {setup.project.name} --setup CMD"
        raise Invalid(f"the set-up fails on the base: {guess}\n{clip(first.output, 3_000)}\n`{mend}` mends it")
    if program := _missing_program(setup.clone, outcome, setup.folder):
        where = "is ignored by git, and no set-up makes it" if "/" in program[1:] else "is not on the runner's PATH"
        raise Invalid(
            f"the check runs `{program}`, which {'is not there' if program.startswith('/') else where}."
            f" `tenderhall project edit {setup.project.name} --setup CMD` can install it"
        )
    return outcome


def _require_the_workspaces_code(clone: BareClone, base: str, check: str, folder: str) -> None:
    files, own = clone.files(base), clone.repository.name.rstrip("/")
    if missing := named_paths(check, set(clone.repository.untracked()) - files.keys(), folder):
        raise Invalid(f"the check needs {', '.join(missing)}, which is not committed; agents see only commits")
    words = " ".join([check, *(word for words in every_command(check) for word in words)])
    for inside in re.findall(rf"{re.escape(own)}(/[^\s:;&|'\"]*)?(?=[\s:;&|'\"]|$)", words):
        path = inside.strip("/")
        if not path or path in files or any(name.startswith(f"{path}/") for name in files):
            raise Invalid(
                f"the check names {own}{inside}, so it would test your checkout and not the agent's work;"
                " use a relative path"
            )


def _missing_program(clone: BareClone, outcome: Outcome, folder: str) -> str:
    """Returns the program that the check did not find, or "" if the agent could make it and git would store it."""
    found = _NOT_FOUND.search(outcome.output) if outcome.code == _CANNOT_START else None
    if not found or "/" not in found[1] or found[1].startswith("/"):
        return found[1] if found else ""
    try:
        place = {"GIT_DIR": str(clone.path), "GIT_WORK_TREE": str(clone.repository.git.cwd)}
        clone.git_in(clone.repository.git.cwd, **place)("check-ignore", "--no-index", f"./{folder}/{found[1]}")
    except GitFailed:
        return ""
    return found[1]


def expire_stored(results: Path) -> None:
    for file in results.glob("*"):
        with contextlib.suppress(OSError):
            if time.time() - file.stat().st_mtime > _KEPT_SECONDS:
                file.unlink()
