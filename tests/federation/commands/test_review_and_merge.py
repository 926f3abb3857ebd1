import pytest

from tenderhall import Conflict
from tests.support.repo import CHECK, FIXED
from tests.support.waiting import unique

FIX = f"printf '{FIXED}' > calc.py"


def reviewed_lane(hall, worker, reviewer):
    lane = unique()
    return lane, hall.add_paid_agent(worker, 0.1, lane), hall.add_paid_agent(reviewer, 0.01, lanes=[], reviews=[lane])


@pytest.mark.parametrize("has_repo", [True, False])
def test_the_lanes_reviewer_reads_the_work_and_its_reason_reaches_the_next_attempt(hall, repo, has_repo):
    lane, worker, reviewer = reviewed_lane(
        hall,
        "grep -q 'add a title' && echo Title > doc || echo draft > doc",
        "grep -q Title doc && echo '**Verdict:** Accept' || printf 'add a title\\nVERDICT: reject\\n'; rm doc",
    )
    tender = hall.work("t", lane=lane, repo=repo.path if has_repo else None)
    assert [(run.agent, run.verdict, run.decision) for run in tender.runs] == [
        (worker, "rejected", None),
        (reviewer, "reviewed", "reject"),
        (worker, "accepted", None),
        (reviewer, "reviewed", "accept"),
    ]
    assert (tender.status, tender.cost_usd, hall.credits(tender.id)) == ("closed", 0.22, [(worker, "altruism", 2)])
    assert (hall.record_of(worker), hall.record_of(reviewer)) == ((1, 0, 1, 1), (0, 0, 0, 0))
    if has_repo:
        assert repo.git("show", f"{tender.work.branch}:doc") == "Title\n"


@pytest.mark.parametrize(
    "reviewer",
    [
        "echo looks fine",
        "echo VERDICT: unsure",
        "echo VERDICT: accept; exit 1",
        "echo VERDICT: accept; echo VERDICT: reject",
    ],
)
def test_anything_but_a_clear_verdict_goes_to_the_operator(hall, reviewer):
    tender = hall.work("t", lane=reviewed_lane(hall, "echo done", reviewer)[0])
    assert (tender.status, len(hall.alerts(f"{tender.id} needs your review"))) == ("review", 1)
    assert hall.client.accept(tender.id).runs[0].verdict == "accepted"


def test_an_agent_never_reviews_its_own_work(hall):
    lane = unique()
    hall.add_paid_agent("echo VERDICT: accept", 0.1, lane, reviews=[lane])
    tender = hall.work("t", lane=lane)
    assert (tender.status, len(tender.runs)) == ("review", 1)


def test_a_passed_check_is_reviewed_only_on_request_and_within_the_budget(hall):
    lane, *_ = reviewed_lane(hall, "echo done", "echo VERDICT: reject")
    assert hall.work("t", lane=lane, check="true").status == "closed"
    assert hall.work("t", lane=lane, check="true", review=True, attempts=1).status == "failed"
    assert "no review can be paid for" in hall.work("t", lane=lane, budget_usd=0.1).note


def closed(hall, repo, command=FIX):
    tender = hall.work("t", agent=hall.add_agent(command), repo=repo.path, base="main", check=CHECK)
    assert tender.status == "closed"
    return tender


def test_merge_lands_in_the_checkout_and_keeps_uncommitted_work(hall, repo):
    tender = closed(hall, repo)
    repo.commit({"other.txt": "committed"})
    repo.write({"other.txt": "in progress"})
    assert "on the merged result" in hall.cli("tender", "merge", tender.id).stderr
    assert ((repo.path / "calc.py").read_text(), repo.git("status", "--short")) == (FIXED, " M other.txt\n")
    assert hall.client.tender(tender.id).merged == repo.git("rev-parse", "main").strip()
    assert "already" in hall.cli("tender", "merge", tender.id).stderr
    assert len(hall.credits(tender.id)) == 1


def test_merge_moves_a_branch_that_is_not_checked_out(hall, repo):
    tender = closed(hall, repo)
    repo.git("switch", "-qc", "elsewhere")
    hall.cli("tender", "merge", tender.id)
    assert (repo.git("show", "main:calc.py"), repo.git("status", "--short")) == (FIXED, "")
    assert (repo.path / "calc.py").read_text() != FIXED
    assert "--into" in hall.cli("tender", "merge", tender.id, "--into", "nowhere", ok=False).stderr


def test_merge_never_overwrites_what_is_not_committed(hall, repo):
    tender = closed(hall, repo)
    repo.write({"calc.py": "# mine"})
    before = repo.users_view()
    assert "would be overwritten" in hall.cli("tender", "merge", tender.id, ok=False).stderr
    assert (repo.users_view(), hall.client.tender(tender.id).status) == (before, "closed")


def test_a_commit_made_during_the_check_is_checked_too(hall, repo, tmp_path):
    git = f'git --git-dir "{repo.path}/.git" -c user.name=n -c user.email=n@example.invalid'
    commit = f"{git} commit -q --allow-empty -m meanwhile"
    check = f"if rm '{tmp_path}/armed'; then {commit}; fi"
    tender = hall.work("t", agent=hall.add_agent(FIX), repo=repo.path, base="main", check=check, proof="check")
    (tmp_path / "armed").touch()
    assert hall.cli("tender", "merge", tender.id).stderr.count("Running the check") == 2
    assert ("meanwhile" in repo.git("log", "main"), repo.git("show", "main:calc.py")) == (True, FIXED)


def test_only_accepted_commits_merge(hall, repo):
    agent = hall.add_agent(FIX)
    for tender in (hall.work("t", agent=agent, repo=repo.path, review=True), hall.work("t", agent=agent, check="true")):
        with pytest.raises(Conflict):
            hall.client.merge(tender.id)


def test_a_reviewer_does_not_stand_in_for_a_check_that_never_ran(hall, repo):
    lane, (_, outsider) = reviewed_lane(hall, "true", "echo VERDICT: accept")[0], hall.outsider()
    tender = outsider.claim(hall.client.mint("t", lane=lane, repo=repo.path, check=CHECK).id)
    tender = outsider.close_tender(tender.id, "I fixed it")
    assert (tender.status, tender.settled, "check has not run" in tender.note) == ("review", True, True)
