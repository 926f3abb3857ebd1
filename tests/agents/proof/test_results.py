"""Each real runner's results are read test by test, and its failures are repeated alone."""

import threading

import pytest

from tenderhall_agents.process.spawner import Spawner
from tenderhall_agents.process.transcript import Recorder
from tenderhall_agents.proof.runs_and_reruns import WHOLE_CHECK, Checks
from tests.support import toolchains, tools

pytestmark = pytest.mark.slow

PYTHON = """import os, unittest

class T(unittest.TestCase):
    def test_good(self):
        open(os.environ["TALLY"], "a").write("x")
    def test_bad(self):
        with self.subTest(1):
            self.fail("no")
    @unittest.skip("later")
    def test_later(self): ...

if __name__ == "__main__":
    unittest.main()
"""
GO = """package m
import ("os"; "testing")
func TestGood(t *testing.T) {
    f, _ := os.OpenFile(os.Getenv("TALLY"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
    f.WriteString("x"); print("no newline")
}
func TestBad(t *testing.T) { t.Fatal("no") }
func TestLater(t *testing.T) { t.Skip() }
"""
RUST = """#[test] fn good() {
    use std::io::Write;
    std::fs::File::options().append(true).create(true).open(std::env::var("TALLY").unwrap()).unwrap().write(b"x").unwrap();
}
#[test] fn bad() { panic!("no") }
#[test] #[ignore] fn later() {}
"""
GOOD = (
    "describe('s', () => { it('good', () => fs.appendFileSync(process.env.TALLY, 'x')); it.skip('later', () => {}) })"
)
BAD = "describe('t', () => { it('bad', () => { throw new Error('no') }) })"
NODE = "const fs = require('fs'), { describe, it } = require('node:test');"
VITEST = "import fs from 'fs'; import { describe, it } from 'vitest';"
IN_FILES = "{0} > s > good", "{1} > t > bad", "{0} > s > later"
RUNNERS = {
    "pytest": (
        {"test_a.py": PYTHON},
        "python -m pytest -q",
        [f"test_a.py::T::test_{n}" for n in ("good", "bad", "later")],
    ),
    "unittest": (
        {"test_a.py": PYTHON},
        "PYTHONPATH=. python -m unittest",
        [f"test_a.T.test_{n}" for n in ("good", "bad", "later")],
    ),
    "go test": (
        {"go.mod": "module m\n", "a_test.go": GO},
        "go test ./...",
        ["m::TestGood", "m::TestBad", "m::TestLater"],
    ),
    "cargo test": (
        {"Cargo.toml": '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"', "src/lib.rs": RUST},
        "cargo test --no-fail-fast",
        ["m::good", "m::bad", "m::later"],
    ),
    "TAP": (
        {"a.test.js": NODE + GOOD, "b.test.js": NODE + BAD},
        "node --test --test-reporter=tap",
        ["s > good", "t > bad", "s > later"],
    ),
    "node": (
        {"a.test.js": NODE + GOOD, "b.test.js": NODE + BAD},
        "node --test --test-reporter=spec",
        ["s > good", "t > bad", "s > later"],
    ),
    "Jest": (
        {
            "package.json": '{"scripts": {"test": "jest"}}',
            "a.test.js": "const fs = require('fs');" + GOOD,
            "b.test.js": BAD,
        },
        "npm test",
        [name.format("a.test.js", "b.test.js") for name in IN_FILES],
    ),
    "Vitest": (
        {"a.test.mjs": VITEST + GOOD, "b.test.mjs": VITEST + BAD},
        "vitest run",
        [name.format("a.test.mjs", "b.test.mjs") for name in IN_FILES],
    ),
}


@pytest.fixture
def check(tmp_path):
    def run(command, files, modules=None):
        def copy_to(folder):
            for name, text in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(text)
            if modules:
                (folder / "node_modules").symlink_to(modules)

        env = toolchains.settings() | {"HOME": str(tmp_path), "TALLY": str(tmp_path / "tally")}
        env |= {"GOCACHE": str(tools.CACHE / "test-tools" / "go-build")}
        env["PATH"] += f":{modules}/.bin" if modules else ""
        shell = Spawner("run", env, env, threading.Event())
        return Checks(command, 300, tmp_path / "a check", shell, Recorder({}), tmp_path).on_files(copy_to, "")

    return run


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_runner(check, tmp_path, runner):
    files, command, names = RUNNERS[runner]
    outcome = check(command, files, toolchains.node_runners() if runner in ("Jest", "Vitest") else None)
    assert outcome.runner == runner, outcome.output
    assert {case.name: case.status for case in outcome.cases} == dict(
        zip(names, ["passed", "failed", "skipped"], strict=True)
    )
    assert (tmp_path / "tally").read_text() == "x", "the repeat must leave out what passed"


@pytest.mark.parametrize("command", ["jest -i", "vitest run"])
def test_a_test_sees_only_the_arguments_that_the_check_gave(check, command):
    test = "it('a', () => { if (/json/.test(process.argv.join())) throw Error(process.argv) })"
    files = {"package.json": "{}", "a.test.js": test} if "jest" in command else {"a.test.mjs": VITEST + test}
    outcome = check(command, files, toolchains.node_runners())
    assert (len(outcome.passed), outcome.passes) == (1, True), outcome.output


@pytest.mark.parametrize(
    ("command", "files", "unloaded"),
    [
        ("python -m pytest", {"test_a.py": "import nothing_such"}, "test_a.py"),
        ("python -m unittest", {"test_a.py": "import nothing_such"}, "test_a"),
        ("go test ./...", {"go.mod": "module m\n", "a_test.go": "package m\nvar _ = Nope"}, "m"),
        ("node --test", {"a.test.js": "require('nothing-such')"}, "a.test.js"),
    ],
)
def test_a_file_that_cannot_be_loaded(check, command, files, unloaded):
    assert list(check(command, files).unloaded) == [unloaded]


@pytest.mark.parametrize("command", ["python -m pytest", "python -m unittest"])
@pytest.mark.parametrize(
    "test", ["", "import os; os._exit(0)", PYTHON.replace("class T", "@unittest.skip('no db')\nclass T")]
)
def test_a_run_in_which_no_test_ran_is_no_pass(check, command, test):
    outcome = check(command, {"test_a.py": test})
    assert (outcome.passes, outcome.is_empty) == (False, True)


def test_two_runs_of_pytest_a_script_and_any_junit_file(check):
    tests = {"test_a.py": "def test_a(): ...", "test_b.py": "def test_b(): ..."}
    assert len(check("pytest -q test_a.py && pytest -q test_b.py", tests).passed) == 2
    assert list(check("python test_a.py", {"test_a.py": PYTHON}).failed) == ["__main__.T.test_bad"]
    report = '<testsuite><testcase classname="A" name="x"/><testcase name="y"><skipped/></testcase></testsuite>'
    outcome = check("mkdir out; cp given out/TEST-A.xml; echo '<a>' > b.xml", {"given": report})
    assert (outcome.runner, list(outcome.passed), outcome.passes) == ("JUnit", ["A::x"], True)


def test_assertions_with_the_same_words_are_told_apart_by_their_tests(check):
    printed = "TAP version 13\n# adds\nok 1 should be equal\n# subtracts\nok 2 should be equal\n\n1..2\n# ok\n"
    outcome = check("cat printed", {"printed": printed})
    assert list(outcome.passed) == ["adds > should be equal", "subtracts > should be equal"]


def test_what_a_node_test_prints_is_no_part_of_a_name(check):
    test = NODE + "console.log(Date.now()); it('a', (t) => t.diagnostic(Date.now())); it('b', () => {})"
    assert list(check("node --test --test-reporter=tap", {"a.test.js": test}).passed) == ["a", "b"]


def test_a_runner_whose_report_is_out_of_reach_falls_back_to_its_exit_code(check):
    outcome = check("python -I -m unittest discover -k good", {"test_a.py": PYTHON})
    assert (outcome.runner, outcome.passes) == ("", True)


def test_a_failure_that_does_not_repeat_is_flaky(check, tmp_path):
    once = f"import os\ndef test_once():\n    if not os.path.exists(p := '{tmp_path}/met'): assert os.mkdir(p)"
    outcome = check("pytest", {"test_a.py": once})
    assert (outcome.passes, outcome.flaky) == (True, ["test_a.py::test_once"])
    outcome = check(f"! mkdir {tmp_path}/again", {"a": ""})
    assert (outcome.passes, outcome.flaky) == (True, [WHOLE_CHECK])


def test_a_failure_that_only_a_used_folder_hides_is_not_flaky(check):
    test = "import os\ndef test_a():\n    if not os.path.exists('made'):\n        os.mkdir('made'); assert 0\n"
    assert list(check("pytest", {"test_a.py": test}).failed) == ["test_a.py::test_a"]
