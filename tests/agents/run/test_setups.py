"""Projects: adding them, and what their workspaces start with."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.agents.run.calc import ADD_SUB, CHECK, FILES, changed, merged, verdicts
from tests.support.hall import BIN
from tests.support.repo import Repo
from tests.support.waiting import eventually, unique
from tests.support.wheels import wheel

pytestmark = pytest.mark.slow

USES_DEP = {"test_calc.py": "import calc, dep\nassert calc.add(2, 3) == dep.FIVE\n", ".gitignore": ".venv\n"}


@pytest.fixture
def with_dep(calc, tmp_path):
    """Its set-up notes each time that it runs."""
    calc.commit(USES_DEP | {"requirements.txt": f"{wheel(tmp_path, 'dep', 'FIVE = 5')}\n"})
    calc.setup = f"echo x >> {tmp_path}/installs; uv venv -q; uv pip install -q --offline -r requirements.txt"
    calc.installs = lambda: len((tmp_path / "installs").read_text().split())
    return calc


def in_folder(hall, folder, *args):
    return subprocess.run([BIN / "tenderhall", *args], env=hall.env, cwd=folder, capture_output=True, text=True)


def test_a_project_is_added_with_no_option_and_a_tender_needs_only_a_title(hall, with_dep):
    before = with_dep.users_view()
    added = in_folder(hall, with_dep.path, "project", "add", "--json")
    project = json.loads(added.stdout)
    assert (added.returncode, project["check"], project["base"]) == (0, CHECK, "main"), added.stderr
    assert project["setup"] == "python3 -m venv .venv && pip install -r requirements.txt"
    assert "Successfully installed dep" in added.stderr
    assert with_dep.users_view() == before

    agent = hall.add_agent(f"python -c 'import dep' && dep | grep \"$PWD/.venv\" && {ADD_SUB}")
    hall.cli("project", "edit", project["name"], "--lane", agent, "--attempts", "5", "--budget", "2")
    (inner := with_dep.path / "inner").mkdir()
    tender = json.loads(in_folder(hall, inner, "tender", "new", "Subtract", "--wait", "--json").stdout)
    assert (tender["status"], tender["lane"], tender["attempts"], tender["budget_usd"]) == ("closed", agent, 5, 2)
    assert str(hall.home.sessions / tender["runs"][0]["id"]) in tender["runs"][0]["report"]
    assert hall.client.mint("t", project=project["name"], attempts=3, lane="general").attempts == 3
    assert not json.loads(in_folder(hall, inner, "tender", "new", "t", "--no-repo", "--manual", "--json").stdout)[
        "repo"
    ]


@pytest.mark.parametrize(
    ("options", "cause", "mend"),
    [
        (["--setup", "echo no network; false"], "no network", "--setup CMD"),
        (["--check", "python3 -c 'import absent'"], "No module named 'absent'", "--setup CMD"),
        (["--check", "absent-runner"], "`absent-runner`, which is not on the runner's PATH", "--setup CMD"),
        (["--check", ""], "there is no check", "--check CMD"),
    ],
)
def test_a_project_that_fails_shows_the_cause_and_the_option(hall, calc, options, cause, mend):
    failed = hall.cli("project", "add", calc.path, *options, ok=False).stdout
    assert cause in failed and mend in failed
    assert "is ready" in hall.cli("project", "add", calc.path, "--setup", "", "--check", CHECK).stdout


def test_a_path_that_is_no_repository_makes_no_project(hall, tmp_path):
    assert "not a git repository" in hall.cli("project", "add", tmp_path, ok=False).stderr
    assert str(tmp_path) not in [each.repo for each in hall.client.projects()]


def test_a_later_guess_is_tried_when_the_first_fails(hall, calc):
    calc.commit({".openhands/setup.sh": "false", ".devcontainer.json": '{"postCreateCommand": "touch made"}'})
    project = hall.client.add_project(calc.path, check="test -f made")
    assert (project.state, project.setup) == ("ready", "touch made")


def test_installs_are_cached_made_again_for_a_new_manifest_and_never_altered(hall, attempt, with_dep, tmp_path):
    assert hall.client.add_project(with_dep.path, setup=with_dep.setup).state == "ready"
    tender = attempt(ADD_SUB, with_dep)
    assert (tender.status, changed(with_dep, tender.work), with_dep.installs()) == (
        "closed",
        ["calc.py", "test_calc.py"],
        1,
    )

    bend = "find {} -name dep.py -exec sed -i s/5/6/ {{}} +; sed -i s/+/*/ calc.py"
    assert verdicts(attempt(bend.format(".venv"), with_dep)) == ["check_failed"]
    assert with_dep.installs() == 1
    for cached in hall.home.path.glob("installs/*/*/.venv/lib/*/site-packages/dep.py"):
        cached.write_text("FIVE = 6")  # With no sandbox, an agent could do this.
    assert verdicts(attempt("sed -i s/+/*/ calc.py", with_dep)) == ["check_failed"]

    before, more = with_dep.installs(), wheel(tmp_path, "more", "")
    tender = attempt(f"echo {more} >> requirements.txt; echo import more >> calc.py; {ADD_SUB}", with_dep)
    assert (tender.status, with_dep.installs()) == ("closed", before + 1)
    only_the_package = f"echo {more} >> requirements.txt; echo import more >> test_calc.py; echo >> README.md"
    assert verdicts(attempt(only_the_package, with_dep)) == ["review"]


def test_what_an_agents_set_up_puts_in_the_home_reaches_its_check_and_no_other(hall, attempt, calc):
    calc.commit({"tool.txt": "old\n"})
    hall.client.add_project(calc.path, setup="cp tool.txt ~/tool", check="cat ~/tool")
    work = attempt("echo new > tool.txt", calc).work
    assert work.check_output == "new\n"
    eventually(lambda: not list(hall.home.path.glob(f"installs/*{work.id}-*")))
    undone = "echo new > tool.txt; run-check --verdict | grep Verdict; git checkout tool.txt; echo >> README.md"
    assert attempt(f"{undone}; echo own > ~/tool", calc).work.check_output == "old\n"


def test_a_check_cannot_hang_the_runner_with_what_it_leaves_as_results(attempt, calc):
    check = "cd $TENDERHALL_RESULTS; mkfifo pipe.xml; ln -s /dev/zero endless.json"
    assert verdicts(attempt("echo >> README.md", calc, check=check, proof="check")) == ["passed"]


def test_what_a_set_up_builds_from_the_code_is_built_from_each_trees_code(hall, attempt, calc):
    calc.commit({".gitignore": "build\n"})
    hall.client.add_project(calc.path, setup="mkdir build; cp *.py build", check="cd build && python3 test_calc.py")
    assert verdicts(attempt("sed -i s/+/-/ calc.py", calc)) == ["check_failed"]
    assert verdicts(attempt(ADD_SUB, calc)) == ["passed"]


@pytest.mark.parametrize("manifest", [{".openhands/setup.sh": "false"}, {".openhands/setup.sh": "uv venv -q"}])
def test_a_guessed_set_up_never_blocks_a_check_that_works_without_it(hall, attempt, calc, manifest):
    calc.commit(manifest | {"test_calc.py": "import pytest\n" + FILES["test_calc.py"]})
    tender = attempt(ADD_SUB, calc, check=CHECK)
    assert merged(hall, tender).merged
    project = hall.client.project(tender.project)
    assert (project.repo, project.setup, project.is_added) == (str(calc.path), "bash .openhands/setup.sh", False)


def test_a_check_in_an_ignored_environment_is_blocked_before_a_run_and_works_after_a_set_up(hall, attempt, calc):
    calc.commit({".gitignore": ".venv\n"})
    tender = attempt(ADD_SUB, calc, check=".venv/bin/python test_calc.py")
    assert (tender.status, tender.cost_usd) == ("blocked", 0)
    assert "`.venv/bin/python`, which is ignored by git" in tender.note
    hall.client.edit_project(tender.project, setup="uv venv -q")
    assert hall.client.wait(hall.client.dispatch(tender.id).id, timeout=120).status == "closed"


@pytest.mark.parametrize("pointer", ["calc.pth", "__editable___calc_finder.py"])
def test_an_editable_install_of_the_users_checkout_is_not_what_is_tested(attempt, tmp_path, pointer):
    repo = Repo(
        tmp_path / "repo",
        {"src/calc.py": FILES["calc.py"], "test_calc.py": FILES["test_calc.py"], ".gitignore": ".venv"},
    )
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo.path / ".venv"], check=True)
    [site] = repo.path.glob(".venv/lib/*/site-packages")
    (site / pointer).write_text(
        f"{repo.path}/src\n" if pointer.endswith("pth") else f"MAPPING = {{'calc': '{repo.path}/src/calc'}}"
    )
    check = f"{repo.path}/.venv/bin/python test_calc.py"
    assert verdicts(attempt("echo 'def (' >> src/calc.py", repo, check=check, proof="check")) == ["check_failed"]
    assert verdicts(attempt(ADD_SUB.replace("> calc.py", "> src/calc.py"), repo, check=check)) == ["passed"]
    for own in (f"cd {repo.path} && {CHECK}", f"python3 {repo.path}/test_calc.py"):
        assert "would test your checkout" in attempt("false", repo, check=own).note


def test_a_check_gets_network_settings_variables_and_ignored_files(hall, attempt, calc):
    calc.commit({".gitignore": "*.local\n"})
    calc.write(
        {
            ".worktreeinclude": "\ufeff# mine\r\na.local\r\nREADME.md\r\nloose\r\n",
            "a.local": "a",
            "b.local": "b",
            "loose": "",
        }
    )
    secret, check = (
        unique("a-long-secret-value"),
        'echo "$SSL_CERT_DIR $MODE $DB_PASSWORD"; ls *.local loos* 2>/dev/null; true',
    )
    hall.cli("project", "add", calc.path, "--check", check, "--env", "MODE=a b=c", "--env", f"DB_PASSWORD={secret}")
    tender = attempt("echo $MODE; cat a.local; echo >> README.md", calc)
    assert (tender.work.report, tender.work.check_output) == (
        "a b=c\na\n",
        "/etc/ssl/certs a b=c [redacted]\na.local\n",
    )
    assert changed(calc, tender.work) == ["README.md"]
    assert (
        secret
        not in hall.http.get("/events", params={"limit": 1_000}).text + hall.cli("project", "show", calc.path).stdout
    )


def test_a_folder_of_a_monorepo(hall, attempt, tmp_path):
    repo = Repo(tmp_path / "mono", {f"libs/calc/{name}": text for name, text in FILES.items()} | {"test_x.py": "1/0"})
    project = hall.client.add_project(repo.path / "libs/calc")
    assert (project.state, project.repo, project.folder) == ("ready", str(repo.path), "libs/calc")
    tender = attempt(f"cd libs/calc; {ADD_SUB}; cd /; run-check", repo.path / "libs/calc")
    assert (tender.project, bool(merged(hall, tender).merged)) == (project.name, True)


def test_a_script_in_the_projects_folder_is_run_anew_for_the_final_report(hall, attempt, tmp_path):
    files = FILES | {"check.sh": 'grep -q finished "$TENDERHALL_REPORT"'}
    repo = Repo(tmp_path / "mono", {f"libs/calc/{name}": text for name, text in files.items()})
    script = "cd libs/calc; echo >> README.md; run-check --verdict >&2 || true; echo finished"
    assert verdicts(attempt(script, repo.path / "libs/calc", check="sh check.sh")) == ["passed"]


def test_the_base_is_fixed_when_a_tender_is_posted(hall, calc):
    agent = hall.add_agent(ADD_SUB)
    tender_id = hall.http.post("/tenders", json={"title": "t", "repo": str(calc.path), "agent": agent}).json()["id"]
    calc.git("switch", "-qc", "other")
    calc.commit({"other.txt": ""})
    tender = merged(hall, hall.client.wait(hall.client.dispatch(tender_id).id, timeout=120))
    assert (tender.base, calc.git("rev-parse", "main").strip()) == ("main", tender.merged)
    assert "other.txt" not in calc.git("ls-tree", "main")


def test_a_project_is_removed_only_when_it_has_no_open_tender(hall, calc):
    tender = hall.client.mint("t", repo=calc.path)
    assert tender.id in hall.cli("project", "remove", tender.project, ok=False).stderr
    hall.client.cancel(tender.id)
    hall.cli("project", "remove", calc.path)
    assert str(calc.path) not in hall.cli("project", "list").stdout


def test_work_is_merged_with_its_set_up_after_its_project_has_gone(hall, attempt, calc):
    project = hall.client.add_project(calc.path, setup="touch ready", check=f"test -e ready && {CHECK}")
    tender = attempt(ADD_SUB, calc)
    hall.client.remove_project(project.name)
    calc.commit({"later.txt": ""})
    assert merged(hall, tender).merged


def test_a_run_keeps_the_check_that_it_started_with(hall, calc, tmp_path):
    project = hall.client.add_project(calc.path)
    agent = hall.add_agent(f"touch {tmp_path}/started; until [ -e {tmp_path}/go ]; do sleep 0.1; done; {ADD_SUB}")
    running, waiting = (hall.client.mint("t", repo=calc.path, agent=agent, auto=auto) for auto in (True, False))
    eventually((tmp_path / "started").exists)
    hall.client.edit_project(project.name, check="false")
    (tmp_path / "go").touch()
    ended = hall.client.wait(running.id, timeout=120)
    assert (ended.status, ended.check, hall.client.tender(waiting.id).check) == ("closed", CHECK, "false")


def test_a_guessed_check_that_cannot_run_is_left_out_even_after_an_edit(hall, attempt, calc):
    calc.commit({"test_calc.py": "import not_installed"})
    hall.client.edit_project(hall.client.mint("t", repo=calc.path).project, defaults={"proof": "check"})
    tender = attempt("echo >> README.md", calc)
    assert (tender.status, tender.check) == ("review", "")


def test_a_schedule_takes_its_projects_defaults_and_a_rotation_takes_no_project(hall, calc):
    hall.client.add_project(calc.path, defaults={"lane": "sums", "attempts": 1})
    tender, rotation = (
        json.loads(
            in_folder(
                hall, calc.path, "schedule", "add", *kind, "--cron", "@daily", "--name", unique(), "--json"
            ).stdout
        )
        for kind in (["tender", "t"], ["rotation", "--prompt", "p"])
    )
    assert (tender["task"]["tender"]["lane"], tender["task"]["tender"]["attempts"]) == ("sums", 1)
    assert rotation["task"]["repo"] == ""


def test_projects_are_in_backups_and_the_cache_has_a_limit(new_hall, tmp_path):
    old, new = new_hall(INSTALL_CACHE_GB="0.005").up(), new_hall()
    repos = [Repo(tmp_path / name, FILES) for name in "abc"]
    for repo in repos:
        old.client.add_project(repo.path, setup="head -c 1000000 /dev/urandom > blob", variables={"A": "b"})
    assert len(list((old.home.path / "installs").glob("*/files/blob"))) == 2
    old.cli("backup", tmp_path / "hall.zip")
    new.up().cli("restore", tmp_path / "hall.zip")
    assert new.client.projects() == old.client.projects()
    assert [Path(each.repo) for each in new.client.projects()] == [repo.path for repo in repos]
