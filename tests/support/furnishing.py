"""Fills a hall through its own routes, so that every page has something to show. Only the models are scripted."""

from tests.support.council import convene
from tests.support.model import bash, call, report, write
from tests.support.past_fixes import mending, with_fixes
from tests.support.repo import Repo
from tests.support.waiting import eventually

SECTIONS = ("inbox", "board", "tenders", "tenders/new", "projects", "agents", "memory", "provenance", "council")
SECTIONS += ("merges", "constitution", "review", "new-agent", "schedules/new")
PAGES = {"home": "/", "schedules": "/ui/schedules"} | {name.replace("/", "-"): f"/ui/{name}" for name in SECTIONS}

CHECK = "python -m unittest"
BEFORE = '''"""Prices, in cents."""


def discounted(cents, percent):
    return int(cents * (100 - percent) / 100)


def total(lines):
    return sum(discounted(cents, percent) for cents, percent in lines)
'''
AFTER = BEFORE.replace('"""\n\n\n', '"""\n\nfrom decimal import ROUND_HALF_UP, Decimal\n\n\n').replace(
    "    return int(cents * (100 - percent) / 100)\n",
    "    exact = Decimal(cents) * (100 - percent) / 100\n    return int(exact.quantize(Decimal(1), ROUND_HALF_UP))\n",
)
TEST = """import unittest

from prices import discounted


class PriceTest(unittest.TestCase):
    def test_half_a_cent_rounds_up(self):
        self.assertEqual(discounted(105, 10), 95)
"""
LESSONS = (
    "Prices are whole cents. Never use floats for prices.",
    "Discounts on prices round half up, to the cent.",
    "Invoice totals add the rounded prices of their lines.",
    "Refunds use the prices of the invoice, not today's prices.",
    "Run make gen before the tests.",
    "If the tests cannot import the client, make gen has not run.",
    "Run make gen after a schema change, or the tests use a stale client.",
    "The tests need the generated client, which make gen writes.",
    "Slow tests are marked, and the nightly build runs those tests.",
    "Deploys go out from the release branch, never on Fridays.",
    "A deploy is rolled back by deploying the previous release tag.",
)


def settings_for(model, council):
    own = {"MEMORY_ENABLED": "true", "COUNCIL_API": council.url, "COUNCIL_MODEL": "small", "RUN_SANDBOX": "false"}
    return model.settings() | own


def _scripted(model, title, *attempts):
    model.script(*attempts).title = title
    return title


def _fix(content, summary):
    reading = call("Read", file_path="prices.py") | {"tokens": 24_000}
    return [reading, write("prices.py", content), bash(CHECK), report(summary)]


def _tried(hall):
    project = hall.client.add_project(with_fixes(hall.folder / "till", 2).path, check=CHECK, setup="").name
    agents = [hall.add_paid_agent(mending(which), usd) for which, usd in [("1", 0.05), ("*", 0.4)]]
    trial = hall.client.trial(project, agents=agents)
    return {"project-tried": f"/ui/projects/{project}", "trial": f"/ui/trials/{trial.id}?run={trial.results[0].run}"}


def furnish(hall, model):
    """Gives its pages by name."""
    repo = Repo(hall.folder / "shop", {"prices.py": BEFORE, "test_prices.py": TEST})
    for lesson in LESSONS:
        hall.core.post("/agents/all/remember", json={"text": lesson}).raise_for_status()
    title = _scripted(
        model,
        "Round discounts to the nearest cent",
        _fix(BEFORE.replace("int(", "round("), "Replaced `int` with `round`."),
        _fix(
            AFTER, "`round` sends halves to the even neighbour, so `discounted` now uses `Decimal` and rounds half up."
        ),
    )
    body = "A 10% discount on $1.05 comes out a cent short. Halves should round **up**."
    fixed = hall.work(title, body=body, repo=repo.path, check=CHECK, lane="billing", budget_usd=2, review=True)
    scribe = "scribe"
    hall.cli("agent", "add", scribe, "--lane", "docs", "--command", "echo 'All done.' | tee notes.md")
    hall.work("Write the release notes", lane="docs", agent=scribe, check="test -f notes.md")
    hall.work("Document the refund route", lane="docs", agent=scribe, check="test -f refunds.md", attempts=1)
    hall.work("List the deprecated settings", lane="docs", agent=scribe, check="test -f notes.md")
    hall.client.mint("Move invoices to the new schema", lane="billing")

    for name, cron, task in [
        ("nightly-audit", "30 3 * * mon-fri", {"kind": "driver", "lane": "audit", "agent": scribe}),
        ("spending", "0 22 * * *", {"kind": "spending", "usd": 20}),
    ]:
        hall.http.post("/schedules", json={"name": name, "cron": cron, "task": task}).raise_for_status()
        hall.http.post(f"/schedules/{name}/run").raise_for_status()

    asked = {"from": "operator", "tags": ["release"]}
    asked["message"] = "## Before Friday\n- Merge TENDER-1\n- Run `make gen`\n\nIs anything **missing**?"
    post = hall.http.post("/post", json=asked).json()["id"]
    with hall.http_as(hall.client.issue_token("athena")) as athena:
        athena.post("/post", json={"from": "athena", "message": "Refunds have no docs yet.", "reply_to": post})
        asking = {"from": "athena", "to": "operator", "request": True}
        mail = athena.post("/send", json=asking | {"message": "Should refunds round up too?"}).json()["id"]
        hall.client.send("athena", "Yes, to the cent.", reply_to=mail)
        athena.post("/send", json=asking | {"message": "May I delete the old price tables?"})

    tried = _tried(hall)
    sessions = {form: convene(hall, form, "Should billing be its own service?") for form in ("debate", "trip")}
    title = _scripted(model, "Publish the pricing branch", [bash("git push origin HEAD:refs/heads/pricing"), report()])
    hall.agents.change("nyx", {"allowed_tools": ["Edit(./**)", "Bash(*)"]})
    asking = hall.client.mint(title, repo=repo.path, agent="nyx", lane="billing", auto=True)
    eventually(lambda: hall.client.approvals().approvals)
    return PAGES | {
        "tender": f"/ui/tenders/{fixed.id}",
        "tender-asking": f"/ui/tenders/{asking.id}",
        "project": f"/ui/projects/{hall.client.add_project(repo.path).name}",
        **tried,
        "thread": f"/ui/posts/{post}",
        "conversation": f"/ui/inbox/{mail}",
        "schedule-edit": "/ui/schedules/nightly-audit/edit",
        "agent": f"/ui/agents/{fixed.holder}",
        "recall": "/ui/memory?q=how+do+prices+round",
        "one-memory": "/ui/memories/MEM-1",
        "chain": f"/ui/provenance/{fixed.id}",
        "voices": "/ui/council/library",
        **{form: f"/ui/council/{session['id']}" for form, session in sessions.items()},
    }
