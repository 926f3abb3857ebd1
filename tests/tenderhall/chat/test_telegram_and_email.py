"""Telegram and email side by side, in a hall of real processes."""

import re
import smtplib

import pytest

from tests.support.dovecot import PASSWORD, with_apt
from tests.support.in_process import SystemHall
from tests.support.mail import ANN, SECRET, Post, written
from tests.support.merging import Shop
from tests.support.telegram import GROUP, TOKEN, Telegram, refusal
from tests.support.waiting import eventually

pytestmark = [pytest.mark.system, with_apt]

ADDRESS = "hall@hall.test"
SECRETS = {"TELEGRAM_BOT_TOKEN": TOKEN, "EMAIL_PASSWORD": PASSWORD, "EMAIL_SECRET": SECRET}


@pytest.fixture(scope="module")
def telegram():
    with Telegram() as server:
        yield server


@pytest.fixture(scope="module")
def post(tmp_path_factory):
    with Post(tmp_path_factory.mktemp("post")) as servers:
        yield servers


@pytest.fixture(scope="module")
def hall(tmp_path_factory, telegram, post):
    settings = telegram.settings(TRANSPORT="telegram, email") | post.settings(ADDRESS, EMAIL_SECRET=SECRET)
    with SystemHall(tmp_path_factory.mktemp("chat"), **settings, RUN_ENV=",".join(SECRETS)) as own:
        yield own.up()
    kept = "".join(each.read_text() for each in [*(own.home.path / "logs").glob("*.log"), own.home.journal])
    assert [name for name, secret in SECRETS.items() if secret in kept] == []


def mail(post, text, **headers):
    """Sends through SMTP. The secret address proves it, so the hall asks no DNS server."""
    with smtplib.SMTP("127.0.0.1", post.plain_port, "test") as smtp:
        smtp.send_message(sent := written(ADDRESS.replace("@", f"+{SECRET}@"), text, **headers))
    return sent


def by_telegram(telegram, _):
    def ask(text, answer):
        asked = telegram.write(text.replace("!", "/"), GROUP)

        def answers():
            in_thread = (each for each in telegram.said(answer) if "reply_parameters" in each)
            return [each for each in in_thread if each["reply_parameters"]["message_id"] == asked["message_id"]]

        return eventually(answers)[0]["text"]

    return ask


def by_mail(_, post):
    def ask(text, answer):
        asked = mail(post, f"{text}\n\nOn 2 Jan 2027, Tenderhall wrote:\n> !pause", Subject="Re: !pause")["Message-ID"]
        return eventually(lambda: [each for each in post.said(answer) if each["In-Reply-To"] == asked])[0].get_content()

    return ask


def test_doctor_reports_both_and_no_run_gets_their_secrets(hall):
    assert "ok    chat: Telegram, for 1 user(s); email, for 2 user(s)" in hall.cli("doctor", ok=None).stdout
    environment = hall.work("Look", agent=hall.add_agent("env | rev")).runs[0].report[::-1]
    assert "TENDERHALL_RUN=" in environment and not any(name in environment for name in SECRETS)


@pytest.mark.parametrize("way", [by_telegram, by_mail])
def test_work_is_steered_revised_and_merged_and_each_result_comes_in_its_thread(hall, telegram, post, tmp_path, way):
    ask, shop = way(telegram, post), Shop(hall, tmp_path)
    name = shop.start(f"{shop.wait}; touch one", then="touch two")
    shop.await_the_wait()

    ask(f"!steer {name}: Mind the gap.", "is steered")
    shop.go()
    shop.settled(name)
    assert f"`!merge {name}`" in ask(f"!revise {name}: Add more.", "is closed")
    ask(f"!merge {name}", "has landed")

    assert hall.client.tender(name).guidance == ["Mind the gap.", "Add more."]
    assert "two" in shop.files() and shop.landed() == [name] and not hall.client.roster().paused


def test_a_reply_outlives_an_outage_and_a_kill_while_the_other_transport_goes_on(hall, telegram, post):
    agent = hall.add_agent("echo all done")
    post.faults += ["451 Try later"] * 1_000
    telegram.faults["getUpdates"].append(refusal(502, f"no /bot{TOKEN}/getUpdates"))
    sent = mail(post, "", Subject=f"{agent}: Only once.")
    eventually(lambda: "Try later" in hall.status()["parts"]["chat"]["detail"])
    buttons = telegram.await_said("review: Only once.")
    name = re.search(r"TENDER-\d+", buttons["text"])[0]

    hall.kill("chat")
    post.put(ADDRESS, sent)
    post.faults.clear()
    telegram.press(buttons, "Approve")

    telegram.await_said(f"{name} is closed")
    assert post.await_said(f"{name} is closed")["Subject"] == f"Re: {agent}: Only once."
    assert [each["To"] for each in post.said(f"goes to {agent}")] == [ANN]
    assert [each.id for each in hall.client.tenders().tenders if each.title == "Only once."] == [name]
