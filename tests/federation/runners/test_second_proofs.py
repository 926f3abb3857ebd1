"""The hall's own runner judges again what a guest calls good, unless the project trusts guests."""

import hashlib
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tenderhall import Conflict
from tenderhall.api.operator import OperatorClient
from tenderhall_agents.federation.client import FederationClient
from tenderhall_base.text import timestamp_in
from tenderhall_base.wire.agents.roster import Offer
from tenderhall_base.wire.projects import Baseline, Found
from tenderhall_base.wire.runs import Findings, Holder, ProducedFile, RunResult, Usage
from tenderhall_base.wire.upkeep import Fate, UpkeepReport
from tenderhall_base.wire.verdicts import Proof
from tests.support import past_fixes
from tests.support.guest import Guest
from tests.support.in_process import InProcessHall
from tests.support.provenance import assert_sound
from tests.support.repo import BROKEN, CHECK, FIXED, GUTTED_TEST, WRONG
from tests.support.waiting import eventually, unique

pytestmark = pytest.mark.slow

FIX = f"printf '{FIXED}' > calc.py"


@pytest.fixture(scope="module")
def hall(tmp_path_factory):
    with InProcessHall(tmp_path_factory.mktemp("hall"), SHOP_API_KEY=unique("not-a-real-key-at-all")) as shared:
        yield shared.up()


@pytest.fixture
def server(repo, tmp_path):
    repo.git("clone", "-q", "--bare", repo.path, path := tmp_path / "server.git")
    return path


class Claimant:
    """A guest that the test drives through the runner's protocol, so that it can claim anything."""

    def __init__(self, hall, repo, server):
        self.hall, self.repo, self.server, self.name = hall, repo, server, unique("host")
        self.desk, self.tenders = OperatorClient(hall.url, hall.token), []
        self.reviewer = unique("reviewer")
        token = self.desk.admit(self.name, [self.name, self.reviewer]).token
        self.link = FederationClient(hall.url, token, self.name, slots=5)
        self.offer()

    def offer(self, *more):
        self.link.check_in([Offer(name=self.name, lanes=[self.name], enabled=True, account=self.name), *more])

    def take(self, **terms):
        terms = {"repo": self.server.as_uri(), "check": CHECK, "attempts": 1} | terms
        self.tenders.append(self.hall.client.mint("t", lane=self.name, auto=True, **terms).id)
        return self.next_run()

    def next_run(self):
        return eventually(lambda: self.link.lease(1)).run

    def push(self, branch, files, start="main"):
        self.repo.git("checkout", "-q", "--detach", start)
        self.repo.commit(files)
        self.repo.git("push", "-qf", self.server, f"HEAD:refs/heads/{branch}")
        return self.repo.git("rev-parse", "HEAD").strip()

    def work(self, run, files, start="main"):
        branch = f"tenderhall/{run.tender}-{run.id[:6]}"
        base = self.repo.git("rev-parse", start).strip()
        return {"base": base, "commit": self.push(branch, files, start), "branch": branch}

    def file(self, path, content):
        self.link.store_file(sha256 := hashlib.sha256(content).hexdigest(), content)
        return ProducedFile(path=path, sha256=sha256, size=len(content), kept=True)

    def claim(self, run, verdict="passed", **findings):
        holder = Holder(runner=self.name, attempt=run.attempt)
        self.link.report_progress(run.id, holder, [], Usage(cost_usd=0.25, input_tokens=9), is_final=True)
        said = Findings(reason="All is well.", checked=True, proof=Proof(summary="All is well."), **findings)
        self.link.report_result(run.id, RunResult(**dict(holder), verdict=verdict, findings=said))

    def outcome(self, run, verdict="passed", **findings):
        self.claim(run, verdict, **findings)
        return self.hall.client.wait(run.tender, timeout=120)


@pytest.fixture
def guest(hall, repo, server):
    made = Claimant(hall, repo, server)
    yield made
    for tender_id in made.tenders:
        with suppress(Conflict):
            hall.client.cancel(tender_id)
    made.desk.revoke(made.name)


def need_of(hall, tender_id):
    return next((need for need in OperatorClient(hall.url, hall.token).needs().needs if need.id == tender_id), None)


def patch_of(hall, run):
    return hall.http.get(f"/files/{run.patch}").text


def gated(folder):
    """Returns a check that waits for the file `go`, on work only."""
    return f"! test -e made || {{ touch {folder}/checking; until [ -e {folder}/go ]; do sleep 0.1; done; }}"


@pytest.mark.defaults
def test_a_real_guests_work_is_proven_again_revised_and_landed_by_the_hall(new_hall, repo, server, tmp_path):
    hall = new_hall(RUN_SANDBOX="true").up()
    with Guest(tmp_path / "guest", hall) as guest:
        agent = guest.add_paid_agent(f"{FIX}; echo $TENDERHALL_ATTEMPT > n", 0.25)
        guest.admit().join()
        tender = hall.work("Fix", agent=agent, repo=server.as_uri(), check=CHECK)
        work, proof = tender.runs
        assert (tender.status, tender.cost_usd, hall.record_of(agent)) == ("closed", 0.25, (1, 1, 0, 0))
        assert (work.runner, work.guest_verdict, work.proven_by) == (guest.name, "passed", proof.runner)
        assert proof.proves == work.id and proof.runner != guest.name and work.id[:6] in work.branch
        for told in (hall.cli("tender", "show", tender.id).stdout, hall.signed_in().get(work.page).text):
            assert f"own runner {proof.runner} has judged it" in told and "Second proof" in told
        eventually(lambda: f"own runner {proof.runner} judged" in hall.cli("why", tender.id).stdout)

        revised = hall.client.wait(hall.client.revise(tender.id, "Again.").id, timeout=120).work
        since = hall.http.get(f"/files/{revised.own_patch}").text
        assert (revised.proven_by, "+2" in since, "calc.py" in since) == (proof.runner, True, False)
        hall.cli("tender", "merge", tender.id)
        assert hall.client.tender(tender.id).runs[-1].runner == proof.runner
    assert repo.git("--git-dir", server, "show", "main:calc.py") == FIXED
    assert (len(hall.credits(tender.id)), hall.record_of(agent)) == (1, (1, 1, 0, 0))
    assert_sound(hall.provenance())


@pytest.mark.long
def test_a_real_guests_conflict_is_resolved_there_and_judged_here(hall, repo, server, tmp_path):
    with Guest(tmp_path / "guest", hall) as guest:
        agent = guest.add_agent(f"{FIX}; grep -x theirs notes > n; echo ours >> n; mv n notes")
        guest.admit().join()
        tender = hall.work("Fix", agent=agent, repo=server.as_uri(), check=CHECK)
        repo.commit({"notes": "theirs\n"})
        repo.git("push", "-q", server, "main")
        hall.cli("tender", "merge", tender.id, "--resolve")
    work = hall.client.tender(tender.id).work
    assert (work.continuation.cause, work.runner, work.only_resolves) == ("conflict", guest.name, True)
    assert work.proven_by and hall.record_of(agent) == (1, 1, 0, 0)
    assert repo.git("--git-dir", server, "show", "main:notes") == "theirs\nours\n"


def test_a_real_guests_files_are_judged_as_it_left_them(hall, tmp_path):
    with Guest(tmp_path / "guest", hall) as guest:
        agent = guest.add_agent("echo 'exit 0' > run; chmod +x run; echo done")
        guest.admit().join()
        check = f'./run && grep done "$TENDERHALL_REPORT" && test $TENDERHALL_AGENT = {agent}'
        tender = hall.work("t", agent=agent, check=check)
    assert (tender.status, [file.path for file in tender.work.files]) == ("closed", ["run"])
    assert tender.work.proven_by


@pytest.mark.parametrize(
    ("script", "check", "status"),
    [
        ("ln -s made link", "test -e link", "review"),
        ("mkdir -p a/b", "test -d a", "review"),
        ("mkdir a", "true", "closed"),
    ],
)
def test_nobody_is_blamed_for_a_link_or_an_empty_folder_that_is_not_stored(hall, tmp_path, script, check, status):
    with Guest(tmp_path / "guest", hall) as guest:
        agent = guest.add_agent(f"touch made; {script}")
        guest.admit().join()
        tender = hall.work("t", agent=agent, check=check, attempts=1)
    assert (tender.status, tender.failures, bool(need_of(hall, tender.id))) == (status, 0, status == "review")


def test_nobody_is_blamed_for_a_program_that_the_halls_host_lacks(hall, guest):
    tender = guest.outcome(guest.take(repo="", check="rare-tool made"), files=[guest.file("made", b"")])
    assert (tender.status, hall.record_of(guest.name)) == ("blocked", (0, 0, 0, 0))
    assert "rare-tool" in need_of(hall, tender.id).detail
    hall.cli("tender", "edit", tender.id, "--check", "")
    assert hall.client.wait(hall.client.recheck(tender.id).id, timeout=120).status == "review"


@pytest.mark.long
def test_a_teams_result_is_proven_again_and_paid_once(hall, server, tmp_path):
    with Guest(tmp_path / "guest", hall) as guest:
        *members, lead = [guest.add_agent(f"{script}; echo Done.") for script in (FIX, "touch notes", "true")]
        guest.admit().join()
        whole = hall.work("Fix", team="pipeline", members=members, agent=lead, repo=server.as_uri(), check=CHECK)
    assert whole.status == "closed" and whole.work.proven_by and "notes" in whole.work.diff_summary
    assert sorted(agent for agent, *_ in hall.credits(whole.id)) == sorted([*members, lead])


def test_a_guest_cannot_accept_its_own_work_through_a_reviewer(hall, guest):
    guest.offer(Offer(name=guest.reviewer, reviews=[guest.name], enabled=True, account=guest.name))
    guest.claim(run := guest.take(check="true"), **guest.work(run, {"more": "x"}))
    tender = guest.outcome(guest.next_run(), "reviewed", decision="accept", report="Splendid.")
    assert (tender.status, hall.credits(tender.id), hall.record_of(guest.name)) == ("review", [], (0, 0, 0, 0))
    assert "Splendid." in need_of(hall, tender.id).detail


def test_the_hall_itself_watches_the_work_that_it_has_landed(hall, guest, repo, server):
    run = guest.take()
    guest.outcome(run, **guest.work(run, {"calc.py": FIXED}))
    hall.cli("tender", "merge", run.tender)
    landed = hall.client.tender(run.tender).merged

    def report(**fate):
        guest.link.report_upkeep(UpkeepReport(ticket="t", fates=[Fate(tender=run.tender, commit=landed, **fate)]))
        return hall.client.tender(run.tender).status

    assert report(reverted_by="f" * 40) == "closed"
    repo.git("fetch", "-q", server, "main")
    repo.git("checkout", "-q", "--detach", landed)
    repo.git("revert", "--no-edit", landed)
    repo.git("push", "-q", server, "HEAD:main")
    with hall.database("federation") as db:
        db.tenders.update_one({"_id": run.tender}, {"$set": {"upkeep_at": timestamp_in(-1)}})
    with hall.without("runner"):
        assert report(reverted_by="f" * 40) == "closed"
    eventually(lambda: hall.client.tender(run.tender).reverted)
    assert report() == "failed"


def test_a_false_pass_is_a_loss_and_the_next_attempt_follows(hall, guest):
    run = guest.take(attempts=2, check="! grep '[*]' calc.py", proof="check")
    guest.claim(run, **guest.work(run, {"calc.py": WRONG}))
    retry = guest.next_run()
    lost = hall.client.tender(run.tender).runs[0]
    assert (lost.verdict, lost.guest_verdict, lost.checked) == ("check_failed", "passed", False)
    assert (hall.credits(run.tender), hall.record_of(guest.name)) == ([], (1, 0, 0, 0))
    assert hall.alerts(f"The guest {guest.name} gave {run.tender} the verdict passed")
    assert "had said passed: All is well." in hall.cli("tender", "show", run.tender).stdout

    made = guest.work(retry, {"calc.py": FIXED})
    tender = guest.outcome(retry, **made)
    assert (tender.status, tender.work.commit, tender.cost_usd) == ("closed", made["commit"], 0.5)
    assert (len(hall.credits(tender.id)), hall.record_of(guest.name)) == (1, (1, 0, 1, 1))


@pytest.mark.parametrize(
    ("files", "terms", "verdict"),
    [
        ({"test_calc.py": GUTTED_TEST}, {}, "tampered"),
        ({"calc.py": FIXED}, {"protect": ["calc.py"]}, "tampered"),
        ({"more": "x"}, {"check": "true"}, "review"),
        ({"calc.py": FIXED}, {"review": True}, "review"),
        ({}, {}, "no_change"),
    ],
)
def test_the_halls_verdict_stands(guest, files, terms, verdict):
    run = guest.take(**terms)
    tender = guest.outcome(run, **guest.work(run, files))
    assert (tender.runs[0].verdict, tender.status) == (verdict, "review" if verdict == "review" else "failed")


def test_stored_files_that_fail_the_check_are_a_loss(guest):
    run = guest.take(repo="", check="grep right answer")
    assert guest.outcome(run, files=[guest.file("answer", b"wrong")]).runs[0].verdict == "check_failed"


@pytest.mark.parametrize("said", ["passed", "check_failed"])
def test_the_halls_own_secret_does_not_get_past_its_output_gate(hall, guest, said):
    run = guest.take()
    tender = guest.outcome(run, said, **guest.work(run, {"calc.py": f"{FIXED}# {hall.env['SHOP_API_KEY']}\n"}))
    if said == "check_failed":
        tender = hall.client.wait(hall.client.recheck(tender.id).id, timeout=120)
    assert (tender.status, tender.runs[0].verdict, tender.runs[0].patch) == ("failed", "prohibited", None)


def test_a_reviewer_reads_and_lands_what_the_hall_saw(hall, guest, repo, server):
    run = guest.take(check="true")
    made = guest.work(run, {"real": "x"})
    guest.push(made["branch"], {"later": "x"}, made["commit"])
    false = {"patch": guest.file("patch", b"+harmless").sha256, "diff_summary": "harmless"}
    work = guest.outcome(run, "review", **made, **false, own_patch=false["patch"]).work
    assert ("real" in work.diff_summary, "b/real" in patch_of(hall, work), work.own_patch) == (True, True, None)
    assert repo.git("--git-dir", server, "rev-parse", work.branch).strip() == work.commit == made["commit"]
    hall.client.accept(run.tender)
    hall.cli("tender", "merge", run.tender)
    assert repo.git("--git-dir", server, "ls-tree", "--name-only", "main").split() == [
        "calc.py",
        "real",
        "test_calc.py",
    ]


@pytest.mark.parametrize("base", ["made up", "outdated"])
def test_a_base_of_the_guests_choice_proves_nothing(guest, repo, server, base):
    outdated = repo.git("rev-parse", "HEAD").strip()
    repo.commit({"calc.py": FIXED})
    repo.git("push", "-q", server, "main")
    run = guest.take()
    start = guest.push("red", {"calc.py": BROKEN, "hidden": "x"}) if base == "made up" else outdated
    work = guest.outcome(run, **guest.work(run, {"calc.py": FIXED, "more": "x"}, start)).runs[0]
    assert (work.verdict, work.base) == ("review", repo.git("rev-parse", "main").strip())
    assert "more" in work.diff_summary and "hidden" not in work.diff_summary


def test_a_failed_attempt_does_not_make_an_outdated_base_good(guest, repo, server):
    outdated = repo.git("rev-parse", "HEAD").strip()
    repo.commit({"calc.py": FIXED})
    repo.git("push", "-q", server, "main")
    guest.claim(run := guest.take(attempts=2), **guest.work(run, {"calc.py": WRONG}, outdated))
    retry = guest.next_run()
    assert guest.outcome(retry, **guest.work(retry, {"calc.py": FIXED, "more": "x"}, outdated)).status == "review"


def test_an_attempt_here_does_not_go_on_from_a_base_that_a_guest_made_up(hall, guest, repo):
    run = guest.take(attempts=2, check="! test -e red")
    hall.add_agent("touch more", lane=guest.name)
    start = guest.push("red", {"red": "x"})
    repo.git("rm", "-q", "red")
    work = guest.outcome(run, "timeout", **guest.work(run, {}, start), unstored="its stash").runs[1]
    assert (work.is_on_a_guest, work.verdict, work.base) == (False, "review", repo.git("rev-parse", "main").strip())


def test_a_branch_that_moves_on_meanwhile_takes_nothing_from_the_work(hall, guest, repo, server):
    run = guest.take()
    made = guest.work(run, {"calc.py": FIXED})
    repo.git("checkout", "-q", "main")
    posted = datetime.fromisoformat(hall.client.tender(run.tender).created)
    eventually(lambda: datetime.now(UTC) > posted + timedelta(seconds=1.1))  # Git's times are whole seconds.
    repo.commit({"calc.py": WRONG})
    repo.git("push", "-q", server, "main")
    tender = guest.outcome(run, **made)
    assert (tender.status, tender.work.base, tender.work.commit) == ("closed", made["base"], made["commit"])


def test_a_guest_cannot_choose_the_check_or_the_branch_that_it_is_held_to(hall, guest, server):
    project = hall.client.add_project(server.as_uri())
    hall.client.edit_project(project.name, base="")
    run = guest.take(check="")
    found = Found(repo=project.repo, folder="", base="theirs", setup="", check="true", found_hosts=["example.org"])
    guest.link.report_baseline(run.id, Baseline(runner=guest.name, attempt=1, found=found, check="true", commit="0"))
    tender, now = guest.outcome(run, **guest.work(run, {"calc.py": WRONG})), hall.client.project(project.name)
    assert "check" in project.guessed and (now.check, now.found_hosts) == (project.check, project.found_hosts)
    assert (tender.runs[0].verdict, tender.base, tender.check) == ("check_failed", "main", project.check)


def test_work_waits_in_needs_for_the_halls_runner_and_no_guest_gets_its_proof(hall, guest):
    run = guest.take()
    with hall.without("runner"):
        guest.claim(run, **guest.work(run, {"calc.py": FIXED}))
        tender = hall.client.tender(run.tender)
        assert (tender.status, tender.work, tender.runs[0].checked) == ("awarded", None, None)
        assert (hall.credits(tender.id), hall.record_of(guest.name)) == ([], (0, 0, 0, 0))
        assert "--trust-guests" in need_of(hall, tender.id).detail
        assert guest.link.lease(0) is None
        for refused in (hall.client.recheck, hall.client.accept, hall.client.merge):
            with pytest.raises(Conflict):
                refused(tender.id)
    assert hall.client.wait(tender.id, timeout=120).status == "closed"


def test_a_repository_out_of_the_halls_reach_blames_nobody_and_a_recheck_goes_on(hall, guest, server):
    run = guest.take()
    made, away = guest.work(run, {"calc.py": FIXED}), server.rename(server.with_name("away"))
    tender = guest.outcome(run, **made)
    assert (tender.status, tender.waiting, tender.failures) == ("blocked", "proof", 0)
    assert need_of(hall, tender.id).command == f"tenderhall tender recheck {tender.id}"
    assert "cannot fetch" in tender.note and hall.record_of(guest.name) == (0, 0, 0, 0)
    away.rename(server)
    tender = hall.client.wait(hall.client.recheck(tender.id).id, timeout=120)
    assert (tender.status, tender.cost_usd, hall.record_of(guest.name)) == ("closed", 0.25, (1, 1, 0, 0))


def test_a_project_that_only_its_guest_can_check_trusts_guests(hall, server, tmp_path):
    (tools := tmp_path / "tools").mkdir()
    (tools / "rare-tool").write_text(f"#!/bin/sh\n{CHECK}\n")
    (tools / "rare-tool").chmod(0o755)
    with Guest(tmp_path / "guest", hall, RUN_SANDBOX="false") as guest:
        guest.env["PATH"] += f":{tools}"
        terms = {"agent": guest.add_agent(FIX), "repo": server.as_uri(), "check": "rare-tool"}
        guest.admit().join()
        first = hall.work("Fix", **terms)
        assert first.status == "blocked" and f"project edit {first.project} --trust-guests" in first.note
        assert "no second proof" in hall.cli("project", "edit", first.project, "--trust-guests").stdout
        first, second = hall.client.wait(hall.client.recheck(first.id).id, timeout=120), hall.work("Fix", **terms)
    assert (first.status, second.status, len(second.runs)) == ("closed", "closed", 1)
    assert first.work.who_judged == second.work.who_judged == f"Only the guest {guest.name} has judged it."


def test_an_interrupted_or_cancelled_proof_loses_nothing(hall, guest, tmp_path):
    run = guest.take(repo="", check=gated(tmp_path))
    guest.claim(run, files=[guest.file("made", b"")])
    eventually((tmp_path / "checking").exists)
    with hall.without("runner"):
        (tmp_path / "checking").unlink()
    eventually((tmp_path / "checking").exists)
    hall.client.cancel(run.tender)
    (tmp_path / "go").touch()
    tender = hall.client.wait(hall.client.recheck(run.tender).id, timeout=120)
    assert [each.verdict for each in tender.runs] == ["passed", "suspended", "cancelled", "reviewed"]
    assert (tender.status, len(hall.credits(tender.id))) == ("closed", 1)


def test_a_steer_during_the_proof_has_the_agent_go_on(hall, guest, tmp_path):
    run = guest.take(repo="", check=gated(tmp_path))
    guest.claim(run, files=[guest.file("made", b"")])
    eventually((tmp_path / "checking").exists)
    hall.client.steer(run.tender, "Also this.")
    (tmp_path / "go").touch()
    link = guest.next_run().continuation
    assert (link.run, link.cause, link.text) == (run.id, "revision", "Also this.")


def test_a_proof_waits_for_a_slot_and_is_a_need_once_that_takes_long(new_hall, repo, server, tmp_path):
    hall = new_hall(MAX_RUNS="1").up()
    busy = hall.client.mint("t", agent=hall.add_agent("sleep 600"), auto=True)
    eventually(lambda: [run for run in hall.client.tender(busy.id).runs if run.state == "running"])
    guest = Claimant(hall, repo, server)
    guest.claim(run := guest.take(repo="", check="true"), report="Done.")
    assert need_of(hall, run.tender) is None
    with hall.database("federation") as db:
        db.tenders.update_one({"_id": run.tender}, {"$set": {"updated": timestamp_in(-3_600)}})
    assert "MAX_RUNS" in need_of(hall, run.tender).detail
    hall.client.pause()
    assert need_of(hall, run.tender) is None and need_of(hall, "hall")
    hall.client.cancel(busy.id)
    hall.client.resume()
    assert hall.client.wait(run.tender, timeout=120).status == "closed"


@pytest.mark.long
def test_work_by_hand_on_a_guest_is_proven_again(hall, server, tmp_path):
    with Guest(tmp_path / "guest", hall) as guest:
        agent = guest.add_agent("touch tried")
        guest.admit().join()
        tender = hall.work("Fix", agent=agent, repo=server.as_uri(), check=CHECK, attempts=1)
        handed = hall.client.wait(hall.client.attach(tender.id).id, timeout=120).runs[-1]
        Path(handed.workspace, "calc.py").write_text(FIXED)
        tender = hall.client.wait(hall.client.hand_back(tender.id).id, timeout=120)
    assert (tender.status, tender.work.is_by_hand, tender.work.runner) == ("closed", True, guest.name)
    assert tender.work.proven_by and hall.record_of(agent) == (1, 0, 0, 0)


@pytest.mark.long
@pytest.mark.parametrize("is_trusted", [False, True])
def test_a_trial_on_a_guest_enters_a_record_only_with_trust(hall, tmp_path, is_trusted):
    repo = past_fixes.with_fixes(tmp_path / "shop", 1)
    project = hall.client.add_project(repo.path, check=past_fixes.CHECK, setup="", trust_guests=is_trusted)
    with Guest(tmp_path / "guest", hall) as guest:
        agent = guest.add_agent(past_fixes.mending())
        guest.admit().join()
        trial = hall.client.trial(project.name, agents=[agent], tasks=1)
    assert [each.resolved for each in trial.results] == [True] and "no second proof" in " ".join(trial.findings)
    assert hall.record_of(agent) == (is_trusted, is_trusted, 0, 0)
