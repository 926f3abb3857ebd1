"""What each type of event says. Federation writes these models, and provenance and memory read them.

Events are kept for ever, so a field that is added here needs a default.
"""

from typing import Any, Literal, get_args

from pydantic import ConfigDict, Field

from tenderhall_base.wire.agents.roster import Offer
from tenderhall_base.wire.board import Post
from tenderhall_base.wire.common import Model
from tenderhall_base.wire.events.log import Event
from tenderhall_base.wire.forge import Issue
from tenderhall_base.wire.gates import Ruling
from tenderhall_base.wire.market import AwardRecord, OpenBid
from tenderhall_base.wire.provenance import LearnedMemory, NewEntity, NewRelation
from tenderhall_base.wire.runs import Findings, Run, Sources, Usage
from tenderhall_base.wire.teams import Teamwork
from tenderhall_base.wire.waiting_reasons import Waiting


class Payload(Model):
    model_config = ConfigDict(extra="forbid", use_enum_values=True)

    type: str
    is_imported: bool = False

    def as_stored(self) -> dict[str, Any]:
        """Returns the data to store, which is only the fields that the writer has set."""
        return self.model_dump(include=self.model_fields_set - {"type"})


class _OfTender(Payload):
    tender: str


class TenderMinted(_OfTender, extra="allow"):
    """The event holds all of the tender's fields. These are the ones that readers use."""

    type: Literal["tender.minted"] = "tender.minted"
    run: str
    status: str
    title: str
    body: str
    lane: str
    acceptance: str
    repo: str
    folder: str = ""  # It is its project's, in a monorepo.
    check: str
    created_by: str
    ancestors: list[str]
    after: list[str]
    answers: str = ""
    team: Teamwork | None = None
    issue: Issue | None = None
    peer: str = ""


class TenderMoved(_OfTender, extra="allow"):
    """A tender has changed its status. The event also holds every other field that changed with it."""

    type: Literal[
        "tender.claimed", "tender.awarded", "tender.submitted", "tender.released", "tender.reopened", "tender.blocked",
        "tender.closed", "tender.revived", "tender.failed", "tender.cancelled", "tender.rechecked", "tender.planned",
    ]  # fmt: skip
    status: str
    holder: str
    title: str
    lane: str
    run: str = ""
    note: str = ""
    waiting: Waiting = ""
    assignment: str = ""
    override: str = ""
    recheck: str = ""
    was_reviewed: str = ""
    awarded_by: str = ""
    decided_by: str = ""
    evidence: str = ""
    closings: int = 0
    reversals: int = 0  # It is set only when a rejection has taken a close back.
    auto: bool = False  # It is set only by a dispatch.
    guidance: list[str] = []


class TenderAmended(_OfTender, extra="allow"):
    """The event holds each field that was changed."""

    type: Literal["tender.amended", "tender.approved"]
    after: list[str] = []


class TenderBid(_OfTender, OpenBid):
    type: Literal["tender.bid"] = "tender.bid"


class TenderAuctioned(_OfTender, AwardRecord):
    type: Literal["market.awarded"] = "market.awarded"


class TenderHeld(_OfTender):
    """A tender has been handed to the operator, or the operator has let it go on."""

    type: Literal["tender.refused", "review.escalated", "tender.overridden", "tender.cleared"]
    reason: str
    id: str = ""
    run: str = ""
    agent: str = ""
    overrides: str = ""


class TenderDirected(_OfTender):
    """Someone has asked for a revision, has spoken to the running agent, or has taken the work over by hand."""

    type: Literal["tender.revised", "tender.steered", "tender.attached"]
    run: str
    text: str = ""


class TenderQueued(_OfTender):
    """Its work has entered the merge queue, or has stopped there."""

    type: Literal["tender.landing"] = "tender.landing"
    state: str
    branch: str
    reason: str


class ForgeChanged(_OfTender):
    """Its issue or its pull request has changed."""

    type: Literal["tender.issue", "tender.pull_request"]
    state: str
    url: str
    pushed: str = ""
    problem: str = ""


class PlanEdited(_OfTender):
    type: Literal["tender.step"] = "tender.step"
    number: int
    is_dropped: bool


class TenderMerged(_OfTender):
    type: Literal["tender.merged"] = "tender.merged"
    run: str
    branch: str
    commit: str
    work: str
    is_new: bool


class RunStarted(Payload, Run):
    type: Literal["run.started"] = "run.started"
    state: Literal["running"] = "running"
    assignment: str


class RunEnded(Payload, Run):
    type: Literal["run.ended"] = "run.ended"


class RunPrompted(_OfTender, Sources):
    type: Literal["run.prompted"] = "run.prompted"
    run: str
    agent: str
    n: int
    charter: str
    sha256: str


class RunCharged(_OfTender, Usage):
    type: Literal["run.charged"] = "run.charged"
    id: str


class RunRejudged(_OfTender, Findings):
    """A run that had ended has got another verdict, or counts in its agent's record after all."""

    type: Literal["run.reviewed", "run.rechecked", "run.counted"]
    id: str
    verdict: str
    reason: str
    by: str = ""
    in_run: str = ""
    was: str = ""
    recheck: str = ""
    guest: str = ""  # After a second proof, `was` is what this guest had said.
    proven_by: str = ""
    agent: str = ""
    attempt: int = 0
    is_excused: bool = False
    reversals: int = 0  # It tells the hall's own judgements of one run apart.


class GateRuled(_OfTender, Ruling):
    type: Literal["gate.ruled"] = "gate.ruled"
    run: str
    agent: str
    n: int | None
    approval: str
    at: str = ""


class ApprovalChanged(_OfTender):
    type: Literal["approval.asked", "approval.settled"]
    id: str
    agent: str
    run: str
    n: int | None
    about: str
    why: str
    state: str = "pending"
    by: str = ""
    reason: str = ""


class CharterAdopted(Payload):
    type: Literal["charter.adopted"] = "charter.adopted"
    version: str
    replaces: str
    config: str


class PatternNoticed(_OfTender):
    type: Literal["observer.noticed"] = "observer.noticed"
    agent: str
    pattern: str
    evidence: str


class CreditPaid(_OfTender):
    type: Literal["ledger.credited"] = "ledger.credited"
    agent: str
    closings: int
    amount: float
    kind: str
    note: str
    ts: str


class MemoryLearned(_OfTender):
    type: Literal["memory.learned"] = "memory.learned"
    run: str
    agent: str
    added: list[LearnedMemory]
    withdrawn: list[str]


class DecisionMade(_OfTender):
    type: Literal["decision.recorded"] = "decision.recorded"
    id: str
    run: str
    category: str
    scenario: str
    reasoning: str
    outcome: str
    confidence: float
    decision_maker: str
    entities: list[str]
    causes: list[str]
    metadata: dict[str, Any]


class EntitiesIngested(Payload):
    type: Literal["entities.ingested"] = "entities.ingested"
    nodes: list[NewEntity]
    edges: list[NewRelation]
    source: str


class EdgeAdded(Payload):
    type: Literal["edge.added"] = "edge.added"
    source: str
    target: str
    label: str


class OutcomeImported(Payload):
    type: Literal["outcome.imported"] = "outcome.imported"
    key: str
    of: str
    title: str
    agent: str
    evidence: str
    replaces: str = ""


class PostCreated(Payload, Post):
    type: Literal["post.created"] = "post.created"
    is_announcement: bool = False


class MailChanged(Payload):
    """The message is left out, since anyone may read the event log."""

    type: Literal["mail.sent", "mail.read", "mail.answered", "mail.escalated", "mission.acked"]
    id: str = ""
    agent: str = ""
    sender: str = Field("", alias="from")
    to: str = ""
    mission_id: str = ""
    reply_to: str = ""
    request: str | None = None


class CouncilFinding(Model):
    n: int
    frames: list[str]
    grade: str
    plain: str = ""
    test: str = ""


class CouncilTendered(_OfTender, CouncilFinding):
    type: Literal["council.tendered"] = "council.tendered"
    revision: int = 0
    id: str


class CouncilChanged(Payload):
    type: Literal[
        "council.convened", "council.resumed", "council.stopped", "council.concluded", "council.handed_back",
        "council.judged",
    ]  # fmt: skip
    id: str
    format: str = ""
    by: str = ""
    topic: str = ""
    members: list[str] = []
    tender: str = ""
    run: str = ""
    charter: str = ""
    budget_usd: float = 0
    revision: int = 0
    state: str = ""
    error: str = ""
    cost_usd: float = 0
    summary: str = ""
    models: list[str] = []
    findings: list[CouncilFinding] = []
    dissent: list[str] = []
    remembered: dict[str, str] = {}
    parts: list[str] = []
    helpers: list[str] = []
    result: str | None = None
    notes: str = ""


class AgentChanged(Payload):
    type: Literal["agent.enrolled", "agent.paused", "agent.resumed", "agent.changed", "agent.removed", "token.issued"]
    agent: str
    failures: int = 0
    revoked_others: bool = False


class AccountChanged(Payload):
    type: Literal["account.parked", "account.resumed"]
    account: str
    cause: str = ""
    until: str = ""


class RunnerChanged(Payload):
    type: Literal["runner.offered", "runner.left", "runner.admitted", "runner.revoked"]
    runner: str
    agents: list[Offer] | list[str] = []


class PeerChanged(Payload):
    type: Literal["peer.admitted", "peer.changed", "peer.revoked"]
    peer: str


class ProjectChanged(Payload):
    type: Literal[
        "project.added", "project.changed", "project.tried", "project.removed", "project.synced", "project.trial"
    ]
    project: str
    repo: str = ""
    folder: str = ""
    changed: list[str] = []
    state: str = ""


class ScheduleChanged(Payload):
    type: Literal["schedule.saved", "schedule.switched", "schedule.removed", "schedule.fired", "schedule.started"]
    schedule: str
    kind: str = ""
    enabled: bool = False
    outcome: str = ""
    tender: str = ""


class HallChanged(Payload):
    type: Literal["hall.paused", "hall.resumed", "hall.restored", "import.taken"]
    drain: bool = False
    hall: str = ""
    taken: str = ""
    source: str = ""
    events: int = 0


MODELS = {
    name: model
    for model in (*Payload.__subclasses__(), *_OfTender.__subclasses__())
    for name in get_args(model.model_fields["type"].annotation)
}


def payload_of(event: Event) -> Payload | None:
    """Returns None for a type that this release does not know. Raises ValueError if the event is malformed."""
    model = MODELS.get(event.type)
    if model is None:
        return None
    extra: Literal["allow", "ignore"] = "allow" if model.model_config["extra"] == "allow" else "ignore"
    return model.model_validate({**event.data, "type": event.type}, extra=extra)
