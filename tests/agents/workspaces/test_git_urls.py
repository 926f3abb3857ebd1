"""Tenders on a repository that is named by a URL."""

import os
import time

import pytest

from tenderhall import Invalid, Tender
from tenderhall_agents import cleanup
from tenderhall_base import repository_addresses
from tests.support.guest import Guest
from tests.support.repo import CHECK, FIXED
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

FIX = f"printf '{FIXED}' > calc.py"


@pytest.fixture
def hall(module_hall):
    return module_hall


@pytest.fixture
def server(repo, tmp_path):
    """Its HEAD names a branch that nobody pushed."""
    path = tmp_path / "server.git"
    repo.git("init", "-q", "--bare", "--initial-branch=trunk", path)
    repo.git("push", "-q", path, "main")
    return path


def merged(hall, tender):
    hall.client.merge(tender.id)
    return eventually(lambda: (run := hall.client.tender(tender.id).runs[-1]).state == "ended" and run)


def test_a_guest_tries_a_project_and_sets_it_up_for_its_tenders(hall, server, tmp_path):
    with Guest(tmp_path / "guest", hall) as guest:
        agent = guest.add_agent(f"test -f installed && {FIX}")
        guest.admit().join()
        options = {"setup": "echo $WHO > installed", "check": "grep us installed", "variables": {"WHO": "us"}}
        project = hall.client.add_project(server.as_uri(), runner=guest.name, **options)
        assert (project.state, project.base, len(list(guest.home.path.glob("installs/*/files")))) == (
            "ready",
            "main",
            1,
        )
        tender = hall.work("Fix", agent=agent, project=project.name, check=f"{project.check} && {CHECK}")
    assert (tender.status, tender.work.runner) == ("closed", guest.name)


def test_a_trusted_guest_clones_pushes_builds_on_anothers_work_and_merges(hall, repo, server, tmp_path):
    url = server.as_uri()
    terms = ["--repo", url, "--base", "main", "--check", CHECK, "--agent", hall.add_agent(FIX)]
    first = Tender.model_validate_json(hall.cli("tender", "new", "Fix", *terms, "--wait", "--json").stdout)
    assert repo.git("--git-dir", server, "show", f"{first.work.branch}:calc.py") == FIXED

    with Guest(tmp_path / "guest", hall) as guest:
        agent = guest.add_agent("echo more > more.txt")
        guest.admit().join()
        hall.client.edit_project(first.project, trust_guests=True)
        second = hall.work("More", agent=agent, repo=url, check=CHECK, proof="check", after=[first.id])
        assert (second.status, second.work.runner) == ("closed", guest.name)
        repo.commit({"meanwhile.txt": "x"})
        repo.git("push", "-q", server, "main")
        merge = merged(hall, second)
    assert (merge.verdict, merge.runner) == ("merged", guest.name)
    files = repo.git("--git-dir", server, "ls-tree", "--name-only", "main").split()
    assert files == ["calc.py", "meanwhile.txt", "more.txt", "test_calc.py"]


def test_a_branch_that_moves_during_the_check_is_merged_anew(hall, repo, server, tmp_path):
    repo.commit({"meanwhile.txt": "x"})
    push = f'[ ! -e {tmp_path}/now ] || git -C "{repo.path}" push -q {server} main:main'
    tender = hall.work("Fix", agent=hall.add_agent(FIX), repo=server.as_uri(), check=f"{CHECK} && {{ {push}; }}")
    (tmp_path / "now").touch()
    assert merged(hall, tender).verdict == "merged"
    assert repo.git("--git-dir", server, "show", "main:calc.py", "main:meanwhile.txt") == f"{FIXED}x"


def test_a_url_that_cannot_be_fetched_or_pushed_to_costs_nothing(hall, repo, server, tmp_path):
    absent, agent = (tmp_path / "absent.git").as_uri(), hall.add_agent(f"touch {tmp_path}/ran")
    repo.git("config", "--file", hall.folder / "user/.gitconfig", f"url.{absent}.pushInsteadOf", server.as_uri())
    for act, url in (("fetch", absent), ("push to", server.as_uri())):
        tender = hall.work("t", agent=agent, repo=url)
        assert (tender.status, f"cannot {act} {url}" in tender.note) == ("blocked", True), tender.note
    assert not (tmp_path / "ran").exists()


def test_a_refused_push_loses_no_work(hall, server):
    (hook := server / "hooks" / "pre-receive").write_text("#!/bin/sh\necho 'no branches today' >&2; exit 1\n")
    hook.chmod(0o755)
    tender = hall.work("t", agent=hall.add_agent(FIX), repo=server.as_uri(), check=CHECK)
    assert tender.status == "blocked"
    assert "no branches today" in tender.runs[0].reason
    assert (hall.home.path / "kept" / tender.runs[0].id / "calc.py").read_text() == FIXED


@pytest.mark.parametrize(
    "url",
    ["https://a.test/b.git", "ssh://git@a.test:22/b", "git@a.test:b/c.git", "a:b", "file:///a b", "git://[::1]/b"],
)
def test_urls_as_people_copy_them_stay_as_they_are(url):
    assert repository_addresses.located(f" {url}\n") == url
    repository_addresses.require_usable(url)


@pytest.mark.parametrize(
    "url",
    [
        "https://me:hunter2@a.test/b",  # pragma: allowlist secret
        "https://hunter2@a.test/b",
        "https://a.test/b?key=hunter2",
        "me:hunter2@a.test:b",
        "ext::sh -c hunter2",
        "ftp://a.test/hunter2",
        "--upload-pack=hunter2:b",
        "ssh://-oProxyCommand=hunter2/b",
        "hunter2/relative",
    ],
)
def test_a_url_with_a_secret_or_a_command_is_refused(hall, url):
    reply = hall.http.post("/tenders", json={"title": "t", "repo": url})
    assert reply.status_code == 422
    assert "hunter2" not in reply.text


def test_the_client_does_not_repeat_a_password_either(hall):
    with pytest.raises(Invalid, match="no login") as refusal:
        hall.client.mint("t", repo="https://me:hunter2@a.test/b")  # pragma: allowlist secret
    assert "hunter2" not in str(refusal.value)


def test_kept_workspaces_and_unused_mirrors_expire(tmp_path):
    ages = {"kept/old": 3, "kept/new": 1, "mirrors/old.git": 8, "mirrors/borrowed.git": 3}
    for name, days in ages.items():
        (tmp_path / name / "inside").mkdir(parents=True)
        os.utime(tmp_path / name, (time.time() - days * 86_400,) * 2)
    cleanup.expire(tmp_path / "kept", tmp_path / "mirrors", tmp_path / "homes", tmp_path / "sessions", 0)
    assert all((tmp_path / name).exists() for name in ages)
    cleanup.expire(tmp_path / "kept", tmp_path / "mirrors", tmp_path / "homes", tmp_path / "sessions", 2)
    assert [name for name in ages if (tmp_path / name).exists()] == ["kept/new", "mirrors/borrowed.git"]
