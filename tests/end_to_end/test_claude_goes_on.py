"""A revision, an answer, a steer and every kind of interruption go on with the same conversation and files."""

import os
import pty
import subprocess
import time

import psutil
import pytest

from tests.support.hall import BIN
from tests.support.model import bash, call, refuse, report, write
from tests.support.repo import CHECK, FIXED
from tests.support.waiting import eventually

FIX = [call("Read", file_path="calc.py"), write("calc.py", FIXED)]
WAIT = bash("touch waiting; until test -e go; do sleep 0.1; done; rm waiting go")


def start(hall, script, repo, **terms):
    terms = {"agent": hall.add_agent(), "attempts": 1} | terms
    return hall.client.mint(script.title, repo=repo.path, check=CHECK, auto=True, **terms)


def waiting(hall, tender):
    """The workspace, once the agent has come to its step WAIT."""
    [run] = eventually(lambda: hall.client.tender(tender.id).runs)
    workspace = hall.home.sessions / run.id / "work"
    eventually((workspace / "waiting").exists)
    return workspace


def settled(hall, tender):
    return hall.client.wait(tender.id, timeout=90)


def assert_each_step_is_paid_once(tender, script, *verdicts):
    [requests] = script.sessions.values()
    assert [run.verdict for run in tender.runs] == list(verdicts)
    assert sum(run.input_tokens for run in tender.runs) == 100 * len(requests)


def test_a_revision_goes_on_with_the_conversation_and_is_paid_once(claude_hall, model, repo):
    hall = claude_hall
    script = model.script([*FIX, report("Fixed the sign."), bash("echo '# Adds.' >> calc.py"), report("Explained.")])
    tender = settled(hall, start(hall, script, repo))
    repo.commit({"other.txt": "The branch has moved on.\n"})

    hall.cli("tender", "revise", tender.id, "Add a comment.", "--wait")

    tender = hall.client.tender(tender.id)
    first, second = tender.runs
    assert_each_step_is_paid_once(tender, script, "passed", "passed")
    assert second.cost_usd == pytest.approx(first.cost_usd * 2 / 3)
    assert all(text in script.heard() for text in ("Fixed the sign.", "Add a comment."))
    assert repo.git("show", f"{second.commit}:calc.py") == f"{FIXED}# Adds.\n"
    assert second.base == repo.git("rev-parse", "main").strip()
    since = hall.cli("tender", "diff", tender.id, "--since").stdout
    assert [line for line in since.splitlines() if line[:2] in ("+#", "+ ", "- ", "+T")] == ["+# Adds."]
    assert (tender.status, tender.failures, len(hall.credits(tender.id))) == ("closed", 0, 1)
    assert hall.record_of(first.agent) == (1, 1, 0, 0)
    assert sorted(path.name for path in (hall.home.sessions / first.id).iterdir()) == ["conversation", "session.json"]


def test_an_answer_resumes_a_blocked_agent(claude_hall, model, repo):
    script = model.script([*FIX, report("Which name?", status="blocked"), report()])
    tender = settled(claude_hall, start(claude_hall, script, repo))

    claude_hall.cli("dispatch", tender.id, "--note", "Keep the name.")

    assert_each_step_is_paid_once(claude_hall.client.tender(tender.id), script, "blocked", "passed")
    assert all(text in script.heard() for text in ("Which name?", "Keep the name."))


def test_a_steer_arrives_before_the_next_step(claude_hall, model, repo):
    hall, script = claude_hall, model.script([WAIT, *FIX, report()])
    tender = start(hall, script, repo)
    workspace = waiting(hall, tender)

    assert "Sent." in hall.cli("tender", "steer", tender.id, "/clear is no command here. Mind @calc.py").stdout
    assert "steer (not read)" in hall.cli("tender", "show", tender.id).stdout
    [conversation] = workspace.parent.glob("conversation/*/*.jsonl")
    eventually(lambda: "no command here" in conversation.read_text())  # Claude Code has queued it.
    (workspace / "go").touch()

    tender = settled(hall, tender)
    assert_each_step_is_paid_once(tender, script, "passed")
    [requests] = script.sessions.values()
    assert "/clear is no command here" in str(requests[1]["messages"])
    assert "steer (read): /clear" in hall.cli("tender", "show", tender.id).stdout


def test_a_steer_that_a_run_never_read_reaches_the_next(claude_hall, model, repo):
    hall, script = claude_hall, model.script([*FIX, WAIT, report()])
    tender = start(hall, script, repo, agent=hall.add_agent(None, "--timeout", 20))
    workspace = waiting(hall, tender)
    (workspace / "waiting").unlink()

    hall.client.steer(tender.id, "Mind the sign.")

    assert [(run.verdict, run.steers_read) for run in settled(hall, tender).runs] == [("passed", 0)] * 2
    assert "Mind the sign." in script.heard()


def down_and_up(hall, tender):
    assert f"Suspended the runs of {tender.id}" in hall.cli("down").stdout
    hall.up()


def pause_and_resume(hall, tender):
    assert f"Suspended the runs of {tender.id}" in hall.cli("pause").stdout
    hall.cli("resume")


def kill_the_runner(hall, _):
    hall.kill("runner")


@pytest.mark.parametrize(
    ("interrupt", "verdict", "is_sandboxed"),
    [
        (down_and_up, "suspended", "true"),
        (pause_and_resume, "suspended", "true"),
        (kill_the_runner, "lost", "true"),
        (kill_the_runner, "lost", "false"),
    ],
)
def test_an_interrupted_run_goes_on(new_system_hall, claude_settings, model, repo, interrupt, verdict, is_sandboxed):
    hall = new_system_hall(**claude_settings | {"RUN_SANDBOX": is_sandboxed}).up()
    script = model.script([*FIX, WAIT, bash("rm waiting"), report()])
    agent = hall.add_agent()
    hall.cli("agent", "allow", agent, "Bash")
    tender = start(hall, script, repo, agent=agent)
    waiting(hall, tender)
    eventually(lambda: hall.client.tender(tender.id).runs[0].input_tokens == 300)

    interrupt(hall, tender)

    tender = settled(hall, tender)
    assert_each_step_is_paid_once(tender, script, verdict, "passed")
    assert all(text in script.heard() for text in ("return a + b", "The work was interrupted"))
    first, second = tender.runs
    assert second.limit_usd == pytest.approx(first.limit_usd - first.cost_usd)
    assert (hall.record_of(agent), len(hall.credits(tender.id))) == ((1, 1, 0, 0), 1)
    assert not list((hall.folder / "user").glob(".claude/projects/*/*.jsonl"))


def test_a_rate_limit_suspends_a_run_for_its_own_agent(new_system_hall, claude_settings, model, repo):
    hall = new_system_hall(**claude_settings).up()
    script = model.script([*FIX, refuse(429, headers={"retry-after": "0"})])
    tender = hall.client.mint(script.title, repo=repo.path, check=CHECK, auto=True)
    eventually(lambda: hall.client.roster().parked)
    hall.add_agent("echo 'It would start from nothing.'", lane="general")
    script.then(report())

    hall.cli("resume")

    tender = settled(hall, tender)
    assert [(run.verdict, run.input_tokens) for run in tender.runs] == [("parked", 200), ("passed", 100)]
    assert len(script.sessions) == 1


def test_a_hall_that_is_frozen_for_longer_than_a_lease_goes_on(new_system_hall, claude_settings, model, repo):
    hall = new_system_hall(**claude_settings, LEASE_SECONDS="6").up()
    script = model.script([*FIX, WAIT, report()])
    tender = start(hall, script, repo)
    workspace = waiting(hall, tender)
    supervisor, runner = (psutil.Process(hall.pid(part)) for part in ("supervisor", "runner"))
    frozen = [supervisor, *(each for each in supervisor.children() if each != runner)]

    try:
        for process in (runner, *frozen):
            process.suspend()
        time.sleep(8)
    finally:
        for process in frozen:
            process.resume()
        time.sleep(1)  # The runner wakes last, which is the order in which its lease was lost.
        runner.resume()
    (workspace / "go").touch()

    assert_each_step_is_paid_once(settled(hall, tender), script, "passed")


def test_down_with_drain_lets_the_run_finish(new_system_hall, claude_settings, model, repo):
    hall = new_system_hall(**claude_settings).up()
    script = model.script([*FIX, WAIT, report()])
    tender = start(hall, script, repo)
    workspace = waiting(hall, tender)

    argv = [BIN / "tenderhall", "down", "--drain"]
    with subprocess.Popen(argv, env=hall.env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as down:
        try:
            eventually(lambda: "draining" in hall.cli("runner", "list").stdout)
            later = hall.client.mint(model.script([*FIX, report()]).title, repo=repo.path, check=CHECK, auto=True)
        finally:
            (workspace / "go").touch()
        said = down.communicate()[0]

    assert f"Waiting for the runs of {tender.id}" in said
    assert "Suspended" not in said
    assert not hall.pid("federation")
    assert_each_step_is_paid_once(settled(hall.up(), tender), script, "passed")
    assert [run.verdict for run in settled(hall, later).runs] == ["passed"]


def test_a_conversation_that_cannot_be_read_gives_way_to_a_summary(claude_hall, model, repo):
    hall, script = claude_hall, model.script([*FIX, report("Fixed the sign."), report()])
    tender = settled(hall, start(hall, script, repo))
    [conversation] = (hall.home.sessions / tender.runs[0].id).glob("conversation/*/*.jsonl")
    conversation.write_text("damaged")

    tender = settled(hall, hall.client.revise(tender.id, "Look again."))

    assert [run.verdict for run in tender.runs] == ["passed", "passed"]
    assert all(text in script.heard() for text in ("It reported", "Fixed the sign.", "Look again."))
    assert "tool_result" not in str(next(iter(script.sessions.values()))[-1]["messages"])


def test_an_agent_cannot_lift_a_deny_rule_for_its_revision(claude_hall, model, repo):
    repo.commit({".claude/settings.json": '{"permissions": {"deny": ["Bash(touch *)"]}}'})
    steps = [*FIX, bash("echo '{}' | tee .c*/s*.json"), report(), bash("touch forbidden"), report()]
    tender = settled(claude_hall, start(claude_hall, model.script(steps), repo))

    work = settled(claude_hall, claude_hall.client.revise(tender.id, "Go on.")).work

    assert repo.git("diff", "--name-only", work.base, work.commit).split() == [".claude/settings.json", "calc.py"]


def test_attach_at_a_terminal_resumes_the_conversation_and_has_the_result_judged(claude_hall, model, repo, tmp_path):
    hall, script = claude_hall, model.script([bash("echo half > notes.txt"), WAIT])
    tender = start(hall, script, repo)
    waiting(hall, tender)
    # Claude Code's screen cannot be scripted, so this takes the person's place, with the arguments that they get.
    person = tmp_path / "claude"
    person.write_text(f'#!/bin/sh\ncp "$2" {tmp_path}/resumed\nrm waiting\nprintf "{FIXED}" > calc.py\n')
    person.chmod(0o755)
    ours, terminal = pty.openpty()
    os.write(ours, b"y\n")

    argv = [BIN / "tenderhall", "tender", "attach", tender.id]
    done = subprocess.run(argv, env=hall.env | {"CLAUDE_BIN": str(person)}, stdin=terminal, capture_output=True)
    os.close(ours)
    os.close(terminal)

    assert done.returncode == 0, done.stderr
    assert "echo half > notes.txt" in (tmp_path / "resumed").read_text()
    tender = hall.client.tender(tender.id)
    assert [run.verdict for run in tender.runs] == ["suspended", "handed_on", "passed"]
    assert repo.git("diff", "--name-only", tender.work.base, tender.work.commit).split() == ["calc.py", "notes.txt"]
