"""Trials, in which agents are given a project's own past fixes as tasks."""

import csv
import io
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tenderhall_base.wire.agents.settings import Effort, ModelName
from tenderhall_base.wire.common import Count, Evidence, Model, Name, Page, Request
from tenderhall_base.wire.past_fixes import MAX_TASKS, PastFix
from tenderhall_base.wire.tenders import Budget

DEFAULT_TASKS = 20
DEFAULT_TRIAL_USD = 25
MAX_ENTRANTS = 20

TrialState = Literal["mining", "running", "planned", "done", "failed", "cancelled"]
LIVE_TRIALS = ["mining", "running"]


class Variant(Request):
    """An agent with some of its settings changed, for one trial only."""

    agent: Name
    model: ModelName = ""
    effort: Effort | None = None
    persona: Evidence | None = Field(default=None, description="The text that replaces its `persona.md`.")
    memory: bool = True
    label: Name = Field(default="", description="It follows the agent's name in the results. By default, the changes.")

    @property
    def changes(self) -> list[str]:
        named = {"model": self.model, "effort": self.effort, "persona": self.persona and "other"}
        return [f"{name}={value}" for name, value in named.items() if value] + ([] if self.memory else ["memory=off"])


class NewTrial(Request):
    tasks: Annotated[int, Field(ge=1, le=MAX_TASKS, description="How many of the newest fixes.")] = DEFAULT_TASKS
    agents: Annotated[list[Name], Field(max_length=MAX_ENTRANTS)] = Field(
        default=[], description="By default, all that bid in the project's lane, unless there are variants."
    )
    variants: Annotated[list[Variant], Field(max_length=MAX_ENTRANTS)] = Field(
        default=[], description="One that would be alone in the trial is compared with its agent."
    )
    budget_usd: Budget = DEFAULT_TRIAL_USD
    dry_run: bool = Field(default=False, description="Find the tasks and estimate the cost, but start no agent.")

    @model_validator(mode="after")
    def _variants_vary(self) -> Self:
        if same := next((each for each in self.variants if not each.changes), None):
            raise ValueError(f"a variant of {same.agent} needs another model, effort or persona, or memory off")
        return self


class TrialTask(Model):
    commit: str
    title: str
    dropped: str = Field(default="", description="Why it was given to no further agent, if so.")


class TrialRun(Model):
    commit: str
    agent: str = Field(description="The agent's name, or a variant's.")
    run: str
    cost_usd: float
    reason: str


class TrialResult(TrialRun):
    resolved: bool


class Unjudged(TrialRun):
    """A run that is still going, or one that has ended with no result."""

    state: Literal["queued", "running", "ended"]


class Standing(Model):
    """How one agent or variant has done."""

    agent: str
    model: str
    is_variant: bool
    is_a_guest: bool = Field(default=False, description="Only a guest runner has this agent.")
    tries: int
    resolved: int
    low: float = Field(description="With `high`, a 95% interval for its chance on tasks like these.")
    high: float
    cost_per_run: float | None = Field(description="The mean. Null while it has no result.")
    least_usd: float | None
    most_usd: float | None
    stopped: str = Field(description="Why it was given no further task, if so.")

    @property
    def share(self) -> float:
        return self.resolved / self.tries if self.tries else 0


class TrialSummary(Model):
    id: str
    project: str
    state: TrialState = Field(description="`planned` is the end of a dry run.")
    note: str = Field(description="Why it waits, or how it has ended.")
    budget_usd: float
    lane: str
    created: str

    @property
    def settled(self) -> bool:
        return self.state not in LIVE_TRIALS


class Trial(TrialSummary):
    spent_usd: float
    estimate_usd: float | None = Field(description="What all of its runs usually cost. Null if some cost is unknown.")
    most_usd: float = Field(description="Its budget, or the sum of its runs' own limits if that is less.")
    forecast: str = Field(description="Those two figures in words.")
    mining_run: str = Field(description="The run whose transcript shows how the tasks were found.")
    tasks: list[TrialTask]
    results: list[TrialResult]
    unjudged: list[Unjudged]
    standings: list[Standing] = Field(description="The most successful first.")
    findings: list[str] = Field(description="What the results show and do not show, in words.")
    step: int = Field(description="It rises whenever the trial moves on.")

    def as_csv(self) -> str:
        """Returns the results as the table that `tenderhall market replay` reads."""
        table = io.StringIO()
        rows = ([each.commit, self.lane, each.agent, int(each.resolved), f"{each.cost_usd:f}"] for each in self.results)
        csv.writer(table, lineterminator="\n").writerows([["task_id", "lane", "model", "resolved", "cost_usd"], *rows])
        return table.getvalue()


class Trials(Page):
    trials: list[TrialSummary] = Field(description="The newest first.")


class TrialOrder(Model):
    """What a runner needs, beside the lease, for a run of a trial."""

    wanted: Count = Field(default=0, description="How many tasks a mining run is to find.")
    fix: PastFix | None = None
    variant: Variant | None = None
