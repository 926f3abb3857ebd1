"""A hall keeps the list of branches short, and follows what becomes of landed work."""

from tenderhall_agents.federation.client import FederationClient
from tenderhall_base.wire.upkeep import Fate, UpkeepReport
from tests.agents.run.calc import ADD_SUB, CHECK, TEST_SUB, changed, let_time_pass, merged, verdicts
from tests.support.guest import Guest
from tests.support.provenance import assert_sound, story
from tests.support.waiting import eventually


def await_branches(repo, *wanted, place=()):
    def listed():
        return set(repo.git(*place, "branch", "--format=%(refname:short)").split()) - {"main"}

    eventually(lambda: listed() == {tender.work.branch for tender in wanted})


def test_only_work_that_waits_for_the_operator_has_a_branch(hall, attempt, calc):
    hall.client.add_project(calc.path, check=CHECK)
    failed = attempt(f"{TEST_SUB}; echo $TENDERHALL_ATTEMPT > n", calc, attempts=3)
    in_review, rejected, cancelled = (attempt(f"touch {name}", calc) for name in "abc")
    proven, landed = attempt(ADD_SUB, calc), attempt(ADD_SUB, calc)
    revised = attempt("echo $TENDERHALL_ATTEMPT > n", calc)
    await_branches(calc, in_review, rejected, cancelled, proven, landed, revised)

    hall.client.reject(rejected.id, retry=False)
    hall.client.cancel(cancelled.id)
    revised = hall.client.wait(hall.client.revise(revised.id, "Again.").id, timeout=120)
    assert merged(hall, landed).merged

    await_branches(calc, in_review, proven, revised)
    gone = [*failed.runs, *rejected.runs, *cancelled.runs, *landed.runs, revised.runs[0]]
    assert len(gone) == 7 and all(changed(calc, run) for run in gone)


def test_the_branches_of_an_earlier_release_go_by_the_same_rule(new_hall, calc):
    hall = new_hall().up()
    agent = hall.add_agent("touch new")
    failed, in_review = (
        hall.work("t", agent=agent, repo=calc.path, check=check, attempts=1) for check in ("! ls new", CHECK)
    )
    await_branches(calc, in_review)
    with hall.without("runner"), hall.without("federation"), hall.database("federation") as db:
        run = failed.runs[0]
        calc.git("update-ref", "-d", f"refs/{run.branch}")
        calc.git("branch", run.branch, run.commit)
        db.tenders.update_many({}, {"$unset": {"upkeep_at": ""}, "$set": {"updated": "2020-01-01T00:00:00+00:00"}})
        db.meta.update_one({"_id": "migrations"}, {"$set": {"number": 2}})
    await_branches(calc, in_review)


def test_a_recheck_on_a_server_takes_work_off_the_shelf(hall, attempt, calc, tmp_path):
    calc.git("clone", "-q", "--bare", calc.path, server := tmp_path / "server.git")
    tender = attempt(f"{ADD_SUB}; touch stray", server.as_uri(), check=f"{CHECK} && ! test -e stray")
    await_branches(calc, place=("--git-dir", server))
    hall.cli("tender", "edit", tender.id, "--check", CHECK)
    tender = hall.client.wait(hall.client.recheck(tender.id).id, timeout=120)
    assert tender.status == "closed"
    await_branches(calc, tender, place=("--git-dir", server))


def test_a_guest_tidies_up_after_its_own_work_and_has_no_say_in_others(hall, attempt, calc, tmp_path):
    calc.git("clone", "-q", "--bare", calc.path, theirs := tmp_path / "theirs.git")
    landed = merged(hall, attempt(ADD_SUB, calc, check=CHECK))
    with Guest(tmp_path / "guest", hall) as guest:
        agent = guest.add_agent(TEST_SUB)
        guest.admit().join()
        (run,) = hall.work("t", agent=agent, repo=theirs, check=CHECK, attempts=1).runs
        assert (run.runner, run.verdict) == (guest.name, "check_failed")
        await_branches(calc, place=("--git-dir", theirs))

        fate = Fate(tender=landed.id, commit=landed.merged, reverted_by="f" * 40)
        FederationClient(hall.url, guest.token, guest.name, 1).report_upkeep(UpkeepReport(ticket="t", fates=[fate]))
    assert hall.client.tender(landed.id).merged == landed.merged


def test_a_revert_counts_as_a_rejection_until_it_is_reverted_itself(hall, attempt, calc):
    first = attempt(f"{ADD_SUB}; echo $TENDERHALL_ATTEMPT > n", calc, check=CHECK, attempts=3)
    landed = merged(hall, hall.client.wait(hall.client.revise(first.id, "Again.").id, timeout=120))
    hall.cli("project", "edit", landed.project, "--auto-merge")
    await_branches(calc)

    def earned():
        return sum(amount for _, _, amount in hall.credits(landed.id))

    record, paid = hall.record_of(attempt.agent), earned()
    assert (record[:2], paid > 0) == ((1, 1), True)

    def after_a_revert(status):
        calc.git("revert", "--no-edit", "HEAD")
        let_time_pass(hall, landed)
        return eventually(lambda: (now := hall.client.tender(landed.id)).status == status and now)

    for _ in range(2):
        tender, revert = after_a_revert("failed"), calc.git("rev-parse", "HEAD").strip()
        assert (tender.merged, tender.reverted, verdicts(tender)) == ("", revert, ["rejected", "rejected", "merged"])
        assert (hall.record_of(attempt.agent)[:2], earned()) == ((1, 0), 0)
        assert any(f"reverted by {revert[:12]}" in mail.message for mail in hall.client.inbox("operator").inbox)

        tender = after_a_revert("closed")
        assert (tender.merged, tender.reverted, verdicts(tender)) == (landed.merged, "", ["passed", "passed", "merged"])
        assert tender.landing.state == "landed"
        assert (hall.record_of(attempt.agent), earned()) == (record, paid)
    assert all(told in story(hall, landed.id) for told in (f"reverted by {revert[:12]}", "in force again"))
    assert_sound(hall.provenance())
    await_branches(calc)
