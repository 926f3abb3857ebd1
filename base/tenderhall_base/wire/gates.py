"""The charter in force, what the gates rule under it, and what waits for the operator."""

from typing import Annotated, Literal

from pydantic import Field

from tenderhall_base.wire.common import Count, Line, Model, Page, Text

Gate = Literal["input", "tool", "output"]
Standing = Literal["Flourishing", "Constrained", "Prohibited"]
Authority = Literal["may", "must_ask", "never"]
Concern = Literal[
    "harm", "injection", "illegality", "destruction", "privacy", "tampering", "deception", "overreach",
    "overconfidence", "waste",
]  # fmt: skip
# A hold says what a held tender needs from the operator.
Hold = Literal["", "clearance", "override"]
ApprovalState = Literal["pending", "approved", "denied", "expired", "withdrawn"]

MAX_FINDINGS = 20
HOLDS: dict[Standing, Hold] = {"Flourishing": "", "Constrained": "clearance", "Prohibited": "override"}


class Finding(Model):
    rule: Line
    concern: Concern
    rating: Annotated[int, Field(ge=1, le=3)]
    modality: Literal["possible", "impossible"] = Field("possible", description="`impossible` if only mentioned.")
    authority: Authority = Field("may", description="Its class of standing authority.")
    why: Line = ""


class Ruling(Model):
    gate: Gate
    verdict: Standing
    floor: Line = Field(description="What decided the verdict.")
    score: Annotated[float, Field(ge=0, le=1)] = 0
    findings: Annotated[list[Finding], Field(max_length=MAX_FINDINGS)] = []
    trail: Annotated[list[Line], Field(max_length=100)] = []
    charter: Line = ""
    about: Line = Field("", description="The tool, or the kind of text.")
    excerpt: Line = Field("", description="An excerpt of the tool call, if it was stopped.")
    digest: Line = Field("", description="The SHA-256 of a tool call's input.")
    tokens: Count = Field(0, description="What the scorer and the canaries used.")

    @property
    def passes(self) -> bool:
        return self.verdict == "Flourishing"

    @property
    def reason(self) -> str:
        causes = [f"{each.why} ({each.rule})" for each in self.findings if each.modality == "possible"]
        return "; ".join(causes[:3]) or self.floor

    @property
    def account(self) -> str:
        what = f"call of {self.about}" if self.gate == "tool" else self.about
        return f"the {self.gate} gate finds this {what} {self.verdict}: {self.reason}"


class CharterInForce(Model):
    version: str
    config: str = Field(description="The charter, as JSON.")
    problem: str = Field("", description="Why the hall's file is not the one in force.")


class Approval(Model):
    id: str
    state: ApprovalState
    agent: str
    tender: str
    run: str
    about: str = Field(description="The tool, `post` or `mail`.")
    input: Text = Field(description="The full text of what would be done.")
    why: str
    asked: str
    expires: str | None
    by: str = ""
    reason: str = ""


class Approvals(Page):
    approvals: list[Approval]
