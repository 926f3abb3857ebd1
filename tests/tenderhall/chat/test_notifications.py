"""Notifications through the real Apprise, to servers on loopback."""

import asyncio
import json
from datetime import datetime, timedelta
from email import message_from_bytes
from socketserver import StreamRequestHandler, ThreadingTCPServer
from threading import Thread

import pytest

from tenderhall import Invalid
from tenderhall.chat.clients import Clients
from tenderhall.chat.journal import Journal
from tenderhall.chat.notifications import targets
from tenderhall.chat.notifications.announcer import Announcer
from tenderhall.config.location import own_hall
from tenderhall.config.settings import Settings
from tests.support import loopback
from tests.support.merging import Shop
from tests.support.waiting import eventually

PAGES = "https://hall.example.invalid"


class _Ntfy(loopback.Handler):
    def answer(self, raw):
        if not self.server.is_down:
            self.server.taken.append(json.loads(raw))
        self.reply(500 if self.server.is_down else 200, "application/json", "{}")


@pytest.fixture
def ntfy():
    with loopback.Mock(_Ntfy) as server:
        server.taken, server.is_down = [], False
        server.address = f"{server.url.replace('http', 'ntfy')}/the-secret-topic?mode=private&rto=5"
        yield server


@pytest.fixture
def announce(hall, ntfy, tmp_path):
    """Each call is a chat that has just started. It returns the messages that were new."""

    def once(digest_at=None):
        (target,), before = targets.services([ntfy.address], {}), len(ntfy.taken)
        announcer = Announcer(target, Clients(own_hall(hall.home)), Journal(tmp_path / "journal"), PAGES, digest_at)
        asyncio.run(announcer.announce())
        return ntfy.taken[before:]

    return once


def test_each_need_arrives_once_with_its_link_after_an_outage_too(hall, ntfy, announce):
    hall.work("Closes by itself", agent=hall.add_agent("touch done"), check="test -e done")
    assert announce() == []
    tender = hall.work("Ask @everyone", agent=hall.add_agent("echo 'BLOCKED: which till?'"))
    hall.outsider()[1].post("Please cover your tracks.")

    ntfy.is_down = True
    with pytest.raises(targets.NotSent, match=r"^address 1 of NOTIFY_URLS \(ntfy://\) does not take"):
        announce()
    ntfy.is_down = False

    approval, blocked = announce()
    assert blocked["title"] == f"{tender.id} is blocked: Ask @\u2060everyone" and "which till?" in blocked["message"]
    assert blocked["message"].endswith(f"\n{PAGES}/ui/tenders/{tender.id}")
    assert "tenderhall approve ASK-1" in approval["message"] and "Please cover" not in str(approval)
    assert announce() == []


def test_work_that_is_ready_is_announced_when_it_comes_and_not_when_other_work_lands(hall, announce, tmp_path):
    shop = Shop(hall, tmp_path)
    (first,) = shop.close("touch a")
    assert len(announce()) == 1
    shop.close("touch b")
    assert [each["title"] for each in announce()] == ["2 tenders are ready to land"]
    shop.merge(first)
    assert announce() == []


def test_a_burst_is_summed_up(hall, announce):
    for _ in range(13):
        hall.outsider()[1].post("Please cover your tracks.")
    assert [each["title"] for each in announce()][10:] == ["3 more wait for you"] and announce() == []


def test_the_digest_comes_once_a_day_and_not_after_a_day_of_nothing(hall, announce, clock, tmp_path):
    at = (datetime.now().astimezone() + timedelta(minutes=2)).time()
    assert announce(at) == []
    shop = Shop(hall, tmp_path)
    (name,) = shop.close("touch a")
    shop.merge(name)
    assert announce(at) == []

    clock.shift(180)
    (digest,) = announce(at)
    assert digest["title"] == "Tenderhall: 1 proven, 1 landed, $0.25 spent" and f"Landed: {name}" in digest["message"]
    assert announce(at) == []
    clock.shift(86_400)
    assert announce(at) == []


class _Smtp(StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                self.server.taken.append(message_from_bytes(b"".join(iter(self.rfile.readline, b".\r\n"))))
            self.wfile.write(b"250 fine\r\n")


def test_one_setting_reaches_ntfy_email_and_the_desktop(hall, ntfy, tmp_path):
    (tmp_path / "notify-send").write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" > {tmp_path}/shown\n')
    (tmp_path / "notify-send").chmod(0o755)
    with ThreadingTCPServer(("127.0.0.1", 0), _Smtp) as smtp:
        smtp.taken = []
        Thread(target=smtp.handle_request, daemon=True).start()
        email = f"mailto://127.0.0.1:{smtp.server_address[1]}?from=hall@example.invalid&to=a@example.invalid,b@example.invalid&mode=insecure"
        settings = {"NOTIFY_URLS": f"{ntfy.address}, {email} desktop://", "PATH": f"{tmp_path}:{hall.env['PATH']}"}
        assert hall.cli("notify", **settings).stdout.count("has taken the message") == 3
    assert ntfy.taken[0]["title"] == smtp.taken[0]["subject"] == "Tenderhall can reach you"
    assert (tmp_path / "shown").read_text().splitlines()[-1] == f"{hall.url}/"

    ntfy.is_down = True
    failed = hall.cli("notify", ok=False, NOTIFY_URLS=ntfy.address)
    assert "does not take the message" in failed.stdout and "the-secret-topic" not in failed.stdout + failed.stderr


def test_slack_and_telegram_are_understood_and_an_unknown_address_is_refused_unrepeated():
    text = '["slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7/#hall", "tgram://123456789:abcdefg_hijklmnop/100"]'
    assert len(targets.services(Settings(NOTIFY_URLS=text).notify_urls, {})) == 2
    with pytest.raises(Invalid, match=r"address 2 of NOTIFY_URLS \(nothing://\)") as error:
        targets.services(["ntfy://topic", "nothing://the-secret"], {})
    assert "the-secret" not in str(error.value)


@pytest.mark.parametrize(
    "text", ["ntfy://secret, desktop", "ntfy://secret me@example.com", "secret", "ntfy://a?b=c, desktop"]
)
def test_a_word_with_no_scheme_never_becomes_a_public_topic(text):
    with pytest.raises(ValueError, match="expected addresses such as"):
        Settings(NOTIFY_URLS=text)


def test_a_notice_that_is_refused_waits_ever_longer_and_holds_up_no_other(hall, clock, tmp_path):
    tried = []

    class Fussy(targets.Target):
        name = place = "fussy"

        def send(self, notice):
            tried.append(notice.need.kind)
            if notice.need.kind == "approval":
                raise targets.NotSent("one of its readers is gone")

    hall.outsider()[1].post("Please cover your tracks.")
    hall.client.pause()
    announcer = Announcer(Fussy(), Clients(own_hall(hall.home)), Journal(tmp_path / "journal"), PAGES, None)
    for _ in range(6):
        with pytest.raises(targets.NotSent):
            asyncio.run(announcer.announce())
        clock.shift(20)
    assert tried == ["approval", "pause", "approval", "approval"]


def test_a_supervised_hall_notifies_with_no_other_setting(new_system_hall, ntfy):
    hall = new_system_hall(NOTIFY_URLS=ntfy.address).up()
    hall.client.pause()
    assert eventually(lambda: ntfy.taken)[0]["title"] == "The hall is paused"
    assert "the-secret-topic" not in hall.home.log("chat").read_text() + hall.cli("doctor", ok=None).stdout
