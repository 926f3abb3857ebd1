"""A rate limit, a dead login or a missing binary parks the account. It is never the agent's failure."""

import json
import time
from datetime import datetime
from pathlib import Path

import pytest

from tests.support.model import refuse, report
from tests.support.waiting import eventually


def parked_with_nothing_running(hall, tenders):
    eventually(lambda: hall.client.roster().parked)
    eventually(lambda: all(hall.client.tender(tender.id).status == "minted" for tender in tenders))
    [parked] = hall.client.roster().parked
    return parked


def assert_all_close_unblemished(hall, tenders):
    for tender in tenders:
        tender = hall.client.wait(tender.id, timeout=90)
        assert (tender.status, tender.failures) == ("closed", 0)
        assert {run.verdict for run in tender.runs[:-1]} <= {"parked"}
    assert hall.client.roster().parked == []


@pytest.mark.parametrize(
    ("refusal", "cause"),
    [
        (refuse(429, headers={"retry-after": 3600}), "rate_limit"),
        (refuse(401), "login"),
        (refuse(400, "Your credit balance is too low to access the Anthropic API"), "billing"),
        (refuse(529), "outage"),
        (refuse(404), "model"),
    ],
)
def test_five_tenders_give_one_alert_are_kept_and_resume(claude_hall, model, refusal, cause):
    hall = claude_hall
    alerts_before = len(hall.alerts())
    script = model.script([refusal])
    agent = "athena" if cause == "model" else ""  # The other agent has another model, which is parked apart.
    tenders = [hall.client.mint(script.title, check="true", agent=agent, attempts=1, auto=True) for _ in range(5)]

    parked = parked_with_nothing_running(hall, tenders)
    assert parked.cause == cause
    assert parked.account in hall.cli("status").stdout
    requests = model.requests
    time.sleep(2.5)  # longer than a round of the hall's timer
    assert model.requests == requests
    assert len(hall.alerts()) == alerts_before + 1
    assert "parked" in hall.client.tender(tenders[0].id).note

    script.attempts = [[report()]]
    hall.cli("resume")
    assert_all_close_unblemished(hall, tenders)


def test_a_subscriptions_weekly_limit_is_waited_out_until_its_reset(new_hall, claude_settings, model, clock):
    hall = new_hall(**claude_settings | {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "dummy"}).up()
    reset = int(time.time()) + 3 * 86_400
    limit = {"status": "rejected", "reset": reset, "representative-claim": "seven_day"}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
    script = model.script([refuse(429, headers=headers)], [report()])
    tender = hall.client.mint(script.title, check="true", attempts=1, auto=True)

    assert datetime.fromisoformat(parked_with_nothing_running(hall, [tender]).until).timestamp() == reset
    clock.move_to(reset)
    assert_all_close_unblemished(hall, [tender])
    assert datetime.fromisoformat(hall.client.tender(tender.id).runs[1].started).timestamp() >= reset
    assert len(hall.alerts("weekly limit")) == 1


def test_a_missing_binary_then_a_missing_login_while_other_agents_go_on(new_hall, claude_settings, model, tmp_path):
    binary = tmp_path / "claude"
    hall = new_hall(
        **claude_settings | {"CLAUDE_BIN": str(binary), "ANTHROPIC_API_KEY": "", "RUN_SANDBOX": "false"}
    ).up()
    script = model.script([report()])
    tender = hall.client.mint(script.title, check="true", attempts=1, auto=True)
    assert parked_with_nothing_running(hall, [tender]).cause == "missing_binary"
    assert hall.work("another", agent=hall.add_agent("echo done"), check="true").status == "closed"

    binary.symlink_to(Path(claude_settings["CLAUDE_BIN"]))
    hall.cli("resume")
    assert parked_with_nothing_running(hall, [tender]).cause == "login"
    assert "claude auth login" in hall.cli("doctor").stdout

    login = {"accessToken": "dummy", "expiresAt": (time.time() + 86_400) * 1000, "scopes": ["user:inference"]}
    credentials = Path(hall.env["HOME"], ".claude", ".credentials.json")  # as `claude auth login` leaves it
    credentials.parent.mkdir(exist_ok=True)
    credentials.write_text(json.dumps({"claudeAiOauth": login}))
    hall.down()
    assert_all_close_unblemished(hall.up(), [tender])
