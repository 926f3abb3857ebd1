"""Which refs move between the list of branches and the shelf, here and on a server."""

import os
import subprocess
import threading
from types import SimpleNamespace

import pytest

from tenderhall_agents.upkeep.worker import UpkeepWorker
from tenderhall_agents.workspaces.bare_clone import BareClone
from tenderhall_base.wire.runs import Run
from tenderhall_base.wire.upkeep import Branches, Upkeep
from tests.support.repo import Repo

NAME = "tenderhall/TENDER-1-aaaaaa"
ENVIRONMENT = {"PATH": os.environ["PATH"]}


def store(repo, name=NAME, committer="agent@tenderhall.invalid"):
    commit = repo.git("-c", f"user.email={committer}", "commit-tree", "-p", "main", "-m", name, "main^{tree}").strip()
    repo.git("branch", name, commit)
    return commit


def refs(repo, *place):
    return set(repo.git(*place, "for-each-ref", "--format=%(refname)").split()) - {"refs/heads/main"}


@pytest.fixture
def tidy(tmp_path):
    worker = UpkeepWorker(SimpleNamespace(mirrors=tmp_path / "mirrors", environment=ENVIRONMENT))

    def is_done(address, wanted="", commits=()):
        branches = Branches(tender="TENDER-1", runs=["aaaaaa111111", "bbbbbb222222"], commits=commits, wanted=wanted)
        return bool(worker.perform(Upkeep(repo=str(address), ticket="t", branches=[branches], landed=[])).tidied)

    return is_done


@pytest.fixture
def server(repo, tmp_path):
    store(repo)
    repo.git("clone", "-q", "--bare", repo.path, tmp_path / "server.git")
    return tmp_path / "server.git"


def clone_of(address, folder):
    (folder / "run").mkdir()
    run = Run(id="cccccc", tender="TENDER-2", agent="ann", kind="work", state="running")
    return BareClone(folder / "run", str(address), run, folder / "another runner", ENVIRONMENT, threading.Event())


@pytest.mark.parametrize("name", [NAME, f"{NAME}-2", "tenderhall-TENDER-1-aaaaaa"])
def test_shelved_work_keeps_its_name_outlasts_gc_and_can_come_back(repo, tidy, name):
    commit = store(repo, name)
    assert tidy(repo.path)
    repo.git("-c", "gc.reflogExpireUnreachable=now", "gc", "-q", "--prune=now")
    assert (refs(repo), repo.git("rev-parse", f"{name}^{{commit}}").strip()) == ({f"refs/{name}"}, commit)
    assert tidy(repo.path, wanted=name)
    assert refs(repo) == {f"refs/heads/{name}"}


def test_only_the_halls_own_commits_of_ended_runs_move(repo, tidy):
    store(repo, NAME, "user@example.org")
    for name in ("tenderhall/TENDER-1-cccccc", "tenderhall/TENDER-11-aaaaaa", f"{NAME}-mine"):
        store(repo, name)
    before = refs(repo)
    handed_in = store(repo, "tenderhall/TENDER-1-bbbbbb", "external@example.org")
    assert tidy(repo.path, commits=[handed_in])
    assert refs(repo) == before | {"refs/tenderhall/TENDER-1-bbbbbb"}


@pytest.mark.parametrize("use", ["checkout", "worktree", "rebase"])
def test_a_branch_that_is_in_use_waits(repo, tidy, tmp_path, use):
    store(repo)
    if use == "worktree":
        repo.git("worktree", "add", "-q", tmp_path / "other", NAME)
    else:
        repo.git("checkout", "-q", NAME)
    if use == "rebase":
        with pytest.raises(subprocess.CalledProcessError):
            repo.git("rebase", "-q", "--exec", "false", "main")
    assert (tidy(repo.path), refs(repo)) == (False, {f"refs/heads/{NAME}"})


def test_a_run_in_a_shallow_repository_reads_shelved_work(repo, tidy, tmp_path):
    repo.commit({"more": ""})
    shallow = Repo.__new__(Repo)
    shallow.path = tmp_path / "shallow"
    repo.git("clone", "-q", "--depth=1", repo.path.as_uri(), shallow.path)
    commit = store(shallow)
    assert tidy(shallow.path)
    assert clone_of(shallow.path, tmp_path).git.has(commit)


def test_another_runner_reads_work_from_a_servers_shelf(repo, tidy, server, tmp_path):
    assert tidy(server.as_uri())
    assert refs(repo, "--git-dir", server) == {f"refs/{NAME}"}
    assert clone_of(server.as_uri(), tmp_path).repository.commit(NAME) == repo.git("rev-parse", NAME).strip()
    assert tidy(server.as_uri(), wanted=NAME)
    assert refs(repo, "--git-dir", server) == {f"refs/heads/{NAME}"}


def test_a_move_that_was_cut_off_is_finished(repo, tidy, server):
    for place, address in [((), repo.path), (("--git-dir", server), server.as_uri())]:
        repo.git(*place, "update-ref", f"refs/{NAME}", f"refs/heads/{NAME}")
        assert (tidy(address), refs(repo, *place)) == (True, {f"refs/{NAME}"})


@pytest.mark.parametrize(
    "rule",
    [("receive.hideRefs", "refs/tenderhall"), ("uploadpack.hideRefs", "refs/tenderhall"), ("receive.denyDeletes", "1")],
)
def test_on_a_server_that_refuses_the_branch_stays(repo, tidy, server, rule):
    repo.git("--git-dir", server, "config", *rule)
    assert (tidy(server.as_uri()), refs(repo, "--git-dir", server)) == (True, {f"refs/heads/{NAME}"})
