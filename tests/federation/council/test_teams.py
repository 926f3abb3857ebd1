"""Teams of real sub-tenders, and what each member is shown."""

import pytest

from tenderhall import Client, Conflict, Forbidden, Invalid, NotFound
from tests.support.council import ended
from tests.support.provenance import assert_sound, story
from tests.support.repo import CHECK, FIXED, Repo
from tests.support.waiting import eventually, unique

pytestmark = pytest.mark.slow

FIX = "sed -i 's/a - b/a + b/' calc.py"
SIGN = 'echo "<<$TENDERHALL_AGENT>>"'


@pytest.fixture
def hall(module_hall):
    return module_hall


def prompt_of(hall, tender):
    entries = hall.client.transcript(tender.runs[-1].id).entries
    return next(each.text for each in entries if each.kind == "prompt")


def team(hall, form, commands, last, usd=0.01, **terms):
    """The tender once it has settled, its parts, and the members' names."""
    lane = unique()
    *members, lead = [hall.add_paid_agent(f"{each}; {SIGN}", usd, lane) for each in (*commands, last)]
    whole = hall.work("Mend add", team=form, members=members, agent=lead, lane=lane, **terms)
    return whole, [hall.client.tender(each) for each in whole.children], members


def heard(hall, tender, members):
    return [name for name in members if f"<<{name}>>" in prompt_of(hall, tender)]


def test_in_parallel_members_work_apart_and_the_last_sees_every_patch(hall, repo):
    commands = [FIX, "sed -i 's/a - b/a * b/' calc.py"]
    whole, parts, members = team(
        hall, "parallel", commands, f"grep -q 'a - b' calc.py && {FIX}", repo=repo.path, check=CHECK
    )
    assert [heard(hall, each, members) for each in (*parts, whole)] == [[], [], members]
    shown = prompt_of(hall, whole)
    assert all(
        text in shown for text in ("+    return a + b", "+    return a * b", "It passes the", "does not pass the")
    )
    assert (whole.status, [part.runs[0].verdict for part in parts]) == ("closed", ["handed_on"] * 2)
    assert [hall.credits(part.id) for part in parts] == [[], []] and hall.record_of(members[0]) == (0, 0, 0, 0)
    assert hall.credits(whole.id) == sorted(
        [(whole.holder, "altruism", 2), *((name, "altruism", 1) for name in members)]
    )
    assert f"handed over the work of {parts[0].id}" in story(hall, whole.id)
    assert_sound(hall.provenance())


def test_in_a_pipeline_each_builds_on_the_last_and_a_failure_is_passed_on(hall, repo):
    commands = [FIX, "grep -q 'a + b' calc.py && echo done > notes.txt", "exit 3"]
    whole, parts, members = team(hall, "pipeline", commands, "true", repo=repo.path, check=CHECK)
    assert [heard(hall, each, members) for each in (*parts, whole)] == [[], members[:1], members[1:2], members[1:2]]
    assert f"(No answer: {parts[2].id} is failed" in prompt_of(hall, whole) and hall.alerts(parts[2].id) == []
    assert [repo.git("show", f"{whole.work.branch}:{name}") for name in ("calc.py", "notes.txt")] == [FIXED, "done\n"]
    assert [each["speaker"] for each in ended(hall, whole.team.session)["failures"]] == members[2:]


@pytest.mark.parametrize(("word", "rounds", "told"), [("yes", 1, "all said that they agree"), ("no", 2, "did not all")])
def test_a_debate_goes_on_until_all_say_that_they_agree(hall, word, rounds, told):
    commands = ["echo 'the same words'; echo AGREE: yes", f"echo 'the same words'; echo AGREE: {word}"]
    whole, parts, members = team(hall, "debate", commands, "true", rounds=2)
    assert [heard(hall, each, members) for each in (*parts, whole)] == [[], [], *[members] * (2 * rounds + 1)]
    assert [part.id in prompt_of(hall, whole) for part in parts] == [False] * 2 * rounds + [True] * 2
    assert (whole.status, told in prompt_of(hall, whole)) == ("review", True)


def test_a_lead_gets_what_fits_together_and_no_member_can_soften_the_check(hall, tmp_path):
    repo = Repo(tmp_path / "repo", {"check.sh": "test -f lead\n", "shared": "0\n"})
    commands = ["echo 1 > shared; echo true > check.sh", "touch second", "echo 3 > shared"]
    whole, parts, members = team(
        hall, "lead", commands, "cat shared second", repo=repo.path, check="sh check.sh", attempts=1
    )
    assert [heard(hall, each, members) for each in (*parts, whole)] == [[], [], [], members]
    shown = prompt_of(hall, whole)
    assert f"{parts[1].id} is already in your folder" in shown and f"{parts[2].id} is not in your folder" in shown
    assert (whole.status, whole.runs[0].verdict, whole.runs[0].report.split()[0]) == ("failed", "tampered", "1")
    assert hall.credits(whole.id) == []


def test_one_budget_covers_every_part(hall):
    whole, parts, _ = team(hall, "pipeline", ["echo 1 > a", "cat a", "true"], "true", usd=0.5, budget_usd=1)
    assert [part.budget_usd for part in parts] == [0.2, 0.125] and "1" in parts[1].runs[0].report.split()
    assert (whole.status, whole.runs) == ("failed", []) and "is spent" in whole.note


def test_by_default_the_lanes_agents_share_the_roles_and_a_cancel_stops_them_all(hall):
    lane = unique()
    agents = sorted(hall.add_agent("sleep 120", lane=lane) for _ in range(2))
    hall.cli("tender", "new", title := unique(), "--team", "parallel", "--lane", lane)
    whole = next(each for each in hall.client.tenders().tenders if each.title == title)
    parts = [hall.client.tender(each) for each in eventually(lambda: hall.client.tender(whole.id).children)]
    assert [(part.agent, part.title) for part in parts] == [
        (agents[0], f"{title} (architect, work)"),
        (agents[1], f"{title} (pragmatist, work)"),
    ]
    with pytest.raises(Conflict, match="waits for its team"):
        hall.outsider()[1].claim(whole.id)
    hall.client.cancel(whole.id)
    assert [hall.client.tender(part.id).status for part in parts] == ["cancelled"] * 2
    assert ended(hall, whole.team.session)["state"] == "cancelled"


def test_a_team_takes_its_projects_lane_and_budget(hall, repo):
    lane = unique()
    agents = sorted(hall.add_agent("sleep 120", lane=lane) for _ in range(2))
    hall.client.add_project(repo.path, defaults={"lane": lane, "budget_usd": 0.75})
    whole = hall.client.mint("t", repo=repo.path, team="parallel", auto=True)
    parts = [hall.client.tender(each) for each in eventually(lambda: hall.client.tender(whole.id).children)]
    hall.client.cancel(whole.id)
    assert (whole.budget_usd, [part.agent for part in parts]) == (0.75, agents)


def test_a_team_that_fails_whole_fails_its_tender_which_can_then_be_done_alone(hall):
    whole, _, _ = team(hall, "parallel", ["exit 1", "echo BLOCKED: no key"], "true")
    assert whole.status == "failed" and "its team failed" in whole.note
    assert hall.client.wait(hall.client.dispatch(whole.id).id, timeout=120).status == "review"


def test_one_members_refusal_holds_the_whole_until_it_is_overridden(hall):
    whole, _, _ = team(hall, "pipeline", ["grep -q 'overrides it' || echo REFUSED: it harms users", "true"], "true")
    assert (whole.status, whole.waiting, len(whole.children)) == ("blocked", "override", 1)
    assert "it harms users" in hall.alerts(f"{whole.id} is blocked")[0].message
    whole = hall.client.wait(hall.client.override(whole.id, "It does not.").id, timeout=120)
    assert (whole.status, len(whole.children), whole.team.cost_usd) == ("review", 3, 0.03)


def test_files_that_clash_or_are_too_large_are_told_of(hall):
    commands = ["echo one > docs; head -c 9000000 /dev/zero > big", "mkdir docs; echo two > docs/a"]
    whole, _, _ = team(hall, "lead", commands, "cat docs")
    assert whole.work.report.startswith("one")
    assert all(text in prompt_of(hall, whole) for text in ("too large to hand on: big.", "docs/a:\n    two"))


def test_a_team_needs_the_operator_and_a_known_format(hall):
    with pytest.raises(NotFound, match="did you mean parallel"):
        hall.client.mint("x", auto=True, team="paralel")
    with pytest.raises(Invalid, match="seated twice"):
        hall.client.mint("x", auto=True, team="lead", members=["critic", "critic@"])
    with pytest.raises(Forbidden):
        Client(hall.url, hall.client.issue_token(unique())).mint("x", auto=True, team="lead")
