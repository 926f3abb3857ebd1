"""The result of each test in one run of a check.

A test runner may be deep inside a script, so it is asked through the environment and not by further arguments.
"""

import contextlib
import json
import os
import re
import shlex
from collections import Counter
from pathlib import Path

from tenderhall_agents.proof.check_outcome import CaseResult
from tenderhall_agents.proof.result_parsers import CargoTest, GoTest, NodeSpec, Reader, Tap, read_report
from tenderhall_agents.workspaces.file_rules.check_settings import programs_in
from tenderhall_base.text import clean

_HOOKS = Path(__file__).with_name("hooks")
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_TELLS_OF_TESTS = re.compile(r"[1-9]\d* passed|^Ran [1-9]|^\.+ +\[100%\]", re.MULTILINE)
_PLAIN_CARGO = re.compile(r"cargo test( --[\w=-]+)*")
_RUNNERS = {"pytest": "pytest", "unittest": "unittest", "jest": "Jest", "vitest": "Vitest"}
_LONGEST_LINE = 2_000


class Results:
    def __init__(self, check: str, root: Path, folder: Path, only: list[CaseResult]) -> None:
        """`root` is the checkout, and `folder` is for reports. If the runner allows it, `only` these tests run."""
        self._check, self._root, self._folder, self._only = check, root, folder, only
        self._readers: list[Reader] = [GoTest(), CargoTest(), Tap(), NodeSpec()]
        folder.mkdir()

    @property
    def command(self) -> str:
        if self._only and _PLAIN_CARGO.fullmatch(self._check):
            return f"{self._check} -- {shlex.join(case.name.partition('::')[2].split()[0] for case in self._only)}"
        return re.sub(r"(?<![\w$])PYTHONPATH=", 'PYTHONPATH="$TENDERHALL_HOOKS":', self._check)

    def variables(self, env: dict[str, str]) -> dict[str, str]:
        pytest = ["--maxfail=0", "-o", "junit_family=xunit1", f"--junitxml={self._folder / 'pytest.xml'}"]
        go = ["-test.v", "-count=1"]
        last_parts = (case.name.partition("[")[0].rpartition("::")[2] for case in self._only)
        if names := sorted({re.findall(r"\w+", f"{part} test")[0] for part in last_parts}):
            pytest += ["-k", " or ".join(names)]
            go.append(f"-run=^({'|'.join(names)})$")
        added = {
            "PYTEST_ADDOPTS": shlex.join(pytest),
            "GOFLAGS": " ".join(go),
            "NODE_OPTIONS": f"--require {json.dumps(str(_HOOKS / 'node.cjs'), ensure_ascii=False)}",
        }
        files = {case.file for case in self._only}
        return {name: f"{env.get(name, '')} {value}".strip() for name, value in added.items()} | {
            "PYTHONPATH": os.pathsep.join(filter(None, [str(_HOOKS), env.get("PYTHONPATH")])),
            "TENDERHALL_HOOKS": str(_HOOKS),
            "TENDERHALL_RESULTS": str(self._folder),
            "TENDERHALL_ONLY": "\n".join(case.name for case in self._only),
            "TENDERHALL_ONLY_FILES": "" if "" in files else "\n".join(sorted(files)),
        }

    def feed(self, line: str) -> bool:
        """Reads a line. Returns whether it only told of a success, and so would bury the failures."""
        with contextlib.suppress(FileNotFoundError):  # A second pytest would write over it.
            (self._folder / "pytest.xml").rename(self._folder / f"pytest-{len(os.listdir(self._folder))}.xml")  # noqa: PTH208
        plain = self.relative(_COLOURS.sub("", line[:_LONGEST_LINE]))
        return any([reader.feed(plain) for reader in self._readers])  # noqa: C419  (each must see every line)

    def relative(self, text: str) -> str:
        """Removes the checkout's path from the text, since each run's own folder must not make two runs differ."""
        return text.replace(f"file://{self._root}/", "").replace(f"{self._root}/", "")

    def read(self, output: str, junit_files: list[Path]) -> tuple[str, list[CaseResult]]:
        """Returns the test runners that could be read, and their cases. `junit_files` count if there are no others."""
        found = [(reader.runner, reader.cases) for reader in self._readers if reader.runner]
        for path in sorted(self._folder.iterdir()):
            if (cases := read_report(path)) is not None:
                found.append((_RUNNERS.get(re.split(r"\W", path.name)[0], "JUnit"), cases))
        if not found:
            found = [("JUnit", cases) for path in junit_files if (cases := read_report(path)) is not None]
        if not found and not _TELLS_OF_TESTS.search(output):  # Something ended it before it could report.
            found = [(name, []) for name in programs_in(self._check) & {"pytest", "unittest"}]
        return ", ".join(sorted({name for name, _ in found})), self._distinct([c for _, each in found for c in each])

    def _distinct(self, cases: list[CaseResult]) -> list[CaseResult]:
        seen: Counter[str] = Counter()
        for case in cases:
            case.name, case.file, case.message = (clean(self.relative(t)) for t in (case.name, case.file, case.message))
            seen[case.name] += 1
            if seen[case.name] > 1:
                case.name += f" #{seen[case.name]}"
        return cases
