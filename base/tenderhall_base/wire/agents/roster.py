"""Agents, the runners that offer them, and tokens."""

from typing import Annotated, Literal

from pydantic import Field

from tenderhall_base.wire.agents.chat_models import ChatModels
from tenderhall_base.wire.agents.senses import Senses
from tenderhall_base.wire.agents.settings import SavedSettings
from tenderhall_base.wire.agents.trials import TrialOrder
from tenderhall_base.wire.board import Mail
from tenderhall_base.wire.common import Count, Dollars, Line, Model, Name, Page, Request
from tenderhall_base.wire.projects import Project
from tenderhall_base.wire.quota import Quota
from tenderhall_base.wire.runs import Run
from tenderhall_base.wire.tenders import Tender

# Federation passes a run's calls under this path on to memory-core.
MEMORY_RELAY = "/runner/memory"
MAX_ANSWERS = 100

Role = Literal["operator", "agent", "runner", "reader", "peer"]


class Offer(Model):
    """An agent as its runner describes it."""

    name: Name
    harness: Name = ""
    model: Name = ""
    lanes: Annotated[list[Name], Field(max_length=100)] = []
    reviews: Annotated[list[Name], Field(max_length=100)] = []
    enabled: bool = False
    max_cost_usd: Dollars = 0
    max_tokens: Count = 0
    daily_budget_usd: Dollars | None = None
    daily_budget_tokens: Count | None = None
    prior_chance: Annotated[float, Field(gt=0, lt=1)] | None = None
    prior_cost_usd: Dollars | None = None
    is_cost_guessed: bool = Field(
        default=False,
        exclude_if=lambda is_guessed: not is_guessed,
        description="The hall has taken `prior_cost_usd` from its model.",
    )
    wakes_per_day: Count = 0
    account: Line = Field(default="", description="Agents of one account share a login and a rate limit.")
    problem: Line = Field(default="", description="Why its configuration cannot be used.")
    url: Line = Field(default="", exclude_if=lambda url: not url, description="The address of a remote agent.")
    projects: list[Name] = Field(
        default=[], max_length=100, exclude_if=lambda names: not names, description="Those open to a remote agent."
    )

    @property
    def is_remote(self) -> bool:
        return bool(self.url)


class Session(Request):
    session: Name = Field(description="An id that is new at each start of the runner.")


class HostHealth(Model):
    version: Name = ""
    load: Annotated[float, Field(ge=0, allow_inf_nan=False, description="The one-minute load for each core.")] = 0
    free_disk_bytes: Count | None = None


class CheckIn(Session):
    agents: Annotated[list[Offer], Field(max_length=500)]
    slots: Count
    models: ChatModels = []
    is_draining: bool = False
    health: HostHealth = HostHealth()
    settings: Annotated[dict[Name, SavedSettings], Field(max_length=500, description="A guest sends none.")] = {}
    answers: Annotated[dict[Name, Line], Field(max_length=MAX_ANSWERS, description="By order, why it failed.")] = {}


class Admission(Request):
    agents: Annotated[list[Name], Field(min_length=1, max_length=500, description="The only agents that it may run.")]


class RunnerToken(Model):
    runner: str
    agents: list[str]
    token: str


class Standing(Model):
    """What a runner's token entitles it to."""

    runner: str
    agents: list[str]
    has_memory: bool


class Runner(Model):
    name: str
    state: Literal["ready", "draining", "lost", "away"]
    is_guest: bool = Field(description="Whether it has a token of its own. If not, it is the hall's own runner.")
    may_run: list[str] = Field([], description="A guest's agents, as its token has them.")
    agents: list[Offer] = []
    slots: int = 0
    running: int = 0
    seen: str = Field("", description="When it last checked in.")
    health: HostHealth | None = None
    problem: str = ""


class Runners(Page):
    runners: list[Runner]


class Present(Model):
    seconds: float


Duty = Literal["lease", "cue", "agents", "preflight", "merge", "upkeep", "forge"]


class Ring(Model):
    duties: list[Duty]


class Lease(Model):
    run: Run
    tender: Tender
    project: Project | None = None
    earlier: list[Tender] = Field(description="The tenders that this one came after.")
    batch: list[Tender] = Field([], description="The tenders that a merge lands after this one, in order.")
    teamwork: list[Run] = Field([], description="What the tender's team has made, as far as this run is shown it.")
    trial: TrialOrder | None = Field(None, description="With this, `tender` only stands in for a trial's task.")
    mail: list[Mail]
    recap: list[str] = Field([], description="The agent's last steps before it was interrupted.")
    charter: str = Field(description="The charter, as JSON.")
    senses: Senses
    token: str = Field(default="", repr=False, description="Speaks as the run's agent until the run ends.")
    seconds: float

    @property
    def is_for_a_forge(self) -> bool:
        return bool(self.project and self.project.pull_requests)


class LeaseReply(Model):
    lease: Lease | None


class Agent(Offer):
    runner: str = Field(default="", description="The runner that offers it now.")
    last_runner: str = Field(default="", description="While it is `away`, the runner that it waits for.")
    state: Literal["ready", "parked", "paused", "off", "broken", "away", "external", "removed"]


class Parked(Model):
    account: str
    cause: str
    detail: str
    until: str


class Roster(Page):
    agents: list[Agent]
    runners: list[str]
    parked: list[Parked]
    paused: bool
    quotas: list[Quota] = []


class Switch(Request):
    enabled: bool


class NewToken(Request):
    revoke_others: bool = False


class Token(Model):
    agent: str
    token: str


class SignIn(Model):
    path: str


class Identity(Model):
    role: Role
    name: str
    run: str = Field(default="", description="The run, if the token is a run's. `tender` is then its tender.")
    tender: str = ""
