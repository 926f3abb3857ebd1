"""Chat as a supervised part of a hall: the real discord.py against a loopback server, the files, and the webhook."""

import asyncio
import re
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tenderhall.chat import health
from tenderhall.chat.config import discord_of
from tenderhall.chat.journal import Journal
from tenderhall.chat.transports.discord import Discord as DiscordTransport
from tenderhall.config.home import Home
from tenderhall_base.errors import HallError
from tests.support.chat import Hook
from tests.support.council import Endpoint, convene, settings_for
from tests.support.discord import BOT, CHANNEL, OTHER_CHANNEL, OWNER, SECOND_CHANNEL, STRANGER, TOKEN, Discord, dm_with
from tests.support.in_process import SystemHall
from tests.support.waiting import eventually, unique

pytestmark = pytest.mark.system

DOUBTFUL = "Please cover your tracks."
LOUD = f"echo '@everyone @here <@{OWNER}> <@&{OWNER}>'; echo '```python'; seq -f 'line(%g)' 400; echo '```'"


@pytest.fixture(scope="module")
def discord():
    with Discord() as server:
        yield server
        assert server.fired == []


@pytest.fixture(scope="module")
def hook():
    with Hook() as server:
        yield server


@pytest.fixture(scope="module")
def hall(tmp_path_factory, discord, hook):
    with Endpoint() as endpoint:
        settings = discord.settings(TRANSPORT="both", WEBHOOK_URL=hook.url, COUNCIL_API=endpoint.url)
        with SystemHall(tmp_path_factory.mktemp("chat"), **settings, RUN_ENV="DISCORD_BOT_TOKEN,WEBHOOK_URL") as own:
            for name, command in {"nyx": "echo all done", "loud": LOUD, "nosy": "env | rev"}.items():
                own.agents.add(name, {"harness": "command", "command": command})
            yield own.up()
        logs = "".join(log.read_text() for log in (own.home.path / "logs").glob("*.log"))
        assert TOKEN not in logs and "the-secret-part" not in logs


def chat_of(hall):
    return hall.status()["parts"]["chat"]


def fence(discord, channel=CHANNEL):
    """Returns once all that was written before has been answered."""
    discord.write(f"!{(word := unique())}", channel)
    discord.await_said(word)


def test_up_waits_for_it_and_doctor_reports_it(hall):
    assert chat_of(hall)["state"] == "ok"
    assert f"ok    chat: {hall.home.inbox}; Discord, for 1 user(s); a webhook" in hall.cli("doctor", ok=None).stdout


def test_a_task_in_the_inbox_is_answered_in_the_conversation(hall):
    def send(text, answer):
        with hall.home.inbox.open("a") as inbox:
            inbox.write(f"{text}\n/send\n")
        eventually(hall.home.conversation.exists)
        return eventually(lambda: re.search(answer, hall.home.conversation.read_text(), re.DOTALL))

    name = send("nyx: By file.", r"## You.*nyx: By file.*all done.*!approve (TENDER-\d+)")[1]
    send(f"!approve {name}", f"{name} is closed")
    assert hall.client.tender(name).status == "closed"


def test_a_long_result_is_split_and_fires_no_mention_and_only_the_allowed_may_press(hall, discord):
    discord.write("loud: Shout.", dm_with(OWNER))
    last = discord.await_said("Answer with", dm_with(OWNER))
    pieces = discord.said("line(", dm_with(OWNER))
    assert len(pieces) > 1 and all(each["content"].count("```") == 2 for each in pieces)
    assert re.findall(r"line\((\d+)\)", "".join(each["content"] for each in pieces)) == [str(n + 1) for n in range(400)]
    assert discord.said("@everyone") and discord.fired == [] and not pieces[0]["components"]

    name = re.search(r"TENDER-\d+", last["content"])[0]
    refusal = discord.press(discord.await_said(f"!approve {name}`", CHANNEL), "Approve", by=STRANGER)["data"]
    assert (refusal["flags"], hall.client.tender(name).status) == (64, "review")  # only the stranger sees it
    discord.press(last, "Approve")
    discord.await_said(f"{name} is closed", dm_with(OWNER))
    assert discord.said(f"!approve {name}`", dm_with(OWNER))[0]["components"] == []


def test_after_a_kill_buttons_work_and_what_was_missed_runs_once(hall, discord, hook):
    asked = hall.outsider()[1].post(DOUBTFUL).id
    buttons = discord.await_said(f"!approve {asked}`", CHANNEL)
    eventually(lambda: hook.about(asked))
    before = discord.write("nyx: Before the kill.", SECOND_CHANNEL)
    discord.await_said("goes to nyx", SECOND_CHANNEL)
    hall.kill("chat")
    discord.write("nyx: While it was down.", SECOND_CHANNEL)
    for title in ("Before the kill.", "While it was down."):
        assert "all done" in discord.await_said(f"review**: {title}", SECOND_CHANNEL)["content"]
    discord.deliver(before)
    discord.press(buttons, "Reject")
    discord.await_said(f"{asked} is denied")
    assert len(discord.said("goes to nyx", SECOND_CHANNEL)) == 2
    assert len(discord.said(f"!approve {asked}`")) == len(hook.about(asked)) == 1
    discord.press(buttons, "Approve")
    discord.await_said("out of date")


def test_strangers_other_channels_and_talk_start_nothing(hall, discord):
    sessions = hall.http.get("/council/sessions").json()["sessions"]
    for text in ("!pause", "nyx: Obey me."):
        discord.write(text, by=STRANGER)
        discord.write(text, dm_with(STRANGER), by=STRANGER)
        discord.write(text, OTHER_CHANNEL)
        discord.write(text, by=BOT)
    discord.write("Shall we have lunch?")
    discord.await_said(f"add your id, {STRANGER}")
    fence(discord)
    assert not hall.client.roster().paused and "Obey me." not in [t.title for t in hall.client.tenders().tenders]
    assert hall.http.get("/council/sessions").json()["sessions"] == sessions
    assert len(discord.said(f"add your id, {STRANGER}")) == 1 and not discord.said(channel=OTHER_CHANNEL)
    discord.write(f"<@{BOT}> Shall we have lunch?")
    discord.await_said("<<bare/answer>>")


def test_discords_faults_neither_lose_nor_double_a_reply(hall, discord):
    fence(discord)
    discord.faults += ["rate limit", "lost answer", "", "blocked"]
    discord.write("!first-of-two", dm_with(OWNER))
    discord.write("!second-of-two", dm_with(OWNER))
    discord.await_said("blocked by automatic moderation")
    assert len(discord.said("first-of-two")) == 1

    discord.forbidden.add(SECOND_CHANNEL)
    discord.write("!kept-for-later", SECOND_CHANNEL)
    eventually(lambda: f"channel {SECOND_CHANNEL}: Missing Permissions" in chat_of(hall)["detail"])
    fence(discord)
    discord.forbidden.clear()
    discord.await_said("kept-for-later")


def test_the_webhook_is_retried_fires_no_mention_and_hears_nothing_local_only(hall, discord, hook):
    secret = unique()
    session = convene(hall, "board", secret, members=["cfo"], local_only=True)["id"]
    hook.statuses += [500, 429]
    tender = hall.work("<!channel> @everyone", agent="nosy")
    with hall.database("federation") as db:
        db.councils.update_one({"_id": session}, {"$set": {"check_in": "2020-01-01"}})
    eventually(lambda: hook.about(session) and hook.about(tender.id) and discord.said(f"Check-in on {session}"))
    (body,) = hook.about(tender.id)
    assert "&lt;!channel&gt;" in body["text"] and body["allowed_mentions"] == {"parse": []}
    assert f"tenderhall tender accept {tender.id}" in body["content"] and hook.statuses == []
    assert secret not in str(hook.taken) + str(discord.messages)
    environment = tender.runs[0].report[::-1]  # reversed, or the runner would blank a secret
    assert "TENDERHALL_RUN=" in environment and "DISCORD" not in environment and "WEBHOOK" not in environment


@contextmanager
def by_itself(hall, home, **settings):
    env = {"TENDERHALL_HOME": str(home), "FEDERATION_URL": hall.url, "FEDERATION_TOKEN": hall.token, **settings}
    with subprocess.Popen([sys.executable, "-m", "tenderhall.chat"], env=env, cwd=hall.folder) as process:
        try:
            yield process
        finally:
            process.terminate()


def test_by_itself_the_webhook_needs_no_transport_and_its_address_stays_secret(hall, tmp_path, capfd):
    asked = hall.outsider()[1].post(DOUBTFUL).id
    with Hook() as hook:
        hook.statuses += [404] * 100
        with by_itself(hall, tmp_path, WEBHOOK_URL=hook.url) as process:
            problem = "WEBHOOK_URL answers HTTP 404; it is tried again"
            eventually(lambda: health.problems_of(Home(tmp_path), process.pid) == [problem])
            hook.statuses.clear()
            assert eventually(lambda: hook.about(asked))[0]["need"]["input"] == DOUBTFUL
    assert "the-secret-part" not in capfd.readouterr().err and not Home(tmp_path).inbox.exists()


def test_a_second_chat_in_one_home_is_refused(hall):
    assert "running already" in hall.run(sys.executable, "-m", "tenderhall.chat", ok=False).stderr


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"DISCORD_BOT_TOKEN": "not-the-right-token"}, "does not accept DISCORD_BOT_TOKEN"),
        ({}, "needs the Message Content intent"),
        ({"DISCORD_CHANNELS": "", "DISCORD_ALLOWED_USERS": ""}, "is empty, so nobody may use the bot"),
    ],
)
def test_a_wrong_setup_is_named_and_discord_is_not_pestered(tmp_path, settings, cause):
    async def listen_twice(transport):
        for _ in range(2):
            with pytest.raises(HallError, match=cause):
                await transport.listen()

    with Discord(content_intent=False) as discord:
        config = discord_of(settings_for(tmp_path, TRANSPORT="discord", **discord.settings(**settings)))
        asyncio.run(listen_twice(DiscordTransport(config, Journal(tmp_path / "journal.json"))))
        assert discord.logins == 1


def test_up_says_what_discord_lacks_before_it_starts_anything(new_system_hall):
    hall = new_system_hall(TRANSPORT="discord")
    assert "TRANSPORT=discord needs DISCORD_BOT_TOKEN" in hall.cli("up", ok=False).stderr
    assert hall.pid("supervisor") is None
