"""The real `claude` binary with the hall's MCP tools, as a reviewer, and against its budgets."""

import re

import pytest

from tests.support import tools
from tests.support.hall import ROOT
from tests.support.model import bash, call, report, write
from tests.support.repo import CHECK, FIXED
from tests.support.waiting import eventually, unique


def test_it_mints_a_sub_tender_and_sends_mail_through_mcp(claude_hall, model, repo):
    hall, (friend, _) = claude_hall, claude_hall.outsider()
    part = model.script([write("notes.md", "add() adds"), report()])
    whole = model.script(
        [
            call("mcp__tenderhall__mint", title=part.title, budget_usd=1, inherit_check=False),
            call("mcp__tenderhall__send_mail", to=friend, message="notes are on their way"),
            write("calc.py", FIXED),
            report(),
        ]
    )
    tender = hall.work(whole.title, agent="athena", repo=repo.path, check=CHECK, budget_usd=2)
    assert (tender.status, tender.runs[0].denials) == ("closed", [])
    [child] = [hall.client.wait(each, timeout=120) for each in tender.children]
    assert (child.created_by, child.status, child.check) == ("athena", "review", "")
    assert repo.git("show", f"{child.work.branch}:notes.md") == "add() adds"
    [mail] = hall.client.inbox(friend).inbox
    assert (mail.sender, mail.message) == ("athena", "notes are on their way")
    assert not re.search("thall_[0-9a-f]{48}", whole.heard())


def test_it_reviews_with_a_structured_verdict_and_cannot_edit(claude_hall, model, repo):
    hall, lane = claude_hall, unique()
    hall.add_agent(f"printf '{FIXED}' > calc.py", lane=lane)
    reviewer = hall.add_agent(None, "--reviews", lane)
    script = model.script(
        [write("calc.py", "x"), call("StructuredOutput", decision="reject", summary="No docstring.")],
        [bash("run-check"), call("StructuredOutput", decision="accept", summary="Good enough.")],
    )
    tender = hall.work(script.title, lane=lane, repo=repo.path, check=CHECK, review=True)
    assert [run.reason for run in tender.runs if run.is_attempt] == [
        f"Rejected by {reviewer}: No docstring.",
        f"Accepted by {reviewer}: Good enough.",
    ]
    assert [denial.tool for denial in tender.runs[1].denials] == ["Write"]
    assert "+    return a + b" in script.heard() and "Ran 1 test" in script.heard()


def test_a_token_budget_stops_it_without_a_mark_on_its_record(claude_hall, model):
    agent = claude_hall.add_agent()
    script = model.script([bash("sleep 0.3; ls") | {"tokens": 1_000}])
    tender = claude_hall.work(script.title, agent=agent, budget_tokens=2_500)
    assert (tender.status, [run.verdict for run in tender.runs]) == ("failed", ["over_limit"])
    assert 2_500 < tender.runs[0].tokens < 10_000
    assert claude_hall.record_of(agent) == (0, 0, 0, 0)


def test_a_run_that_dies_before_naming_its_cost_is_still_charged(claude_hall, model):
    hall, agent = claude_hall, claude_hall.add_agent()
    script = model.script([bash("run-check") | {"tokens": 100_000}, report()])
    check = '[ "$TENDERHALL_ATTEMPT" = 2 ] || sleep 600'
    tender = hall.client.mint(script.title, agent=agent, check=check, budget_usd=1, auto=True)
    eventually(lambda: hall.client.tender(tender.id).runs[0].tokens)
    hall.kill("runner")
    lost, passed = hall.client.wait(tender.id, timeout=120).runs
    assert (lost.verdict, passed.verdict, hall.record_of(agent)) == ("lost", "passed", (1, 1, 0, 0))
    assert lost.cost_usd > 0 and passed.limit_usd == pytest.approx(1 - lost.cost_usd)


def test_the_readmes_line_connects_a_persons_own_claude_code(claude_hall):
    [line] = re.findall(r"^claude mcp add .*$", (ROOT / "README.md").read_text().replace("\\\n", ""), re.MULTILINE)
    script = f"{line.replace('http://127.0.0.1:8080', claude_hall.url)} && claude mcp list"
    listed = claude_hall.run("sh", "-c", script, PATH=f"{tools.claude().parent}:{claude_hall.env['PATH']}").stdout
    assert re.search(r"tenderhall: .* Connected", listed)
