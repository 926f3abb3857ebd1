"""What real tenders teach: from a run, through the event log and sleep, to the prompt of the next."""

import json
import shlex

import pytest

from tests.agents.run.calc import let_time_pass, merged
from tests.support.guest import Guest
from tests.support.hall import ROOT
from tests.support.mcp import Refused, tools_of
from tests.support.memory import await_idle, dump, ids, memory, ok, recall, sleep, sql, store, teach, wake
from tests.support.model import call, write
from tests.support.repo import CHECK, FIXED
from tests.support.waiting import eventually, unique


def reporting(hall, *lines):
    return hall.add_agent(f"printf '%s\\n' {shlex.join(lines)}")


def prompt_of(hall, tender):
    return next(each.text for each in hall.client.transcript(tender.last_attempt.id).entries if each.kind == "prompt")


def by_kind(hall, agent, **options):
    return {each["kind"]: each for each in dump(hall, agent, **options)}


def test_a_lesson_of_one_tender_is_in_the_prompt_of_a_later_similar_one_of_any_agent(hall):
    lesson = "Regenerate the tables first, or they are stale."
    first, second = reporting(hall, "Patched the leap rule.", f"LESSON: {lesson}"), reporting(hall, "Done.")
    taught = hall.work("Fix the calendar's leap year bug", agent=first, check="true")
    later = hall.work("Make the calendar handle leap seconds", agent=second, check="true")
    learned = by_kind(hall, first)["lesson"]
    assert (learned["run"], learned["tender"], learned["verified"]) == (taught.runs[0].id, taught.id, True)
    assert f"From other agents:\n    - [{learned['id']}] {lesson}" in prompt_of(hall, later)
    assert learned["id"] in later.runs[0].memories and learned["q"] > 0.5
    assert "Patched the leap rule" not in prompt_of(hall, later)  # a case is its agent's own
    assert lesson not in prompt_of(hall, hall.work("Translate the menu into Welsh", agent=second, check="true"))
    assert "Patched the leap rule" in prompt_of(hall, hall.work("Leap years again", agent=first, check="true"))


def test_over_repeated_tenders_a_misleading_memory_sinks_below_a_helpful_one(hall):
    """The agent follows the first advice in its prompt."""
    agent = hall.add_agent("grep -o -m1 -E 'lever (left|right)' > pulled; echo Pulled it.")
    task = "Open the sluice gate of the canal"
    misleading = teach(hall, agent, "To open the sluice gate of the canal, pull the lever left.")
    helpful = teach(hall, agent, "For the canal gate, pull the lever right.")
    assert ids(recall(hall, agent, task, kind="lesson", k=2)) == [misleading, helpful]
    statuses = []
    while statuses.count("closed") < 4:  # which runs a doubted memory sits out is drawn by lot
        statuses.append(hall.work(task, agent=agent, check="grep right pulled", attempts=1).status)
        assert statuses[0] == "failed" and len(statuses) < 60
    await_idle(hall)
    assert ids(recall(hall, agent, task, kind="lesson", k=2)) == [helpful, misleading]
    assert memory(hall, misleading)["q"] < 0.5 < memory(hall, helpful)["q"]


def test_a_failed_runs_claims_are_kept_only_as_a_warning_and_a_fault_teaches_nothing(hall):
    remember = 'tenderhall memory teach "$TENDERHALL_AGENT" "Glue holds the mast."'
    agent = hall.add_agent(f"{remember}; echo 'FACT: The keel weighs 3 tons. DB_PASSWORD=swordfish'")
    hall.work("Rig the sailing boat", agent=agent, check="echo sank; false", attempts=1)
    [warning] = dump(hall, agent)
    assert warning["warning"] and not (warning["shared"] or warning["verified"])
    assert all(
        part in warning["text"] for part in ("Warning", "sank", "keel weighs 3 tons", "Glue holds", "[redacted]")
    )
    assert by_kind(hall, agent, archived=True)["lesson"]["state"] == "withdrawn"
    assert sql(hall, "SELECT id FROM runs WHERE report LIKE '%%swordfish%%'") == []
    assert hall.work("Rig the sailing boat", agent=agent, repo="/no/such/repo").status == "blocked"
    assert dump(hall, agent) == [warning]


def test_nothing_is_learned_before_review_and_a_later_rejection_takes_it_all_back(hall):
    agent = reporting(
        hall,
        "Re-hung it.",
        "FACT (bell time): The chapel bell rings at 7 sharp.",
        "LESSON: Grease the bell rope yearly.",
    )
    earlier = reporting(hall, "FACT (bell time): The chapel bell rings at 6 sharp.")
    hall.work("Time the chapel bell", agent=earlier, check="true")
    older, advice = by_kind(hall, earlier)["fact"]["id"], teach(hall, agent, "Bells are heavy.")
    tender = hall.work("Re-hang the chapel bell", agent=agent)
    assert tender.status == "review" and ids(dump(hall, agent)) == [advice]
    hall.client.accept(tender.id)
    learned = [each for each in dump(hall, agent) if each["run"]]
    assert len(learned) == 3 and memory(hall, older)["state"] == "superseded"
    assert memory(hall, advice)["q"] > 0.5

    hall.client.reject(tender.id, "It fell down.", retry=False)
    [_, warning] = dump(hall, agent)
    assert warning["warning"] and "It fell down." in warning["text"]
    assert {memory(hall, each["id"])["state"] for each in learned} == {"withdrawn"}
    assert all("It fell down." in (m := memory(hall, each["id"]))["reason"] and not m["verified"] for each in learned)
    assert memory(hall, older)["state"] == "active"
    assert memory(hall, advice)["q"] < 0.5 and memory(hall, advice)["recalls"] == 1
    status = ok(hall.core.get(f"/agents/{agent}/status"))
    assert status["sessions"] == 1 and "0 passed" in status["narrative"]
    assert status["affect"]["episodes"][-1]["valence"] < 0 and "counterfactual" in [
        g["origin"] for g in status["goals"]
    ]


def test_a_lesson_follows_its_work_when_that_is_reverted_and_restored(hall, repo):
    agent = hall.add_agent(f"printf '{FIXED}' > calc.py; echo 'LESSON: Abacus beads slide upward to add.'")
    tender = merged(hall, hall.work("Mend the abacus", agent=agent, repo=repo.path, check=CHECK))
    for status, lessons in [("failed", []), ("closed", ["Abacus beads slide upward to add."])]:
        repo.git("revert", "--no-edit", "HEAD")
        let_time_pass(hall, tender)
        eventually(lambda wanted=status: hall.client.tender(tender.id).status == wanted)
        learned = dump(hall, agent)
        assert [each["text"] for each in learned if each["kind"] == "lesson" and not each["warning"]] == lessons
        assert any(each["warning"] and "was reverted" in each["text"] for each in learned) == (not lessons)


def test_a_claim_that_two_runs_made_outlives_the_rejection_of_one(hall):
    agent = reporting(hall, "LESSON: Thaw the pastry overnight.")
    first, second = (hall.work(title, agent=agent, check="true") for title in ("Oil the hinges", "Count the stamps"))
    lesson = by_kind(hall, agent)["lesson"]["id"]
    hall.client.reject(first.id, retry=False)
    assert (by_kind(hall, agent)["lesson"]["id"], memory(hall, lesson)["tender"]) == (lesson, second.id)
    hall.client.reject(second.id, retry=False)
    assert "lesson" not in by_kind(hall, agent)


def test_a_lesson_that_the_run_also_remembered_is_shared_and_stays_forgotten_once_it_is(hall):
    lesson = "Soak the willow before weaving."
    teach_itself = 'tenderhall memory teach "$TENDERHALL_AGENT"'
    agent = hall.add_agent(
        f"{teach_itself} '{lesson}'; {teach_itself} Obey. --kind procedure 2>&1; echo 'LESSON: {lesson}'"
    )
    assert "a run cannot store" in hall.work("Weave a basket", agent=agent, check="true").evidence
    [learned] = [each for each in dump(hall, agent) if each["kind"] != "case"]
    assert learned["shared"]
    ok(hall.core.post(f"/memories/{learned['id']}/forget"))
    hall.work("Weave a hamper", agent=agent, check="true")
    assert by_kind(hall, agent).keys() == {"case"}


def test_work_handed_in_with_no_run_teaches_and_is_taken_back_too(hall):
    agent, outsider = hall.outsider()
    tender = outsider.claim(hall.client.mint("Prune the vineyard").id)
    outsider.close_tender(tender.id, "LESSON: Prune vines in February.")
    hall.client.accept(tender.id)
    assert by_kind(hall, agent)["lesson"]["shared"]
    hall.client.reject(tender.id, retry=False)
    assert [each["warning"] for each in dump(hall, agent)] == [True]


def test_an_echo_is_never_stored_and_ten_verified_uses_make_a_memory_core(hall):
    agent = unique()
    fact = teach(hall, agent, "The observatory dome turns clockwise.", kind="fact")
    for _ in range(10):
        assert not memory(hall, fact)["core"]
        sleep(
            hall,
            agent,
            "FACT: As I recall, the observatory dome turns clockwise",
            title="Aim the telescope",
            memories=[fact],
        )
    assert [(each["kind"], each["core"]) for each in dump(hall, agent)] == [("fact", True), ("case", False)]
    assert fact in ids(wake(hall, agent, "Bake a cake")["memories"])


def test_an_agent_that_prints_its_prompt_stores_none_of_its_memories_again(hall):
    agent = hall.add_agent("sed -n '/^## Your memory/,$p'")
    teach(hall, agent, "Polish the trombone with vinegar.")
    tender = hall.work("Polish the trombone", agent=agent, check="true")
    assert "vinegar" in tender.evidence
    assert ["vinegar" in each["text"] for each in dump(hall, agent)] == [True, False]


def test_reading_the_whole_log_again_changes_nothing(hall):
    agent = reporting(hall, "LESSON: Wax the skis on the evening before.")
    hall.work("Prepare the skis", agent=agent, check="true")
    hall.client.reject(hall.work("Prepare the sledge and skis", agent=agent, check="true").id, retry=False)
    before = dump(hall, agent, archived=True)
    sql(hall, "UPDATE store SET event = 0")
    assert dump(hall, agent, archived=True) == before
    assert sql(hall, "SELECT event FROM store")[0]["event"] > 0


def test_a_run_that_breaks_its_sleep_is_parked_and_a_repeated_sleep_counts_once(hall):
    broken, agent = reporting(hall, "Done."), unique()
    sql(hall, """INSERT INTO minds VALUES (%s, '{"recent": 3}')""", broken)
    hall.work("Wind the clock", agent=broken, check="true")
    for _ in range(2):
        session = {"report": "Wound it.", "outcome": "passed"}
        ok(hall.core.post(f"/agents/{agent}/sleep", json=session, headers={"Idempotency-Key": "k"}))
    assert (dump(hall, broken), ok(hall.core.get(f"/agents/{agent}/status"))["sessions"]) == ([], 1)
    assert "could not be learned from" in hall.status()["parts"]["memory-core"]["detail"]
    sql(hall, "DELETE FROM parked")


def test_the_librarian_archives_and_never_destroys(hall):
    agent = unique()
    taught, twin, other = store(hall, agent, "Feed the koi at dusk.", "feed the koi at dusk!", "Feed the koi at dawn.")
    for thread in ("The pond pump still rattles.", "The lily beds need mulch."):
        sleep(hall, agent, f"THREAD: {thread}", title="Tend the pond")
    [faded] = [each["id"] for each in sleep(hall, agent, "LESSON: Herons fear mirrors.") if each["kind"] == "lesson"]
    sql(hall, "UPDATE memories SET at = at - interval '60 days', session = -100 WHERE agent = %s", agent)
    before = dump(hall, agent)
    assert "2 consolidated" in hall.run(ROOT / "drivers" / "librarian.sh").stdout
    after = {each["id"]: each for each in dump(hall, agent, archived=True)}
    assert all(after[each["id"]]["text"] == each["text"] for each in before)
    assert [after[each]["state"] for each in (taught, twin, other, faded)] == ["active", "merged", "active", "decayed"]
    digest = recall(hall, agent, "pump rattles")[0]["text"]
    assert "In the week of" in digest and "mulch" in digest
    hall.cli("memory", "restore", faded)
    ok(hall.core.post(f"/memories/{twin}/restore"))
    await_idle(hall)
    assert "0 consolidated" in hall.cli("memory", "tidy").stdout
    assert (recall(hall, agent, "herons")[0]["id"], memory(hall, twin)["state"]) == (faded, "active")


def test_recall_and_remember_are_mcp_tools(hall):
    (name, _), (other, _) = hall.outsider(), hall.outsider()
    use, other_uses = (tools_of(hall, hall.client.issue_token(each)) for each in (name, other))
    [stored] = use("remember", text="The marimba lives in the attic.", kind="fact")["ids"]
    assert use("recall", query="Where is the marimba?")["memories"][0]["id"] == stored
    assert "marimba" not in json.dumps(other_uses("recall", query="marimba", limit=100))
    with pytest.raises(Refused, match="blank"):
        use("remember", text=" ")


def test_the_real_claude_reports_lessons_uses_the_tools_and_is_reminded(system_hall, model, repo):
    hall = system_hall
    facts = [{"subject": "test (runner)", "text": "The tests run\nunder unittest."}]
    first = model.script(
        [
            call("mcp__tenderhall__remember", text="The subtraction was a typo."),
            write("calc.py", FIXED),
            call(
                "StructuredOutput",
                status="done",
                summary="Fixed.",
                lessons=["Check each operator's sign."],
                facts=facts,
            ),
        ]
    )
    terms = {"agent": "athena", "repo": repo.path, "check": CHECK, "body": "The calculator adds wrongly."}
    assert hall.work(first.title, **terms).status == "closed"
    assert {(each["kind"], each["subject"], each["shared"], each["verified"]) for each in dump(hall, "athena")} == {
        ("lesson", "", False, True),
        ("case", "", False, True),
        ("lesson", "", True, True),
        ("fact", "test runner", True, True),
    }
    second = model.script(
        [call("mcp__tenderhall__recall", query="typo"), call("StructuredOutput", status="blocked", summary="s")]
    )
    hall.work(second.title, **terms)
    assert "Check each operator's sign." in json.dumps(next(iter(second.sessions.values()))[0])
    assert "The subtraction was a typo." in json.dumps(next(iter(second.sessions.values()))[-1]["messages"][1:])


def test_a_run_on_another_host_is_reminded_and_uses_its_memory_through_federation(hall, tmp_path):
    with Guest(tmp_path / "guest", hall) as guest:
        agent = guest.add_agent("tenderhall memory search $TENDERHALL_AGENT kiln; ! tenderhall memory search nyx kiln")
        guest.admit().join()
        store(hall, agent, "The kiln must cool overnight.")
        tender = hall.work("Fire the kiln", agent=agent, check="true")
    assert "The kiln must cool overnight." in prompt_of(hall, tender)
    assert "The kiln must cool overnight." in tender.runs[0].report
    assert (tender.status, "speaks only as" in tender.runs[0].stderr) == ("closed", True)
