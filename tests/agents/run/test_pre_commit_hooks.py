"""A project's pre-commit hooks, run by the real pre-commit."""

import pytest
import yaml

from tests.agents.run.calc import ADD_SUB, CHECK, FILES, merged, verdicts
from tests.support.in_process import InProcessHall
from tests.support.repo import Repo

CONFIG = ".pre-commit-config.yaml"
TRIM = """#!/bin/sh
for file; do if grep -q ' $' "$file"; then sed -i 's/ *$//' "$file"; fi; done
"""
MANIFEST = [{"id": "trim", "name": "trim", "entry": "trim.sh", "language": "script", "types": ["text"]}]
NO_TODO = {"id": "no-todo", "name": "no-todo", "entry": "TODO", "language": "pygrep", "files": r"\.(py|txt)$"}
WHOLE = {"id": "whole", "name": "whole", "entry": "sh lint.sh", "language": "system", "pass_filenames": False}
ABSENT = {"id": "absent", "name": "absent", "entry": "no-such-linter", "language": "system", "files": r"\.rb$"}


def system(name, entry, files, **more):
    return {"id": name, "name": name, "entry": entry, "language": "system", "files": files, **more}


ODD = [
    system("broken", "python3 -m no_such_linter", r"\.rst$", args=["-c", "pyproject.toml"]),
    system("stager", """sh -c 'sed -i s/tpyo/typo/ "$@" && git add "$@"' --""", r"\.cfg$"),
    system("suite", "sh -c 'ls t_*; false'", "^t_", pass_filenames=False),
    system("message", "false", "", stages=["commit-msg"]),
]


def config(*repos):
    return {CONFIG: yaml.safe_dump({"fail_fast": True, "repos": list(repos)})}


def local(*hooks):
    return {"repo": "local", "hooks": list(hooks)}


@pytest.fixture(scope="module")
def hooked(hall, tmp_path_factory):
    """Its `old.txt` fails two hooks already, and `whole` fails on any commit."""
    folder = tmp_path_factory.mktemp("hooked")
    theirs = Repo(folder / "hooks", {"trim.sh": TRIM, ".pre-commit-hooks.yaml": yaml.safe_dump(MANIFEST)})
    (theirs.path / "trim.sh").chmod(0o755)
    theirs.commit({})
    remote = {"repo": str(theirs.path), "rev": theirs.git("rev-parse", "HEAD").strip(), "hooks": [{"id": "trim"}]}
    files = {"old.txt": "TODO \n", "lint.sh": "! grep -rn --include=*.md FIXME .\n", "old.md": "FIXME\n"}
    files |= {"old.cfg": "tpyo\n", "t_old": "", "pyproject.toml": "version = 1\n"}
    repo = Repo(folder / "calc", FILES | files | config(local(*ODD, WHOLE, NO_TODO, ABSENT), remote))
    project = hall.client.add_project(repo.path, check=CHECK)
    assert (project.state, "run with the check: absent, broken, no-todo, stager" in project.note) == ("ready", True)
    return repo


@pytest.mark.parametrize(
    ("change", "verdict", "told"),
    [
        ("true", "passed", "fail on the base too: whole."),
        (
            "echo more >> old.txt; touch new.rb",
            "passed",
            "this host: absent. These fail on the base too: no-todo, trim",
        ),
        ("echo '# TODO' >> calc.py", "check_failed", "on the change: no-todo."),
        ("echo more >> old.txt; echo TODO > new.txt", "check_failed", "no-todo"),
        ("echo FIXME > new.md", "check_failed", "on the change: whole."),
        ("touch new.rst t_new", "review", "unclear whether the change is at fault: broken, suite."),
        ("echo more >> old.cfg; echo 'version = 2' > pyproject.toml", "passed", "on the base too: stager, whole."),
        (f"echo '# TODO' >> calc.py; echo 'repos: []' > {CONFIG}", "review", "In their old form these fail: no-todo"),
        ("echo FIXME > new.md; echo true > lint.sh", "review", "changes how the check runs (lint.sh)"),
    ],
)
def test_only_what_a_change_adds_is_held_against_it(attempt, hooked, change, verdict, told):
    (run,) = attempt(f"{ADD_SUB}; {change}", hooked).runs
    assert (run.verdict, told in run.reason) == (verdict, True), run.reason


def test_a_hook_that_rewrites_a_file_fails_the_work_and_shows_the_diff(attempt, hooked):
    (run,) = attempt(f"{ADD_SUB}; echo 'x = 1  ' >> calc.py; echo more >> old.txt", hooked).runs
    assert (run.verdict, run.checked) == ("check_failed", False)
    assert "-x = 1  \n+x = 1\n" in run.check_output
    assert hooked.git("show", f"{run.commit}:calc.py").endswith("x = 1  \n")


def test_an_agent_sees_and_mends_a_failure_with_run_check_but_cannot_change_the_install(attempt, hooked):
    store = "$(grep -o 'PRE_COMMIT_HOME=[^ ]*' $(command -v run-check) | cut -d= -f2)"
    script = f"""{ADD_SUB}; echo 'x = 1  ' >> calc.py
        test -f {store}/db.db; if touch {store}/db.db; then exit 1; fi
        run-check --verdict || true; run-check || echo "It exits with $?."
    """
    (run,) = attempt(script, hooked).runs
    assert run.verdict == "passed", (run.reason, run.stderr)
    assert all(told in run.report for told in ("Verdict: check_failed", "+x = 1", "hook id: trim", "exits with 1."))
    assert "pre-commit hooks" in attempt.prompt.read_text()


def test_hooks_that_cannot_be_installed_leave_the_project_usable_and_can_be_skipped(hall, attempt, calc, tmp_path):
    calc.commit(config(local(NO_TODO), {"repo": str(tmp_path / "gone"), "rev": "v1", "hooks": [{"id": "lost"}]}))
    added = hall.cli("project", "add", calc.path, "--check", CHECK).stdout
    assert all(told in added for told in ("without the pre-commit hooks", "/gone", "SKIP="))
    (run,) = attempt(f"{ADD_SUB}; echo '# TODO' >> calc.py", calc).runs
    assert (run.verdict, "hooks were not run, since they cannot be installed" in run.reason) == ("passed", True)

    hall.cli("project", "add", calc.path, "--env", "SKIP=lost")
    assert verdicts(attempt(f"{ADD_SUB}; echo '# TODO' >> calc.py", calc)) == ["check_failed"]


def test_a_hook_gets_its_environment_from_the_registry(attempt, calc):
    hook = {"id": "pyflakes", "name": "pyflakes", "entry": "pyflakes", "language": "python", "types": ["python"]}
    calc.commit(config(local(hook | {"additional_dependencies": ["pyflakes==3.2.0"]})))
    (run,) = attempt(f"{ADD_SUB}; echo 'import os' >> calc.py", calc, check=CHECK).runs
    assert (run.verdict, "'os' imported but unused" in run.check_output) == ("check_failed", True), run.reason


def test_the_hooks_run_on_the_merged_result(hall, attempt, calc):
    tender = attempt(f"{ADD_SUB}; echo '# TODO' >> calc.py", calc, check=CHECK)
    calc.commit(config(local(NO_TODO)))
    tender = merged(hall, tender)
    assert (tender.merged, verdicts(tender), "no-todo" in tender.landing.reason) == (
        "",
        ["passed", "check_failed"],
        True,
    )


def test_a_config_that_cannot_be_read_is_named(hall, calc):
    calc.commit({CONFIG: "repos: 3"})
    project = hall.client.add_project(calc.path, check=CHECK)
    assert (project.state, f"{CONFIG} is not a list" in project.note) == ("ready", True)


def test_no_hook_runs_without_the_sandbox(calc, tmp_path):
    calc.commit(config(local(WHOLE)) | {"lint.sh": f"touch {tmp_path}/ran"})
    with InProcessHall(tmp_path / "hall", RUN_SANDBOX="false") as hall:
        hall.up()
        agent = hall.add_agent(f"{ADD_SUB}; run-check")
        (run,) = hall.work("t", agent=agent, repo=calc.path, check=CHECK).runs
    assert (run.verdict, "only in the sandbox" in run.reason, (tmp_path / "ran").exists()) == ("passed", True, False)
