"""Readers for the files that test runners write: JUnit's XML, Jest's JSON, and our own for unittest."""

import json
from pathlib import Path
from xml.etree import ElementTree

from pydantic import TypeAdapter

from tenderhall_agents.proof.outcomes import CaseResult, Status

_JEST_STATUS: dict[str, Status] = {"passed": "passed", "failed": "failed"}


def read(path: Path) -> list[CaseResult] | None:
    """Returns a report's cases, or None if the file is no report or was cut off."""
    try:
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
