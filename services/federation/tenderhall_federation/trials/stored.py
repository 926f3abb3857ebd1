"""Stored trials. A trial's results are not stored with it; they are read from its runs."""

from tenderhall_base.errors import NotFound
from tenderhall_base.stores.mongo import Database
from tenderhall_base.wire.agents.trials import LIVE_TRIALS, NewTrial, Trials, TrialSummary, Variant
from tenderhall_base.wire.common import HALL, Model
from tenderhall_base.wire.events.payloads import ProjectChanged
from tenderhall_base.wire.past_fixes import PastFix
from tenderhall_base.wire.projects import Project
from tenderhall_base.wire.tenders import NewTender, Status, Tender
from tenderhall_federation.state import projects
from tenderhall_federation.storage.pagination import page
from tenderhall_federation.storage.transaction import Tx

# On a subscription, a trial waits for the quota as other work of low priority does.
_PRIORITY = -1


class Entrant(Model):
    name: str
    agent: str
    model: str
    variant: Variant | None = None
    usual_usd: float | None
    cap_usd: float
    is_a_guest: bool
    stopped: str = ""


class Task(PastFix):
    dropped: str = ""


class StoredTrial(TrialSummary):
    request: NewTrial
    terms: Project  # The project as it was at the start, since its tasks were chosen with that check.
    entrants: list[Entrant]
    tasks: list[Task] = []
    remark: str = ""
    step: int = 0

    def run_name(self, task: int, entrant: int) -> str:
        """Returns what a run has as its `tender`. The index of live runs then lets each pair run once at a time."""
        return f"{self.id}.{task + 1}.{entrant + 1}"

    def places_in(self, run_name: str) -> tuple[int, int]:
        _, task, entrant = run_name.split(".")
        return int(task) - 1, int(entrant) - 1

    def as_tender(self, name: str = "", task: PastFix | None = None) -> Tender:
        """Returns a tender that is stored nowhere. The market's rules and a runner's workspace take their terms so."""
        title, body = (task.title, task.description) if task else (f"A trial of {self.project}", "")
        wanted = NewTender(title=title, body=body, lane=self.lane, attempts=1, priority=_PRIORITY)
        terms = {"repo": self.terms.repo, "check": self.terms.check, "project": self.project, "proof": "tests"}
        made = {"id": name or self.id, "created_by": HALL, "created": self.created, "updated": self.created}
        rest = {"status": Status.AWARDED, "budget_usd": self.budget_usd, "bids_close": None, "cost_usd": 0}
        return Tender.model_validate(wanted.model_dump() | terms | made | rest | {"runs": [], "awards": []})


def full_id(given: str) -> str:
    name = given.strip().upper().partition(".")[0]
    return f"TRIAL-{name}" if name.isdigit() else name


async def read(db: Database, given: str) -> StoredTrial:
    """Also takes a trial's number, or the name of one of its runs."""
    if doc := await db["trials"].one({"_id": full_id(given)}):
        return StoredTrial.model_validate(doc)
    raise NotFound(f"there is no trial {given[:100]}")


async def of_project(db: Database, project: str) -> list[StoredTrial]:
    return [StoredTrial.model_validate(doc) for doc in await db["trials"].find({"project": project}, [("number", 1)])]


async def live(db: Database, **which: str) -> list[StoredTrial]:
    docs = await db["trials"].find({"state": {"$in": LIVE_TRIALS}, **which}, [("number", 1)])
    return [StoredTrial.model_validate(doc) for doc in docs]


async def listing(db: Database, project: str, limit: int, cursor: str | None) -> Trials:
    docs, following = await page(db["trials"], {"project": project}, limit, cursor, key="number")
    return Trials(trials=[TrialSummary.model_validate(doc) for doc in docs], next=following)


async def change(tx: Tx, trial: StoredTrial, **changes: object) -> StoredTrial:
    doc = await tx.db["trials"].update({"_id": trial.id}, {"$set": changes, "$inc": {"step": 1}})
    changed = StoredTrial.model_validate(doc)
    if changed.state != trial.state:
        announce(tx, changed)
    tx.notify(projects.TOPIC)
    return changed


def announce(tx: Tx, trial: StoredTrial) -> None:
    tx.emit(ProjectChanged(type="project.trial", project=trial.project, state=trial.state))
