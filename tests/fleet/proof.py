"""Two copies of every service on a replica set, and two guests behind TLS, while things break. See prove.sh."""

import json
import os
import shutil
import signal
import ssl
from collections import Counter
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import httpx
import pytest

from tenderhall import HallError
from tests.fleet.site import HUB, MONGO_URL, Site
from tests.support import proving
from tests.support.guest import Guest
from tests.support.hall import Hall
from tests.support.memory import await_idle, dump
from tests.support.model import call, report, write
from tests.support.repo import CHECK, FIXED, Repo
from tests.support.waiting import eventually

TENDERS = 100
WORK = f"sleep 1; printf '{FIXED}' > calc.py; echo Fixed $TENDERHALL_TENDER."


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    with Site(folder) as site:
        site.start_replica_set()
        shared = {"MONGO_URL": MONGO_URL, "MEMORY_ENABLED": "true", "REQUEST_TIMEOUT": "3"}
        one = site.enter_context(Hall(folder / "one", **shared, RUNNER_NAME="one")).up()
        two = site.enter_context(
            Hall(folder / "two", **shared, RUNNER_NAME="two", MEMORY_POSTGRES_URL=one.postgres_url())
        )
        shutil.copytree(one.home.charter.parent, two.home.charter.parent)
        shutil.copy(one.home.path / "secrets.json", two.home.path)
        two.up()
        url, guests = site.start_proxy(one, two), []
        for n in (2, 3):
            guests.append(
                guest := site.enter_context(Guest(folder / f"guest-{n}", one, SSL_CERT_FILE=str(site.certificate)))
            )
            guest.url = url
            guest.agents.add(f"worker-{n}", {"harness": "command", "command": WORK, "max_cost_usd": 0})
            guest.admit().join(*site.new_host(n))
        yield SimpleNamespace(site=site, one=one, two=two, guests=guests, url=url)


def patiently(probe, patience=300):
    """While MongoDB has no primary, the hall answers 503."""

    def attempt():
        try:
            return probe()
        except HallError:
            return None

    return eventually(attempt, patience)


def all_events(hall):
    events = []
    while page := hall.client.events(after=len(events)).events:
        events += page
    return events


def test_two_runners_share_the_tenders_while_one_is_cut_off_and_the_primary_is_killed(fleet, tmp_path):
    site, one, two, (kept, cut) = fleet.site, fleet.one, fleet.two, fleet.guests
    repo = Repo(tmp_path / "repo")
    url, served = site.serve(repo, "calc")
    one.client.pause()
    ids = [(one, two)[n % 2].client.mint(f"Fix {n}", repo=url, check=CHECK, auto=True).id for n in range(TENDERS)]
    two.client.resume()

    def closed():
        return one.client.tenders(status="closed", limit=1).count

    patiently(lambda: closed() >= 15 and cut.seen().running)
    site.cut_off(3)
    patiently(lambda: closed() >= 25)
    site.mongods[primary := site.primary()].kill()
    assert patiently(closed) < TENDERS
    patiently(lambda: cut.seen().state == "lost" and not cut.seen().running)
    site.mend()
    site.start_mongod(primary)
    patiently(lambda: cut.seen().state == "ready")
    patiently(lambda: closed() == TENDERS, 600)

    tenders = [two.client.tender(each) for each in ids]
    runs = Counter((run.runner, run.verdict) for tender in tenders for run in tender.runs)
    assert runs[kept.name, "passed"] and runs[cut.name, "passed"] and runs[cut.name, "lost"]
    # The check fails on the base, so one tender goes first and the hall takes back runs that started beside it.
    others = [run for tender in tenders for run in tender.runs if run.verdict not in ("passed", "lost")]
    others = [run for run in others if not run.proves]
    assert [run.reason for run in others if not run.reason.startswith("no agent was started")] == []
    entries = one.http.get("/ledger", params={"limit": 1000}).json()["entries"]
    paid = Counter((entry["tender"], entry["agent"]) for entry in entries)
    assert paid == {(tender.id, tender.work.agent): 1 for tender in tenders}
    assert Counter(outcome.tender for outcome in two.client.outcomes(limit=1000).outcomes) == dict.fromkeys(ids, 1)
    for tender in tenders:
        assert [run.verdict for run in tender.runs].count("passed") == 1 and tender.work.proven_by
        assert repo.git("--git-dir", served, "show", f"{tender.work.branch}:calc.py") == FIXED
    assert site.primary() != primary

    events = all_events(one)
    assert [event.seq for event in events] == list(range(1, len(events) + 1))
    assert all_events(two)[: len(events)] == events
    for copy in (one, two):
        await_idle(copy)
    cases = [each["tender"] for n in (2, 3) for each in dump(two, f"worker-{n}") if each["kind"] == "case"]
    assert Counter(cases) == dict.fromkeys(ids, 1)
    for copy in (one, two):
        copy.cli("audit", "verify")
    for guest in (kept, cut):
        eventually(lambda home=guest.home.path: not [*home.glob("spool/*"), *home.glob("work/*")])


def test_both_copies_timers_act_once(fleet):
    one, two = fleet.one, fleet.two
    names = [one.outsider() for _ in range(10)]
    asked = [client.send(names[n - 1][0], f"Question {n}?", request=True) for n, (_, client) in enumerate(names)]
    late = [two.client.mint("Late", lane="nobody", deadline=soon()).id for _ in range(10)]
    eventually(lambda: all(one.client.tender(each).status == "failed" for each in late))
    eventually(lambda: len(two.alerts("Question")) >= len(asked))
    failures = [event.data["tender"] for event in all_events(two) if event.type == "tender.failed"]
    assert Counter(failures) == dict.fromkeys(late, 1)
    assert len(one.alerts("Question")) == len(asked)


def test_a_schedule_fires_once_for_each_due_time(fleet):
    one, two = fleet.one, fleet.two
    one.cli("schedule", "add", "tender", "Each minute", "--cron", "* * * * *", "--check", "true", "--on")

    def minutes():
        return [tender.created[:16] for tender in two.client.tenders().tenders if tender.title == "Each minute"]

    eventually(lambda: len(set(minutes())) == 2, 240)
    two.cli("schedule", "off", "tender")
    fired = [event.ts[:16] for event in all_events(one) if event.type == "schedule.fired"]
    assert len(minutes()) == len(fired) == len(set(fired))


def soon():
    return datetime.now(UTC) + timedelta(seconds=3)


def test_a_charter_that_one_copy_adopts_holds_in_both(fleet):
    one, two = fleet.one, fleet.two
    charter = json.loads(one.home.charter.read_text()) | {"name": "Another name"}
    one.home.charter.write_text(json.dumps(charter))
    version = one.client.constitution().version
    eventually(lambda: two.client.constitution().version == version)
    assert "another copy" in two.status()["parts"]["federation"]["detail"]
    two.home.charter.write_text(json.dumps(charter))
    assert not two.client.constitution().problem


def test_the_pages_work_through_the_proxy(fleet):
    link = fleet.one.http.post("/sign-in-links").json()["path"]
    trusting = ssl.create_default_context(cafile=fleet.site.certificate)
    with httpx.Client(base_url=fleet.url, verify=trusting, trust_env=False) as browser:
        signed_in = browser.get(link)
        assert "Secure" in signed_in.headers["set-cookie"]
        browser.headers["X-Page-Key"] = signed_in.headers["location"].partition("=")[2]
        assert fleet.guests[0].name in browser.get("/ui/agents").text
        with browser.stream("GET", "/ui/events") as stream:
            assert "open" in next(stream.iter_text())


@pytest.fixture(scope="module")
def with_claude(fleet, model, tmp_path_factory):
    """A third guest, and its agent."""
    trust = dict.fromkeys(("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"), str(fleet.site.certificate))
    settings = model.settings() | trust | {"NO_PROXY": f"127.0.0.1,{HUB}"}
    with Guest(tmp_path_factory.mktemp("claude") / "guest", fleet.one, **settings) as guest:
        guest.url, agent = fleet.url, guest.add_agent()
        yield guest.admit().join(), agent


def test_the_real_claude_on_a_guest_reaches_the_halls_tools_through_tls(fleet, model, with_claude):
    script = model.script([call("mcp__tenderhall__remember", text="The attic is cold."), write("made", "x"), report()])
    _, agent = with_claude
    assert fleet.one.work(script.title, agent=agent, check="test -e made").status == "closed"
    assert "The attic is cold." in [each["text"] for each in dump(fleet.two, agent)]


def test_a_guest_proves_work_on_a_project_in_its_sandbox(fleet, model, with_claude, tmp_path):
    guest, agent = with_claude
    repo = Repo(tmp_path / "repo", proving.FILES)
    url, served = fleet.site.serve(repo, "project")
    proving.add_project(fleet.one, url, "--runner", guest.name)
    fix, look_alike = proving.show_a_fix_proven_and_a_look_alike_not(fleet.two, model, url, agent)
    assert {fix.work.runner, look_alike.work.runner} == {guest.name}
    assert repo.git("--git-dir", served, "show", f"{fix.work.branch}:calc.py") == FIXED
    proving.show_the_sandbox_in_force(fleet.one, model, url, agent, guest)


def test_work_goes_on_when_a_copy_dies(fleet):
    one, two = fleet.one, fleet.two
    ids = [one.client.mint("t", check="true", auto=True).id for _ in range(16)]
    eventually(lambda: any(guest.seen().running for guest in fleet.guests))
    os.kill(two.pid("supervisor"), signal.SIGKILL)
    two.kill("federation")
    assert [one.client.wait(each, timeout=300).status for each in ids] == ["closed"] * len(ids)
