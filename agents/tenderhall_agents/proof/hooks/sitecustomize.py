"""Makes unittest's runner write down what each test did, since it has no option for that.

Every Python under a check imports this at its start. So it must suit old versions, and import nothing until unittest
is used.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _each_test(suite: "Any") -> "Any":
    for test in suite:
        if hasattr(test, "__iter__"):
            yield from _each_test(test)
        else:
            yield test


def _case(test: "Any", status: str, trace: str = "") -> "dict[str, str]":
    test = getattr(test, "test_case", test)  # A subtest stands for its test.
    name, file = test.id(), getattr(sys.modules.get(type(test).__module__), "__file__", "")
    if type(test).__module__.startswith("unittest."):  # This stands for a module or a class that could not be set up.
        name, file = name.replace("unittest.loader._FailedTest.", ""), ""
        status = "unloaded" if status == "failed" else status
    return {"name": name, "status": status, "file": file or "", "message": trace.strip().rpartition("\n")[2][:300]}


def _watch(runner: "Any") -> None:
    import json
    import unittest

    run, start = runner.TextTestRunner.run, runner.TextTestResult.startTest

    def start_and_note(self: "Any", test: "Any") -> None:
        vars(self).setdefault("_tenderhall_started", []).append(_case(test, "passed"))
        start(self, test)

    def run_and_report(self: "Any", suite: "Any") -> "Any":
        # Without the variable, a runner that one of the tests starts reports nothing.
        folder = os.environ.pop("TENDERHALL_RESULTS", "")
        if not folder:
            return run(self, suite)
        only = os.environ.get("TENDERHALL_ONLY", "").splitlines()
        if only and hasattr(suite, "__iter__"):
            suite = unittest.TestSuite(test for test in _each_test(suite) if test.id() in only)
        result = run(self, suite)
        os.environ["TENDERHALL_RESULTS"] = folder
        cases = list(getattr(result, "_tenderhall_started", []))
        if cases or not result.testsRun:
            cases += [_case(test, "skipped") for test, _ in result.skipped + result.expectedFailures]
            cases += [_case(test, "failed") for test in result.unexpectedSuccesses]
            cases += [_case(test, "failed", trace) for test, trace in result.failures + result.errors]
            with open(f"{folder}/unittest-{os.urandom(6).hex()}.json", "w") as report:  # noqa: PTH123
                json.dump(list({case["name"]: case for case in cases}.values()), report)
        return result

    runner.TextTestRunner.run, runner.TextTestResult.startTest = run_and_report, start_and_note


class _Finder:
    def find_spec(self, name: str, path: "Any", target: "Any" = None) -> "Any":
        if name != "unittest.runner":
            return None
        import importlib.util

        sys.meta_path.remove(self)
        spec: Any = importlib.util.find_spec(name)
        execute = spec.loader.exec_module

        def execute_and_watch(module: "Any") -> None:
            execute(module)
            _watch(module)

        spec.loader.exec_module = execute_and_watch
        return spec


sys.meta_path.insert(0, _Finder())

# This file hides any other of its name, which must still run.
sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]  # noqa: PTH120
_this = sys.modules.pop(__name__)
try:
    __import__("sitecustomize")
except ImportError:
    sys.modules[__name__] = _this
