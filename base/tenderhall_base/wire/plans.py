"""Plans: the tenders that an agent proposes for a goal, and their order."""

from graphlib import CycleError, TopologicalSorter
from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field, StringConstraints

from tenderhall_base.text import headline
from tenderhall_base.wire.common import Model, Request

MAX_STEPS = 20

Number = Annotated[int, Field(ge=1, le=1_000)]
Title = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]
Task = Annotated[str, Field(max_length=20_000)]
Acceptance = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=5_000)]
Order = Annotated[list[Number], Field(max_length=MAX_STEPS, description="The numbers of the steps that come first.")]


class Step(Model):
    # An order under another name, such as `depends_on`, must not be taken for no order.
    model_config = ConfigDict(extra="forbid")

    number: Number
    title: Title
    body: Task = ""
    acceptance: Acceptance
    after: Order = []


def stages(steps: list[Step]) -> list[list[Step]]:
    """Returns groups of steps that can run side by side, the earliest first. Raises CycleError if there is no order."""
    by_number, found = {step.number: step for step in steps}, []
    sorter = TopologicalSorter({step.number: step.after for step in steps})
    sorter.prepare()
    while ready := sorted(sorter.get_ready()):
        found.append([by_number[number] for number in ready])
        sorter.done(*ready)
    return found


def _in_some_order(steps: list[Step]) -> list[Step]:
    numbers = [step.number for step in steps]
    for step in steps:
        if numbers.count(step.number) > 1:
            raise ValueError(f"two steps have the number {step.number}")
        if unknown := set(step.after) - set(numbers):
            raise ValueError(f"step {step.number} comes after step {min(unknown)}, which the plan does not have")
    try:
        stages(steps)
    except CycleError as error:
        raise ValueError(f"the order has a cycle: {' after '.join(map(str, reversed(error.args[1])))}") from None
    return steps


class Proposal(Request):
    steps: Annotated[list[Step], Field(min_length=1, max_length=MAX_STEPS), AfterValidator(_in_some_order)]


class Plan(Model):
    steps: list[Step] = Field(default=[], description="It is empty until an agent has proposed some.")
    tenders: dict[str, str] = Field(default={}, description="Each step's tender by its number, once it is approved.")

    def in_full(self) -> str:
        """Returns all that each step's agent would be told."""
        told = (f"{step.number}. {step.title}\n{step.body}\nDone when: {step.acceptance}" for step in self.steps)
        return "\n\n".join(told)

    def outline(self) -> str:
        """Returns the steps as text, stage by stage."""
        lines = []
        for n, stage in enumerate(stages(self.steps), 1):
            lines.append(f"Stage {n}" + (", side by side:" if stage[1:] else ":"))
            for step in stage:
                tender = f" [{name}]" if (name := self.tenders.get(str(step.number))) else ""
                after = f" (after {', '.join(map(str, step.after))})" if step.after else ""
                lines.append(f"  {step.number}. {headline(step.title, 300)}{after}{tender}")
                lines.append(f"     Done when: {headline(' '.join(step.acceptance.split()), 300)}")
        return "\n".join(lines)


class StepChanges(Request):
    """Changes to a step of a plan that is not approved yet. A null field changes nothing."""

    title: Title | None = None
    body: Task | None = None
    acceptance: Acceptance | None = None
    after: Order | None = None
    drop: bool = Field(default=False, description="Leave it out. What came after it then comes after what it did.")
