"""The merge queue in a hall: its batches, its order and its conflicts."""

import json

import pytest

from tenderhall import Conflict, Invalid, NotFound
from tests.agents.run.calc import verdicts
from tests.support.merging import COST, KEEP_BOTH, Shop
from tests.support.waiting import eventually

MOVED_ON = {"list.txt": "first\nsecond\n"}


@pytest.fixture
def shop(hall, tmp_path):
    shop = Shop(hall, tmp_path)
    yield shop
    shop.go()


def states(tenders):
    return [tender.landing and tender.landing.state for tender in tenders]


def needs(shop, names):
    listed = json.loads(shop.hall.cli("needs", "--json").stdout)["needs"]
    return [need for need in listed if {need["id"], *need["tenders"]} & set(names)]


def test_a_batch_is_checked_once_and_each_tender_lands_as_one_commit(hall, shop):
    names = shop.close("touch a", "touch b", "touch c")
    printed = json.loads(hall.cli("tender", "merge", *names, "--json").stdout)["tenders"]
    assert (shop.checks, shop.landed(), shop.repo.git("status", "--short")) == (1, names, "")
    assert [each["merged"] for each in printed] == shop.repo.git("rev-list", "--reverse", "main").split()[1:]
    assert [[run["verdict"] for run in each["runs"]] for each in printed] == [["passed", "merged"]] * 3
    with hall.database("federation") as db:
        events = list(db["events"].find({"type": "tender.merged"}))
    told = [data for event in events if (data := json.loads(event["data"]))["tender"] in names]
    assert sorted(data["commit"] for data in told) == sorted(each["merged"] for each in printed)


def test_the_tender_that_breaks_a_batch_is_found_and_the_rest_land(hall, shop):
    names = shop.close("touch a", "touch b", "touch bad", "touch c", then="touch safe")
    shop.repo.commit({"trap": ""})
    printed = hall.cli("tender", "merge", *names, ok=False).stdout
    assert (shop.files(), shop.agent_runs) == ({"a", "b", "c", "trap"}, 0)
    assert (
        "3 of 4 landed" in printed
        and f"about $0.2500.\nTo go on: tenderhall tender merge {names[2]} --resolve" in printed
    )
    [mended] = shop.merge(names[2], resolve=True)
    assert verdicts(mended) == ["passed", "check_failed", "check_failed", "passed", "merged"], mended.note
    assert ({"bad", "safe"} < shop.files(), shop.agent_runs, mended.failures) == (True, 1, 0)


def test_entries_that_are_added_to_a_changelog_need_no_agent(shop):
    names = shop.close(*(f"sed -i '5i - Entry {n}.' CHANGELOG.md" for n in range(3)))
    assert (states(shop.merge(*names, resolve=True)), shop.agent_runs) == (["landed"] * 3, 0)
    entries = (shop.repo.path / "CHANGELOG.md").read_text().splitlines()[4:]
    assert entries == ["- Entry 0.", "- Entry 1.", "- Entry 2.", "- An old entry."]


def test_each_conflict_in_one_file_gets_one_run_and_is_nobodys_failure(hall, shop):
    names = shop.close(*(f"echo item {n} >> list.txt" for n in range(4)), "touch a")
    record = hall.record_of(shop.agent)
    tenders = shop.merge(*names, resolve=True)
    assert (states(tenders), shop.agent_runs) == (["landed"] * 5, 3)
    assert (shop.repo.path / "list.txt").read_text() == "first\nitem 0\nitem 1\nitem 2\nitem 3\n"
    assert verdicts(tenders[3]) == ["passed", "conflict", "passed", "merged"]
    assert (hall.record_of(shop.agent), len(hall.credits(names[3])), tenders[3].failures) == (record, 1, 0)
    assert [(row.lane, row.first_wins) for row in hall.client.market().records if row.agent == shop.agent] == [
        ("general", 5)
    ]
    assert "marked the conflicts in: list.txt" in (shop.folder / f"{names[3]}.prompt").read_text()


def test_a_conflict_shows_its_cost_and_waits(hall, shop):
    [name] = shop.close("echo mine >> list.txt")
    shop.repo.commit(MOVED_ON)
    printed = json.loads(hall.cli("tender", "merge", name, "--json", ok=False).stdout)
    assert (printed["status"], printed["landing"]["estimate_usd"], shop.agent_runs) == ("closed", COST, 0)
    [need] = needs(shop, [name])
    assert (need["kind"], "list.txt" in need["detail"], "$0.25" in need["detail"]) == ("conflict", True, True)
    hall.cli(*need["command"].split()[1:])
    assert (shop.landed(), needs(shop, [name])) == ([name], [])


def test_a_resolution_that_loses_a_part_waits_for_a_review_and_shows_it(hall, shop):
    [name] = shop.close("echo mine >> list.txt; touch a", then="git checkout HEAD list.txt")
    shop.repo.commit(MOVED_ON)
    [tender] = shop.merge(name, resolve=True)
    assert (tender.status, tender.work.checked, shop.landed()) == ("review", True, [])
    assert tender.work.lost == "list.txt: - mine" and tender.work.lost in needs(shop, [name])[0]["detail"]
    assert "-mine" in hall.cli("tender", "diff", name, "--since").stdout
    assert shop.settled(hall.client.recheck(name).id).status == "review"
    assert shop.settled(hall.client.accept(name).id).merged


@pytest.mark.parametrize(("then", "status"), [(KEEP_BOTH, "closed"), (f"{KEEP_BOTH}; touch more", "review")])
def test_a_review_holds_for_a_resolution_that_does_nothing_else(shop, then, status):
    [name] = shop.close("echo mine >> list.txt", then=then, review=True)
    shop.repo.commit(MOVED_ON)
    [tender] = shop.merge(name, resolve=True)
    assert (tender.status, bool(tender.merged)) == (status, status == "closed")


@pytest.mark.parametrize("then", ["true", "git checkout HEAD list.txt"])
def test_a_failed_resolution_is_not_tried_again_and_the_accepted_work_stays(hall, shop, then):
    [name] = shop.close("echo mine >> list.txt", then=then)
    accepted, record = shop.settled(name).work, hall.record_of(shop.agent)
    shop.repo.commit(MOVED_ON)
    [tender] = shop.merge(name, resolve=True)
    assert (tender.status, tender.landing.state, tender.work.id) == ("closed", "conflict", accepted.id)
    assert (shop.agent_runs, shop.landed(), hall.record_of(shop.agent), tender.failures) == (1, [], record, 0)
    assert ("markers are left in list.txt" in tender.landing.reason) == (then == "true")
    (shop.folder / name).write_text(KEEP_BOTH)
    assert shop.merge(name, resolve=True)[0].merged and len(hall.credits(name)) == 1


def test_markers_that_a_person_leaves_do_not_land(hall, shop):
    [name] = shop.close("echo mine >> list.txt", then=shop.wait)
    shop.repo.commit(MOVED_ON)
    hall.client.merge(name, resolve=True)
    shop.await_the_wait()
    shop.settled(hall.client.attach(name).id)
    assert shop.settled(hall.client.hand_back(name).id).status == "closed"
    assert "markers are left in list.txt" in shop.merge(name)[0].landing.reason


def test_a_conflict_that_the_budget_cannot_pay_for_stays_closed(shop):
    [name] = shop.close("echo mine >> list.txt", budget_usd=COST)
    shop.repo.commit(MOVED_ON)
    [tender] = shop.merge(name, resolve=True)
    assert (tender.status, "budget" in tender.landing.reason, shop.agent_runs) == ("closed", True, 0)


def test_other_work_lands_during_a_resolution_and_a_conflict_that_has_gone_costs_nothing(hall, shop):
    [slow] = shop.close("echo mine >> list.txt", then=f"{shop.wait}; {KEEP_BOTH}")
    waiting, other = shop.close("echo Mine. > README.md", "touch a")
    shop.repo.commit(MOVED_ON | {"README.md": "Theirs.\n"})
    hall.client.merge_many([slow, waiting], resolve=True)
    shop.await_the_wait()
    assert shop.merge(other)[0].merged and "number 2 in the merge queue" in hall.cli("tender", "show", waiting).stdout
    shop.repo.commit({"README.md": "A shop.\n"})
    shop.go()
    assert (states(map(shop.settled, (slow, waiting))), shop.agent_runs) == (["landed"] * 2, 1)


def test_a_project_may_land_proven_work_by_itself(hall, shop):
    assert states(map(shop.settled, shop.close("touch a"))) == ["ready"]
    hall.cli("project", "edit", shop.project, "--auto-merge")
    unproven, late = shop.start("touch b", proof="tests"), shop.start(f"{shop.wait}; echo late >> list.txt")
    shop.await_the_wait()
    assert shop.settled(shop.start("echo early >> list.txt")).merged
    shop.go()
    assert verdicts(shop.settled(late)) == ["passed", "conflict", "passed", "merged"]
    assert (shop.settled(unproven).status, shop.files(), hall.client.project(shop.project).state) == (
        "review",
        set(),
        "ready",
    )


def test_a_red_branch_blames_no_tender_and_is_one_need(hall, shop):
    names = shop.close("touch a", "touch b")
    shop.repo.commit({"red": ""})
    assert (states(shop.merge(*names, resolve=True)), shop.agent_runs) == (["stuck"] * 2, 0)
    [need] = needs(shop, names)
    assert "fails its check by itself" in need["detail"] and need["command"].endswith(" ".join(names))


def test_the_tender_that_mends_a_red_branch_lands_although_its_batch_fails(shop):
    names = shop.close("touch bad", "touch a")
    shop.repo.commit({"red": "", "trap": ""})
    names += shop.close("touch mend")
    assert states(shop.merge(*names)) == ["conflict", "landed", "landed"]


@pytest.mark.parametrize("failing", ["1", "1 2"])
def test_a_flaky_check_blames_no_tender(shop, failing):
    names = shop.close("touch a", "touch b")
    shop.in_the_check(f'case " {failing} " in *" $(wc -l < {shop.folder}/checks) "*) exit 1; esac')
    assert (states(shop.merge(*names, resolve=True)), shop.agent_runs) == (["landed"] * 2, 0)


def test_a_tender_is_held_to_its_own_check(shop):
    names = [*shop.close("touch a"), *shop.close("touch b", check="test ! -e c"), *shop.close("touch d")]
    shop.repo.commit({"c": ""})
    assert (states(shop.merge(*names)), shop.files()) == (["landed", "stuck", "landed"], {"a", "c", "d"})


@pytest.mark.parametrize("taken", [0, 1])
@pytest.mark.parametrize("action", ["reject", "revise", "attach", "cancel"])
def test_work_that_is_taken_back_during_the_check_does_not_land(hall, shop, action, taken):
    names = shop.close("touch a", "touch b", "touch c", then="touch more")
    shop.in_the_check(shop.wait)
    hall.client.merge_many(names)
    shop.await_the_wait()
    assert [each.landing.place for each in hall.client.merges(project=shop.project)] == [1, 2, 3]
    name = names.pop(taken)
    arguments = {
        "reject": {"retry": False},
        "revise": {"text": "More."},
    }.get(action, {})
    getattr(hall.client, action)(name, **arguments)
    shop.go()
    assert (states(map(shop.settled, names)), shop.settled(name).merged, shop.landed()) == (["landed"] * 2, "", names)


def test_earlier_tenders_land_first_and_only_their_own_changes_do(hall, shop):
    shop.repo.git("branch", "release")
    shop.repo.commit({"unreleased": ""})
    [first] = shop.close("echo a > a")
    [second] = shop.close("echo b >> a", after=[first])
    hall.cli("tender", "merge", second, "--into", "release")
    assert (shop.files("release"), shop.repo.git("show", "release:a")) == ({"a"}, "a\nb\n")
    hall.cli("tender", "merge", second)
    [third] = shop.close("echo c >> a", after=[first, second])
    assert shop.merge(third)[0].merged and shop.landed() == [first, second, third]


def test_a_tender_waits_behind_one_that_cannot_land_and_follows_it(hall, shop):
    [first] = shop.close("echo mine >> list.txt")
    [second] = shop.close("touch a", after=[first])
    shop.repo.commit(MOVED_ON)
    printed = hall.cli("tender", "merge", second, ok=False).stdout
    assert f"It comes after {first}, which has not landed in main. The accepted work conflicts" in printed
    shop.merge(first, resolve=True)
    assert shop.settled(second).merged and shop.landed() == [first, second]


def test_a_tender_does_not_land_after_one_that_was_rejected(hall, shop):
    [first] = shop.close("touch a")
    [second] = shop.close("touch b", after=[first])
    hall.client.reject(first, retry=False)
    assert f"after {first}, which is failed" in shop.merge(second)[0].landing.reason and shop.landed() == []


def test_uncommitted_work_holds_back_only_the_tender_that_would_overwrite_it(shop):
    names = shop.close("echo theirs > a", "touch b")
    shop.repo.write({"a": "mine"})
    assert (states(shop.merge(*names)), (shop.repo.path / "a").read_text()) == (["stuck", "landed"], "mine")


def test_a_branch_that_cannot_be_moved_costs_the_batch_one_check(shop):
    names = shop.close("touch a", "touch b")
    (shop.repo.path / ".git" / "index.lock").touch()
    assert (states(shop.merge(*names)), shop.checks, shop.landed()) == (["stuck"] * 2, 1, [])
    assert (shop.repo.path / ".git" / "index.lock").exists()


def test_work_that_the_branch_has_already_is_recognised(shop):
    by_hand, twice, again = shop.close("touch a", "touch b", "touch b")
    shop.repo.git("cherry-pick", shop.settled(by_hand).work.commit)
    shop.repo.commit({"a": "edited since"})
    tenders = shop.merge(by_hand, twice, again)
    assert ["already" in tender.runs[-1].reason for tender in tenders] == [True, False, True]
    assert (states(tenders), shop.landed()) == (["landed"] * 3, [by_hand, twice])


def test_slow_merges_leave_the_run_slots_free(hall, shop):
    with hall.database("federation") as db:
        slots = db["runners"].find_one()["slots"]
    branches = [f"branch-{n}" for n in range(slots)]
    names = shop.close(*(f"touch {branch}" for branch in branches))
    shop.in_the_check(shop.wait)
    for name, branch in zip(names, branches, strict=True):
        shop.repo.git("branch", branch)
        hall.client.merge(name, into=branch)
    eventually(lambda: shop.checks == slots)
    assert hall.work("t", agent=hall.add_agent("echo done"), check="true").status == "closed"
    shop.go()
    assert states(map(shop.settled, names)) == ["landed"] * slots


def test_needs_and_the_list_tell_what_is_ready_from_what_is_merged(hall, shop):
    landed, *ready = shop.close("touch a", "touch b", "touch c")
    shop.merge(landed)
    [need] = needs(shop, [landed, *ready])
    assert (need["kind"], need["tenders"]) == ("ready", ready)
    rows = {row.split()[0]: row for row in hall.cli("tender", "list").stdout.splitlines()}
    assert "closed, merged" in rows[landed] and "closed, unmerged" in rows[ready[0]]
    hall.cli(*need["command"].split()[1:])
    assert (shop.landed(), needs(shop, ready)) == ([landed, *ready], [])


def test_all_means_the_project_around_the_current_folder(hall, shop, tmp_path):
    other = Shop(hall, tmp_path)
    ours, theirs = shop.close("touch a"), other.close("touch a")
    hall.run("sh", "-c", 'cd "$0" && tenderhall tender merge --all', str(shop.repo.path))
    assert (shop.landed(), other.landed()) == (ours, [])
    assert "No closed work" in hall.cli("tender", "merge", "--all", "--project", shop.project).stdout
    assert [tender.id for tender in hall.client.merges(project=other.project)] == theirs


def test_work_from_before_there_was_a_queue_is_ready_to_land(hall, shop):
    [name] = shop.close("touch a")
    with hall.without("runner"), hall.without("federation"), hall.database("federation") as db:
        db.tenders.update_one({"_id": name}, {"$unset": {"landing": ""}})
        asked = {"id": "old", "tender": name, "agent": "hall", "kind": "merge", "state": "queued", "host": ""}
        db.runs.insert_one({"_id": "old", "live": True, **asked})
        db.meta.update_one({"_id": "migrations"}, {"$set": {"number": 1}})
    assert hall.work("t", agent=hall.add_agent("echo done")).runs  # The runner is back.
    hall.client.merge_all(project=shop.project)
    assert verdicts(shop.settled(name)) == ["passed", "merged"]


def test_a_request_is_taken_whole_or_not_at_all(hall, shop):
    [name], unreviewed = shop.close("touch a"), shop.settled(shop.start("touch b", review=True)).id
    for names, error in (([name, unreviewed], Conflict), ([name, "TENDER-0"], NotFound), ([], Invalid)):
        with pytest.raises(error):
            hall.client.merge_many(names)
    assert "not both" in hall.cli("tender", "merge", name, "--all", ok=False).stderr
    assert states([shop.settled(name)]) == ["ready"]


def test_a_resolution_that_undoes_the_branchs_own_work_waits_for_a_review(shop):
    names = shop.close("touch bad", then="rm trap; sed -i /Secure/d README.md")
    shop.repo.commit({"trap": "", "README.md": "A shop.\nSecure now.\n"})
    [tender] = shop.merge(*names, resolve=True)
    assert (tender.status, shop.landed()) == ("review", [])
    assert "README.md: - Secure now." in tender.work.lost and "trap: " in tender.work.lost


@pytest.mark.parametrize("action", ["cancel", "cancel in a pause", "cancel in review", "reject"])
def test_dropping_a_resolution_keeps_the_accepted_work_and_its_win(hall, shop, action):
    is_unfinished = action in ("cancel", "cancel in a pause")
    [name] = shop.close("echo mine >> list.txt", then=shop.wait if is_unfinished else "echo other > list.txt")
    accepted, record, credits = hall.client.tender(name).work, hall.record_of(shop.agent), hall.credits(name)
    shop.repo.commit(MOVED_ON)
    hall.client.merge(name, resolve=True)
    if is_unfinished:
        shop.await_the_wait()
    else:
        assert shop.settled(name).status == "review"
    if "pause" in action:
        hall.client.pause()

    tender = getattr(hall.client, action.split()[0])(name)
    hall.client.resume()

    assert (tender.status, tender.landing.state, tender.work.id) == ("closed", "conflict", accepted.id)
    assert (tender.failures, hall.record_of(shop.agent), hall.credits(name)) == (0, record, credits)
    (shop.folder / name).write_text(KEEP_BOTH)
    assert states(shop.merge(name, resolve=True)) == ["landed"]
    assert hall.record_of(shop.agent) == record


def test_trying_again_keeps_the_branch_that_was_asked_for(shop):
    ignored, other = shop.close("echo theirs > local.cfg", "touch b")
    shop.repo.git("switch", "-qc", "release")
    shop.repo.commit({".gitignore": "local.cfg\n"})
    shop.repo.write({"local.cfg": "mine"})
    shop.repo.git("config", "branch.release.mergeOptions", "--squash")
    assert states(shop.merge(ignored, other, into="release")) == ["stuck", "landed"]
    (shop.repo.path / "local.cfg").unlink()
    shop.merge(ignored)
    assert (shop.files(), shop.files("release")) == (set(), {".gitignore", "b", "local.cfg"})


def test_a_revision_starts_where_its_work_has_landed_and_no_branch_gets_only_a_part(hall, shop):
    shop.repo.git("branch", "release")
    [name] = shop.close("echo a > a", then="cp a b")
    shop.merge(name, into="release")
    assert shop.settled(hall.client.revise(name, "More.").id).status == "closed"
    shop.merge(name)
    [tender] = shop.merge(name, into="main")
    assert (shop.files("release"), shop.files(), tender.landing.state) == ({"a", "b"}, set(), "stuck")
    shop.repo.git("cherry-pick", *tender.landing.reason.rstrip(".").split("Cherry-pick ")[1].split())
    assert (states(shop.merge(name)), shop.files()) == (["landed"], {"a", "b"})


def test_work_can_be_freed_from_an_earlier_tender_that_will_not_land(hall, shop):
    [first] = shop.close("echo mine >> list.txt")
    cancelled, freed, following = shop.close("touch a", "touch b", "touch c", after=[first])
    shop.repo.commit(MOVED_ON)
    assert states(shop.merge(cancelled, freed, following)) == ["stuck"] * 3
    hall.client.cancel(cancelled)
    hall.cli("tender", "edit", freed, "--after", "")
    assert states(shop.merge(freed)) == ["landed"]

    hall.cli("tender", "skip", first)

    assert states(map(shop.settled, (first, cancelled, following))) == ["skipped", "ready", "landed"]
    assert [tender.id for tender in hall.client.merge_all(project=shop.project)] == [cancelled]
    assert (needs(shop, [first]), states(shop.merge(first))) == ([], ["conflict"])


def test_a_tender_does_not_wait_for_a_landed_one_that_is_queued_behind_it(shop):
    check = 'test -n "$TENDERHALL_TENDER"'
    [first] = shop.close("touch a", check=check)
    [second] = shop.close("touch b", after=[first], check=check)
    shop.merge(first)
    assert states(shop.merge(second, first)) == ["landed", "landed"]
