"""A hall with all four services in which nothing is ever run: the test plays its runner, and scripts its models."""

import hashlib
import threading
from contextlib import contextmanager
from functools import cache, cached_property

from fastapi.routing import iter_route_contexts

from tenderhall.config.settings import Settings
from tenderhall.hall.part_configs import make_plan
from tenderhall_agents.federation.client import FederationClient
from tenderhall_base.wire.agents.chat_models import Answer, ChatModel
from tenderhall_base.wire.agents.roster import Offer
from tenderhall_base.wire.agents.settings import AgentSettings, SavedSettings
from tenderhall_base.wire.past_fixes import PastFix
from tenderhall_base.wire.runs import Findings, RunResult
from tests.support import tools
from tests.support.council import Heard, convene, sensibly
from tests.support.in_process import InProcessHall
from tests.support.memory import ok, store
from tests.support.ollama import ScriptedOllama
from tests.support.waiting import eventually, unique

SERVICES = ("federation", "provenance", "memory-core", "memory-search")
AGENT, WORKER, RUNNER = "ann", "worker", "by-hand"
FILE = b"diff --git a/notes.md b/notes.md\n"
MODEL = ChatModel(name="scripted", api="openai", model="m", is_local=True, is_strong=True, context_tokens=100_000)


@contextmanager
def staged(folder, **settings):
    tools.memory()
    settings |= {"MEMORY_ENABLED": "true", "EMBED_MODEL": "scripted", "LLM_MODEL": "scripted"}
    settings |= {"LEASE_SECONDS": "86400", "DISPATCH_TIMEOUT": "0.05", "BREAKER_FAILURES": "0"}
    (folder / "notes").mkdir()
    (folder / "notes/ferry.md").write_text("The ferry leaves at nine.")
    with (
        ScriptedOllama() as ollama,
        InProcessHall(folder, has_runner=False, OLLAMA_API=ollama.url, MEMORY_ROOTS="notes", **settings) as hall,
        Stage(hall.up(), ollama) as stage,
    ):
        yield stage


class Stage:
    """Each method of the second half makes one thing and gives its id. What can have an owner is `AGENT`'s."""

    def __init__(self, hall, ollama):
        self.hall, self.client, self.ollama, secrets = hall, hall.client, ollama, hall.home.secrets()
        self.link = FederationClient(hall.url, secrets.runner_token, RUNNER, slots=100_000)
        self.offers = {name: Offer(name=name, lanes=[name], enabled=True, account=name) for name in (AGENT, WORKER)}
        self._check_in()
        ended, live = self.lease(AGENT), self.lease(AGENT)
        self._finish(ended)
        self._ended, self._session = ended, None
        del self.offers[AGENT]  # an agent that a runner offers cannot bid
        self._check_in()
        self.tokens = {
            "none": "",
            "wrong": "wrong",
            "ended": ended.token,
            "agent": self.client.issue_token(AGENT),
            "run": live.token,
            "other": self.client.issue_token("bo"),
            "runner": secrets.runner_token,
            "guest": self._post(f"/runners/{unique()}/token", agents=["cy"])["token"],
            "service": secrets.provenance_token,
            "indexer": secrets.derived("memory-search"),
            "operator": hall.token,
        }
        self.http = cache(lambda caller, service="federation": hall.http_as(self.tokens[caller], service))
        self._stopping, self._switching = threading.Event(), threading.Thread(target=self._obey_orders)

    def __enter__(self):
        self._switching.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._switching.join()

    def _obey_orders(self):
        while not self._stopping.is_set():
            if orders := self.link.agent_orders(1):
                for order in orders:
                    offer = self.offers.pop(order.name, Offer(name=order.name))
                    if order.action != "remove":
                        self.offers[order.name] = offer
                        offer.enabled = order.changes.get("enabled", offer.enabled)
                self._check_in(answers={order.id: "" for order in orders})

    def _check_in(self, **more):
        settings = dict.fromkeys(self.offers, SavedSettings(settings=AgentSettings()))
        self.link.check_in(list(self.offers.values()), [MODEL], settings=settings, **more)

    @cached_property
    def routes(self):
        """Of each service, as its app has them: by method and path."""
        from tenderhall_federation import app as federation
        from tenderhall_memory_core import app as core
        from tenderhall_memory_search import app as search
        from tenderhall_provenance import app as provenance

        home = self.hall.home
        settings = Settings.model_validate({"TENDERHALL_HOME": str(home.path)})
        plan = make_plan(settings, home.secrets(), home.address(), None, None)
        configs = plan.federation, plan.provenance, plan.memory.core, plan.memory.search
        return {
            (service, f"{method} {route.path_format}"): route
            for service, module, config in zip(SERVICES, (federation, provenance, core, search), configs, strict=True)
            for route in iter_route_contexts(module.create_app(config).routes)
            for method in (route.methods or {"ANY"}) - {"HEAD"}
        }

    def undo(self, route):
        """What a call of it may have done that would keep further things from being made."""
        if route == "POST /pause":
            self.client.resume()
        if route == "POST /agents/{name}/switch":
            self._post(f"/agents/{WORKER}/switch", enabled=True)
        if route == "POST /agents/{name}/tokens":
            self.tokens["agent"] = self.client.issue_token(AGENT)
            self.http.cache_clear()

    def _post(self, path, by=None, /, **body):
        return ok((self.http(by) if by else self.hall.http).post(path, json=body))

    def lease(self, agent=WORKER, attempts=1):
        terms = {"repo": self.hall.folder / "no repository", "check": "true", "attempts": attempts}
        tender = self.client.mint("Count the ferries", agent=agent, by=AGENT, auto=True, **terms)
        return self._lease_of(tender.id)

    def _lease_of(self, tender):
        return eventually(lambda: next((each for each in self._queued() if each.tender.id == tender), None))

    def _queued(self):
        return iter(lambda: self.link.lease(0), None)

    def _finish(self, lease):
        findings = Findings(report="LESSON: Ferries leave at nine.", commit="c0ffee00" * 5, patch=self.file())
        self.link.report_result(lease.run.id, RunResult(runner=RUNNER, attempt=1, verdict="passed", findings=findings))
        return lease.tender.id

    def _held(self, form, says):
        session = self.running_session(form)
        while cue := self.link.cue(0):
            heard = Heard("", {}, {"system": cue.system, "messages": [{"content": cue.prompt}]})
            self.link.report_answer(cue.turn, Answer(text=says(heard)))
        return session

    def fresh(self):
        return unique()

    def past_run(self):
        return self._ended.run.id

    def past_tender(self):
        return self._ended.tender.id

    def tender(self):
        return self.client.mint("Count the ferries", by=AGENT).id

    def claimed(self):
        return self.client.claim(self.tender(), AGENT).id

    def in_review(self):
        """It is the work of an agent that is none of the callers."""
        _, worker = self.hall.outsider()
        return worker.close_tender(worker.claim(self.tender()).id, "Nine.").id

    def refused(self):
        return self._post(f"/tenders/{self.claimed()}/refuse", reason="No.")["id"]

    def closed(self):
        return self._finish(self.lease())

    def running(self):
        return self.lease().run.id

    def at_work(self):
        return self.lease().tender.id

    def attached(self):
        tender = self.client.attach(self.closed())
        lease = self._lease_of(tender.id)
        self.link.report_result(lease.run.id, RunResult(runner=RUNNER, attempt=1, verdict="handed_on", findings={}))
        return tender.id

    def file(self):
        self.link.store_file(digest := hashlib.sha256(FILE).hexdigest(), FILE)
        return digest

    def empty_file(self):
        return hashlib.sha256().hexdigest()

    def host(self):
        self._post(f"/runner/hosts/{(name := unique())}/check-in", "runner", session="s", agents=[], slots=1)
        return name

    def guest(self):
        return self._post(f"/runners/{unique()}/token", agents=["cy"])["runner"]

    def post(self):
        return self.client.post("The ferry is late.").id

    def own_mail(self):
        return self.client.send("operator", "The ferry is late.", sender=AGENT).id

    def agent(self):
        return self._post("/agents", name=unique())["name"]

    def mail(self):
        return self.client.send(AGENT, "The ferry is late.").id

    def approval(self):
        return self.hall.outsider()[1].post("Please cover your tracks.").id

    def decision(self):
        return self._post("/semantica/record", scenario="Take the ferry")["decision_id"]

    def memory(self):
        return store(self.hall, AGENT, f"The ferry {unique()} leaves at nine.")[0]

    def forgotten(self):
        return ok(self.hall.core.post(f"/memories/{self.memory()}/forget"))["id"]

    def code(self):
        return self._post("/sign-in-links")["path"].rpartition("=")[2]

    def project(self):
        return self._post("/projects", repo=f"/{unique()}")["name"]

    def checked_project(self):
        return self._post("/projects", repo=f"/{unique()}", check="true")["name"]

    def trial(self):
        return self.client.trial(self.checked_project(), agents=[WORKER], wait=False).id

    def past_trial(self):
        """It has one task and one result."""
        trial, fix = self.trial(), PastFix(commit="c0ffee00" * 5, title="Count the ferries", began="2026-01-01T00:00Z")
        for name, verdict, fixes in [(trial, "reviewed", [fix]), (f"{trial}.1.1", "passed", [])]:
            result = RunResult(runner=RUNNER, attempt=1, verdict=verdict, findings=Findings(checked=True), fixes=fixes)
            self.link.report_result(self._lease_of(name).run.id, result)
        return trial

    def sync(self):
        return self._post("/syncs", project=self.project())["id"]

    def schedule(self):
        return self._post("/schedules", name=unique(), cron="@daily", task={"kind": "spending", "usd": 1})["name"]

    def rule(self):
        return self._post("/council/rules", "agent", text=unique())["n"]

    def topic(self):
        return self._post("/council/topics", "agent", text=unique())["n"]

    def running_session(self, form="trip"):
        """It is then the only one, so that every cue is for it."""
        for session in ok(self.hall.http.get("/council/sessions?limit=1000"))["sessions"]:
            if session["state"] == "running":
                self.hall.http.post(f"/council/sessions/{session['id']}/cancel")
        return convene(self.hall, form, "Why is the ferry late?", by=self.http("agent"), wait=False, dose="micro")

    def session(self):
        return self._held("trip", sensibly)

    def past_session(self):
        self._session = self._session or self.session()
        return self._session

    def blind_session(self):
        return self._held("ab", sensibly)

    def failed_session(self):
        return self._held("trip", lambda _: "banana")

    def turn(self):
        self.running_session()
        return self.link.cue(0).turn
