"""The `run-check` command, with which an agent runs the check or asks for the verdict that its work would get."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from tenderhall_agents.process import socket_server
from tenderhall_agents.proof.verdicts import Judgement
from tenderhall_base.text import clip
from tenderhall_base.wire.verdicts import Verdict

NAME = "run-check"
SOCKET = "verdict.sock"
# A verdict may run the baseline, the work, the old tests and the new tests, and repeat each once.
MOST_RUNS = 8

_ENDS_IN_NPM = re.compile(r"\bnpm (test|t|run \S+)$")


@dataclass(frozen=True)
class RunCheck:
    check: str
    folder: Path
    timeout: float

    def install(self, scratch: Path, variables: dict[str, str]) -> Path:
        """Writes the script and returns its folder. Claude Code's rules can allow a script, but not every command."""
        check = self.check.strip()
        with_more = f'{check} -- "$@"' if _ENDS_IN_NPM.search(check) else f'{check} "$@"'
        script = [
            "#!/bin/sh",
            'if [ "$1" = --verdict ]; then',
            f"  answer=$({socket_server.client_for(scratch / SOCKET)} </dev/null) || exit",
            """  printf '%s\\n' "$answer" """,
            f'  case $answer in "Verdict: {Verdict.PASSED}"*) exit 0 ;; *) exit 1 ;; esac',
            "fi",
            *(f"export {name}={shlex.quote(value)}" for name, value in variables.items()),
            f"cd {shlex.quote(str(self.folder))} || exit",
            f"[ $# = 0 ] && exec sh -c {shlex.quote(check)}",
            f'exec sh -c {shlex.quote(with_more)} sh "$@"',
        ]
        path = scratch / "bin" / NAME
        path.parent.mkdir(exist_ok=True)
        path.write_text("\n".join([*script, ""]), encoding="utf-8")
        path.chmod(0o700)
        return path.parent


def told(found: Judgement) -> str:
    output = "" if found.verdict == Verdict.PASSED else clip(found.check_output, 6_000)
    return f"Verdict: {found.verdict}\n{found.reason}\n\n{output}".strip()
