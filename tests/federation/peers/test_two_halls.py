"""Two halls trade tenders: one has the other as a remote agent, and the other has admitted it as a peer."""

import contextlib
import os
import signal

import psutil
import pytest

from tenderhall.config import hall_parts
from tests.support.repo import CHECK, FIXED, WRONG
from tests.support.waiting import eventually, is_alive

pytestmark = pytest.mark.slow

MEND = "sed -i s/-/+/ calc.py"


def with_a_copy(seller, repo, check):
    """Gives the selling hall its own clone, and returns a token for it."""
    repo.git("clone", "-q", ".", seller.folder / "copy")
    seller.client.add_project(str(seller.folder / "copy"), name="store", setup="", check=check)
    return seller.cli("peer", "token", "buyer", "--project", "store", "--budget", "20").stdout.strip()


def buying_from(seller, buyer, repo, check=CHECK):
    (buyer.home.path / ".env").write_text(f"FAR__A2A_TOKEN={with_a_copy(seller, repo, check)}\n")
    buyer.client.add_project(str(repo.path), name="shop", setup="", check=CHECK)
    buyer.cli("agent", "add", "far", "--url", seller.url, "--project", "shop=store")
    return buyer


def kill_all_of(hall):
    supervisor = psutil.Process(hall.pid(hall_parts.SUPERVISOR))
    pids = {supervisor.pid: None} | dict.fromkeys(hall_parts.pids(hall.home).values())
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    eventually(lambda: not any(map(is_alive, pids)))


def test_a_tender_is_proven_and_paid_once_though_the_remote_hall_is_killed(new_system_hall, new_hall, repo, tmp_path):
    seller, started, go = new_system_hall(LEASE_SECONDS="5").up(), tmp_path / "started", tmp_path / "go"
    waiting = f"touch {started}; until [ -e {go} ]; do sleep 0.1; done"
    worker = seller.add_paid_agent(f"{waiting}; {MEND}", 0.5, lane="general")
    buyer = new_hall(RUN_SANDBOX="true").up()
    tender = buying_from(seller, buyer, repo).client.mint("Make add add", project="shop", auto=True)

    eventually(started.exists)
    kill_all_of(seller)
    (run,) = buyer.client.tender(tender.id).runs
    eventually(lambda: "keeps trying" in str(buyer.client.transcript(run.id).entries))
    go.touch()
    seller.up()

    tender = buyer.client.wait(tender.id, timeout=180)
    (sold,) = seller.client.tenders().tenders
    assert [(run.agent, run.verdict) for run in tender.runs] == [("far", "passed")], tender.runs[-1].reason
    assert repo.git("show", f"{tender.work.branch}:calc.py") == FIXED
    assert (sold.status, sold.title, sold.peer) == ("closed", "Make add add", "buyer")
    assert tender.cost_usd == seller.client.tender(sold.id).cost_usd == 0.5
    assert buyer.credits(tender.id) == [("far", "altruism", 2)]
    assert [each for each in seller.credits(sold.id) if each[0] == worker] == [(worker, "altruism", 2)]
    assert seller.url in buyer.cli("why", tender.id).stdout and "buyer" in seller.cli("why", sold.id).stdout


@pytest.fixture
def seller(new_hall):
    return new_hall().up()


def test_what_the_remote_hall_calls_proven_is_a_loss_if_it_fails_here(seller, new_hall, repo):
    seller.add_agent(f"printf {WRONG!r} > calc.py", lane="general")
    buyer = buying_from(seller, new_hall().up(), repo, check="grep -qF '*' calc.py")
    tender = buyer.work("Make add add", project="shop", attempts=1)
    assert seller.client.tender("TENDER-1").work.verdict == "passed"
    assert (tender.status, tender.runs[0].verdict) == ("failed", "check_failed")
    assert buyer.record_of("far") == (1, 0, 0, 0) and not buyer.credits(tender.id)


def test_a_question_a_revision_and_large_files_cross_over(seller, new_hall, repo):
    seller.add_agent(
        f"""prompt=$(cat); case $prompt in
        *Zeros*) head -c 5000000 /dev/zero > zeros; echo '{{"a": 1}}' > a.json; echo Made.;;
        *"a comment"*) git apply "$TMPDIR/attachments/earlier.patch" && echo '# It adds.' >> calc.py;;
        *"in calc.py"*) {MEND};;
        *) echo "BLOCKED: Which add?";; esac""",
        lane="general",
    )
    buyer = buying_from(seller, new_hall().up(), repo)
    tender = buyer.work("Make add add", project="shop")
    assert tender.status == "blocked" and "Which add?" in tender.note
    buyer.client.dispatch(tender.id, note="The one in calc.py.")
    assert buyer.client.wait(tender.id, timeout=60).status == "closed"
    buyer.client.revise(tender.id, "Add a comment.")
    tender = buyer.client.wait(tender.id, timeout=60)
    assert repo.git("show", f"{tender.work.branch}:calc.py") == f"{FIXED}# It adds.\n"
    assert len(seller.client.tenders().tenders) == 2

    made = buyer.work("Zeros", agent="far").work
    assert ({file.path: file.size for file in made.files}, made.report) == ({"a.json": 9, "zeros": 5_000_000}, "Made.")


def test_a_task_never_comes_back(seller, new_hall, repo):
    buyer = buying_from(seller, new_hall().up(), repo)
    token = buyer.client.admit_peer("seller", projects=["shop"]).token
    (seller.home.path / ".env").write_text(f"BACK__A2A_TOKEN={token}\n")
    seller.cli("agent", "add", "back", "--url", buyer.url, "--project", "store=shop")
    buyer.client.mint("Make add add", project="shop", auto=True)
    assert "no agent of this hall" in eventually(lambda: buyer.alerts("a2a:far"))[0].message
    assert len(buyer.client.tenders().tenders) == 1 and not seller.client.tender("TENDER-1").runs
