"""Parsers of what go test, cargo test and node's runner print, and of JUnit's, Jest's and unittest's report files."""

import contextlib
import json
import re
from pathlib import Path
from typing import Protocol
from xml.etree import ElementTree

from pydantic import TypeAdapter

from tenderhall_agents.proof.check_outcome import CaseResult, Status

_SOURCE_FILE = re.compile(r"\S+\.[cm]?[jt]sx?")
_JEST_STATUS: dict[str, Status] = {"passed": "passed", "failed": "failed"}
_LARGEST_REPORT = 256 * 2**20


class Reader(Protocol):
    runner: str  # Empty until it has seen that runner.
    cases: list[CaseResult]

    def feed(self, line: str) -> bool:
        """Takes each line of a check. Returns whether the line only told of a success."""


class GoTest:
    _CASE = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$")
    _PACKAGE = re.compile(r"(ok  |FAIL|\?   )\t(\S+)(.*)")
    _STATUS: dict[str, Status] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}

    def __init__(self) -> None:
        self.runner = ""
        self.cases: list[CaseResult] = []
        self._pending: dict[str, Status] = {}

    def feed(self, line: str) -> bool:
        if line.startswith('{"Time":'):
            with contextlib.suppress(ValueError):
                line = str(json.loads(line).get("Output", "")).rstrip("\n")
        if case := self._CASE.search(line):
            self._pending[case[2]] = self._STATUS[case[1]]
            return case[1] == "PASS"
        if package := self._PACKAGE.fullmatch(line):
            self._end_package(package[2], has_failed=package[1] == "FAIL", is_empty="[no test" in package[3])
        return line.startswith(("=== RUN", "=== PAUSE", "=== CONT", "=== NAME"))

    def _end_package(self, package: str, *, has_failed: bool, is_empty: bool) -> None:
        cases = [CaseResult(name=f"{package}::{name}", status=status) for name, status in self._pending.items()]
        if has_failed and "failed" not in self._pending.values():
            cases.append(CaseResult(name=package, status="unloaded"))
        if cases or is_empty:
            self.runner = "go test"
        self.cases += cases
        self._pending = {}


class CargoTest:
    _TARGET = re.compile(r"\s+(?:Running (?:unittests )?(\S+) \(.*?([\w-]+)-[0-9a-f]+\)|Doc-tests (\S+))")
    _CASE = re.compile(r"test (.+?)(?: \(line \d+\))?(?: - [a-z ]+)? \.\.\. (ok|FAILED|ignored)\b.*")
    _STATUS: dict[str, Status] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}

    def __init__(self) -> None:
        self.runner, self._target = "", ""
        self.cases: list[CaseResult] = []

    def feed(self, line: str) -> bool:
        if target := self._TARGET.fullmatch(line):
            self._target = target[2] or f"{target[3]} docs"
        elif self._target and (case := self._CASE.fullmatch(line)):
            self.cases.append(CaseResult(name=f"{self._target}::{case[1]}", status=self._STATUS[case[2]]))
            return case[2] == "ok"
        elif self._target and line.startswith("test result: ") and (self.cases or " 0 passed; 0 failed" in line):
            self.runner = "cargo test"
        return False


class _Nested:
    """A reader of tests inside suites. The indentation tells the suite, and a suite's result follows its tests."""

    def __init__(self) -> None:
        self.runner = ""
        self.cases: list[CaseResult] = []
        self._open: list[tuple[int, str, int]] = []

    def _begin(self, indent: int, name: str) -> None:
        self._open.append((indent, name, len(self.cases)))

    def _end(self, indent: int, name: str, status: Status) -> None:
        inside: list[CaseResult] = []
        while self._open and self._open[-1][0] >= indent:
            inside = self.cases[self._open.pop()[2] :]
        if inside and (status != "failed" or any(case.status == "failed" for case in inside)):
            return
        if not self._open and _SOURCE_FILE.fullmatch(name):  # Node reports a file only if it had no test to report.
            if status == "failed":
                self.cases.append(CaseResult(name=name, status="unloaded", file=name))
            return
        self.cases.append(CaseResult(name=" > ".join([*(each[1] for each in self._open), name]), status=status))


class Tap(_Nested):
    """A reader of TAP, which node prints before version 23, and many other runners too."""

    _CASE = re.compile(r"( *)(ok|not ok) \d+(?: -)? (.*?)( # (?i:SKIP|TODO)\b.*| # time=.*)?")
    _PLACE = re.compile(r" +location: '(.+?):\d+:\d+'")
    _is_after_success, _heading = False, ""

    def feed(self, line: str) -> bool:
        text = line.lstrip()
        if line.startswith("TAP version "):
            self.runner = "TAP"
        elif not self.runner:
            return False
        elif text.startswith("# Subtest: "):
            self._begin(len(line) - len(text), text.removeprefix("# Subtest: "))
            return True
        elif line.startswith("# "):  # With tape a result is one assertion, and only this line names its test.
            self._heading = f"{line.removeprefix('# ')} > "
        elif case := self._CASE.fullmatch(line):
            self._is_after_success = case[2] == "ok"
            is_skipped = case[4] and "time=" not in case[4]
            name = case[3] if self._open else self._heading + case[3]
            self._end(len(case[1]), name, "skipped" if is_skipped else "passed" if case[2] == "ok" else "failed")
            return self._is_after_success
        elif (place := self._PLACE.fullmatch(line)) and self.cases and self.cases[-1].status == "failed":
            self.cases[-1].file = self.cases[-1].file or place[1]
        return self._is_after_success and line.startswith(" ") and text.startswith(("---", "...", "dur", "type", "1.."))


class NodeSpec(_Nested):
    """A reader of what node prints from version 23 on."""

    _CASE = re.compile("( *)([\u2714\u2716\ufe63\u26a0\u25b6]) (.+?)( \\([\\d.]+ms\\))?( # .*)?")
    _PLACE = re.compile(r"test at (.+?):\d+:\d+")
    _is_repeating, _file = False, ""

    def feed(self, line: str) -> bool:
        if line.startswith("\u2139 tests "):
            self.runner = "node"
        elif line == "\u2716 failing tests:":
            self._is_repeating = True
        elif place := self._PLACE.fullmatch(line):
            self._file = place[1]
        elif case := self._CASE.fullmatch(line):
            indent, mark, name, duration, directive = case.groups()
            if self._is_repeating and mark in "\u2716\u26a0":
                for each in (each for each in self.cases if each.status == "failed" and each.name.endswith(name)):
                    each.file = each.file or self._file
            elif mark == "\u25b6" and not duration:
                self._begin(len(indent), name)
            else:
                self._is_repeating = False
                self._end(len(indent), name, "skipped" if directive else "failed" if mark == "\u2716" else "passed")
                return mark == "\u2714" and bool(duration)
        return False


def read_report(path: Path) -> list[CaseResult] | None:
    """Returns a report's cases, or None if the file is no report or was cut off."""
    try:
        # The check has made it, and we read it outside the sandbox. It could be a link, a pipe or endless.
        if path.is_symlink() or not path.is_file() or path.stat().st_size > _LARGEST_REPORT:
            return None
        if path.suffix == ".xml":
            root = ElementTree.parse(path).getroot()
            is_junit = root.tag in ("testsuite", "testsuites")
            return [_junit_case(case) for case in root.iter("testcase")] if is_junit else None
        if path.name.startswith("unittest"):
            return TypeAdapter(list[CaseResult]).validate_json(path.read_bytes())
        return _jest(path)
    except (ElementTree.ParseError, ValueError, LookupError, TypeError, OSError):
        return None


def _junit_case(case: ElementTree.Element) -> CaseResult:
    file, group, name = (case.get(key, "") for key in ("file", "classname", "name"))
    module = file.removesuffix(".py").replace("/", ".")
    if file and f"{group}.".startswith(f"{module}."):  # This is the name that pytest takes on its command line.
        group = file + group.removeprefix(module).replace(".", "::")
    name = f"{group}::{name}" if group else name
    problem = next((each for each in case if each.tag in ("failure", "error")), None)
    if problem is None:
        return CaseResult(name=name, status="passed" if case.find("skipped") is None else "skipped", file=file)
    if problem.get("message") == "collection failure":
        last_line = (problem.text or "").strip().rpartition("\n")[2]
        return CaseResult(name=file or name, status="unloaded", file=file, message=last_line)
    return CaseResult(name=name, status="failed", file=file, message=_first_line(problem.get("message", "")))


def _jest(path: Path) -> list[CaseResult]:
    cases = []
    for suite in json.loads(path.read_bytes())["testResults"]:
        file, results = suite["name"], suite["assertionResults"]
        for each in results:
            status, message = _JEST_STATUS.get(each["status"], "skipped"), "".join(each.get("failureMessages") or [])
            name = " > ".join([file, *filter(None, each["ancestorTitles"]), each["title"]])
            cases.append(CaseResult(name=name, status=status, file=file, message=_first_line(message)))
        if suite["status"] == "failed" and not any(each["status"] == "failed" for each in results):
            message = " ".join(suite.get("message", "").split())[:200]
            cases.append(CaseResult(name=file, status="unloaded", file=file, message=message))
    return cases


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0][:300]
