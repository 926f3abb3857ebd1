"""A new hall on a subscription, whose quota the real `claude` reads from scripted headers."""

import time
from datetime import datetime

import pytest

from tenderhall.agents import changing
from tests.support.model import bash, report, with_quota
from tests.support.waiting import eventually


@pytest.fixture
def hall(new_hall, claude_settings):
    subscription = {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "dummy", "AGENT_NAMES": "athena,nyx,iris"}
    return new_hall(**claude_settings | subscription).up()


def test_work_waits_at_the_reserve_and_goes_on_at_the_reset(hall, model, clock):
    reset, week = int(time.time()) + 3_600, (0.3, int(time.time()) + 3 * 86_400)
    filling = model.script([with_quota(bash("true"), (0.5, reset), week), with_quota(report(), (0.85, reset), week)])
    later = model.script([with_quota(report(), (0.02, reset + 5 * 3_600), week)])
    first = hall.client.mint(filling.title, check="true", auto=True)
    second = hall.client.mint(later.title, check="true", attempts=1, after=[first.id], auto=True)

    assert hall.client.wait(first.id, timeout=120).status == "closed"
    eventually(lambda: hall.client.tender(second.id).waiting == "quota")
    waiting = hall.client.tender(second.id)
    assert "5-hour window" in waiting.note and "85% used" in waiting.note
    assert not waiting.runs and not later.sessions
    assert "5-hour 85% used" in (shown := hall.cli("status").stdout) and "7-day 30% used" in shown

    clock.move_to(reset)
    [run] = hall.client.wait(second.id, timeout=120).runs
    assert run.verdict == "passed" and datetime.fromisoformat(run.started).timestamp() >= reset
    assert [window.used for window in hall.client.roster().quotas[0].windows] == [0.02, 0.3]
    assert len(hall.alerts("5-hour window")) == 1


def test_a_reading_outlives_a_restart_until_a_resume_finds_a_key(hall, model):
    filling = model.script([with_quota(report(), seven_day=(0.9, int(time.time()) + 86_400))])
    assert hall.work(filling.title, check="true").status == "closed"
    hall.down()
    hall.env |= {"ANTHROPIC_API_KEY": "dummy-key-for-tests"}  # pragma: allowlist secret
    hall.up()
    held = hall.client.mint(model.script([report()]).title, check="true", auto=True)
    assert held.waiting == "quota"

    assert "claude@" in hall.cli("resume").stdout
    assert hall.client.wait(held.id, timeout=120).status == "closed"
    assert hall.client.roster().quotas == []


@pytest.mark.parametrize(("agent", "family"), [("iris", "haiku"), ("nyx", "opus")])
def test_the_shipped_agents_models_work_with_an_effort(hall, model, agent, family):
    with changing(hall.home) as folders:
        folders.change(agent, {"effort": "high"})
    script = model.script([bash("touch made"), report()])
    assert hall.work(script.title, agent=agent, check="test -f made").status == "closed"
    [requests] = script.sessions.values()
    assert family in requests[0]["model"] and requests[0]["output_config"]["effort"] == "high"
