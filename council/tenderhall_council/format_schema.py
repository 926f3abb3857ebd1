"""The schema of a format's file."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tenderhall_base.wire.common import Line, Model, Text
from tenderhall_base.wire.council import MAX_MEMBERS, Cast, Members, Rounds, Word, Words

Contract = Literal["text", "agreement", "advice", "consensus", "findings", "claims", "synthesis", "grades"]
Temperature = Annotated[float, Field(ge=0, le=1)]
Size = Annotated[int, Field(ge=1, le=MAX_MEMBERS)]

ON_FINDINGS = ("synthesis", "grades")


class Step(Model):
    name: Annotated[Word, Field(min_length=1)]
    speakers: Literal["members", "chair", "examiner"] = "members"
    prompt: Text
    answer: Contract = "text"
    sees: Words = []
    only_the_latest: bool = False
    in_turn: bool = False
    repeats: bool = False
    optional: bool = False
    files: bool = True
    hard: bool = False
    builds_on: bool = False
    temperature: Temperature | None = None
    max_tokens: Annotated[int, Field(ge=16, le=16_000)] = 800


class Dose(Model):
    size: Size
    temperature: tuple[Temperature, Temperature]
    prompt: Text


class Format(Model):
    name: Word
    summary: Line = ""
    cast: Cast = "persona"
    members: Members = []
    by_topic: bool = False
    size: Size = 4
    fewest: Size = 1
    chair: Word = ""
    red_team: Text = ""
    rounds: Rounds = 1
    history: Annotated[int, Field(ge=0, le=200)] = 0
    needs_history: bool = False
    convenes: bool = True
    blind: bool = False
    team: bool = False
    doses: dict[Word, Dose] = {}
    dose: Word = ""
    steps: Annotated[list[Step], Field(min_length=1, max_length=12)]

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        names, answers = [step.name for step in self.steps], [step.answer for step in self.steps]
        for place, step in enumerate(self.steps):
            if step.name in names[:place]:
                raise ValueError(f"two steps are named {step.name}")
            if unknown := [name for name in step.sees if name not in names[: place + 1]]:
                raise ValueError(f"the step {step.name} sees {unknown[0]}, which is no step before it")
            if step.answer in ON_FINDINGS and (step.speakers != "chair" or "findings" not in answers[:place]):
                raise ValueError(f"the step {step.name} must be the chair's, after a step that answers with findings")
        if (self.dose or self.doses) and self.dose not in self.doses:
            raise ValueError("dose must name the usual one of its doses")
        if self.blind and not {"findings", "claims"} <= set(answers):
            raise ValueError("a blind format needs a step that answers with findings, and one with claims")
        if self.team and (self.steps[-1].speakers != "chair" or not set(answers) <= {"text", "agreement"}):
            raise ValueError("a team's steps answer with text or agreement, and the last is the chair's")
        return self

    def has_a_step_for(self, speakers: str) -> bool:
        return any(step.speakers == speakers for step in self.steps)
